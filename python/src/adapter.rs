//! `jagcheck.adapter.run` as the launcher of a program, and its workers as transports.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jagcheck::cli;
use jagcheck::embed::{Launcher, OnStderr, Silence, Transport, lock};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCFunction};

/// Runs `jagcheck check` on the workers of `run`, and gives its exit status and its text.
#[pyfunction]
pub fn check_adapter(
    py: Python,
    run: Py<PyAny>,
    hello: String,
    flags: Vec<OsString>,
) -> (u8, String) {
    py.detach(|| {
        cli::check_with(Arc::new(Run { object: run, hello, forking: Arc::default() }), flags)
    })
}

#[derive(Debug)]
struct Run {
    object: Py<PyAny>,
    hello: String,
    /// Held while a worker is forked. See [`attach`].
    forking: Arc<Mutex<()>>,
}

impl Launcher for Run {
    fn launch(
        &self,
        variables: &[(&str, String)],
        on_stderr: OnStderr,
    ) -> io::Result<Box<dyn Transport>> {
        let _forking = lock(&self.forking);
        let started = Python::attach(|py| {
            let on_output = PyCFunction::new_closure(py, None, None, move |arguments, _| {
                arguments.extract().map(|(text,): (String,)| on_stderr(text.as_bytes()))
            })?;
            let environment = variables.to_vec().into_py_dict(py)?;
            self.object.call_method1(py, "start_worker", (environment, on_output))
        });
        Ok(Box::new(Worker {
            object: started?,
            hello: self.hello.clone(),
            forking: self.forking.clone(),
        }))
    }

    fn is_interrupted(&self) -> bool {
        Python::attach(|py| self.object.getattr(py, "is_interrupted")?.extract(py)).unwrap_or(true)
    }
}

#[derive(Debug)]
struct Worker {
    object: Py<PyAny>,
    hello: String,
    forking: Arc<Mutex<()>>,
}

#[derive(FromPyObject)]
enum Response {
    Answer(String),
    /// The status is None after a hang, and the negative of a signal that ended the worker.
    Failure {
        status: Option<i32>,
    },
}

impl Worker {
    /// With no request, the worker exits.
    fn exchange(&self, request: Option<String>, wait: Option<Duration>) -> Result<String, Silence> {
        let arguments = (request, wait.map(|it| it.as_secs_f64()));
        let response = attach(&self.forking, |py| {
            let response = self.object.bind(py).call_method1("ask", arguments);
            response.and_then(|it| it.extract()).map_err(|error| error.to_string())
        });
        match response {
            Ok(Response::Answer(line)) => Ok(line),
            Ok(Response::Failure { status: Some(status) }) => {
                let raw = if status < 0 { -status } else { status << 8 };
                Err(Silence::Ended(Some(ExitStatus::from_raw(raw))))
            }
            Ok(Response::Failure { status: None }) => {
                Err(Silence::Overdue(wait.unwrap_or_default()))
            }
            Err(reason) => Err(Silence::Cancelled(reason)),
        }
    }
}

impl Transport for Worker {
    /// A worker sends whole messages, so none can be endless.
    fn ask(
        &mut self,
        request: Option<String>,
        timeout: Option<Duration>,
        _limit: usize,
    ) -> Result<Vec<u8>, Silence> {
        match request {
            Some(_) => self.exchange(request, timeout).map(Into::into),
            None => Ok(self.hello.clone().into()),
        }
    }

    fn close(&mut self, wait: Duration) -> Option<ExitStatus> {
        match self.exchange(None, Some(wait)) {
            Err(Silence::Ended(status)) => status,
            Err(Silence::Cancelled(_)) => Some(ExitStatus::default()),
            _ => None,
        }
    }

    fn kill(self: Box<Self>) {
        let Self { object, forking, .. } = *self;
        attach(&forking, |py| {
            // The run stops every worker again at its end, where an error can be raised.
            _ = object.into_bound(py).call_method0("stop");
        });
    }
}

/// Attaches to Python, but not during a fork.
///
/// A thread takes a lock outside the GIL when it attaches, and another if it drops a `Py` while
/// detached. A fork made at such a moment would inherit the lock held, and hang on it.
fn attach<T>(forking: &Mutex<()>, work: impl FnOnce(Python) -> T) -> T {
    let attaching = lock(forking);
    Python::attach(|py| {
        drop(attaching);
        work(py)
    })
}
