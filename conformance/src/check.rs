//! The settings of a run, and its two forms: generated cases and stored ones.

use std::time::{Duration, Instant};

use jagcheck_types::Limits;

use crate::op::Entry;
use crate::plan::Plan;
use crate::run::Run;
use crate::{Case, Column, ExpectedFailure, HarnessError, Outputs, Report, Shard, Target, ops};

/// Enough that every op's tables fit in half of them.
const DEFAULT_CASES: u64 = 6000;

/// Cases from real data are far larger than generated ones.
const DEFAULT_DATA_CASES: u64 = 200;

/// What to check, and for how long. Start from the default and set fields.
///
/// ```
/// use jagcheck::{Backend, Check};
///
/// let mut check = Check::default();
/// check.cases = Some(10);
/// check.run(&mut [&mut Backend::named("scalar")?])?.assert_conformed();
/// # Ok::<(), jagcheck::HarnessError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// Decides every case; 0 by default, so that tests repeat.
    pub seed: u64,
    /// The operations to run. None means all, or with `data`, all that take tensors.
    pub ops: Vec<String>,
    /// Cases per op. By default 6,000; or 200 with `data`; or as many as `time` allows.
    pub cases: Option<u64>,
    /// When to stop starting cases.
    pub time: Option<Duration>,
    /// How long a target may take over one case; a minute by default. A kernel in this process
    /// cannot be interrupted, so an overdue one is reported and then ends the process.
    pub timeout: Option<Duration>,
    /// The part of the run to do.
    pub shard: Shard,
    /// Real rows to draw cases from, in place of generated ones.
    pub data: Option<Column>,
    /// Whether to leave out every case with a long row or axis, for a slow target.
    pub small: bool,
    /// Whether to add cases whose answers have more than 2^31 cells. They need 2.2 GB.
    pub huge: bool,
    /// Whether to stop at the first failure.
    pub fail_fast: bool,
    /// The limits of the reference.
    pub limits: Limits,
    /// Failures that are counted, but do not fail the run.
    pub expected_failures: Vec<ExpectedFailure>,
    /// Where to write failures and reports; by default nowhere.
    pub outputs: Outputs,
}

impl Default for Check {
    fn default() -> Self {
        Self {
            seed: 0,
            ops: Vec::new(),
            cases: None,
            time: None,
            timeout: Some(Duration::from_secs(60)),
            shard: Shard::WHOLE,
            data: None,
            small: false,
            huge: false,
            fail_fast: false,
            limits: Limits::DEFAULT,
            expected_failures: Vec::new(),
            outputs: Outputs::default(),
        }
    }
}

impl Check {
    /// Runs generated cases on each target, and shrinks those that fail.
    ///
    /// # Errors
    /// If an op is unknown, or a target's capabilities leave nothing to draw.
    pub fn run(&self, targets: &mut [&mut dyn Target]) -> Result<Report, HarnessError> {
        self.run_with_progress(targets, &mut |_| {})
    }

    /// As [`Self::run`], and often tells `progress` what share of the run is done.
    pub(crate) fn run_with_progress(
        &self,
        targets: &mut [&mut dyn Target],
        progress: &mut dyn FnMut(f64),
    ) -> Result<Report, HarnessError> {
        let (started, cases) = (Instant::now(), self.cases_per_op());
        let mut run = Run::new(self, self.entries()?.collect(), targets, Some(self.seed))?;
        let capabilities = run.common_capabilities();
        let entries = self.entries()?.filter(|entry| run.wants(entry.name));
        let plans: Vec<_> = entries.map(|entry| Plan::new(entry, self, &capabilities)).collect();
        // Ops take turns, so that a run that is out of time has tried each.
        'cases: for number in
            self.shard.numbers().take_while(|&number| number < cases && !plans.is_empty())
        {
            for plan in &plans {
                let time_used =
                    self.time.map_or(0.0, |time| started.elapsed().div_duration_f64(time));
                if time_used >= 1.0 || (self.fail_fast && run.has_failed()) || run.is_over() {
                    break 'cases;
                }
                progress(time_used.max(number as f64 / cases as f64));
                if run.wants(plan.entry.name) {
                    let (case, truth) = plan.case(number);
                    run.explore(&case, &truth);
                }
            }
        }
        if self.huge && self.shard.numbers().next() == Some(0) {
            plans.iter().filter_map(|plan| (plan.entry.huge)()).for_each(|huge| run.huge(&huge));
        }
        Ok(run.finish())
    }

    /// Runs stored cases on each target, against their `expect` or else the reference.
    ///
    /// Each failure is reported as it is, without shrinking.
    ///
    /// # Errors
    /// As [`Self::run`].
    pub fn replay(
        &self,
        cases: &[Case],
        targets: &mut [&mut dyn Target],
    ) -> Result<Report, HarnessError> {
        let chosen: Vec<_> = self.entries()?.map(|entry| entry.name).collect();
        let mut run = Run::new(self, self.entries()?.collect(), targets, None)?;
        cases
            .iter()
            .filter(|case| chosen.contains(&case.call.op()))
            .for_each(|case| run.replay(case));
        Ok(run.finish())
    }

    pub(crate) fn cases_per_op(&self) -> u64 {
        self.cases.unwrap_or(match (self.time, &self.data) {
            (Some(_), _) => u64::MAX,
            (None, Some(_)) => DEFAULT_DATA_CASES,
            (None, None) => DEFAULT_CASES,
        })
    }

    fn entries(&self) -> Result<impl Iterator<Item = &'static Entry>, HarnessError> {
        self.ops.iter().try_for_each(|name| ops::find(name).map(drop))?;
        Ok(ops::REGISTRY.iter().filter(|entry| match self.ops[..] {
            [] => self.data.is_none() || entry.takes_data,
            _ => self.ops.iter().any(|name| name == entry.name),
        }))
    }
}

/// Replays one line of JSON. A failure's report has a test that calls this.
///
/// # Panics
/// If the line is not a case, or `target` fails it or does not support it.
///
/// ```
/// let case = r#"{"op":"shape_join","args":{"a":[2],"b":[3]},"expect":{"ok":[null]}}"#;
/// jagcheck::assert_conforms(&mut jagcheck::Backend::named("scalar")?, case);
/// # Ok::<(), jagcheck::HarnessError>(())
/// ```
#[track_caller]
pub fn assert_conforms(target: &mut dyn Target, case: &str) {
    let check = Check::default();
    match Case::parse(case, &check.limits).and_then(|case| check.replay(&[case], &mut [target])) {
        Ok(report) => report.assert_conformed(),
        Err(error) => panic!("{error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_run_has_room_for_every_table() {
        for entry in &ops::REGISTRY {
            let rows =
                Plan::new(entry, &Check::default(), &crate::Capabilities::default()).table_rows();
            assert!((1..=DEFAULT_CASES / 2).contains(&rows), "{} has {rows}", entry.name);
        }
    }
}
