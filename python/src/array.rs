//! NumPy arrays as bytes.
//!
//! Python code can run at almost any point of a call: in `__array__`, `item` or `__del__`, or on
//! another thread. So an array's [`Layout`] is copied once, its memory is kept alive, and its
//! bytes are borrowed only for work that calls none of the caller's code.
//!
//! As with NumPy's own functions, other libraries' threads must not write to an array during a call.

mod borrowed;
pub mod handler;
mod held;
mod layout;
mod out;
mod peek;
pub mod recycling;
mod strided;

use std::fmt::Display;
use std::ops::Range;

use jagcheck_optimized::DType;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PySlice;

pub use self::borrowed::{adopt, borrowed};
pub use self::held::Array;
pub use self::layout::Layout;
pub use self::out::{Out, Start, check_given};
pub use self::peek::{peek, peek_packed};
use crate::error::{Raised, Result};

/// NumPy's limit.
pub const MAX_RANK: usize = 64;

/// An array that Python code may change at any time. Read it through [`Layout`] or [`Array`]: the
/// shape that `PyUntypedArrayMethods` returns is freed when someone assigns to `.shape`.
pub type NdArray<'py> = Bound<'py, PyUntypedArray>;
pub type Descr<'py> = Bound<'py, PyArrayDescr>;

pub fn numpy(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("numpy").map(Bound::unbind))?.bind(py))
}

pub fn as_array<'py>(object: &Bound<'py, PyAny>) -> PyResult<NdArray<'py>> {
    match object.cast::<PyUntypedArray>() {
        Ok(array) => Ok(array.clone()),
        Err(_) => Ok(numpy(object.py())?.call_method1("asarray", (object,))?.cast_into()?),
    }
}

/// Refuses an argument of another dtype. Its `name` is only written out then.
pub fn expect_dtype(name: impl Display, actual: &Descr, expected: &Descr) -> Result<()> {
    if actual.is_equiv_to(expected) {
        return Ok(());
    }
    let [actual, expected] = [actual, expected].map(name_of);
    Err(Raised::kind(format!("{name} has dtype {actual}, expected {expected}")))
}

/// The kernels' name for a dtype of numbers or booleans in the machine's byte order.
pub fn dtype_of(descr: &Descr) -> Option<DType> {
    builtin_dtype_of(descr).or_else(|| is_bfloat(descr).then_some(DType::BFloat16))
}

fn is_bfloat(descr: &Descr) -> bool {
    // Asking for its name takes longer than a small call, and its arrays share one object.
    static KNOWN: PyOnceLock<Py<PyArrayDescr>> = PyOnceLock::new();
    if KNOWN.get(descr.py()).is_some_and(|known| descr.is(known)) {
        return true;
    }
    let is_bfloat = (descr.kind(), descr.alignment(), descr.itemsize()) == (b'V', 2, 2)
        && descr.is_native_byteorder() != Some(false)
        && name_of(descr) == "bfloat16";
    if is_bfloat {
        KNOWN.get_or_init(descr.py(), || descr.clone().unbind());
    }
    is_bfloat
}

/// As [`dtype_of`], for NumPy's own dtypes. This runs no Python code.
fn builtin_dtype_of(descr: &Descr) -> Option<DType> {
    use DType::*;
    Some(match (descr.kind(), descr.itemsize()) {
        _ if descr.is_native_byteorder() == Some(false) => return None,
        (b'b', 1) => Bool,
        (b'i', 1) => Int8,
        (b'i', 2) => Int16,
        (b'i', 4) => Int32,
        (b'i', 8) => Int64,
        (b'u', 1) => UInt8,
        (b'u', 2) => UInt16,
        (b'u', 4) => UInt32,
        (b'u', 8) => UInt64,
        (b'f', 2) => Float16,
        (b'f', 4) => Float32,
        (b'f', 8) => Float64,
        (b'c', 8) => Complex64,
        (b'c', 16) => Complex128,
        _ => return None,
    })
}

/// The name of a dtype, or of the one that it stands in for.
pub fn name_of(descr: &Descr) -> String {
    let name = about_dtypes(descr, "name_of").and_then(|name| name.extract());
    name.unwrap_or_else(|_| descr.to_string())
}

/// Refuses a dtype that only stands in for one that NumPy lacks.
pub fn require_real(descr: &Descr) -> PyResult<()> {
    if descr.has_fields() { about_dtypes(descr, "require_real").map(drop) } else { Ok(()) }
}

fn about_dtypes<'py>(descr: &Descr<'py>, function: &str) -> PyResult<Bound<'py, PyAny>> {
    descr.py().import("jagcheck._containers.dtypes")?.call_method1(function, (descr,))
}

pub fn slice(py: Python<'_>, range: Range<usize>) -> Bound<'_, PySlice> {
    PySlice::new(py, range.start as isize, range.end as isize, 1)
}
