//! Dtypes such as `str` and `datetime64`, which leave their width or unit to the data.

use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::request::{Answer, Request};
use crate::array::{Descr, Layout};
use crate::error::{Raised, Result};
use crate::exact::is_plain_zero;

/// Runs `work` with a dtype that has a size, and then gives its result the one that was asked for.
pub fn settle<'py>(
    mut request: Request<'py>,
    work: impl FnOnce(&Request<'py>) -> Answer<'py>,
) -> Answer<'py> {
    let Some(asked) = request.dtype.take_if(|dtype| is_unsized(dtype)) else {
        return work(&request);
    };
    if let Some(out) = &request.out {
        let dtype = Layout::of(out).dtype;
        if dtype.kind() != asked.kind() {
            return Err(Raised::kind(format!(
                "out has dtype {dtype}, expected {}",
                asked.typeobj().name()?
            )));
        }
        request.dtype = Some(dtype);
        return work(&request);
    }
    let py = request.py;
    let empty = match asked.kind() {
        b'U' => Some(PyString::new(py, "").into_any()),
        b'S' => Some(PyBytes::new(py, b"").into_any()),
        _ => None,
    };
    if let Some(empty) = empty {
        request.dtype = Some(numpy::PyArrayDescr::object(py));
        if is_plain_zero(&request.default) {
            request.default = empty;
        }
    }
    let mut parts = work(&request)?;
    parts[0] = sized(&parts[0], &asked)?;
    Ok(parts)
}

fn is_unsized(dtype: &Descr) -> bool {
    match dtype.kind() {
        b'U' | b'S' => dtype.itemsize() == 0,
        b'M' | b'm' => !dtype.to_string().ends_with(']'),
        _ => false,
    }
}

fn sized<'py>(result: &Bound<'py, PyAny>, asked: &Descr<'py>) -> Result<Bound<'py, PyAny>> {
    let own = Layout::of(result.cast().map_err(PyErr::from)?).dtype;
    if own.kind() == asked.kind() {
        return Ok(result.clone());
    } else if !own.has_object() {
        return Err(Raised::kind(format!(
            "{own} cannot be converted to {asked}, which has no unit"
        )));
    }
    let converted = result.call_method1("astype", (asked,))?;
    let differs =
        converted.call_method1("astype", ("object",))?.call_method1("__ne__", (result,))?;
    if !differs.call_method0("any")?.is_truthy()? {
        return Ok(converted);
    }
    let (item, name) = (result.get_item(&differs)?.get_item(0)?, asked.typeobj().name()?);
    let row = differs.call_method0("nonzero")?.get_item(0)?.get_item(0)?;
    Err(Raised::value(format!(
        "row {row} has {:.60}, which {name} cannot hold",
        format!("{item:?}")
    )))
}
