//! A run: planning its cases, judging them, and shrinking and confirming what fails.
//!
//! It knows no op by name, and no kind of target.

pub mod agenda;
pub mod check;
pub mod dues;
pub mod examine;
pub mod guide;
pub mod history;
pub mod investigate;
pub mod job;
pub mod judge;
pub mod outcome;
pub mod plan;
pub mod restarts;
pub mod run;
pub mod runner;
pub mod sequence;
pub mod settings;
pub mod shrink;
pub mod tables;
pub mod target_run;
pub mod triage;
pub mod turns;
pub mod under_test;
pub mod watchdog;
