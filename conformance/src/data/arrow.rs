//! A column from Parquet or Arrow IPC, a batch at a time.

use std::error::Error;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader, make_array};
use arrow_buffer::NullBuffer;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, Schema};
use jagcheck_optimized::Kernels;
use jagcheck_optimized::arrow::{NullItems, decode};
use jagcheck_types::DType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::RowGroupMetaData;

use crate::data::parts::{FileFormat, only_column, unknown_column, unreadable};
use crate::data::sample::Sampler;
use crate::memory::panics;
use crate::model::error::HarnessError;
use crate::op::ragged::{Ragged, RowLayout};

type Fallible<T> = Result<T, Box<dyn Error>>;

/// About so many bytes of a column are decoded at a time.
const BATCH_BYTES: usize = 8 << 20;

/// What the batches of all files must agree on.
#[derive(Default)]
struct Agreed {
    name: Option<String>,
    /// It stays unknown while the items are of Arrow's null type.
    dtype: Option<DType>,
    /// The ragged rank, and the inner sizes.
    axes: Option<(usize, Vec<usize>)>,
}

/// Gives the rows to `sampler`, and returns the name of the column.
pub fn read(
    files: &[(PathBuf, FileFormat)],
    name: Option<&str>,
    sampler: &mut Sampler,
) -> Result<Option<String>, HarnessError> {
    let mut agreed = Agreed { name: name.map(String::from), ..Agreed::default() };
    for (path, format) in files {
        // The readers panic on some damaged files.
        let outcome = panics::catch(|| read_file(path, *format, &mut agreed, sampler));
        outcome.unwrap_or_else(|panic| Err(panic.into())).map_err(|error| {
            match error.downcast() {
                Ok(own) if files.len() == 1 || !matches!(*own, HarnessError::Unknown { .. }) => {
                    *own
                }
                Ok(own) => unreadable(path, own),
                Err(other) => unreadable(path, other),
            }
        })?;
    }
    Ok(agreed.name)
}

fn read_file(
    path: &Path,
    format: FileFormat,
    agreed: &mut Agreed,
    sampler: &mut Sampler,
) -> Fallible<()> {
    let (place, batches) = open(path, format, agreed.name.as_deref())?;
    agreed.name = Some(place.name.clone());
    for batch in batches {
        let batch = batch?;
        // A batch of Arrow IPC is as large as its writer chose, so it is copied in slices.
        let ((field, whole), rows) = (place.take(&batch)?, batch.num_rows());
        let step = rows.div_ceil(whole.get_buffer_memory_size() / BATCH_BYTES + 1).max(1);
        for first in (0..rows).step_by(step) {
            let lists = decode(&field, &whole.slice(first, step.min(rows - first)))?;
            add(&lists, agreed, sampler)
                .map_err(|error| format!("column {:?}: {error}", place.name))?;
        }
    }
    Ok(())
}

fn add(lists: &ArrayRef, agreed: &mut Agreed, sampler: &mut Sampler) -> Fallible<()> {
    let arrow = Kernels::new().validate_arrow(&[lists], NullItems::Default)?;
    let variant = arrow.to_variant()?;
    let axes = (arrow.ragged_rank(), variant.values.shape()[1..].to_vec());
    let other_dtype = arrow.dtype().is_some_and(|own| own != *agreed.dtype.get_or_insert(own));
    if other_dtype || axes != *agreed.axes.get_or_insert(axes.clone()) {
        return Err(format!(
            "it holds {}, which is not what the files before it do",
            lists.data_type()
        )
        .into());
    }
    let layout = RowLayout::of_variant(&variant).expect("the splits were made from lengths");
    sampler.add(Ragged { layout, values: variant.values }, arrow.null_item_count());
    Ok(())
}

/// The reader decodes only the column that holds the place.
fn open(
    path: &Path,
    format: FileFormat,
    name: Option<&str>,
) -> Fallible<(FieldPath, Box<dyn RecordBatchReader>)> {
    let file = || File::open(path).map_err(HarnessError::io(path));
    let choose = |schema: &Schema| -> Fallible<_> {
        let place = FieldPath::choose(path, schema.fields(), name)?;
        Ok((Some(vec![schema.index_of(&place.keys[0])?]), place))
    };
    Ok(match format {
        FileFormat::Parquet => {
            let builder = ParquetRecordBatchReaderBuilder::try_new(file()?)?;
            let (_, place) = choose(builder.schema())?;
            let only = ProjectionMask::leaves(builder.parquet_schema(), place.leaves.clone());
            let groups = builder.metadata().row_groups().iter();
            let row_bytes = groups.map(|group| bytes_per_row(group, &place)).fold(1, usize::max);
            (
                place,
                Box::new(
                    builder
                        .with_projection(only)
                        .with_batch_size(BATCH_BYTES.div_ceil(row_bytes).min(1 << 14))
                        .build()?,
                ),
            )
        }
        FileFormat::ArrowFile => {
            let (only, place) = choose(&FileReader::try_new_buffered(file()?, None)?.schema())?;
            (place, Box::new(FileReader::try_new_buffered(file()?, only)?))
        }
        FileFormat::ArrowStream => {
            let (only, place) = choose(&StreamReader::try_new_buffered(file()?, None)?.schema())?;
            (place, Box::new(StreamReader::try_new_buffered(file()?, only)?))
        }
    })
}

/// On average, once decoded.
fn bytes_per_row(group: &RowGroupMetaData, place: &FieldPath) -> usize {
    let bytes = group.columns()[place.leaves.clone()].iter().map(|column| {
        let strings = column.unencoded_byte_array_data_bytes().unwrap_or(0);
        column.num_values().saturating_mul(8).max(column.uncompressed_size()).max(strings)
    });
    (bytes.fold(0, i64::saturating_add) / group.num_rows().max(1)).max(0) as usize
}

pub struct FieldPath {
    pub name: String,
    /// The name of its column, and then of its field in each struct.
    pub keys: Vec<String>,
    /// Which of Parquet's columns of single values it is stored in.
    pub leaves: Range<usize>,
    is_list: bool,
    has_fields: bool,
    is_in_list: bool,
}

impl FieldPath {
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
    places: &mut Vec<FieldPath>,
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
            FieldPath {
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
