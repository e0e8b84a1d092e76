//! A run from start to end: its agenda, its jobs, and its report.

use std::io::{Write, stderr};
use std::iter::zip;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use crate::engine::agenda::Agenda;
use crate::engine::dues;
use crate::engine::guide::{Guide, Progress};
use crate::engine::job::{Common, Job};
use crate::engine::plan::Plan;
use crate::engine::settings::Check;
use crate::engine::target_run::{Kin, TargetRun};
use crate::engine::watchdog::{Presenter, Watch};
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::error::HarnessError;
use crate::report::ledger::Ledger;
use crate::report::summary::Report;
use crate::spec::entry::Entry;
use crate::targets::target::Target;
use crate::traps::signals;

/// Follows a run.
pub struct Observer<'a> {
    pub guide: Box<dyn Guide + 'a>,
    /// Shows the report if the process has to end before the run does.
    pub on_abort: Presenter,
}

impl Default for Observer<'_> {
    fn default() -> Self {
        // Straight to the descriptor, since a test runner's capture would be lost with the process.
        let print = |report: &Report| drop(write!(stderr(), "{report}"));
        Self { guide: Box::new(Progress(|_| {})), on_abort: Box::new(print) }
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
        Observer { guide, on_abort }: Observer<'a>,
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
        let ledger = Ledger::new(report, check.outputs.clone(), registry.names().collect());
        let is_debugged = check.embedding.as_ref().map(|it| it.is_debugged.clone());
        if check.catches_crashes {
            signals::catch_fatal();
        }
        let common = Common {
            check,
            entries,
            watch: Watch::new(check.timeout, is_debugged, ledger, on_abort),
            turns: Default::default(),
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
        let agenda = &Agenda::Generated { check, plans };
        self.first.try_saved(agenda, &mut *self.guide);
        self.share_out(agenda);
        if check.huge && check.shard.is_first() {
            entries.iter().filter_map(|it| it.op.huge()).for_each(|huge| self.first.try_huge(huge));
        }
        self.finish(Some(&within), agenda)
    }

    /// Runs stored cases, and reports each failure as it is.
    pub fn replay(mut self, cases: &[Case]) -> Report {
        let agenda = &Agenda::of_stored(self.first.common.check, cases, &self.first.common.entries);
        self.share_out(agenda);
        self.finish(None, agenda)
    }

    /// What to draw cases within. If the targets differ, each skips what it does not take.
    fn drawn_within(&self) -> Capabilities {
        let mut all = self.first.targets.iter().map(|it| it.under_test.capabilities.of_inputs());
        let common = all.next().filter(|first| all.all(|other| other == *first));
        common.unwrap_or_else(|| Capabilities::everything(self.first.common.check.limits))
    }

    /// Returns when every job has run out of cases, and all but the first have finished.
    fn share_out(&mut self, agenda: &Agenda) {
        let (common, jobs) = (&self.first.common.clone(), self.jobs);
        let kin: &Vec<_> = &self.first.targets.iter().map(TargetRun::kin).collect();
        let did_not_start = |job, reason: String| {
            common.watch.ledger().report.errors.push(format!("Job {job} did not start: {reason}"));
        };
        thread::scope(|scope| {
            // A job with no case of its own would only cost its start.
            for job in (1..jobs.count).take_while(|&job| agenda.item(job as u64).is_some()) {
                let help = move || {
                    let helped = (jobs.start)(job).and_then(|it| help(common, it, kin, agenda));
                    helped.unwrap_or_else(|error| did_not_start(job, error.to_string()));
                };
                let thread = thread::Builder::new().stack_size(stack_bytes(&common.check.limits));
                if let Err(error) = thread.spawn_scoped(scope, help) {
                    did_not_start(job, error.to_string());
                    break;
                }
            }
            self.first.work(agenda, &mut *self.guide);
        });
    }

    /// Generated cases were drawn within `drawn_within`.
    fn finish(mut self, drawn_within: Option<&Capabilities>, agenda: &Agenda) -> Report {
        let has_failed_fast = self.first.has_failed_fast();
        self.first.finish(agenda);
        let Job { common: Common { check, entries, watch, is_generated, .. }, targets, .. } =
            &mut self.first;
        let mut ledger = watch.ledger();
        let report = &mut ledger.report;
        // A generated case of an op that nothing has was only a way to find that out.
        let is_had = |op| targets.iter().any(|it| it.under_test.capabilities.has_op(op));
        report.ops.retain(|it| !*is_generated || targets.is_empty() || is_had(it.op));
        report.note_stale(check.expected_failures.clone());
        targets.iter_mut().for_each(|target| target.conclude(entries, &self.unsuited, report));
        if !has_failed_fast {
            report.hold_to(dues::of_run(check, entries, targets, drawn_within));
        }
        drop(ledger);
        watch.close()
    }
}

/// The life of a job other than the first.
fn help(
    common: &Common,
    mut targets: Targets,
    kin: &[Kin],
    agenda: &Agenda,
) -> Result<(), HarnessError> {
    if targets.len() != kin.len() {
        return Err(HarnessError::Malformed("it has other targets than the first job".into()));
    }
    let targets = zip(&mut targets, kin).map(|(it, kin)| kin.adopt(&mut **it, common.check));
    let mut job = Job::new(common.clone(), targets.collect::<Result<_, _>>()?);
    job.work(agenda, &mut *Observer::default().guide);
    job.finish(agenda);
    Ok(())
}

/// Nests are walked by recursion, so a thread's stack has to grow with the limit on their depth.
pub fn stack_bytes(limits: &jagcheck_types::Limits) -> usize {
    limits.nest_depth.saturating_mul(16 << 10).saturating_add(16 << 20)
}
