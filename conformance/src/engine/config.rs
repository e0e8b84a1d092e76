//! The settings of a run.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use jagcheck_types::Limits;

use crate::data::column::Column;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::error::HarnessError;
use crate::model::finding::ExpectedFailure;
use crate::model::json;
use crate::model::shard::Shard;
use crate::op::entry::Entry;
use crate::op::registry::Registry;
use crate::report::part::Part;
use crate::report::save::{Outputs, digest};
use crate::report::summary::Report;
use crate::targets::target::Target;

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
    /// The operations to run. None means all.
    pub ops: Vec<String>,
    /// Cases per op. By default 6,000; or 200 with `data`; or as many as `time` allows.
    pub cases: Option<u64>,
    /// When to stop starting cases. Shrinking, and the case in flight, get one `timeout` more.
    pub time: Option<Duration>,
    /// How long a target may take over one case; a minute by default. A kernel in this process
    /// cannot be interrupted, so an overdue one is reported and then ends the process.
    pub timeout: Option<Duration>,
    /// The part of the run to do.
    pub shard: Shard,
    /// Real rows to draw cases from, in place of generated ones. An op that cannot use them is
    /// reported as not tested.
    pub data: Option<Column>,
    /// Whether to leave out every case with a long row or axis, for a slow target.
    pub small: bool,
    /// Whether to add cases whose answers have more than 2^31 cells. They need 2.2 GB.
    pub huge: bool,
    /// Whether to stop at the first failure.
    pub fail_fast: bool,
    /// The least share of an op's cases that a target which has the op must answer, from 0 to 1.
    /// Below it, which by default is a tenth, the run does not pass.
    pub min_judged: f64,
    /// The limits of the reference.
    pub limits: Limits,
    /// Failures that are counted, but do not fail the run.
    pub expected_failures: Vec<ExpectedFailure>,
    /// Where to write failures and reports; by default nowhere.
    pub outputs: Outputs,
    /// The ops that there are; by default the built-in ones.
    pub registry: Registry,
    /// The command that replays a saved case, if this is run from one.
    pub(crate) command: Option<OsString>,
    /// Cases that failed in earlier runs, to be tried before any new one.
    pub(crate) saved_cases: Vec<Case>,
    /// Whether a crash of this process is reported. The handler for that stays after the run.
    pub(crate) catches_crashes: bool,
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
            min_judged: 0.1,
            limits: Limits::DEFAULT,
            expected_failures: Vec::new(),
            outputs: Outputs::default(),
            registry: Registry::default(),
            command: None,
            saved_cases: Vec::new(),
            catches_crashes: true,
        }
    }
}

impl Check {
    pub(crate) fn cases_per_op(&self) -> u64 {
        self.cases.unwrap_or(match (self.time, &self.data) {
            (Some(_), _) => u64::MAX,
            (None, Some(_)) => DEFAULT_DATA_CASES,
            (None, None) => DEFAULT_CASES,
        })
    }

    /// The ops of `registry` that are asked for.
    pub(crate) fn entries(&self, registry: &Registry) -> Result<Vec<Arc<Entry>>, HarnessError> {
        self.ops.iter().try_for_each(|name| registry.find(name).map(drop))?;
        let is_asked = |entry: &&Arc<Entry>| {
            self.ops.is_empty() || self.ops.iter().any(|name| name == entry.name)
        };
        Ok(registry.entries().iter().filter(is_asked).cloned().collect())
    }

    /// What its `report` must say for those of other shards to be joined to it.
    pub(crate) fn part(
        &self,
        report: &Report,
        ops: &[Arc<Entry>],
        targets: &[&Capabilities],
    ) -> Part {
        let Limits { rank, nest_depth, output_bytes, .. } = self.limits;
        let or_none = |it: Option<String>| it.unwrap_or_else(|| "none".into());
        let expected: Vec<_> = self.expected_failures.iter().map(ToString::to_string).collect();
        let settings = [
            ("version", env!("CARGO_PKG_VERSION").into()),
            ("seed", or_none(report.seed.map(|it| it.to_string()))),
            ("targets", report.targets.join(", ")),
            ("what the targets take", digest(&format!("{targets:?}"))),
            ("ops", ops.iter().map(|it| it.name).collect::<Vec<_>>().join(", ")),
            ("cases", self.cases_per_op().to_string()),
            ("time", or_none(self.time.map(|it| format!("{it:?}")))),
            ("data", or_none(self.data.as_ref().map(|it| digest(json::raw(&it.ragged).get())))),
            ("small", self.small.to_string()),
            ("huge", self.huge.to_string()),
            ("min-judged", self.min_judged.to_string()),
            ("limits", format!("{rank}, {nest_depth}, {output_bytes}")),
            ("expected failures", expected.join(", ")),
        ];
        let settings = settings.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Part { shard: self.shard, settings, required: None, coverage: None }
    }

    /// Its own ops, and those that the targets bring.
    pub(crate) fn registry_with(
        &self,
        targets: &mut [&mut dyn Target],
    ) -> Result<Registry, HarnessError> {
        let mut registry = self.registry.clone();
        targets.iter_mut().try_for_each(|target| registry.merge(&target.runtime().own_ops))?;
        Ok(registry)
    }
}
