//! The one way in for data, whatever holds it.
//!
//! `jagcheck._containers` knows the libraries' classes, and gets each to speak DLPack, Arrow's
//! capsules or NumPy. Here those become arrays, sequences, items and nulls.

mod dlpack;
mod nulls;
mod plain;
pub mod plain_lists;

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBytes, PyCapsule, PyComplex, PyFloat, PyInt, PyList, PySequence, PyString, PyTuple, PyType,
};

pub use self::nulls::Nulls;
pub use self::plain::{array_with_nulls, plain_array};
use crate::array::{Descr, Layout, NdArray, numpy};
use crate::arrow::{self, Imported};
use crate::error::Result;

const MODULE: &str = "jagcheck._containers";

pub enum Data<'py> {
    Null,
    Item(Bound<'py, PyAny>),
    /// It can be iterated and sliced, any number of times.
    Sequence(Bound<'py, PyAny>),
    /// A plain `ndarray`, of any rank.
    Array(NdArray<'py>, Nulls),
}

impl<'py> Data<'py> {
    /// An iterator is used up, so read each object once.
    pub fn of(object: &Bound<'py, PyAny>) -> Result<Self> {
        Self::read(object, &mut Reader::default())
    }

    /// For one of many objects in a call.
    pub fn read(object: &Bound<'py, PyAny>, reader: &mut Reader<'py>) -> Result<Self> {
        let object = reader.unwrap(object)?;
        if object.is_none() {
            Ok(Self::Null)
        } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
            Ok(Self::Sequence(object))
        } else if let Ok(array) = object.cast_exact::<PyUntypedArray>() {
            Ok(Self::Array(array.clone(), Nulls::none()))
        } else if is_scalar(&object)? {
            Ok(Self::Item(object))
        } else if let Ok(masked) = object.cast::<PyUntypedArray>() {
            Self::masked(masked)
        } else {
            match arrow::import(&object)? {
                Imported::Column(column) => Self::of(&column.to_numpy(&object, None)?),
                Imported::Other(it) if it.is_instance_of::<PySequence>() => Ok(Self::Sequence(it)),
                Imported::Other(it) => Ok(Self::Item(it)),
            }
        }
    }

    fn masked(given: &NdArray<'py>) -> Result<Self> {
        let numpy = numpy(given.py())?;
        let array = numpy.call_method1("asarray", (given,))?.cast_into().map_err(PyErr::from)?;
        let nulls = Nulls::of(&numpy.getattr("ma")?.call_method1("getmaskarray", (given,))?)?;
        Ok(match nulls.first() {
            Some(_) if Layout::of(&array).shape.is_empty() => Self::Null,
            _ => Self::Array(array, nulls),
        })
    }
}

/// The latest class that a call has met, and the `jagcheck._containers.reader` for it.
#[derive(Default)]
pub struct Reader<'py>(Option<(Bound<'py, PyType>, Bound<'py, PyAny>)>);

impl<'py> Reader<'py> {
    /// `object` as its reader gives it, but with an array for a DLPack capsule.
    pub fn unwrap(&mut self, object: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        static READER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let read = match &self.0 {
            Some((class, read)) if object.is_exact_instance(class) => read,
            _ if is_native(object) || is_scalar(object)? => return Ok(object.clone()),
            _ => {
                let class = object.get_type();
                let read = READER.import(object.py(), MODULE, "reader")?.call1((&class,))?;
                &self.0.insert((class, read)).1
            }
        };
        let inside = read.call1((object,))?;
        match inside.cast::<PyCapsule>() {
            Ok(capsule) => Ok(dlpack::import(capsule)?.into_any()),
            Err(_) => Ok(inside),
        }
    }
}

/// The flat values and the levels of row splits of a container that is made of those.
pub fn flatten<'py>(
    object: &Bound<'py, PyAny>,
) -> PyResult<Option<(Bound<'py, PyAny>, Bound<'py, PyAny>)>> {
    static FLATTEN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    match is_native(object) {
        true => Ok(None),
        false => FLATTEN.import(object.py(), MODULE, "flatten")?.call1((object,))?.extract(),
    }
}

/// An array over the memory of the caller's `out`.
pub fn writable<'py>(out: &Bound<'py, PyAny>) -> PyResult<NdArray<'py>> {
    match out.cast() {
        Ok(array) => Ok(array.clone()),
        Err(_) => Ok(out.py().import(MODULE)?.call_method1("writable", (out,))?.cast_into()?),
    }
}

pub fn dtype<'py>(given: &Bound<'py, PyAny>) -> PyResult<Descr<'py>> {
    static DTYPE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    Ok(DTYPE.import(given.py(), MODULE, "numpy_dtype")?.call1((given,))?.cast_into()?)
}

pub fn is_text(object: &Bound<PyAny>) -> bool {
    object.is_instance_of::<PyString>() || object.is_instance_of::<PyBytes>()
}

pub fn is_nan(item: &Bound<PyAny>) -> bool {
    item.cast::<PyFloat>().is_ok_and(|it| it.value().is_nan())
}

pub fn is_python_number(object: &Bound<PyAny>) -> bool {
    object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyFloat>()
        || object.is_instance_of::<PyComplex>()
}

/// Whether it is a number or a string, of Python's or of NumPy's.
pub fn is_scalar(object: &Bound<PyAny>) -> PyResult<bool> {
    static GENERIC: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    Ok(is_python_number(object)
        || is_text(object)
        || object.get_type().is_subclass(GENERIC.import(object.py(), "numpy", "generic")?)?)
}

pub fn is_native(object: &Bound<PyAny>) -> bool {
    object.is_none()
        || object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_exact_instance_of::<PyUntypedArray>()
}
