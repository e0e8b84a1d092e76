//! A run: planning its cases, judging them, and shrinking and confirming what fails.
//!
//! It knows no op by name, and no kind of target.

pub mod cases;
pub mod config;
pub mod job;
pub mod judge;
pub mod outcome;
pub mod plan;
pub mod reproduce;
pub mod restarts;
pub mod run;
pub mod shrink;
pub mod target_run;
pub mod triage;
pub mod under_test;
pub mod watchdog;
