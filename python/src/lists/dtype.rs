//! The dtype that NumPy would choose for nested containers.

use jagcheck_optimized::Error;
use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyTuple};

use super::survey::Survey;
use crate::array::{Descr, numpy};
use crate::containers::{is_python_number, is_scalar, is_text};
use crate::error::{Raised, Result};

/// The dtype, and if the items are strings, the empty one of their type.
pub fn of<'py>(
    py: Python<'py>,
    survey: &Survey<'py>,
    rank: usize,
) -> Result<(Option<Descr<'py>>, Option<Bound<'py, PyAny>>)> {
    if let Some(text) = survey.specimens.iter().find(|it| is_text(it)) {
        if let Some(other) = survey.specimens.iter().find(|it| !is_text(it)) {
            return Err(Raised::kind(format!(
                "the items mix strings with {}",
                other.get_type().name()?
            )));
        }
        return Ok((Some(PyArrayDescr::object(py)), Some(text.mul(0)?)));
    }
    let nan = survey.children.get(rank - 1).and_then(|it| it.nan.as_ref()).map(|it| &it.item);
    let of_items = survey.specimens.iter().chain(nan).map(of_item);
    let mut dtypes = of_items.collect::<Result<Vec<_>>>()?;
    dtypes.extend_from_slice(&survey.array_dtypes);
    // An empty array has no value to keep, so it widens nothing.
    if dtypes.is_empty() {
        dtypes.extend_from_slice(&survey.empty_array_dtypes);
    }
    if dtypes.len() > 1 {
        let common = numpy(py)?.call_method1("result_type", PyTuple::new(py, dtypes)?)?;
        return Ok((Some(PyArrayDescr::new(py, common)?), None));
    }
    Ok((dtypes.pop(), None))
}

fn of_item<'py>(item: &Bound<'py, PyAny>) -> Result<Descr<'py>> {
    let py = item.py();
    if !is_scalar(item)? {
        Err(Error::NotRagged { found: item.get_type().name()?.to_string() }.into())
    } else if item.is_exact_instance_of::<PyInt>() || item.is_exact_instance_of::<PyFloat>() {
        Ok(PyArrayDescr::new(py, item.get_type())?)
    } else if is_python_number(item) && item.get_type().module()? != "builtins" {
        // A subclass such as an enumeration counts as its base, whatever its value.
        Ok(PyArrayDescr::new(py, item.mul(0)?.get_type())?)
    } else {
        Ok(PyArrayDescr::new(py, item.getattr_opt("dtype")?.unwrap_or(item.get_type().into_any()))?)
    }
}
