//! One check, as a Python object.

use std::os::fd::RawFd;
use std::path::PathBuf;
use std::sync::Arc;

use jagcheck::{HarnessError, Report, Verdict, embed};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::testing::host::{PythonHost, to_python};
use crate::testing::terminal;
use crate::testing::traps::GuardedBuffer;

/// The verdict as an exit status, and the report as text and as JSON.
type Outcome = (u8, String, String);

#[derive(Debug)]
#[pyclass(frozen, module = "jagcheck._native")]
pub struct Harness {
    harness: embed::Harness,
    host: Arc<PythonHost>,
}

#[pymethods]
impl Harness {
    /// Progress, and the report of a crash, are written to `terminal`.
    #[new]
    fn new(request: &str, host: Bound<PyAny>, terminal: RawFd) -> PyResult<Self> {
        let terminal = terminal::duplicate(host.py(), terminal)?;
        let host = Arc::new(PythonHost::new(host.unbind(), terminal));
        let harness = embed::Harness::new(request, host.clone()).map_err(PyValueError::new_err)?;
        Ok(Self { harness, host })
    }

    fn sizes(&self) -> Vec<&str> {
        self.harness.sizes()
    }

    /// The positions of the arguments that have gradients, and of the results that get one.
    fn differentiated(&self) -> (Vec<usize>, Vec<usize>) {
        (self.harness.differentiated().into(), self.harness.differentiated_results())
    }

    fn run(&self) -> PyResult<Outcome> {
        let report = self.checked(self.harness.run())?;
        outcome(report.verdict(), &report)
    }

    /// Gives the number of a case that failed.
    fn run_part(&self, shard: &str, report: PathBuf) -> PyResult<Option<u64>> {
        let shard = shard.parse().map_err(|it: HarnessError| it.to_string());
        self.checked(shard.and_then(|shard| self.harness.run_part(shard, &report)))
    }

    fn merge(&self, reports: Vec<PathBuf>) -> PyResult<Outcome> {
        let (report, verdict) = self.checked(self.harness.merge(&reports))?;
        outcome(verdict, &report)
    }

    fn serve(&self, request: &str) -> PyResult<String> {
        self.checked(self.harness.serve(request).map_err(|error| error.to_string()))
    }

    fn sample(
        &self,
        workload: &str,
        names: Option<Vec<String>>,
    ) -> PyResult<(String, Vec<GuardedBuffer>)> {
        self.harness.sample(workload, names).map(to_python).map_err(PyValueError::new_err)
    }
}

impl Harness {
    /// An exception from Python takes precedence over the harness's own error.
    fn checked<T>(&self, result: Result<T, String>) -> PyResult<T> {
        self.host.raise_what_escaped()?;
        result.map_err(PyValueError::new_err)
    }
}

fn outcome(verdict: Verdict, report: &Report) -> PyResult<Outcome> {
    let json = serde_json::to_string(report).map_err(|it| PyValueError::new_err(it.to_string()))?;
    Ok((verdict as u8, report.to_string(), json))
}
