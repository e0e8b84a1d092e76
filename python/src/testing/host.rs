//! `jagcheck.testing._host.Host` as the harness's host.

use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use jagcheck::embed::{
    Acceptance, Cause, GuardedAllocator, Host, Observation, Payload, Reply, lock,
};
use jagcheck::{AnyTensor, Finding, Symptom};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use serde::de::DeserializeOwned;

use crate::testing::traps::{GuardedBuffer, RawTensor, Traps, from_raw, to_raw};

const HALTED: &str = "the run was interrupted";
const LOCK_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct PythonHost {
    object: Arc<Py<PyAny>>,
    terminal: File,
    /// What escaped a method, as KeyboardInterrupt does. It ends the run, and is raised again.
    escaped: Mutex<Option<PyErr>>,
}

#[derive(FromPyObject)]
enum TensorsOrText<'py> {
    Text(String),
    Tensors(Vec<RawTensor<'py>>),
}

/// `jagcheck.testing._outcome.Outcome`.
#[derive(FromPyObject)]
struct Outcome<'py> {
    kind: String,
    results: Vec<RawTensor<'py>>,
    message: String,
    status: i32,
}

/// `jagcheck.testing._acceptor.Objection`.
#[derive(FromPyObject)]
struct Objection {
    is_refusal: bool,
    words: String,
}

#[derive(FromPyObject)]
enum Response {
    Answer(String),
    Failure { status: Option<i32>, detail: String, printed: String },
}

impl PythonHost {
    pub fn new(object: Py<PyAny>, terminal: File) -> Self {
        Self { object: object.into(), terminal, escaped: Mutex::new(None) }
    }

    pub fn raise_what_escaped(&self) -> PyResult<()> {
        lock(&self.escaped).take().map_or(Ok(()), Err)
    }

    fn with<T>(&self, work: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T, String> {
        if self.is_halted() {
            return Err(HALTED.into());
        }
        Python::attach(|py| work(self.object.bind(py))).map_err(|error| {
            *lock(&self.escaped) = Some(error);
            HALTED.into()
        })
    }
}

impl Host for PythonHost {
    fn call(
        &self,
        launch: Payload,
        allocator: Arc<Mutex<GuardedAllocator>>,
    ) -> (Reply, Observation) {
        let outcome = self.with(|host| {
            let (json, buffers) = to_python(launch);
            let outcome = host.call_method1("call", (json, buffers, Traps(allocator)))?;
            let (Outcome { kind, results, message, status }, observation): (_, String) =
                outcome.extract()?;
            let reply = match &*kind {
                "results" => match all_from_raw(&results) {
                    Ok(tensors) => Reply::Results(tensors),
                    Err(flaw) => Reply::Failed(Symptom::WrongForm.with(format!("it gave {flaw}"))),
                },
                "refused" => Reply::Refused(message),
                "declined" => Reply::Declined(message),
                "fault" => Reply::Failed(from_json(&message)?),
                "exit" => Reply::Exit(status),
                "device_lost" => Reply::DeviceLost(message),
                "bfloat16" => Reply::Bfloat16(message),
                "no_verdict" => Reply::NoVerdict(message),
                "misuse" => Reply::Misuse(message),
                _ => return Err(PyValueError::new_err(format!("{kind:?} is no kind of outcome"))),
            };
            Ok((reply, from_json(&observation)?))
        });
        outcome.unwrap_or_else(|reason| (Reply::Declined(reason), Observation::default()))
    }

    fn reference(
        &self,
        row: &[AnyTensor],
        plain_values: &str,
        rounding: &str,
    ) -> Result<Option<Vec<AnyTensor>>, String> {
        self.with(|host| {
            let row: Vec<_> = row.iter().map(|it| to_raw(host.py(), it)).collect();
            Ok(match host.call_method1("reference", (row, plain_values, rounding))?.extract()? {
                Some(TensorsOrText::Tensors(all)) => {
                    all_from_raw(&all).map(Some).map_err(|it| format!("gave {it}"))
                }
                Some(TensorsOrText::Text(flaw)) => Err(flaw),
                None => Ok(None),
            })
        })?
    }

    fn accepts(&self, row: &[AnyTensor], plain_values: &str) -> Acceptance {
        let objection = self.with(|host| {
            let row: Vec<_> = row.iter().map(|it| to_raw(host.py(), it)).collect();
            host.call_method1("accepts", (row, plain_values))?.extract()
        });
        match objection {
            Ok(None) => Acceptance::Accepted,
            Ok(Some(Objection { is_refusal: true, words })) => Acceptance::Refused(words),
            Ok(Some(Objection { words, .. })) | Err(words) => Acceptance::Broken(words),
        }
    }

    fn start_worker(&self) -> Result<(), String> {
        let reason: Option<String> =
            self.with(|host| host.call_method0("start_worker")?.extract())?;
        reason.map_or(Ok(()), Err)
    }

    fn ask_worker(&self, request: &str, wait: Option<Duration>) -> Result<String, Finding> {
        let arguments = (request, wait.map(|it| it.as_secs_f64()));
        match self.with(|host| host.call_method1("ask_worker", arguments)?.extract()) {
            Ok(Response::Answer(answer)) => Ok(answer),
            Ok(Response::Failure { status, detail, printed }) => {
                let mut finding = match status {
                    None => Symptom::Timeout.with(detail),
                    Some(0) => Symptom::Crash.with(detail).caused_by(Cause::Exit),
                    Some(_) => Symptom::Crash.with(detail),
                };
                finding.stderr = printed;
                Err(finding)
            }
            Err(reason) => Err(Symptom::Crash.with(reason)),
        }
    }

    fn stop_worker(&self) {
        _ = self.with(|host| host.call_method0("stop_worker").map(drop));
    }

    fn script(&self, reproducer: Payload) -> Result<String, String> {
        self.with(|host| {
            let script = host.call_method1("script", to_python(reproducer))?;
            match script.is_instance_of::<PyString>() {
                true => script.extract().map(Ok),
                false => Ok(Err(script.to_string())),
            }
        })?
    }

    fn tell(&self, text: &str) {
        // A closed terminal is no reason to end a run.
        _ = (&self.terminal).write_all(text.as_bytes());
    }

    fn needs(&self, number: u64) -> bool {
        self.with(|host| host.call_method1("needs", (number,))?.extract()).unwrap_or(false)
    }

    fn is_debugged(&self) -> bool {
        // A kernel that hangs may hold the interpreter's lock for ever, which no debugger does.
        let (sender, answer) = mpsc::channel();
        let object = self.object.clone();
        thread::spawn(move || {
            let asked = Python::attach(|py| object.call_method0(py, "is_debugged")?.extract(py));
            _ = sender.send(asked.unwrap_or(false));
        });
        answer.recv_timeout(LOCK_WAIT).unwrap_or(false)
    }

    fn is_halted(&self) -> bool {
        lock(&self.escaped).is_some()
    }
}

pub fn to_python(Payload { json, buffers }: Payload) -> (String, Vec<GuardedBuffer>) {
    (json, buffers.into_iter().map(GuardedBuffer).collect())
}

fn from_json<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn all_from_raw(all: &[RawTensor]) -> Result<Vec<AnyTensor>, String> {
    all.iter().map(from_raw).collect()
}
