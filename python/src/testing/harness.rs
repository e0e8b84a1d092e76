//! One check, as a Python object.

use std::os::fd::RawFd;
use std::sync::Arc;

use jagcheck::embed;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::testing::host::{PythonHost, opened};
use crate::testing::terminal;
use crate::testing::traps::Loan;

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

    /// The positions of the arguments that have gradients, and of the results that get one.
    fn differentiated(&self) -> (Vec<usize>, Vec<usize>) {
        (self.harness.differentiated().into(), self.harness.differentiated_results())
    }

    /// The verdict as an exit status, and the report as text and as JSON.
    fn run(&self) -> PyResult<(u8, String, String)> {
        let report = self.harness.run();
        self.host.raise_what_escaped()?;
        let report = report.map_err(PyValueError::new_err)?;
        let json =
            serde_json::to_string(&report).map_err(|it| PyValueError::new_err(it.to_string()))?;
        Ok((report.verdict() as u8, report.to_string(), json))
    }

    fn serve(&self, request: &str) -> PyResult<String> {
        let answer = self.harness.serve(request);
        self.host.raise_what_escaped()?;
        answer.map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn sample(&self, workload: &str, names: Option<Vec<String>>) -> PyResult<(String, Vec<Loan>)> {
        self.harness.sample(workload, names).map(opened).map_err(PyValueError::new_err)
    }
}
