//! One check, from its keywords to its report.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::embed::binding::{Binding, Parameter};
use crate::embed::conclusion;
use crate::embed::description::Described;
use crate::embed::exploration::explore;
use crate::embed::host::{Host, Payload, Reply};
use crate::embed::kernel::BoundKernel;
use crate::embed::keywords::Keywords;
use crate::embed::launch::Packer;
use crate::embed::sample::sample;
use crate::embed::scope::narrow;
use crate::embed::settings::{self, Settings};
use crate::engine::config::Check;
use crate::memory::allocator::{Fence, GuardedAllocator};
use crate::memory::signals;
use crate::model::json::raw;
use crate::model::shard::Shard;
use crate::op::interface::Op;
use crate::report::merge::merge;
use crate::report::save::Outputs;
use crate::report::summary::{Report, Verdict};
use crate::rowwise::judge::Oracle;
use crate::rowwise::op::RowOp;
use crate::rowwise::row_reference::Reference;

/// A kernel, an op, and the terms on which the one is held to the other.
pub struct Harness {
    kernel: BoundKernel,
    settings: Settings,
    /// What the host knows to be left out.
    untested: Vec<String>,
}

impl Harness {
    /// From a JSON object of keywords.
    ///
    /// # Errors
    /// With what to change.
    pub fn new(request: &str, host: Arc<dyn Host>) -> Result<Self, String> {
        let request = &Keywords::parse(request)?;
        let parameters: Vec<Parameter> = request.given("parameters")?;
        let mut op = Described::new(request, &parameters)?;
        let mut capabilities = settings::capabilities(&op.name, request)?;
        let (binding, scope) = narrow(&mut op, parameters, &capabilities, request)?;
        capabilities.dtypes.extend(scope.dtypes.iter().filter(|dtype| dtype.is_float8()));
        let oracle = oracle(&op, &host);
        let op = RowOp::of(&op.name, op.signature, oracle, scope)?;
        let settings = Settings::new(&op, request)?;
        let (name, is_on_device) = (request.given("kernel")?, request.flag("is_on_device")?);
        let asked = request.asked();
        let kernel = BoundKernel { name, op, binding, capabilities, asked, is_on_device, host };
        Ok(Self { kernel, settings, untested: request.given("untested")? })
    }

    /// The names of the op's sizes.
    pub fn sizes(&self) -> Vec<&str> {
        self.kernel.op.signature.sizes()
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
        let mut report = explore(&self.kernel, &self.settings)?;
        conclusion::conclude(&self.kernel, &self.untested, &mut report);
        Ok(report)
    }

    /// Runs one shard, and writes nothing but its `report`, and beside that the cases that fail. Gives
    /// the number of the first.
    ///
    /// # Errors
    /// As [`Self::run`].
    pub fn run_part(&self, shard: Shard, report: &Path) -> Result<Option<u64>, String> {
        let mut settings = self.settings.clone();
        let Check { shard: own, outputs, .. } = &mut settings.check;
        let failures = outputs.failures.as_ref().and(report.parent()).map(Into::into);
        *outputs = Outputs { json: Some(report.into()), junit: None, html: None, failures };
        *own = shard;
        let mut report = explore(&self.kernel, &settings)?;
        report.write(&settings.check.outputs);
        Ok(report.failures.first().map(|it| shard.number(it.found_after - 1)))
    }

    /// Joins the `reports` of parts, and writes what a run of the whole would have.
    ///
    /// # Errors
    /// If one cannot be read, or they are not the parts of one run.
    pub fn merge(&self, reports: &[PathBuf]) -> Result<(Report, Verdict), String> {
        let Check { registry, limits, outputs, fail_fast, .. } = &self.settings.check;
        let kept = if *fail_fast { 1 } else { usize::MAX };
        let saved = Outputs { json: None, junit: None, html: None, ..outputs.clone() };
        let mut merged =
            merge(reports, (registry, limits), saved, kept).map_err(|it| it.to_string())?;
        let mut report = merged.builder.close();
        conclusion::conclude(&self.kernel, &self.untested, &mut report);
        report.write(outputs);
        let verdict = merged.verdict_of(&report);
        Ok((report, verdict))
    }

    /// In a worker, answers one request of [`Host::ask_worker`].
    ///
    /// # Errors
    /// If it is none.
    pub fn serve(&self, request: &str) -> serde_json::Result<String> {
        let response = self.kernel.call(&serde_json::from_str(request)?);
        if let Reply::Exit(status) = response.reply {
            signals::exit_now(status);
        }
        serde_json::to_string(&response)
    }

    /// The arguments of a call on a workload, for the kernel or for a function with other parameters.
    ///
    /// # Errors
    /// If they cannot be supplied.
    pub fn sample(&self, workload: &str, names: Option<Vec<String>>) -> Result<Payload, String> {
        let op = &self.kernel.op;
        let workload = serde_json::from_str(workload).map_err(|it| it.to_string())?;
        let mut rng = fastrand::Rng::with_seed(0);
        let batch = sample(op, &workload, || rng.f64());
        let other = names.map(|names| {
            let parameters = names.into_iter().map(|name| Parameter { name, has_default: false });
            let pools = op.scope.pool_kinds(&op.signature);
            Binding::new((&op.signature, &pools), op.name(), &parameters.collect::<Vec<_>>())
        });
        let other = other.transpose()?;
        let mut allocator = GuardedAllocator::new(Fence::Canaries, 0);
        let mut packer = Packer::new(&mut allocator);
        let launch = packer.launch(op, other.as_ref().unwrap_or(&self.kernel.binding), &batch);
        let mut launch = launch.ok_or("there is no memory for the workload")?;
        launch["rows"] = batch.rows().into();
        Ok(packer.seal(&launch))
    }
}

fn oracle(op: &Described, host: &Arc<dyn Host>) -> Oracle {
    let reference = op.has_reference.then(|| -> Arc<Reference> {
        let host = host.clone();
        Arc::new(move |row, values, rounding| {
            host.reference(row, raw(values).get(), raw(&rounding).get())
        })
    });
    match (op.definition, reference, host.clone()) {
        (Some(definition), ..) => Oracle::Derived(definition),
        (_, reference, host) if op.has_accepts => Oracle::Accepting(
            Arc::new(move |row, values| host.accepts(row, raw(values).get())),
            reference,
        ),
        (_, reference, _) => reference.map_or(Oracle::None, Oracle::Measured),
    }
}

impl fmt::Debug for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Harness").field("op", &self.kernel.op).finish_non_exhaustive()
    }
}
