//! Rewriting Arrow's encodings as the plain lists that they stand for.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, GenericListArray, OffsetSizeTrait,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType, Field};
use arrow_select::take::take;

use super::tensors::{self, item_field};

const BOOL8: &str = "arrow.bool8";
const FIXED_SHAPE_TENSOR: &str = "arrow.fixed_shape_tensor";
const VARIABLE_SHAPE_TENSOR: &str = "arrow.variable_shape_tensor";

/// The plain array that `array`, whose field is `field`, stands for. Call it before
/// [`validate_arrow`](crate::Kernels::validate_arrow), which sees only how items are stored.
///
/// At any depth of lists, a dictionary becomes its values, `arrow.bool8` becomes booleans, and a
/// tensor becomes a list for each axis. Other arrays are shared, not copied.
///
/// # Errors
/// If a key, an offset or a tensor's shape does not agree with the data.
///
/// ```
/// use arrow_schema::Field;
/// use jagcheck_optimized::arrow::arrow_array::{Array, ArrayRef, DictionaryArray, types::Int8Type};
/// use jagcheck_optimized::arrow::decode;
///
/// let tags: DictionaryArray<Int8Type> = ["noun", "verb", "noun"].into_iter().collect();
/// let field = Field::new("tags", tags.data_type().clone(), true);
/// assert!(decode(&field, &(std::sync::Arc::new(tags) as ArrayRef))?.data_type().is_string());
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
pub fn decode(field: &Field, array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    if !is_encoded(field) {
        return Ok(array.clone());
    }
    match (field.extension_type_name(), array.data_type()) {
        (Some(BOOL8), DataType::Int8) => {
            Ok(Arc::new(BooleanArray::from_unary(array.as_primitive::<Int8Type>(), |it| it != 0)))
        }
        (Some(FIXED_SHAPE_TENSOR), DataType::FixedSizeList(item, _)) => {
            let storage = array.as_fixed_size_list();
            tensors::fixed(field, storage, decode(item, storage.values())?)
        }
        (Some(VARIABLE_SHAPE_TENSOR), DataType::Struct(_)) => {
            tensors::variable(field, array.as_struct())
        }
        (Some(name @ (BOOL8 | FIXED_SHAPE_TENSOR | VARIABLE_SHAPE_TENSOR)), storage) => {
            Err(ArrowError::InvalidArgumentError(format!("{name} cannot be stored as {storage}")))
        }
        (_, DataType::Dictionary(..)) => {
            array.to_data().validate_full()?;
            let dictionary = array.as_any_dictionary();
            take(dictionary.values(), dictionary.keys(), None)
        }
        (_, DataType::List(item)) => decode_items(item, array.as_list::<i32>()),
        (_, DataType::LargeList(item)) => decode_items(item, array.as_list::<i64>()),
        (_, DataType::FixedSizeList(item, size)) => {
            let items = decode(item, array.as_fixed_size_list().values())?;
            let (field, nulls) = (item_field(&items), array.nulls().cloned());
            let lists =
                FixedSizeListArray::try_new_with_length(field, *size, items, nulls, array.len());
            Ok(Arc::new(lists?))
        }
        _ => Ok(array.clone()),
    }
}

fn is_encoded(field: &Field) -> bool {
    match (field.extension_type_name(), field.data_type()) {
        (Some(BOOL8 | FIXED_SHAPE_TENSOR | VARIABLE_SHAPE_TENSOR), _) => true,
        (_, DataType::Dictionary(..)) => true,
        (
            _,
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _),
        ) => is_encoded(item),
        _ => false,
    }
}

/// Decodes only the items in view, so that a batch does not pay for the column it was sliced from.
fn decode_items<O: OffsetSizeTrait>(
    item: &Field,
    lists: &GenericListArray<O>,
) -> Result<ArrayRef, ArrowError> {
    let data = lists.to_data();
    data.validate().and_then(|()| data.validate_values())?;
    let offsets = OffsetBuffer::<O>::from_lengths(lists.offsets().lengths());
    let (first, count) = (lists.offsets()[0].as_usize(), offsets[lists.len()].as_usize());
    let items = decode(item, &lists.values().slice(first, count))?;
    Ok(Arc::new(GenericListArray::try_new(
        item_field(&items),
        offsets,
        items,
        lists.nulls().cloned(),
    )?))
}
