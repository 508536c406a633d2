//! Test agent skills like code.

mod stats;
