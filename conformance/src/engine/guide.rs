//! Following a run, and choosing which of its cases are worth their time.

use crate::engine::outcome::Outcome;
use crate::model::case::Case;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Run,
    Skip,
    Stop,
}

/// The first job asks it about each case. One that is skipped is not counted.
pub trait Guide {
    /// Asked before the case of this number is drawn, with the share of the run that is done.
    fn step(&mut self, share: f64, number: u64) -> Step;

    /// Asked once it has been drawn.
    fn affords(&mut self, _: &Case) -> bool {
        true
    }

    /// Told what came of it on each target, before any failure is shrunk.
    fn record(&mut self, _: &Case, _: &Outcome) {}
}

/// Runs every case, and shows the share that is done.
pub struct Progress<F>(pub F);

impl<F: FnMut(f64)> Guide for Progress<F> {
    fn step(&mut self, share: f64, _: u64) -> Step {
        self.0(share);
        Step::Run
    }
}
