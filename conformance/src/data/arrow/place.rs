//! Finding a column, or a field of structs in one, by its name.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields};

use crate::data::errors::{only_column, unknown_column};
use crate::model::error::HarnessError;

pub struct Place {
    pub name: String,
    /// The name of its column, and then of its field in each struct.
    pub keys: Vec<String>,
    /// Which of Parquet's columns of single values it is stored in.
    pub leaves: Range<usize>,
    is_list: bool,
    has_fields: bool,
    is_in_list: bool,
}

impl Place {
    pub fn choose(path: &Path, fields: &Fields, name: Option<&str>) -> Result<Self, HarnessError> {
        let mut places = Vec::new();
        gather(fields, &[], false, 0, &mut places);
        let lists = || places.iter().filter(|it| it.is_list && !it.has_fields);
        // A field of a list of structs is chosen only if nothing plainer will do.
        let nearest = lists().filter(|it| !it.is_in_list || lists().all(|it| it.is_in_list));
        let nearest: Vec<_> = nearest.map(|it| &it.name[..]).collect();
        let name = name.map_or_else(|| only_column(path, &nearest), Ok)?;
        let unknown = || unknown_column(name, &lists().map(|it| &it.name[..]).collect::<Vec<_>>());
        let found = places.iter().position(|place| place.name == name).ok_or_else(unknown)?;
        Ok(places.swap_remove(found))
    }

    /// What `batch` has here.
    pub fn take(&self, batch: &RecordBatch) -> Result<(FieldRef, ArrayRef), ArrowError> {
        let column = batch.schema_ref().index_of(&self.keys[0])?;
        descend(&batch.schema_ref().fields()[column], batch.column(column), &self.keys[1..])
    }
}

/// Adds the places among and within `fields`, and returns the number of the leaf after them.
fn gather(
    fields: &Fields,
    keys: &[String],
    is_in_list: bool,
    mut leaf: usize,
    places: &mut Vec<Place>,
) -> usize {
    for field in fields {
        let keys = [keys, &[field.name().clone()]].concat();
        let innermost =
            std::iter::successors(Some(field), |it| item_of(it)).last().unwrap_or(field);
        let is_tensor = innermost.extension_type_name() == Some("arrow.variable_shape_tensor");
        let is_list = is_in_list || is_tensor || item_of(field).is_some();
        let (own, first) = (places.len(), leaf);
        let (end, has_fields) = match innermost.data_type() {
            DataType::Struct(inner) if !is_tensor => {
                (gather(inner, &keys, is_list, leaf, places), true)
            }
            _ => (leaf + leaf_count(innermost), false),
        };
        leaf = end;
        places.insert(
            own,
            Place {
                name: keys.join("."),
                keys,
                leaves: first..end,
                is_list,
                has_fields,
                is_in_list,
            },
        );
    }
    leaf
}

fn item_of(field: &Field) -> Option<&FieldRef> {
    match field.data_type() {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item)
        }
        _ => None,
    }
}

fn leaf_count(field: &Field) -> usize {
    match field.data_type() {
        DataType::Struct(fields) => fields.iter().map(|it| leaf_count(it)).sum(),
        DataType::Map(item, _) | DataType::ListView(item) | DataType::LargeListView(item) => {
            leaf_count(item)
        }
        _ => item_of(field).map_or(1, |it| leaf_count(it)),
    }
}

/// The lists around a struct stay around its field, which is null wherever the struct is.
fn descend(
    field: &FieldRef,
    array: &ArrayRef,
    keys: &[String],
) -> Result<(FieldRef, ArrayRef), ArrowError> {
    let [key, rest @ ..] = keys else { return Ok((field.clone(), array.clone())) };
    let data = array.to_data();
    let Some(item) = item_of(field) else {
        let structs = array.as_struct();
        let (position, field) = structs
            .fields()
            .find(key)
            .ok_or_else(|| ArrowError::SchemaError(format!("no field {key:?}")))?;
        let (field, child) = descend(field, structs.column(position), rest)?;
        let nulls = NullBuffer::union(structs.nulls(), child.nulls())
            .filter(|_| !child.data_type().is_null());
        return Ok((field, make_array(child.to_data().into_builder().nulls(nulls).build()?)));
    };
    let (item, items) = descend(item, &make_array(data.child_data()[0].clone()), keys)?;
    let item = Arc::new(item.as_ref().clone().with_nullable(true));
    let lists = match field.data_type() {
        DataType::List(_) => DataType::List(item),
        &DataType::FixedSizeList(_, size) => DataType::FixedSizeList(item, size),
        _ => DataType::LargeList(item),
    };
    let data =
        data.into_builder().data_type(lists.clone()).child_data(vec![items.to_data()]).build()?;
    Ok((Arc::new(Field::new(field.name(), lists, true)), make_array(data)))
}
