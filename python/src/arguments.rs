//! Reading the arguments that several functions share.

use jagcheck_optimized::{Dim, Indices, PartitionType, RowPartition, Shape, Sides};
use numpy::PyArrayDescrMethods;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::array::Array;
use crate::containers::plain_array;
use crate::error::{Raised, Result};

/// Python would call a number that is out of range an `OverflowError`.
pub fn integer(object: &Bound<PyAny>) -> PyResult<i64> {
    object.extract().map_err(|error: PyErr| {
        match error.is_instance_of::<PyOverflowError>(object.py()) {
            true => PyValueError::new_err(format!("{object} does not fit int64")),
            false => error,
        }
    })
}

pub fn integers(object: &Bound<PyAny>) -> PyResult<Vec<i64>> {
    object.try_iter()?.map(|item| integer(&item?)).collect()
}

pub fn items<'py>(iterable: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
    iterable.try_iter()?.collect()
}

pub fn count(argument: &'static str, value: i64) -> Result<usize> {
    let negative =
        jagcheck_optimized::Error::OutOfRange { argument, value, requirement: "at least 0" };
    Ok(usize::try_from(value).or(Err(negative))?)
}

pub fn positive(argument: &'static str, value: i64) -> Result<usize> {
    let too_few =
        jagcheck_optimized::Error::OutOfRange { argument, value, requirement: "at least 1" };
    Ok(usize::try_from(value).ok().filter(|&it| it > 0).ok_or(too_few)?)
}

pub fn optional<T>(
    object: &Bound<PyAny>,
    read: impl FnOnce(&Bound<PyAny>) -> PyResult<T>,
) -> PyResult<Option<T>> {
    (!object.is_none()).then(|| read(object)).transpose()
}

pub fn optional_integer(object: &Bound<PyAny>) -> PyResult<Option<i64>> {
    optional(object, integer)
}

/// `None`, or a sequence of sizes, names, and `None` or -1 for unknowns.
pub fn shape(object: &Bound<PyAny>) -> PyResult<Shape> {
    let dim = |size: Bound<PyAny>| match size.is_instance_of::<PyString>() {
        true => Ok(Dim::from(size.extract::<&str>()?)),
        false => match optional_integer(&size)? {
            None | Some(-1) => Ok(Dim::Unknown),
            Some(size) => Ok(Dim::Known(count("a size", size)? as u64)),
        },
    };
    if object.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err("a shape is None or a sequence of sizes, not a string"));
    }
    Ok(optional(object, |it| it.try_iter()?.map(|size| dim(size?)).collect())?.unwrap_or_default())
}

pub fn sides(pad: &str, cut: &str) -> Result<Sides> {
    Ok(Sides { pad: pad.parse()?, cut: cut.parse()? })
}

/// Levels of row splits, each a packed array of int32 or int64.
pub struct Splits<'py>(pub Vec<Array<'py>>);

impl<'py> Splits<'py> {
    pub fn read(levels: &Bound<'py, PyAny>) -> Result<Self> {
        let level = |level: PyResult<Bound<'py, PyAny>>| {
            let level = plain_array("splits", &level?)?;
            match level.shape().len() {
                1 => index_array("splits", level),
                _ => Err(Raised::kind(
                    "splits must be a list with a one-dimensional array per level",
                )),
            }
        };
        levels.try_iter()?.map(level).collect::<Result<_>>().map(Self)
    }

    pub fn indices(&self) -> Result<Vec<Indices<'_>>> {
        self.0.iter().map(indices).collect()
    }

    pub fn partitions(&self) -> Result<Vec<RowPartition<'_>>> {
        let kind = PartitionType::RowSplits;
        self.0.iter().map(|level| Ok(RowPartition { kind, indices: indices(level)? })).collect()
    }
}

/// Integers of any dtype, as a packed array of int32 or int64.
pub fn index_array<'py>(name: &str, given: Array<'py>) -> Result<Array<'py>> {
    if given.holds::<i64>() || given.holds::<i32>() {
        given.packed()
    } else if given.element_count() == 0 || matches!(given.dtype().kind(), b'i' | b'u') {
        Array::read(&given.object()?.call_method1("astype", ("int64",))?)
    } else {
        Err(Raised::kind(format!("{name} have dtype {}, expected integers", given.dtype())))
    }
}

/// The indices in an [`index_array`].
pub fn indices<'a>(level: &'a Array) -> Result<Indices<'a>> {
    match level.holds::<i64>() {
        true => level.elements().map(Indices::Int64),
        false => level.elements().map(Indices::Int32),
    }
}

pub fn read_offsets<'py>(name: &str, offsets: &Bound<'py, PyAny>) -> Result<Array<'py>> {
    let offsets = plain_array(name, offsets)?;
    match offsets.shape().len() {
        1 => index_array(name, offsets),
        rank => Err(Raised::value(format!("{name} has rank {rank}, expected 1"))),
    }
}
