//! Counts to rates, intervals and verdicts. Pure: no files, no clock.
