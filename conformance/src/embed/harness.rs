//! One check, from its keywords to its report.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::embed::binding::{Binding, Parameter};
use crate::embed::conclusion;
use crate::embed::exhibit::exhibit;
use crate::embed::host::{Host, Parcel};
use crate::embed::launch::Packer;
use crate::embed::request::Request;
use crate::embed::sample::sample;
use crate::embed::scope::narrow;
use crate::embed::settings;
use crate::embed::target::{BoundKernel, Embedded};
use crate::engine::run::{Jobs, Observer};
use crate::engine::settings::Check;
use crate::model::escape::printable;
use crate::model::finding::Symptom;
use crate::model::shard::Shard;
use crate::report::failure::{Failure, Script};
use crate::report::merge::merge;
use crate::report::save::Outputs;
use crate::report::summary::{Report, Verdict};
use crate::rowwise::judge::Meaning;
use crate::rowwise::op::RowOp;
use crate::spec::op::Op;
use crate::traps::lender::{Fence, Lender};

/// A run of the usual length says nothing until it ends.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(15);

/// A kernel, an op, and the terms on which the one is held to the other.
pub struct Harness {
    kernel: BoundKernel,
    check: Check,
    /// What the host knows to be left out.
    untested: Vec<String>,
}

impl Harness {
    /// From a JSON object of keywords.
    ///
    /// # Errors
    /// With what to change.
    pub fn new(request: &str, host: Arc<dyn Host>) -> Result<Self, String> {
        let request = &Request::parse(request)?;
        let mut op = request.op()?;
        let (binding, scope) = narrow(&mut op, request)?;
        let meaning = match (op.kind, host.clone()) {
            (Some(kind), _) => Meaning::BuiltIn(kind),
            (None, host) if op.has_reference => {
                Meaning::Reference(Arc::new(move |row, is_narrow| host.reference(row, is_narrow)))
            }
            _ => Meaning::Unknown,
        };
        let op = RowOp::of(&op.name, op.signature, meaning, scope)?;
        let (check, capabilities) =
            (settings::check(&op, request)?, settings::capabilities(&op, request)?);
        let (name, is_on_device) = (request.given("kernel")?, request.flag("is_on_device")?);
        let kernel = BoundKernel { name, op, binding, capabilities, is_on_device, host };
        Ok(Self { kernel, check, untested: request.given("untested")? })
    }

    /// The arguments whose gradients are judged, by position.
    pub fn differentiated(&self) -> &[usize] {
        &self.kernel.op.signature.differentiated
    }

    /// The results that get an upstream gradient, by position.
    pub fn differentiated_results(&self) -> Vec<usize> {
        self.kernel.op.signature.upstream().map(|it| it.0).collect()
    }

    /// Runs saved cases and then new ones, until one fails or the budget ends.
    ///
    /// # Errors
    /// With what to change, if the test is at fault and not the kernel.
    pub fn run(&self) -> Result<Report, String> {
        let mut report = self.explore(self.check.clone())?;
        conclusion::conclude(&self.kernel, &self.untested, &mut report);
        Ok(report)
    }

    /// Runs one shard, and writes nothing but its `report`. Gives the number of a case that failed.
    ///
    /// # Errors
    /// As [`Self::run`].
    pub fn run_part(&self, shard: Shard, report: &Path) -> Result<Option<u64>, String> {
        let outputs = Outputs { json: Some(report.into()), ..Outputs::default() };
        let mut report =
            self.explore(Check { shard, outputs: outputs.clone(), ..self.check.clone() })?;
        report.write(&outputs);
        Ok(report.failures.first().map(|it| shard.number(it.found_after - 1)))
    }

    /// Joins the `reports` of parts, and writes what a run of the whole would have.
    ///
    /// # Errors
    /// If one cannot be read, or they are not the parts of one run.
    pub fn merge(&self, reports: &[PathBuf]) -> Result<(Report, Verdict), String> {
        let Check { registry, limits, outputs, fail_fast, .. } = &self.check;
        let kept = if *fail_fast { 1 } else { usize::MAX };
        let saved = Outputs { json: None, junit: None, html: None, ..outputs.clone() };
        let mut merged =
            merge(reports, (registry, limits), saved, kept).map_err(|it| it.to_string())?;
        let mut report = merged.ledger.close();
        conclusion::conclude(&self.kernel, &self.untested, &mut report);
        report.write(outputs);
        let verdict = merged.verdict_of(&report);
        Ok((report, verdict))
    }

    fn explore(&self, mut check: Check) -> Result<Report, String> {
        let op = &self.kernel.op;
        let was_saved = settings::saved_files(op, &self.check);
        // A campaign's slices are the same whatever the folder holds.
        let is_tried = check.fail_fast && check.shard.is_first();
        let warnings = settings::add_saved(op, if is_tried { &was_saved } else { &[] }, &mut check);
        let mut target = Embedded::new(&self.kernel, check.timeout.is_some());
        let report = check.run_with(&mut [&mut target], self.observer(&check), Jobs::ONE);
        let mut report = report.map_err(|error| error.to_string())?;
        let halt = self.kernel.host.is_halted().then(|| "the run was interrupted".into());
        if let Some(misuse) =
            halt.or(target.misuse.take()).or_else(|| self.misuse_in(&report, check.shard))
        {
            // These cases are no findings.
            let saved = report.failures.iter().filter_map(|it| it.saved.as_ref());
            saved
                .filter(|it| !was_saved.contains(it))
                .for_each(|it| drop(std::fs::remove_file(it)));
            return Err(misuse);
        }
        for failure in report.failures.iter_mut().filter(|_| self.check.outputs.failures.is_some())
        {
            failure.script = Some(self.script(failure));
        }
        report.part.iter_mut().for_each(|part| part.reach.clone_from(&target.reach));
        report.warnings.extend(warnings);
        if target.has_lacked_guards {
            report.warnings.push("guard pages ran out, so some tensors had only canaries".into());
        }
        Ok(report)
    }

    /// In a worker, answers one request of [`Host::ask_worker`].
    ///
    /// # Errors
    /// If it is none.
    pub fn serve(&self, request: &str) -> serde_json::Result<String> {
        serde_json::to_string(&self.kernel.call(&serde_json::from_str(request)?))
    }

    /// The arguments of a call on a workload, for the kernel or for a function with other parameters.
    ///
    /// # Errors
    /// If they cannot be supplied.
    pub fn sample(&self, workload: &str, names: Option<Vec<String>>) -> Result<Parcel, String> {
        let op = &self.kernel.op;
        let batch = sample(op, &serde_json::from_str(workload).map_err(|it| it.to_string())?);
        let other = names.map(|names| {
            let parameters = names.into_iter().map(|name| Parameter { name, has_default: false });
            Binding::new(&op.signature, op.kind(), &parameters.collect::<Vec<_>>())
        });
        let other = other.transpose()?;
        let mut lender = Lender::new(Fence::Canaries, 0);
        let mut packer = Packer::new(&mut lender);
        let launch = packer.launch(op, other.as_ref().unwrap_or(&self.kernel.binding), &batch);
        let mut launch = launch.ok_or("there is no memory for the workload")?;
        launch["rows"] = batch.rows().into();
        Ok(packer.seal(&launch))
    }

    fn misuse_in(&self, report: &Report, shard: Shard) -> Option<String> {
        let (failure, op) = (report.failures.first()?, &self.kernel.op);
        let has_passed_any = report.ops.iter().flat_map(|it| &it.tallies).any(|it| it.passed > 0);
        let is_first_case = shard.is_first() && !has_passed_any;
        match failure.symptom {
            Symptom::BrokenLaw if op.kind().is_none() => Some(failure.detail.clone()),
            Symptom::WrongForm if matches!(op.meaning, Meaning::Unknown) && is_first_case => Some(
                format!("On the first case, {}. Change returns, or the kernel.", failure.detail),
            ),
            _ => None,
        }
    }

    fn script(&self, failure: &Failure) -> Script {
        let BoundKernel { op, binding, host, .. } = &self.kernel;
        let exhibit = exhibit((op, binding), failure, self.check.timeout);
        let text = exhibit.ok_or("there is no memory".into()).and_then(|it| host.script(it));
        text.map_or_else(Script::Lacking, Script::Text)
    }

    fn observer(&self, check: &Check) -> Observer {
        let BoundKernel { op, name, host, .. } = &self.kernel;
        let title = format!("jagcheck: {} on {}", op.name(), printable(name));
        let (is_whole, speaks) =
            (check.shard == Shard::WHOLE, check.fail_fast && check.shard.is_first());
        let (asked, mut last_shown) = (host.clone(), Instant::now());
        let progress = move |share: f64, number| {
            if speaks && last_shown.elapsed() >= PROGRESS_INTERVAL {
                asked.tell(&format!(
                    "\n{title}: {:.0}% done, after {number} cases\n",
                    100.0 * share
                ));
                last_shown = Instant::now();
            }
            is_whole || asked.needs(number)
        };
        let has_report_file = check.outputs.json.is_some();
        let host = host.clone();
        let on_abort = move |report: &Report| {
            let has_crashed = report.failures.iter().any(|it| it.symptom == Symptom::Crash);
            let advice = "With isolate=True a crash is shrunk, and the other tests go on.\n";
            // Whoever reads the file shows it.
            if !has_report_file {
                host.tell(&format!("\n{report}{}", if has_crashed { advice } else { "" }));
            }
        };
        Observer { progress: Box::new(progress), on_abort: Box::new(on_abort) }
    }
}

impl fmt::Debug for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Harness").field("op", &self.kernel.op).finish_non_exhaustive()
    }
}
