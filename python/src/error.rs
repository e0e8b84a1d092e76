//! The kernels' errors as Python's.

use arrow_schema::ArrowError;
use jagcheck_optimized::{Error, ErrorKind};
use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};

pub type Result<T> = std::result::Result<T, Raised>;

/// An exception that `?` can make from an error of either side.
#[derive(Debug)]
pub struct Raised(PyErr);

impl Raised {
    pub fn value(message: impl Into<String>) -> Self {
        Self(PyValueError::new_err(message.into()))
    }

    pub fn kind(message: impl Into<String>) -> Self {
        Self(PyTypeError::new_err(message.into()))
    }

    pub fn device(message: impl Into<String>) -> Self {
        Self(PyRuntimeError::new_err(message.into()))
    }
}

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        match error.kind() {
            _ if matches!(error, Error::Device { .. }) => Self::device(error.to_string()),
            ErrorKind::DTypeMismatch | ErrorKind::UnsupportedDType => Self::kind(error.to_string()),
            ErrorKind::OutOfMemory => Self(PyMemoryError::new_err(error.to_string())),
            _ => Self::value(error.to_string()),
        }
    }
}

impl From<ArrowError> for Raised {
    fn from(error: ArrowError) -> Self {
        Self::value(error.to_string())
    }
}

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Raised> for PyErr {
    fn from(Raised(error): Raised) -> Self {
        error
    }
}
