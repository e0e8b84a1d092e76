//! The ways to start a run: on generated cases or on stored ones, and from a test.

use crate::engine::run::{Jobs, Observer, Run};
use crate::engine::settings::Check;
use crate::model::case::Case;
use crate::model::error::HarnessError;
use crate::report::save::Outputs;
use crate::report::summary::Report;
use crate::targets::target::Target;

impl Check {
    /// Runs generated cases on each target, and shrinks those that fail.
    ///
    /// # Errors
    /// If an op is unknown, or a target's capabilities leave nothing to draw.
    pub fn run(&self, targets: &mut [&mut dyn Target]) -> Result<Report, HarnessError> {
        self.run_with(targets, Observer::default(), Jobs::ONE)
    }

    pub(crate) fn run_with(
        &self,
        targets: &mut [&mut dyn Target],
        observer: Observer,
        jobs: Jobs,
    ) -> Result<Report, HarnessError> {
        // A test is no place to refuse a right kernel for a folder that it would never need.
        let failures = self.outputs.failures.clone().filter(|_| self.embedding.is_none());
        Outputs { failures, ..self.outputs.clone() }
            .around(|| Ok(Run::new(self, targets, Some(self.seed), observer, jobs)?.explore()))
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
        self.replay_with(cases, targets, Observer::default(), Jobs::ONE)
    }

    pub(crate) fn replay_with(
        &self,
        cases: &[Case],
        targets: &mut [&mut dyn Target],
        observer: Observer,
        jobs: Jobs,
    ) -> Result<Report, HarnessError> {
        self.outputs.around(|| Ok(Run::new(self, targets, None, observer, jobs)?.replay(cases)))
    }
}

/// The whole of a test: runs the default [`Check`] on `target`, and prints the report.
///
/// # Panics
/// With the report, if a case fails or none runs.
#[track_caller]
pub fn test(target: &mut dyn Target) {
    match Check::default().run(&mut [target]) {
        Ok(report) => {
            report.assert_conformed();
            print!("{report}");
        }
        Err(error) => panic!("{error}"),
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
    let targets = &mut [target];
    let case = check.registry_with(targets).and_then(|it| it.parse_case(case, &check.limits));
    match case.and_then(|case| check.replay(&[case], targets)) {
        Ok(report) => report.assert_conformed(),
        Err(error) => panic!("{error}"),
    }
}
