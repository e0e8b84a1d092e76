//! The keywords of one check, as its budget and what the kernel is held to. Each error says what to
//! change.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jagcheck_types::DType;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::embed::budget::Allowance;
use crate::embed::coverage::Asked;
use crate::embed::target::Isolation;
use crate::engine::config::Check;
use crate::model::capabilities::{Capabilities, Cost};
use crate::model::finding::ExpectedFailure;
use crate::op::interface::Op;
use crate::op::registry::{PYTHON_OP, Registry};
use crate::ops::{ROW_OPS, row_op};
use crate::rowwise::definition::Definition;
use crate::rowwise::op::RowOp;
use crate::rowwise::signature::{Role, Signature};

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

pub fn capabilities(op: &RowOp, request: &Keywords) -> Result<Capabilities, String> {
    let mut hello: Map<String, Value> = request.given("capabilities")?;
    for (name, value) in &hello {
        let alone = serde_json::from_value::<Capabilities>(json!({"ops": [], name: value}));
        alone.map_err(|error| format!("{name} cannot be {value}: {error}"))?;
    }
    hello.insert("ops".into(), json!([op.name()]));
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

pub struct Keywords(Map<String, Value>);

/// The op, before the kernel's parameters have narrowed it.
pub struct Described {
    pub name: String,
    pub signature: Signature,
    /// `None` unless it is built in.
    pub definition: Option<&'static dyn Definition>,
    pub has_reference: bool,
}

impl Described {
    /// Whether it only moves items to or from rows of one `width`.
    pub fn has_width(&self) -> bool {
        ["pad", "unpad"].contains(&&*self.name)
    }
}

#[derive(Deserialize)]
struct OwnOp {
    arguments: Vec<(String, RoleForm)>,
    returns: Vec<RoleForm>,
    has_reference: bool,
}

#[derive(Deserialize)]
struct RoleForm {
    role: String,
    axes: Vec<String>,
    below: Option<String>,
    /// As text, since either end may be infinite.
    within: Option<[String; 2]>,
    dtype: Option<String>,
}

impl Keywords {
    pub fn parse(json: &str) -> Result<Self, String> {
        serde_json::from_str(json).map(Self).map_err(|error| error.to_string())
    }

    /// `None` if it is not given.
    pub fn get<T: DeserializeOwned>(&self, name: &str, wanted: &str) -> Result<Option<T>, String> {
        let value = self.0.get(name).unwrap_or(&Value::Null);
        Deserialize::deserialize(value).map_err(|_| format!("{name} must be {wanted}, not {value}"))
    }

    /// One that the other language fills in, and not its user.
    pub fn given<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, String> {
        Ok(self.get(name, "of another type")?.unwrap_or_default())
    }

    pub fn flag(&self, name: &str) -> Result<bool, String> {
        Ok(self.get(name, "True or False")?.unwrap_or(false))
    }

    /// The lists that are given, and the names in `only`.
    pub fn asked(&self) -> Asked {
        let given = self.0.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name);
        let lists =
            given.filter(|name| ["dtypes", "index_dtypes", "inner"].contains(&name.as_str()));
        let only = self.0.get("only").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        lists.chain(only).cloned().collect()
    }

    pub fn op(&self) -> Result<Described, String> {
        if let Some(Value::String(name)) = self.0.get("op") {
            let names = ROW_OPS.map(|op| op.name()).join(", ");
            let definition = row_op(name).ok_or_else(|| {
                format!("there is no op {name:?}; name one of {names}, or describe yours with Op")
            })?;
            let (name, signature) = (name.clone(), definition.signature());
            return Ok(Described {
                name,
                signature,
                definition: Some(definition),
                has_reference: true,
            });
        }
        let own: Option<OwnOp> = self.get("op", "a name or an Op")?;
        let OwnOp { arguments, returns, has_reference } = own.ok_or("there is no op")?;
        let arguments = arguments.into_iter().map(|(name, role)| Ok((name, role.parse()?)));
        let returns = returns.into_iter().map(RoleForm::parse).collect::<Result<_, _>>()?;
        let signature = Signature::new(arguments.collect::<Result<_, String>>()?, returns)?;
        Ok(Described { name: PYTHON_OP.into(), signature, definition: None, has_reference })
    }
}

impl RoleForm {
    fn parse(self) -> Result<Role, String> {
        let axes: Vec<_> = self.axes.iter().map(String::as_str).collect();
        let role = match (&*self.role, &self.below) {
            (_, Some(below)) => Role::indices(&axes, below),
            ("Packed", _) => Role::packed(&axes),
            ("PerRow", _) => Role::per_row(&axes),
            _ => Role::shared(&axes),
        };
        let within = self.within.map(|ends| ends.map(|it| it.parse().unwrap_or(f64::NAN)));
        Ok(Role { within, dtype: self.dtype.as_deref().map(dtype_named).transpose()?, ..role })
    }
}

pub fn dtype_named(name: &str) -> Result<DType, String> {
    name.parse().map_err(|_| {
        let names: Vec<_> = DType::ALL.iter().map(ToString::to_string).collect();
        format!("jagcheck has no dtype {name:?}; it has {}", names.join(", "))
    })
}
