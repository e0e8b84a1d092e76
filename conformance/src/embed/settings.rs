//! The budget of a run, what the kernel is held to, and what earlier runs have saved.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jagcheck_types::Grade;
use serde_json::{Map, Value, json};

use crate::embed::request::Request;
use crate::engine::settings::{Check, Embedding};
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::expected::ExpectedFailure;
use crate::rowwise::op::RowOp;
use crate::spec::entry::Entry;
use crate::spec::op::Op;
use crate::spec::registry::Registry;

const USUAL_TIME: Duration = Duration::from_secs(10);
const USUAL_TIMEOUT: Duration = Duration::from_secs(20);

/// `jagcheck replay` does not know these cases, and passes over files that end like this.
const EXTENSION: &str = "ndjson";

pub fn capabilities(op: &RowOp, request: &Request) -> Result<Capabilities, String> {
    let mut hello: Map<String, Value> = request.given("capabilities")?;
    for (name, value) in &hello {
        let alone = serde_json::from_value::<Capabilities>(json!({"ops": [], name: value}));
        alone.map_err(|error| format!("{name} cannot be {value}: {error}"))?;
    }
    hello.insert("ops".into(), json!([op.name()]));
    let capabilities: Capabilities =
        serde_json::from_value(hello.into()).map_err(|it| it.to_string())?;
    if op.kind().is_none() && capabilities.grade == Grade::Narrow {
        return Err("an op of your own has no bound for grade=\"narrow\"; accumulate in float32, or keep float32 alone in dtypes".into());
    }
    Ok(Capabilities { valid_only: true, has_setup: true, has_only_guards: true, ..capabilities })
}

/// It has a timeout only if the kernel is isolated, since no other can be stopped.
pub fn check(op: &RowOp, request: &Request) -> Result<Check, String> {
    let duration = |name| -> Result<_, String> {
        let seconds = request.get(name, "a number of seconds")?;
        let checked = |it: f64| Duration::try_from_secs_f64(it).ok().filter(|it| !it.is_zero());
        seconds.map(|it| checked(it).ok_or(format!("{name} must be above 0, not {it}"))).transpose()
    };
    let cases = request.get("cases", "a whole number")?;
    let is_isolated = request.flag("isolate")?;
    let mut check = Check {
        seed: request.get("seed", "a whole number that is not negative")?.unwrap_or(0),
        cases,
        time: duration("seconds")?.or(cases.is_none().then_some(USUAL_TIME)),
        timeout: duration("timeout")?.or(is_isolated.then_some(USUAL_TIMEOUT)),
        fail_fast: !request.flag("is_campaign")?,
        registry: Registry::of([Entry::new(op.clone())]),
        ..Check::default()
    };
    (check.outputs.failures, check.outputs.extension) = (request.given("folder")?, Some(EXTENSION));
    let reports: [_; 3] = request.given("reports")?;
    [check.outputs.json, check.outputs.junit, check.outputs.html] = reports;
    check.expected_failures = expected_failures(op, &check.registry, request)?;
    Ok(check)
}

pub fn saved_files(op: &RowOp, check: &Check) -> Vec<PathBuf> {
    let entries = check.outputs.failures.iter().flat_map(|it| it.read_dir()).flatten().flatten();
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(&format!("{}-", op.name())) && name.ends_with(EXTENSION)
    };
    let mut files: Vec<_> = entries.map(|it| it.path()).filter(is_ours).collect();
    files.sort();
    files
}

/// Adds the saved cases that the op takes. Gives a warning for each file that cannot be read.
pub fn add_saved(op: &RowOp, files: &[PathBuf], check: &mut Check) -> Vec<String> {
    let (mut saved, mut warnings) = (Vec::new(), Vec::new());
    let is_taken = |case: &Case| case.call.args().is_some_and(|it| op.takes(it));
    for file in files {
        match check.registry.read_cases(file, &check.limits) {
            Ok(cases) => saved.extend(cases.into_iter().filter(is_taken)),
            Err(error) => warnings.push(format!("a saved case was not tried: {error}")),
        }
    }
    check.embedding = Some(Embedding { saved });
    warnings
}

fn expected_failures(
    op: &RowOp,
    registry: &Registry,
    request: &Request,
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
