//! A run from start to end: the ways to start one, its jobs, and its report.

use std::io::{Write, stderr};
use std::iter::zip;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use crate::engine::cases::CaseList;
use crate::engine::config::Check;
use crate::engine::job::{Common, Job};
use crate::engine::outcome::{Guide, Progress};
use crate::engine::plan::Plan;
use crate::engine::target_run::{SharedTargetState, TargetRun};
use crate::engine::watchdog::{DebuggerProbe, Presenter, Watch};
use crate::memory::signals;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::error::HarnessError;
use crate::op::entry::Entry;
use crate::report::builder::ReportBuilder;
use crate::report::part::{OpRequirement, RequiredCoverage, Requirement};
use crate::report::summary::Report;
use crate::targets::target::Target;

/// Follows a run.
pub struct Observer<'a> {
    pub guide: Box<dyn Guide + 'a>,
    /// Shows the report if the process has to end before the run does.
    pub on_abort: Presenter,
    pub is_debugged: Option<DebuggerProbe>,
}

impl Default for Observer<'_> {
    fn default() -> Self {
        // Straight to the descriptor, since a test runner's capture would be lost with the process.
        let print = |report: &Report| drop(write!(stderr(), "{report}"));
        Self { guide: Box::new(Progress(|_| {})), on_abort: Box::new(print), is_debugged: None }
    }
}

pub type Targets = Vec<Box<dyn Target>>;

/// How many jobs share a run. The first is the caller, and each other is a thread.
#[derive(Clone, Copy)]
pub struct Jobs<'a> {
    pub count: usize,
    /// Starts the same targets again, for the job of this number.
    pub start: &'a (dyn Fn(usize) -> Result<Targets, HarnessError> + Sync),
}

impl Jobs<'_> {
    pub const ONE: Self = Self { count: 1, start: &|_| Ok(Vec::new()) };
}

pub struct Run<'a> {
    first: Job<'a>,
    guide: Box<dyn Guide + 'a>,
    jobs: Jobs<'a>,
    /// The ops that were asked for, but cannot use the run's data.
    unsuited: Vec<Arc<Entry>>,
}

impl<'a> Run<'a> {
    /// A run of stored cases has no `seed`.
    pub fn new(
        check: &'a Check,
        targets: &'a mut [&mut dyn Target],
        seed: Option<u64>,
        Observer { guide, on_abort, is_debugged }: Observer<'a>,
        jobs: Jobs<'a>,
    ) -> Result<Self, HarnessError> {
        if !(0.0..=1.0).contains(&check.min_judged) {
            return Err(HarnessError::Malformed("min_judged must be from 0 to 1".into()));
        }
        let registry = check.registry_with(targets)?;
        let data = check.data.as_ref().filter(|_| seed.is_some());
        let (entries, unsuited): (Vec<_>, _) = (check.entries(&registry)?.into_iter())
            .partition(|entry| data.is_none_or(|column| column.suits(&entry.profile)));
        let mut report = Report::new(targets.iter().map(|it| it.name().into()).collect(), seed);
        let targets = targets
            .iter_mut()
            .map(|it| TargetRun::new(*it, check, &registry, &mut report.warnings));
        let targets = targets.collect::<Result<Vec<_>, _>>()?;
        for entry in &check.expected_failures {
            let complaints = entry.classes.iter().filter_map(|it| registry.complaint_about(it));
            report.warnings.extend(
                complaints.map(|it| format!("an expected failure of {} has {it}", entry.op)),
            );
        }
        let capabilities: Vec<_> = targets.iter().map(|it| &it.under_test.capabilities).collect();
        report.part = Some(check.part(&report, &entries, &capabilities));
        let builder = ReportBuilder::new(report, check.outputs.clone(), registry.names().collect());
        if check.catches_crashes {
            signals::catch_fatal();
        }
        let common = Common {
            check,
            entries,
            watch: Watch::new(check.timeout, is_debugged, builder, on_abort),
            queue: Default::default(),
            started: Instant::now(),
            is_generated: seed.is_some(),
        };
        Ok(Self { first: Job::new(common, targets), guide, jobs, unsuited })
    }

    /// Runs generated cases.
    pub fn explore(mut self) -> Report {
        let (Common { check, entries, .. }, within) =
            (self.first.common.clone(), self.drawn_within());
        let entries: Vec<_> = entries.iter().filter(|entry| self.first.wants(entry.name)).collect();
        let plans = entries.iter().map(|entry| Plan::new(entry, check, &within)).collect();
        let case_list = &CaseList::Generated { check, plans };
        self.first.try_saved(case_list, &mut *self.guide);
        self.share_out(case_list);
        if check.huge && check.shard.is_first() {
            entries.iter().filter_map(|it| it.huge).for_each(|huge| self.first.try_huge(huge()));
        }
        self.finish(Some(&within), case_list)
    }

    /// Runs stored cases, and reports each failure as it is.
    pub fn replay(mut self, cases: &[Case]) -> Report {
        let case_list =
            &CaseList::of_stored(self.first.common.check, cases, &self.first.common.entries);
        self.share_out(case_list);
        self.finish(None, case_list)
    }

    /// What to draw cases within. If the targets differ, each skips what it does not take.
    fn drawn_within(&self) -> Capabilities {
        let mut all = self.first.targets.iter().map(|it| it.under_test.capabilities.of_inputs());
        let common = all.next().filter(|first| all.all(|other| other == *first));
        common.unwrap_or_else(|| Capabilities::everything(self.first.common.check.limits))
    }

    /// Returns when every job has run out of cases, and all but the first have finished.
    fn share_out(&mut self, case_list: &CaseList) {
        let (common, jobs) = (&self.first.common.clone(), self.jobs);
        let shared: &Vec<_> = &self.first.targets.iter().map(TargetRun::shared).collect();
        let did_not_start = |job, reason: String| {
            common.watch.builder().report.errors.push(format!("Job {job} did not start: {reason}"));
        };
        thread::scope(|scope| {
            // A job with no case of its own would only cost its start.
            for job in (1..jobs.count).take_while(|&job| case_list.item(job as u64).is_some()) {
                let help = move || {
                    let helped =
                        (jobs.start)(job).and_then(|it| help(common, it, shared, case_list));
                    helped.unwrap_or_else(|error| did_not_start(job, error.to_string()));
                };
                let thread = thread::Builder::new().stack_size(stack_bytes(&common.check.limits));
                if let Err(error) = thread.spawn_scoped(scope, help) {
                    did_not_start(job, error.to_string());
                    break;
                }
            }
            self.first.work(case_list, &mut *self.guide);
        });
    }

    /// Generated cases were drawn within `drawn_within`.
    fn finish(mut self, drawn_within: Option<&Capabilities>, case_list: &CaseList) -> Report {
        let has_failed_fast = self.first.has_failed_fast();
        self.first.finish(case_list);
        let Job { common: Common { check, entries, watch, is_generated, .. }, targets, .. } =
            &mut self.first;
        let mut builder = watch.builder();
        let report = &mut builder.report;
        // A generated case of an op that nothing has was only a way to find that out.
        let is_had = |op| targets.iter().any(|it| it.under_test.capabilities.has_op(op));
        report.ops.retain(|it| !*is_generated || targets.is_empty() || is_had(it.op));
        report.note_stale(check.expected_failures.clone());
        for target in targets.iter() {
            let untested = self.guide.untested(&target.under_test.capabilities, entries);
            target.conclude(untested, &self.unsuited, report);
        }
        if !has_failed_fast {
            report.hold_to(required_coverage(check, entries, targets, drawn_within));
        }
        drop(builder);
        watch.close()
    }
}

/// The life of a job other than the first.
fn help(
    common: &Common,
    mut targets: Targets,
    shared: &[SharedTargetState],
    case_list: &CaseList,
) -> Result<(), HarnessError> {
    if targets.len() != shared.len() {
        return Err(HarnessError::Malformed("it has other targets than the first job".into()));
    }
    let targets =
        zip(&mut targets, shared).map(|(it, shared)| shared.adopt(&mut **it, common.check));
    let mut job = Job::new(common.clone(), targets.collect::<Result<_, _>>()?);
    job.work(case_list, &mut *Observer::default().guide);
    job.finish(case_list);
    Ok(())
}

/// Nests are walked by recursion, so a thread's stack has to grow with the limit on their depth.
pub fn stack_bytes(limits: &jagcheck_types::Limits) -> usize {
    limits.nest_depth.saturating_mul(16 << 10).saturating_add(16 << 20)
}

/// `drawn_within` is `None` if the cases were stored ones.
fn required_coverage(
    check: &Check,
    asked: &[Arc<Entry>],
    targets: &[TargetRun],
    drawn_within: Option<&Capabilities>,
) -> RequiredCoverage {
    let is_named = !check.ops.is_empty();
    let requirement = |target: &TargetRun, op| {
        // Stored cases, and those drawn for other targets, may rightly be out of its reach.
        let are_its_own = drawn_within == Some(&target.under_test.capabilities.of_inputs());
        let cases = if are_its_own { target.offered(op) } else { target.admitted(op) };
        Requirement { cases, is_claimed: target.claims(op, is_named) }
    };
    let ops = asked.iter().map(|entry| OpRequirement {
        op: entry.name.into(),
        is_had: targets.iter().any(|it| it.under_test.capabilities.has_op(entry.name)),
        targets: targets.iter().map(|target| requirement(target, entry.name)).collect(),
    });
    RequiredCoverage {
        is_named,
        has_turns: drawn_within.is_some() && check.shard.number(0) < check.cases_per_op(),
        min_judged: check.min_judged,
        ops: ops.collect(),
    }
}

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
        self.outputs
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
