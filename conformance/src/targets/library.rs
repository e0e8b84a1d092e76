//! A shared library as a target. A worker process holds it, and is a program to the harness.

mod abi;
mod calls;
mod lend;
mod stdout;

use std::error::Error;
use std::ffi::OsStr;
use std::io::{Write, stdin};
use std::path::Path;
use std::time::Duration;

use jagcheck_types::{DType, Limits};
use serde::Deserialize;
use serde_json::{Map, json};

use self::abi::Library;
use crate::memory::slices::Memory;
use crate::model::answer::{Answer, AnswerLine};
use crate::model::error::HarnessError;
use crate::model::escape::Secrets;
use crate::op::registry::Registry;
use crate::op::render::named_tensors;
use crate::ops::BUILT_IN;
use crate::targets::program::launch::{Launch, Traps};

/// Flaws of shape and dtype. A caller that allocates the output has had to rule these out.
const CALLERS_FLAWS: [&str; 15] = [
    "axis-out-of-range",
    "default-shape",
    "dtype-mismatch",
    "index-type-mismatch",
    "no-inputs",
    "no-levels",
    "out-of-range",
    "ragged-rank-mismatch",
    "rank-mismatch",
    "rank-too-low",
    "size-mismatch",
    "too-many-elements",
    "unknown-name",
    "unsupported-dtype",
    "values-shape-mismatch",
];

/// Those that only attention can have.
const CALLERS_FLAWS_IN_ATTENTION: [&str; 3] =
    ["element-count", "heads-do-not-divide", "not-finite"];

/// How to start `jagcheck`, at `executable`, as the worker for the library in `file`.
pub fn launch(
    executable: &OsStr,
    file: &Path,
    start_timeout: Duration,
) -> Result<Launch, HarnessError> {
    // The loader would search for a name with no slash, and might find another library.
    let absolute = file.canonicalize().map_err(HarnessError::io(file))?;
    Ok(Launch {
        command_line: vec![executable.into(), "worker".into(), absolute.into()],
        launcher: None,
        flag: ["--library".into(), file.into()],
        secrets: Secrets::default(),
        start_timeout,
        shows_stderr: false,
        lays_traps: true,
        environment: Vec::new(),
        registry: Registry::default(),
    })
}

#[derive(Deserialize)]
struct TrapRequest {
    traps: Traps,
}

/// Answers cases until its input closes.
pub fn serve(file: &Path) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut replies = stdout::take_over()?;
    let library = Library::open(file)?;
    replies.write_all(format!("{}\n", hello(&library)?).as_bytes())?;
    for line in stdin().lines() {
        let line = line?;
        let (case, TrapRequest { traps }) =
            (BUILT_IN.parse_case(&line, &Limits::DEFAULT)?, serde_json::from_str(&line)?);
        let memory = Memory::new(traps.placement, traps.poison);
        let answer = calls::answer(&library, &case.call, &memory);
        let trap = memory.settle(|| named_tensors(&case.call, Some(&answer)));
        let answer = trap.map_or(answer, Answer::Failed);
        let reply = serde_json::to_string(&AnswerLine { id: case.id, answer })? + "\n";
        replies.write_all(reply.as_bytes())?;
    }
    Ok(())
}

/// The library's own capabilities, within those of the C interface.
fn hello(library: &Library) -> Result<serde_json::Value, HarnessError> {
    let flawed = |error| HarnessError::Malformed(format!("the library's capabilities: {error}"));
    let mut hello: Map<_, _> = serde_json::from_str(&library.capabilities()).map_err(flawed)?;
    let mut list =
        |key: &str| hello.remove(key).map(serde_json::from_value::<Vec<String>>).transpose();
    let (dtypes, without) = (list("dtypes").map_err(flawed)?, list("without").map_err(flawed)?);

    let mut dtypes = dtypes.unwrap_or_else(|| DType::ALL.iter().map(DType::to_string).collect());
    // The C interface has no number for these.
    dtypes.retain(|dtype| dtype != "string" && !dtype.parse().is_ok_and(DType::is_float8));
    let mut without = without.unwrap_or_default();
    if hello.get("valid_only").is_none_or(|it| it != true) {
        let has_attention = library.arithmetic.attention.is_some();
        let flaws =
            CALLERS_FLAWS.iter().chain(CALLERS_FLAWS_IN_ATTENTION.iter().filter(|_| has_attention));
        without.extend(flaws.map(|flaw| format!("invalid:{flaw}")));
    }
    hello.entry("exact_bits").or_insert(true.into());
    hello.entry("corner_cases").or_insert(true.into());
    let fixed = [
        ("name", json!(library.name())),
        ("ops", json!(library.ops())),
        ("dtypes", json!(dtypes)),
        ("without", json!(without)),
        ("raw_bytes", json!(false)),
    ];
    hello.extend(fixed.map(|(key, value)| (key.into(), value)));
    Ok(hello.into())
}
