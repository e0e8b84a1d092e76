//! A column from Parquet or Arrow IPC, a batch at a time.

mod place;

use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::{ArrayRef, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::Schema;
use jagcheck_optimized::Kernels;
use jagcheck_optimized::arrow::{NullItems, decode};
use jagcheck_types::DType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::RowGroupMetaData;

use crate::data::arrow::place::Place;
use crate::data::errors::unreadable;
use crate::data::format::FileFormat;
use crate::data::sample::Sampler;
use crate::model::error::HarnessError;
use crate::spec::ragged::Ragged;
use crate::spec::row_layout::RowLayout;
use crate::traps::panics;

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
) -> Fallible<(Place, Box<dyn RecordBatchReader>)> {
    let file = || File::open(path).map_err(HarnessError::io(path));
    let choose = |schema: &Schema| -> Fallible<_> {
        let place = Place::choose(path, schema.fields(), name)?;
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
fn bytes_per_row(group: &RowGroupMetaData, place: &Place) -> usize {
    let bytes = group.columns()[place.leaves.clone()].iter().map(|column| {
        let strings = column.unencoded_byte_array_data_bytes().unwrap_or(0);
        column.num_values().saturating_mul(8).max(column.uncompressed_size()).max(strings)
    });
    (bytes.fold(0, i64::saturating_add) / group.num_rows().max(1)).max(0) as usize
}
