//! A column of nested lists from a file of real data.

#[cfg(feature = "arrow")]
mod arrow;
mod json;

use std::fmt;
use std::io::Read;
use std::path::Path;

use jagcheck_types::{IndexType, RaggedVariant};

use crate::HarnessError;
use crate::generate::Ragged;

/// Real rows to draw cases from. It prints as a summary of what was read.
///
/// A null row is empty, and a null item is zero. In JSON, whole numbers are int32 if all fit, else
/// int64 or uint64; other numbers are float64.
#[derive(Clone, Debug)]
pub struct Column {
    name: Option<String>,
    ragged: Ragged,
    null_items: usize,
}

#[derive(Clone, Copy)]
enum Format {
    Parquet,
    ArrowFile,
    ArrowStream,
}

impl Column {
    /// Reads a column of a file of Parquet, Arrow IPC or JSON Lines, whatever its extension.
    ///
    /// `name` can be left out if only one column holds lists. Fields of Parquet's and Arrow's
    /// structs are named with dots.
    ///
    /// # Errors
    /// If the file cannot be read or has no rows, or the column is absent, ambiguous or not lists
    /// of one type of number, boolean or string. For JSON, the error names the line.
    pub fn read(path: &Path, name: Option<&str>) -> Result<Self, HarnessError> {
        let column = match Format::of(path)? {
            None => json::read(path, name),
            #[cfg(feature = "arrow")]
            Some(format) => arrow::read(path, format, name),
            #[cfg(not(feature = "arrow"))]
            Some(_) => Err(unreadable(path, "this build lacks the feature `arrow`")),
        }?;
        match column.ragged.layout.count_at(0) {
            0 => Err(no_rows(path)),
            _ => Ok(column),
        }
    }

    /// The column that was read; `None` if each line was a bare list.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The whole column, with int64 splits.
    pub fn to_variant(&self) -> RaggedVariant {
        self.ragged.variant(IndexType::Int64)
    }

    pub(crate) fn ragged(&self) -> &Ragged {
        &self.ragged
    }
}

impl Format {
    /// `None` stands for JSON Lines, which is also all that a pipe can carry.
    fn of(path: &Path) -> Result<Option<Self>, HarnessError> {
        let mut start = Vec::new();
        if path.is_file() {
            let read = std::fs::File::open(path).and_then(|it| it.take(6).read_to_end(&mut start));
            read.map_err(HarnessError::io(path))?;
        }
        let signatures: [(&[u8], _); _] = [
            (b"PAR1", Self::Parquet),
            (b"ARROW1", Self::ArrowFile),
            (&[0xff; 4], Self::ArrowStream),
        ];
        Ok(signatures.into_iter().find(|(it, _)| start.starts_with(it)).map(|(_, format)| format))
    }
}

/// The one of a file's columns of lists to read, when none is named.
fn only_column<'a>(path: &Path, lists: &[&'a str]) -> Result<&'a str, HarnessError> {
    match lists {
        [only] => Ok(only),
        [] => Err(unreadable(path, "no column holds lists")),
        _ => Err(unreadable(path, format!("name one of its columns of lists: {lists:?}"))),
    }
}

fn unreadable(path: &Path, cause: impl fmt::Display) -> HarnessError {
    HarnessError::Malformed(format!("{}: {cause}", path.display()))
}

fn no_rows(path: &Path) -> HarnessError {
    HarnessError::Malformed(format!("{} has no rows", path.display()))
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ragged { layout, values } = &self.ragged;
        write!(
            f,
            "{} rows, {} {} values",
            layout.count_at(0),
            layout.value_count(),
            values.dtype()
        )?;
        if self.null_items > 0 {
            write!(f, " ({} null, read as zero)", self.null_items)?;
        }
        for (level, longest) in layout.bounding_sizes()[1..].iter().enumerate() {
            write!(
                f,
                "; level {level} has {} rows, the longest {longest}",
                layout.count_at(level)
            )?;
        }
        Ok(())
    }
}
