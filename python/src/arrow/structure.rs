//! Checking the structs of Arrow's C data interface, which arrow-rs takes on trust.
//!
//! This looks at lengths and counts. The kernels check the offsets, as far as they are in view.

#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_schema::{DataType, Field};
use jagcheck_optimized::{Error, Limits};

use crate::error::{Raised, Result};

/// With more items than this, the bits in a buffer of the widest type would overflow.
const MAX_ITEMS: usize = isize::MAX as usize / 256;

pub fn field(schema: &FFI_ArrowSchema) -> Result<Field> {
    fn check(schema: &FFI_ArrowSchema, depth: usize) -> Result<()> {
        let limit = Limits::DEFAULT.rank;
        if schema.release().is_none() {
            return Err(released("schema"));
        } else if depth > limit {
            return Err(Error::RankLimit { rank: depth, limit }.into());
        }
        schema.children().chain(schema.dictionary()).try_for_each(|it| check(it, depth + 1))
    }
    refusing_panics(|| {
        check(schema, 0)?;
        Ok(Field::try_from(schema)?)
    })
}

pub fn check(array: &FFI_ArrowArray, data_type: &DataType) -> Result<()> {
    let refuse = |fault| Err(Raised::value(format!("an Arrow array of {data_type} {fault}")));
    if array.is_released() {
        return Err(released("array"));
    }
    let end = array.offset().saturating_add(array.len());
    if end > MAX_ITEMS {
        let (length, offset) = (array.len() as i64, array.offset() as i64);
        return refuse(format!("cannot have length {length} and offset {offset}"));
    }

    // A view type has any number of data buffers, and then one with their sizes.
    let (layout, buffers) = (arrow_data::layout(data_type), array.num_buffers() as i64);
    let needed = layout.buffers.len() as i64
        + i64::from(layout.can_contain_null_mask)
        + i64::from(layout.variadic);
    if buffers < needed || buffers > needed && !layout.variadic {
        return refuse(format!("has {buffers} buffers, expected {needed}"));
    } else if buffers > needed && array.buffer(array.num_buffers() - 1).is_null() {
        return refuse("lacks the sizes of its buffers".into());
    } else if let Some(size) = data_sizes(array, data_type).into_iter().find(|&size| size < 0) {
        return refuse(format!("has a last offset or buffer size of {size}"));
    }

    let children = child_types(data_type);
    if array.num_children() != children.len() {
        let (actual, expected) = (array.num_children() as i64, children.len());
        return refuse(format!("has {actual} children, expected {expected}"));
    }
    children.iter().enumerate().try_for_each(|(at, child)| check(array.child(at), child))?;
    match (data_type, array.dictionary()) {
        (DataType::Dictionary(_, values), Some(dictionary)) => check(dictionary, values),
        (&DataType::FixedSizeList(_, size), _) => {
            let (needed, items) = (end as i128 * i128::from(size), array.child(0).len());
            match size >= 0 && needed <= items as i128 {
                true => Ok(()),
                false => refuse(format!("needs {needed} items, but its child has {items}")),
            }
        }
        _ => Ok(()),
    }
}

/// The sizes of the buffers that hold the bytes of strings. The struct's counts have been checked.
fn data_sizes(array: &FFI_ArrowArray, data_type: &DataType) -> Vec<i64> {
    fn read<T: Into<i64>>(array: &FFI_ArrowArray, buffer: usize, at: usize) -> Option<i64> {
        let numbers = NonNull::new(array.buffer(buffer).cast_mut())?.cast::<T>();
        // SAFETY: the format gives an array an offset for its end, and a size for each data buffer.
        Some(unsafe { numbers.add(at).read_unaligned() }.into())
    }
    let (end, buffers) = (array.offset() + array.len(), array.num_buffers());
    match data_type {
        DataType::Utf8View | DataType::BinaryView => {
            (0..buffers - 3).filter_map(|at| read::<i64>(array, buffers - 1, at)).collect()
        }
        // The lone offset of an empty array may be anything.
        _ if end == 0 => Vec::new(),
        DataType::Utf8 | DataType::Binary => Vec::from_iter(read::<i32>(array, 1, end)),
        DataType::LargeUtf8 | DataType::LargeBinary => Vec::from_iter(read::<i64>(array, 1, end)),
        _ => Vec::new(),
    }
}

fn child_types(data_type: &DataType) -> Vec<&DataType> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            vec![item.data_type()]
        }
        FixedSizeList(item, _) | Map(item, _) => vec![item.data_type()],
        Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.data_type()).collect(),
        RunEndEncoded(ends, values) => vec![ends.data_type(), values.data_type()],
        _ => Vec::new(),
    }
}

pub fn released(what: &str) -> Raised {
    Raised::value(format!("the Arrow {what} was already released; a capsule can be used only once"))
}

/// arrow-rs asserts what its accessors hide from us, such as that a list of children is not null.
pub fn refusing_panics<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref().copied()).unwrap_or_default();
        Err(Raised::value(format!("the Arrow structs are malformed: {text}")))
    })
}
