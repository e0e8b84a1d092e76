//! The budget of one check, and what its kernel is held to. Each error says what to change.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::embed::budget::Allowance;
use crate::embed::keywords::Keywords;
use crate::embed::target::Isolation;
use crate::engine::config::Check;
use crate::model::capabilities::{Capabilities, Cost};
use crate::model::finding::ExpectedFailure;
use crate::op::interface::Op;
use crate::op::registry::Registry;
use crate::rowwise::op::RowOp;

const WORKER_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Settings {
    pub check: Check,
    pub allowance: Allowance,
    pub isolation: Isolation,
    /// Whether a limit that small cases suggest is to be confirmed by a case that passes it.
    pub is_huge: bool,
    /// The user's folder of failures. A part of a run saves its own elsewhere.
    pub saved_in: Option<PathBuf>,
}

/// The times that hold where the user gives none, in seconds.
#[derive(Default, Deserialize)]
struct Defaults {
    budget: f64,
    /// How long the budget may go on, to judge each trap and block edge.
    overtime: f64,
    /// What one case may be expected to take.
    case: f64,
    /// After this, a call in the test's own process has hung.
    hang: f64,
}

pub fn capabilities(op: &str, request: &Keywords) -> Result<Capabilities, String> {
    let mut hello: Map<String, Value> = request.given("capabilities")?;
    for (name, value) in &hello {
        let alone = serde_json::from_value::<Capabilities>(json!({"ops": [], name: value}));
        alone.map_err(|error| format!("{name} cannot be {value}: {error}"))?;
    }
    hello.insert("ops".into(), json!([op]));
    let capabilities: Capabilities =
        serde_json::from_value(hello.into()).map_err(|it| it.to_string())?;
    Ok(Capabilities { valid_only: true, has_setup: true, cost: Cost::Slow, ..capabilities })
}

impl Settings {
    pub fn new(op: &RowOp, request: &Keywords) -> Result<Self, String> {
        let duration = |name| -> Result<_, String> {
            let seconds = request.get(name, "a number of seconds")?;
            let checked = |it: f64| Duration::try_from_secs_f64(it).ok().filter(|it| !it.is_zero());
            seconds
                .map(|it| checked(it).ok_or(format!("{name} must be above 0, not {it}")))
                .transpose()
        };
        let Defaults { budget, overtime, case, hang } = request.given("default_seconds")?;
        let [usual, limit, share, hang] =
            [budget, overtime, case, hang].map(Duration::from_secs_f64);
        let cases = request.get("cases", "a whole number")?;
        let allowance = match (duration("seconds")?, cases) {
            (Some(time), _) => Allowance::Time(time),
            (None, Some(_)) => Allowance::Cases,
            (None, None) => Allowance::UntilCovered { usual, limit, share },
        };
        let timeout = duration("timeout")?;
        let mut check = Check {
            seed: request.get("seed", "a whole number that is not negative")?.unwrap_or(0),
            // The budget keeps the time, so that it cuts no shrink short.
            cases: cases.or(Some(u64::MAX)),
            timeout: timeout.or(Some(hang)),
            fail_fast: !request.flag("is_campaign")?,
            // The run's coverage says more exactly how much was judged.
            min_judged: 0.0,
            registry: registry_of(op),
            ..Check::default()
        };
        let saved_in: Option<PathBuf> = request.given("folder")?;
        check.outputs.failures.clone_from(&saved_in);
        let reports: [_; 3] = request.given("reports")?;
        [check.outputs.json, check.outputs.junit, check.outputs.html] = reports;
        check.expected_failures = expected_failures(op, &check.registry, request)?;
        let isolation = if timeout.is_some() { Isolation::Strict } else { Isolation::None };
        let settings =
            Self { check, allowance, isolation, is_huge: request.flag("huge")?, saved_in };
        Ok(if request.flag("isolate")? { settings.isolated() } else { settings })
    }

    pub fn isolated(&self) -> Self {
        let mut settings = self.clone();
        if let (Isolation::None, Some(most)) = (self.isolation, self.check.timeout) {
            settings.isolation = Isolation::Lenient { most };
            settings.check.timeout = Some(WORKER_TIMEOUT.min(most));
        }
        settings
    }

    /// The same, for the op with another scope.
    pub fn for_op(&self, op: &RowOp) -> Self {
        Self { check: Check { registry: registry_of(op), ..self.check.clone() }, ..self.clone() }
    }
}

fn registry_of(op: &RowOp) -> Registry {
    Registry::of([op.entry()], &[])
}

fn expected_failures(
    op: &RowOp,
    registry: &Registry,
    request: &Keywords,
) -> Result<Vec<ExpectedFailure>, String> {
    if let Ok(Some(path)) = request.get::<String>("expected_failures", "a path") {
        return registry.read_expected_failures(Path::new(&path)).map_err(|it| it.to_string());
    }
    let wanted = "a path, or a list of dicts with classes, symptoms and reason";
    let entries: Option<Vec<Map<String, Value>>> = request.get("expected_failures", wanted)?;
    let parse = |mut entry: Map<String, Value>| {
        entry.entry("op").or_insert(op.name().into());
        entry.entry("classes").or_insert(json!([]));
        serde_json::from_value(entry.into()).map_err(|it| format!("in expected_failures: {it}"))
    };
    entries.into_iter().flatten().map(parse).collect()
}
