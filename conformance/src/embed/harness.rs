//! One check, from its keywords to its report.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::embed::advice;
use crate::embed::binding::{Binding, Parameter};
use crate::embed::exhibit::exhibit;
use crate::embed::host::{Host, Parcel};
use crate::embed::launch::Packer;
use crate::embed::request::Request;
use crate::embed::sample::sample;
use crate::embed::scope::narrow;
use crate::embed::settings;
use crate::embed::target::{BoundKernel, Embedded};
use crate::engine::run::Observer;
use crate::engine::settings::Check;
use crate::model::escape::printable;
use crate::model::finding::Symptom;
use crate::report::failure::Failure;
use crate::report::summary::{Report, Untested};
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
        let BoundKernel { op, capabilities, name, .. } = &self.kernel;
        let mut check = self.check.clone();
        let was_saved = settings::saved_files(op, &check);
        let warnings = settings::add_saved(op, &was_saved, &mut check);
        let mut target = Embedded::new(&self.kernel, check.timeout.is_some());
        let report = check.run_with(&mut [&mut target], self.observer());
        let mut report = report.map_err(|error| error.to_string())?;
        let halt = self.kernel.host.is_halted().then(|| "the run was interrupted".into());
        if let Some(misuse) = halt.or(target.misuse.take()).or_else(|| self.misuse_in(&report)) {
            // These cases are no findings.
            let saved = report.failures.iter().filter_map(|it| it.saved.as_ref());
            saved
                .filter(|it| !was_saved.contains(it))
                .for_each(|it| drop(std::fs::remove_file(it)));
            return Err(misuse);
        }
        report.failures.iter_mut().for_each(|failure| self.annotate(failure));

        let mut what = advice::untested(op, &target.reach, &capabilities.without);
        what.extend(self.untested.iter().cloned());
        what.extend(report.untested.drain(..).flat_map(|it| it.what));
        if report.failures.is_empty() {
            report.untested.push(Untested { target: name.clone(), what });
        }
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

    fn misuse_in(&self, report: &Report) -> Option<String> {
        let (failure, op) = (report.failures.first()?, &self.kernel.op);
        let has_passed_any = report.ops.iter().flat_map(|it| &it.tallies).any(|it| it.passed > 0);
        match failure.symptom {
            Symptom::BrokenLaw if op.kind().is_none() => Some(failure.detail.clone()),
            Symptom::WrongForm if matches!(op.meaning, Meaning::Unknown) && !has_passed_any => {
                Some(format!(
                    "On the first case, {}. Change returns, or the kernel.",
                    failure.detail
                ))
            }
            _ => None,
        }
    }

    fn annotate(&self, failure: &mut Failure) {
        let BoundKernel { op, binding, host, .. } = &self.kernel;
        let script = exhibit((op, binding), failure, self.check.timeout);
        let script = script.ok_or("there is no memory".into()).and_then(|it| host.write_script(it));
        let script = script.unwrap_or_else(|reason| format!("none, since {reason}"));
        let hints = advice::hints(op, failure).into_iter().map(|it| ("hint".into(), it.into()));
        failure.notes = [("script".into(), script)].into_iter().chain(hints).collect();
    }

    fn observer(&self) -> Observer {
        let BoundKernel { op, name, host, .. } = &self.kernel;
        let title = format!("jagcheck: {} on {}", op.name(), printable(name));
        let (shown_to, mut last_shown, mut cases) = (host.clone(), Instant::now(), 0_u64);
        let progress = move |share: f64| {
            if last_shown.elapsed() >= PROGRESS_INTERVAL {
                shown_to
                    .tell(&format!("\n{title}: {:.0}% done, after {cases} cases\n", 100.0 * share));
                last_shown = Instant::now();
            }
            cases += 1;
        };
        let host = host.clone();
        let on_abort = move |report: &Report| {
            let has_crashed = report.failures.iter().any(|it| it.symptom == Symptom::Crash);
            let advice = "With isolate=True a crash is shrunk, and the other tests go on.\n";
            host.tell(&format!("\n{report}{}", if has_crashed { advice } else { "" }));
        };
        Observer { progress: Box::new(progress), on_abort: Box::new(on_abort) }
    }
}

impl fmt::Debug for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Harness").field("op", &self.kernel.op).finish_non_exhaustive()
    }
}
