//! The simulator of Triton kernels, as Python objects.

mod arguments;

use std::sync::Arc;

use jagcheck::Symptom;
use jagcheck_simulator::{Error, Fault, Frame, Host, Kernel, Launch, Point, Storage, Trace};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::simulator::arguments::{RawArgument, RawStorage};

#[derive(Debug)]
#[pyclass(frozen, module = "jagcheck._native")]
pub struct SimulatedKernel(Arc<Kernel>);

#[derive(Debug)]
#[pyclass(frozen, module = "jagcheck._native")]
pub struct LaunchTrace(Box<Trace>);

#[derive(IntoPyObject)]
enum Ending {
    Trace(LaunchTrace),
    /// The name of the symptom, and the message.
    Fault(String, String),
}

#[pymethods]
impl SimulatedKernel {
    /// `name_site` takes a call stack, as a list of files and lines.
    #[new]
    fn new(text: &str, name_site: &Bound<PyAny>) -> PyResult<Self> {
        let mut escaped = Ok(());
        let kernel = Kernel::parse(text, &mut |frames: &[Frame]| {
            let frames: Vec<_> = frames.iter().map(|frame| (&frame.file, frame.line)).collect();
            let name = name_site.call1((frames,)).and_then(|name| name.extract());
            name.map_err(|error| escaped = Err(error)).unwrap_or_default()
        });
        escaped.and(kernel.map(|kernel| Self(kernel.into())).map_err(to_exception))
    }

    /// `schedule` has the order, how many programs are resident, whether it is cut short, and whether
    /// it measures margins.
    ///
    /// The storages must stay as they are until it returns, and so must those that `storage_at` gives.
    fn launch(
        &self,
        grid: [i64; 3],
        arguments: Vec<RawArgument>,
        schedule: (u64, usize, bool, bool),
        storage_at: Bound<PyAny>,
    ) -> PyResult<Ending> {
        let arguments: Vec<_> = arguments.into_iter().map(RawArgument::borrow).collect();
        let (order, resident, is_cut_short, has_margins) = schedule;
        let mut host = PythonHost { storage_at, escaped: None };
        let outcome = Launch {
            kernel: &self.0,
            grid,
            arguments: &arguments,
            order,
            resident,
            is_cut_short,
            has_margins,
        }
        .run(&mut host);
        match (host.escaped, outcome) {
            (Some(exception), _) => Err(exception),
            (_, Ok(trace)) => Ok(Ending::Trace(LaunchTrace(trace.into()))),
            (_, Err(Error::Fault(fault, message))) => {
                Ok(Ending::Fault(symptom_of(fault).to_string().replace(' ', "_"), message))
            }
            (_, Err(error)) => Err(to_exception(error)),
        }
    }
}

#[pymethods]
impl LaunchTrace {
    fn last_write(&self, address: usize) -> Option<String> {
        self.0.last_write(address)
    }

    fn first_changes(&self) -> Vec<(usize, String)> {
        self.0.first_changes().collect()
    }

    fn lossy_dot(&self) -> Option<&str> {
        self.0.lossy_dot()
    }

    fn products(&self) -> Vec<(&str, u64)> {
        self.0.products().collect()
    }

    /// A byte for each: 0 if it has no code, 1 if that did not run, and 2 if it did.
    fn sites(&self) -> Vec<u8> {
        self.0
            .sites()
            .into_iter()
            .map(|site| site.map_or(0, |has_run| 1 + u8::from(has_run)))
            .collect()
    }

    fn ways(&self) -> Vec<Point> {
        self.0.ways()
    }

    fn margins(&self) -> Vec<(Point, i64)> {
        self.0.margins()
    }
}

struct PythonHost<'py> {
    storage_at: Bound<'py, PyAny>,
    /// It ends the launch, and is raised again.
    escaped: Option<PyErr>,
}

impl PythonHost<'_> {
    fn attempt<T>(&mut self, result: PyResult<T>) -> Option<T> {
        result.map_err(|exception| self.escaped.get_or_insert(exception)).ok()
    }
}

impl<'a> Host<'a> for PythonHost<'_> {
    fn storage_at(&mut self, address: usize) -> Option<Storage<'a>> {
        let found =
            self.storage_at.call1((address,)).and_then(|it| it.extract::<Option<RawStorage>>());
        self.attempt(found)?.map(RawStorage::borrow)
    }

    fn print(&mut self, lines: &str) {
        let stdout = self.storage_at.py().import("sys").and_then(|sys| sys.getattr("stdout"));
        self.attempt(stdout.and_then(|stdout| stdout.call_method1("write", (lines,))));
    }

    fn is_interrupted(&mut self) -> bool {
        self.attempt(self.storage_at.py().check_signals());
        self.escaped.is_some()
    }
}

fn symptom_of(fault: Fault) -> Symptom {
    match fault {
        Fault::StrayAccess => Symptom::OutOfBounds,
        Fault::Race => Symptom::Race,
        Fault::FalsePromise => Symptom::FalsePromise,
        Fault::UndefinedValue => Symptom::UndefinedValue,
        Fault::WrappedOffset => Symptom::WrappedOffset,
        Fault::RefusedLaunch => Symptom::RefusedLaunch,
        Fault::Hang => Symptom::Hang,
    }
}

fn to_exception(error: Error) -> PyErr {
    PyRuntimeError::new_err(error.to_string())
}
