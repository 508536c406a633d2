//! Tools for the author of a skill: init, lint, import, draft and improve.
