//! Borrowing arrays through Arrow's PyCapsule interface.

mod capsules;
mod structure;
mod to_numpy;

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, make_array, new_empty_array};
use arrow_buffer::NullBuffer;
use arrow_data::ArrayData;
use arrow_schema::DataType;
use jagcheck_optimized::Error;
use jagcheck_optimized::arrow::decode;
use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::PyList;

use self::capsules::Stream;
pub use self::to_numpy::text;
use crate::array::numpy;
use crate::claims::Claim;
use crate::error::{Raised, Result};

pub enum Imported<'py> {
    Column(Column),
    Other(Bound<'py, PyAny>),
}

/// Arrays whose lengths agree, but whose offsets have not been checked.
pub struct Column {
    /// Declared first, so that it is dropped before the buffers are released.
    _claim: Claim,
    /// There is at least one.
    pub chunks: Vec<ArrayRef>,
}

impl Column {
    pub fn is_ragged(&self) -> bool {
        matches!(self.chunks[0].data_type(), DataType::List(_) | DataType::LargeList(_))
    }

    /// The whole of it as one NumPy array. See [`to_numpy::convert`] for `ragged_levels`.
    pub fn to_numpy<'py>(
        &self,
        exporter: &Bound<'py, PyAny>,
        ragged_levels: Option<usize>,
    ) -> Result<Bound<'py, PyAny>> {
        let py = exporter.py();
        if !to_numpy::knows(item_type(self.chunks[0].data_type())) {
            return self.by_own_library(exporter);
        }
        let filled = self.chunks.iter().filter(|chunk| !chunk.is_empty());
        let convert = |chunk| to_numpy::convert(py, chunk, ragged_levels);
        let mut chunks = filled.map(convert).collect::<Result<Vec<_>>>()?;
        match chunks.len() {
            0 => convert(&self.chunks[0]),
            1 => Ok(chunks.remove(0)),
            _ => Ok(numpy(py)?.getattr("ma")?.call_method1("concatenate", (chunks,))?),
        }
    }

    /// For times, decimals and tables, which have no dtype of jagcheck's.
    fn by_own_library<'py>(&self, exporter: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        // That library reads their offsets without checking them.
        self.chunks.iter().try_for_each(|chunk| chunk.to_data().validate_full())?;
        let mut columns =
            self.chunks.iter().filter_map(|it| it.as_struct_opt()).flat_map(|it| it.columns());
        if columns.any(|column| column.logical_null_count() > 0) {
            return Err(Raised::kind("a table or a struct must have no nulls"));
        } else if !exporter.hasattr("__array__")? {
            return Err(Error::NotRagged { found: self.chunks[0].data_type().to_string() }.into());
        }
        let validity =
            self.chunks.iter().flat_map(|chunk| (0..chunk.len()).map(|at| chunk.is_valid(at)));
        let array = numpy(exporter.py())?.call_method1("asarray", (exporter,))?;
        to_numpy::masked(array, Some(NullBuffer::from_iter(validity)))
    }
}

pub fn import<'py>(object: &Bound<'py, PyAny>) -> Result<Imported<'py>> {
    if object.is_exact_instance_of::<PyList>() || object.is_exact_instance_of::<PyUntypedArray>() {
        return Ok(Imported::Other(object.clone()));
    }
    let (field, chunks) = if let Some(export) = object.getattr_opt("__arrow_c_array__")? {
        let (schema, array): (Bound<PyAny>, Bound<PyAny>) = export.call0()?.extract()?;
        let (field, chunk) = capsules::take_array(&schema, &array)?;
        (field, vec![chunk])
    } else if let Some(export) = object.getattr_opt("__arrow_c_stream__")? {
        let mut stream = Stream::take(&export.call0()?)?;
        let field = stream.field()?;
        let data_type = field.data_type();
        // Polars gives items of the null type a buffer that the format forbids and arrow-rs refuses.
        if item_type(data_type).is_null() && object.hasattr("to_list")? {
            return Ok(Imported::Other(object.call_method0("to_list")?));
        }
        let mut chunks = Vec::new();
        while let Some(chunk) = stream.next(data_type)? {
            chunks.push(chunk);
        }
        if chunks.is_empty() {
            chunks.push(structure::refusing_panics(|| Ok(new_empty_array(data_type).to_data()))?);
        }
        (field, chunks)
    } else {
        return Ok(Imported::Other(object.clone()));
    };
    let claim = Claim::reading(chunks.iter().flat_map(extents))?;
    let chunks = structure::refusing_panics(|| {
        chunks.into_iter().map(|it| Ok(decode(&field, &make_array(it))?)).collect()
    })?;
    Ok(Imported::Column(Column { _claim: claim, chunks }))
}

/// The type under all the lists.
pub fn item_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            item_type(item.data_type())
        }
        _ => data_type,
    }
}

/// The addresses of every buffer.
fn extents(data: &ArrayData) -> Vec<Range<usize>> {
    let own = data.buffers().iter().chain(data.nulls().map(|nulls| nulls.buffer()));
    let own = own.map(|buffer| buffer.as_ptr().addr()..buffer.as_ptr().addr() + buffer.len());
    own.chain(data.child_data().iter().flat_map(extents)).collect()
}
