//! Running the cases of a check, or of one part of it, up to a report with its scripts and hints.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jagcheck_types::DType;

use crate::embed::budget::{Budget, OnCase};
use crate::embed::hints::Advisor;
use crate::embed::kernel::BoundKernel;
use crate::embed::limits::Limits;
use crate::embed::reproducer::{index_of, reproducer};
use crate::embed::settings::Settings;
use crate::embed::simulation::Question;
use crate::embed::target::{Embedded, Halt};
use crate::engine::config::Check;
use crate::engine::outcome::Guide;
use crate::engine::plan::Plan;
use crate::engine::run::{Jobs, Observer, Run};
use crate::engine::under_test::UnderTest;
use crate::model::case::{Case, Setup};
use crate::model::classes::Classes;
use crate::model::escape::{printable, shell_word};
use crate::model::finding::Symptom;
use crate::model::json::has_extension;
use crate::model::shard::Shard;
use crate::op::interface::Op;
use crate::op::registry::{FIRST_CHECK_EXTENSION, saved_op};
use crate::report::builder::ReportBuilder;
use crate::report::failure::{Failure, Script};
use crate::report::save::Outputs;
use crate::report::summary::{Report, Untested, Verdict};
use crate::rowwise::op::RowOp;

/// A run of the usual length says nothing until it ends.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(15);

/// # Errors
/// With what to change, if the test is at fault and not the kernel; or if it was interrupted.
pub fn explore(kernel: &BoundKernel, settings: &Settings) -> Result<Report, String> {
    let was_saved = files(&kernel.op, &settings.saved_in);
    // A campaign's slices are the same whatever the folder holds.
    let is_tried = settings.check.fail_fast && settings.check.shard.is_first();
    let (cases, warnings) = read(if is_tried { &was_saved } else { &[] }, &settings.check);
    let mut report = Exploration { kernel, settings, was_saved: &was_saved }.run(cases)?;
    report.warnings.extend(warnings);
    Ok(report)
}

#[derive(Clone, Copy)]
struct Exploration<'a> {
    kernel: &'a BoundKernel,
    settings: &'a Settings,
    /// The files of earlier runs, which are never removed.
    was_saved: &'a [PathBuf],
}

impl Exploration<'_> {
    /// `first` are tried before any new case.
    fn run(self, mut first: Vec<Case>) -> Result<Report, String> {
        let (BoundKernel { op, host, .. }, settings) = (self.kernel, self.settings);
        first.retain(|case| case.call.args().is_some_and(|batch| op.takes(batch)));
        let check = Check { saved_cases: first.clone(), ..settings.check.clone() };
        let (expected, observed) = (Cell::new(0.0), RefCell::default());
        let mut target = Embedded::new(self.kernel, settings.isolation, &expected, &observed);
        let search_seed = check.shard.is_first().then_some(check.seed);
        let mut budget =
            Budget::new(op, settings.allowance, self.on_case(), &expected, &observed, search_seed);
        // A folder that cannot take a failure is no reason not to look for one.
        let report = Outputs { failures: None, ..check.outputs.clone() }.around(|| {
            let (targets, observer) =
                (&mut [&mut target as _], self.observer(Box::new(&mut budget)));
            Ok(Run::new(&check, targets, Some(check.seed), observer, Jobs::ONE)?.explore())
        });
        let mut report = report.map_err(|error| error.to_string())?;
        if let Some(part) = &mut report.part {
            part.coverage = Some(budget.close());
        }

        if host.is_halted() {
            return Err(self.interrupted(report));
        }
        match target.halt.take().or_else(|| self.misuse_in(&report).map(Halt::Misuse)) {
            Some(Halt::Misuse(misuse)) => {
                self.discard(&report.failures, None);
                return Err(misuse);
            }
            Some(Halt::Bfloat16(reason)) if report.failures.is_empty() => {
                return self.without_bfloat16(first, reason);
            }
            Some(Halt::DeviceLost) => return self.in_a_worker(report),
            Some(Halt::NoVerdict(reason)) => report.errors.push(reason),
            Some(Halt::Bfloat16(_)) | None => {}
        }
        if target.has_lacked_guards {
            report.warnings.push("guard pages ran out, so some tensors had only canaries".into());
        }
        let is_simulated = observed.borrow().is_simulated;
        if is_simulated {
            report.failures.iter_mut().for_each(|failure| add_causes(op, failure, &mut target));
            if report.verdict() == Verdict::Conformed && check.shard.is_first() {
                report = self.with_limits(report, &mut target);
            }
        }
        let mut advisor = Advisor {
            kernel: self.kernel,
            target: &mut target,
            check: &check,
            observer: &|guide| self.observer(guide),
            has_passed_any: has_passed_any(&report),
        };
        for failure in &mut report.failures {
            failure.script = self.script(failure, is_simulated);
            failure.hints = advisor.hints(failure);
        }
        if host.is_halted() { Err(self.interrupted(report)) } else { Ok(report) }
    }

    /// States the limits that a pass suggests. A case past one fails, if its sizes are usual or huge ones are asked for.
    /// That is not shrunk, since it is about the least that fails.
    fn with_limits(self, report: Report, target: &mut Embedded) -> Report {
        let (BoundKernel { op, name, .. }, check) = (self.kernel, &self.settings.check);
        let mut limits = Limits::find(op, target);
        let refused = limits.confirm(op, target, self.settings.is_huge);
        let outputs = Outputs { failures: check.outputs.failures.clone(), ..Outputs::default() };
        let mut builder = ReportBuilder::new(report, outputs, Vec::new());
        builder.report.untested.push(Untested::new(name, limits.phrases()));
        if let Some((batch, finding)) = refused {
            let call = Plan::new(&check.registry.entries()[0], check, &self.kernel.capabilities)
                .case(0)
                .0
                .call;
            let case =
                Case::new(format!("{}/limit", op.name()), call.0.with(&batch), Setup::default());
            let failure = Failure::unshrunk(&UnderTest::new(target, check).identity, case, finding);
            let classes = Classes(failure.classes.iter().cloned().map(Into::into).collect());
            if !check
                .expected_failures
                .iter()
                .any(|it| it.covers(op.name(), &classes, failure.symptom))
            {
                builder.add_uncounted(failure);
            }
        }
        builder.close()
    }

    /// Starts again, so that the budget goes to cases that can be judged.
    fn without_bfloat16(self, first: Vec<Case>, reason: String) -> Result<Report, String> {
        let mut scope = self.kernel.op.scope.clone();
        scope.dtypes.retain(|&dtype| dtype != DType::BFloat16);
        let op = self.kernel.op.clone().with_scope(scope).map_err(|error| error.to_string())?;
        let (settings, kernel) =
            (self.settings.for_op(&op), BoundKernel { op, ..self.kernel.clone() });
        let mut report = Exploration { kernel: &kernel, settings: &settings, ..self }.run(first)?;
        report.untested.push(Untested::new(&kernel.name, [format!("bfloat16, since {reason}")]));
        Ok(report)
    }

    /// Shrinks a fault that has left this process without its device. Each attempt needs a new one.
    fn in_a_worker(self, mut found: Report) -> Result<Report, String> {
        let cases = found.failures.iter().map(|failure| failure.case.clone()).collect();
        let again = Exploration { settings: &self.settings.isolated(), ..self }.run(cases)?;
        if !again.failures.is_empty() || found.failures.is_empty() {
            self.discard(&found.failures, again.failures.first().and_then(|it| it.saved.as_ref()));
            return Ok(again);
        }
        found.errors.extend(again.errors);
        found.failures.iter_mut().for_each(|failure| failure.script = self.script(failure, false));
        Ok(found)
    }

    /// What had been found stays saved, as far as it was shrunk.
    fn interrupted(self, report: Report) -> String {
        // An interrupt in the reference looks like a fault of the reference.
        let (spurious, real): (Vec<_>, Vec<_>) =
            report.failures.into_iter().partition(|failure| failure.symptom == Symptom::BrokenLaw);
        self.discard(&spurious, None);
        // The file of a part is for its caller to keep.
        for failure in real.iter().filter(|_| self.settings.check.shard == Shard::WHOLE) {
            let saved = failure.saved.iter().map(|path| shell_word(path.as_os_str()));
            let place: String =
                saved.map(|path| format!(", and its case is saved in {path}")).collect();
            self.kernel.host.tell(&format!("\njagcheck: FAILED {}{place}\n", failure.title()));
        }
        "the run was interrupted".into()
    }

    fn discard(self, failures: &[Failure], kept: Option<&PathBuf>) {
        let files = failures.iter().filter_map(|failure| failure.saved.as_ref());
        for file in files.filter(|&file| !self.was_saved.contains(file) && Some(file) != kept) {
            drop(std::fs::remove_file(file));
        }
    }

    fn misuse_in(self, report: &Report) -> Option<String> {
        let (failure, op) = (report.failures.first()?, &self.kernel.op);
        let is_first_case = self.settings.check.shard.is_first() && !has_passed_any(report);
        match failure.symptom {
            Symptom::BrokenLaw if op.definition().is_none() => Some(failure.detail.clone()),
            Symptom::WrongForm
                if op.definition().is_none()
                    && op.oracle.reference().is_none()
                    && is_first_case =>
            {
                Some(format!(
                    "On the first case, {}. Change returns, or the kernel.",
                    failure.detail
                ))
            }
            _ => None,
        }
    }

    fn script(self, failure: &Failure, is_simulated: bool) -> Option<Script> {
        self.settings.saved_in.as_ref()?;
        let host = &self.kernel.host;
        let reproducer =
            reproducer(self.kernel, failure, self.settings.check.timeout, is_simulated);
        let text = reproducer.ok_or("there is no memory".into()).and_then(|it| host.script(it));
        Some(text.map_or_else(Script::Lacking, Script::Text))
    }

    fn on_case(&self) -> OnCase<'_> {
        let (BoundKernel { op, name, host, .. }, check) = (self.kernel, &self.settings.check);
        let (speaks, mut last_shown) = (check.fail_fast && check.shard.is_first(), Instant::now());
        Box::new(move |share, number| {
            if speaks && last_shown.elapsed() >= PROGRESS_INTERVAL {
                let (op, name, percent) = (op.name(), printable(name), 100.0 * share);
                host.tell(&format!("\njagcheck: {op} on {name}: {percent:.0}% done\n"));
                last_shown = Instant::now();
            }
            check.shard == Shard::WHOLE || host.needs(number)
        })
    }

    fn observer<'g>(self, guide: Box<dyn Guide + 'g>) -> Observer<'g> {
        let (host, debugged) = (self.kernel.host.clone(), self.kernel.host.clone());
        let has_report_file = self.settings.check.outputs.json.is_some();
        let on_abort = Box::new(move |report: &Report| {
            let has_broken_down = report.failures.iter().any(|it| it.symptom.is_breakdown());
            let advice = "With isolate=True this is shrunk, and the other tests go on.\n";
            // Whoever reads the file shows it.
            if !has_report_file {
                host.tell(&format!("\n{report}{}", if has_broken_down { advice } else { "" }));
            }
        });
        Observer { guide, on_abort, is_debugged: Some(Box::new(move || debugged.is_debugged())) }
    }
}

/// Adds what the simulator can tell of how it came about.
fn add_causes(op: &RowOp, failure: &mut Failure, target: &mut Embedded) {
    let batch = failure.case.call.args().filter(|_| !failure.symptom.is_breakdown());
    let answer = batch.and_then(|batch| {
        let cell = failure.cell.as_ref().map(|cell| (cell.result, index_of(op.input(batch), cell)));
        target.ask(batch, Question::Cause(cell))
    });
    for cause in answer.into_iter().flat_map(|(_, observation)| observation.causes) {
        failure.detail += &format!("\n  {cause}");
    }
}

fn has_passed_any(report: &Report) -> bool {
    report.ops.iter().flat_map(|op| &op.tallies).any(|tally| tally.passed > 0)
}

pub fn files(op: &RowOp, folder: &Option<PathBuf>) -> Vec<PathBuf> {
    let entries = folder.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let is_ours = |path: &PathBuf| {
        let has_cases = ["jsonl", FIRST_CHECK_EXTENSION].iter().any(|it| has_extension(path, it));
        has_cases && saved_op(path) == Some(op.name())
    };
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(is_ours).collect();
    files.sort();
    files
}

/// Their cases, and a warning for each file that has none to give.
pub fn read(files: &[PathBuf], check: &Check) -> (Vec<Case>, Vec<String>) {
    let (mut all, mut flaws) = (Vec::new(), Vec::new());
    for file in files {
        match check.registry.read_cases(file, &check.limits) {
            Ok(cases) if cases.is_empty() => flaws.push(format!("{} is empty", file.display())),
            Ok(cases) => all.extend(cases),
            // A test that runs beside this one has since replaced it with a shrunk case.
            Err(_) if file.symlink_metadata().is_err() => {}
            Err(error) => flaws.push(error.to_string()),
        }
    }
    (all, flaws.iter().map(|flaw| format!("a saved case was not tried: {flaw}")).collect())
}
