//! Reading a column from files of any format.

use std::path::{Path, PathBuf};

#[cfg(feature = "arrow")]
use crate::data::arrow;
use crate::data::column::Column;
use crate::data::json;
use crate::data::parts::{FileFormat, no_rows, parts_at, unreadable};
use crate::data::sample::{BUDGET, Sampler};
use crate::model::error::HarnessError;

impl Column {
    /// Reads all of a column of Parquet, Arrow IPC or JSON Lines, from a file or a folder of parts.
    ///
    /// `name` can be left out if only one column holds lists. The fields of structs and of objects
    /// are named with dots.
    ///
    /// # Errors
    /// If a file cannot be read or there are no rows, or the column is absent, ambiguous or not lists
    /// of one type of number, boolean or string. For JSON, the error names the line.
    pub fn read(path: &Path, name: Option<&str>) -> Result<Self, HarnessError> {
        read(&[path.into()], name, Sampler::new(usize::MAX, 0))
    }

    /// As [`Self::read`], from any number of files and folders, and in bounded memory.
    ///
    /// Of a column with more than about a million values, it keeps so many in random rows, which
    /// `seed` decides. It also keeps the longest and the shortest rows, and those with the highest
    /// value, the lowest and a NaN.
    ///
    /// # Errors
    /// As that, or if the files do not have the same type of column.
    pub fn sample(paths: &[PathBuf], name: Option<&str>, seed: u64) -> Result<Self, HarnessError> {
        read(paths, name, Sampler::new(BUDGET, seed))
    }
}

fn read(
    paths: &[PathBuf],
    name: Option<&str>,
    mut sampler: Sampler,
) -> Result<Column, HarnessError> {
    let first =
        paths.first().ok_or_else(|| HarnessError::Malformed("there is no file to read".into()))?;
    let (mut text, mut binary) = (Vec::new(), Vec::new());
    for path in paths {
        for part in parts_at(path)? {
            match FileFormat::of(&part)? {
                None => text.push(part),
                Some(format) => binary.push((part, format)),
            }
        }
    }
    let name = match (&text[..], &binary[..]) {
        (_, []) => json::read(&text, name, &mut sampler),
        ([other, ..], [(part, _), ..]) => Err(unreadable(
            other,
            format!("it is neither Parquet nor Arrow, as {} is", part.display()),
        )),
        #[cfg(feature = "arrow")]
        ([], _) => arrow::read(&binary, name, &mut sampler),
        #[cfg(not(feature = "arrow"))]
        ([], [(part, _), ..]) => Err(unreadable(part, "this build lacks the feature `arrow`")),
    }?;
    let (ragged, totals) = sampler.finish().ok_or_else(|| no_rows(first))?;
    Ok(Column { name, ragged, totals, files: text.len() + binary.len() })
}
