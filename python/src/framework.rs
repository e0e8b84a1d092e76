//! The library whose arrays a call returns.

use jagcheck_optimized::Error;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::array;
use crate::error::Raised;

#[derive(Clone, Copy)]
pub enum Framework {
    NumPy,
    Torch,
}

impl Framework {
    pub fn named(name: &Bound<PyAny>) -> PyResult<Self> {
        match name.extract::<&str>()? {
            "numpy" => Ok(Self::NumPy),
            "torch" => Ok(Self::Torch),
            name => {
                let what = "framework (numpy or torch)";
                Err(Raised::from(Error::UnknownName { what, name: name.into() }).into())
            }
        }
    }

    /// A NumPy array as this library's, over the same memory.
    pub fn export<'py>(self, array: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        static TENSOR_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        match self {
            Self::NumPy => {
                array::require_real(&array.cast::<PyUntypedArray>()?.dtype()).map(|()| array)
            }
            Self::Torch => TENSOR_OF
                .import(array.py(), "jagcheck._containers.torch", "tensor_of")?
                .call1((array,)),
        }
    }
}
