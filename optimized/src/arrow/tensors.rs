//! Arrow's two tensor types, as a list for each axis.
//!
//! Both store a tensor flat, in row-major order of its physical shape. Axis `i` of the tensor that
//! it stands for is physical axis `permutation[i]`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, FixedSizeListArray, LargeListArray, StructArray, UInt64Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, Field, FieldRef};
use arrow_select::take::take;
use jagcheck_types::Limits;
use serde_json::Value as Json;

type Result<T> = std::result::Result<T, ArrowError>;

/// A tensor with no items can still have this many lists, which nothing in its storage pays for.
const MAX_EMPTY_LISTS: usize = 1 << 16;

/// `items` are those of `storage`.
pub fn fixed(field: &Field, storage: &FixedSizeListArray, items: ArrayRef) -> Result<ArrayRef> {
    let physical = numbers(field, "shape")?.ok_or_else(|| refusal(field, "has no shape"))?;
    let (order, size) = (permutation(field, physical.len())?, storage.value_length() as usize);
    check_shape(field, &physical, size)?;
    if physical.is_empty() {
        let positions = (0..storage.len() as u64).collect();
        return take(&items, &UInt64Array::new(positions, storage.nulls().cloned()), None);
    }
    let mut nested = items;
    if !order.is_sorted() {
        let within = positions(&physical, &order);
        let firsts = (0..storage.len()).map(|tensor| (tensor * size) as u64);
        let all = firsts.flat_map(|first| within.iter().map(move |it| first + it));
        nested = take(&nested, &UInt64Array::from_iter_values(all), None)?;
    }
    let shape: Vec<_> = order.iter().map(|&axis| physical[axis]).collect();
    for (axis, &size) in shape.iter().enumerate().rev() {
        let count = storage.len() * shape[..axis].iter().product::<usize>();
        let (item, nulls) = (item_field(&nested), outermost(storage.nulls(), axis));
        let lists =
            FixedSizeListArray::try_new_with_length(item, size as i32, nested, nulls, count);
        nested = Arc::new(lists?);
    }
    Ok(nested)
}

pub fn variable(field: &Field, storage: &StructArray) -> Result<ArrayRef> {
    storage.to_data().validate_full()?;
    let parts = || {
        let data = storage.column_by_name("data")?.as_list_opt::<i32>()?;
        let shapes = storage.column_by_name("shape")?.as_fixed_size_list_opt()?;
        Some((
            data,
            shapes.value_length() as usize,
            shapes.values().as_primitive_opt::<Int32Type>()?,
        ))
    };
    let (data, rank, sizes) =
        parts().ok_or_else(|| refusal(field, "lacks its data or its shapes"))?;
    let order = permutation(field, rank)?;

    let (mut lengths, mut all) = (vec![Vec::new(); rank], Vec::new());
    for tensor in 0..storage.len() {
        if storage.is_null(tensor) {
            lengths.iter_mut().take(1).for_each(|outermost| outermost.push(0));
            continue;
        }
        let physical = sizes.values()[tensor * rank..][..rank].iter().map(|&size| size as usize);
        let physical: Vec<_> = physical.collect();
        check_shape(field, &physical, data.value_length(tensor) as usize)?;
        let mut count = 1;
        for (lengths, &axis) in lengths.iter_mut().zip(&order) {
            lengths.extend(std::iter::repeat_n(physical[axis], count));
            count *= physical[axis];
        }
        let first = data.value_offsets()[tensor] as u64;
        all.extend(positions(&physical, &order).iter().map(|it| first + it));
    }
    let mut nested = take(data.values(), &UInt64Array::from(all), None)?;
    for (axis, lengths) in lengths.into_iter().enumerate().rev() {
        let (offsets, nulls) =
            (OffsetBuffer::from_lengths(lengths), outermost(storage.nulls(), axis));
        nested = Arc::new(LargeListArray::try_new(item_field(&nested), offsets, nested, nulls)?);
    }
    Ok(nested)
}

pub fn item_field(items: &ArrayRef) -> FieldRef {
    Arc::new(Field::new_list_field(items.data_type().clone(), true))
}

fn outermost(nulls: Option<&NullBuffer>, axis: usize) -> Option<NullBuffer> {
    nulls.filter(|_| axis == 0).cloned()
}

/// Where each element of the tensor is stored, in row-major order.
fn positions(physical: &[usize], order: &[usize]) -> Vec<u64> {
    order.iter().fold(vec![0], |outer, &axis| {
        let step: usize = physical[axis + 1..].iter().product();
        let along = |first| (0..physical[axis]).map(move |index| first + (index * step) as u64);
        outer.into_iter().flat_map(along).collect()
    })
}

fn check_shape(field: &Field, shape: &[usize], items: usize) -> Result<()> {
    let product = |least| shape.iter().fold(1_usize, |all, &it| all.saturating_mul(it.max(least)));
    match product(0) == items && product(1) <= items.max(MAX_EMPTY_LISTS) {
        true => Ok(()),
        false => Err(refusal(field, &format!("of shape {shape:?} cannot have {items} items"))),
    }
}

fn permutation(field: &Field, rank: usize) -> Result<Vec<usize>> {
    if rank > Limits::DEFAULT.rank {
        return Err(refusal(field, &format!("cannot have rank {rank}")));
    }
    // arrow-rs has written the key in the plural.
    let order = numbers(field, "permutation")?.or(numbers(field, "permutations")?);
    let order = order.unwrap_or_else(|| (0..rank).collect());
    match order.len() == rank && (0..rank).all(|axis| order.contains(&axis)) {
        true => Ok(order),
        false => Err(refusal(field, &format!("of rank {rank} cannot have permutation {order:?}"))),
    }
}

/// A list in the metadata, which is a JSON object or nothing at all.
fn numbers(field: &Field, key: &str) -> Result<Option<Vec<usize>>> {
    let text = field.extension_type_metadata().filter(|it| !it.is_empty()).unwrap_or("{}");
    let list = serde_json::from_str::<Json>(text).map(|it| it[key].clone());
    list.and_then(serde_json::from_value)
        .map_err(|error| refusal(field, &format!("has no valid {key}: {error}")))
}

fn refusal(field: &Field, fault: &str) -> ArrowError {
    let name = field.extension_type_name().unwrap_or_default();
    ArrowError::InvalidArgumentError(format!("an {name} {fault}"))
}
