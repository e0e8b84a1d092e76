//! A column of nested lists from a file of real data.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use jagcheck_types::{AnyTensor, ByteString, Element, IndexType, RaggedVariant};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::HarnessError;
use crate::generate::Ragged;
use crate::jsonl::{for_each_line, parse_line};
use crate::layout::Layout;

/// Real rows to draw cases from. It prints as a summary of what was read.
///
/// Whole numbers are int32 if all fit, else int64 or uint64; other numbers are float64. A null
/// row is empty, and a null item is zero.
#[derive(Clone, Debug)]
pub struct Column {
    ragged: Ragged,
    null_items: usize,
}

/// A value in the file, with the number of its line.
type Item<'a> = (usize, &'a Json);

impl Column {
    /// Reads the column `name` of a file of JSON Lines.
    ///
    /// # Errors
    /// If the file cannot be read or has no rows; at the first line that is not JSON, lacks the
    /// column, or differs from the others in depth or in the type of its items.
    pub fn read(path: &Path, name: &str) -> Result<Self, HarnessError> {
        let mut rows = Vec::new();
        for_each_line(path, |line, text| {
            let record: BTreeMap<String, &RawValue> = parse_line(text)?;
            let absent =
                || HarnessError::unknown("column", name, record.keys().map(String::as_str));
            rows.push((line, serde_json::from_str(record.get(name).ok_or_else(absent)?.get())?));
            Ok(())
        })?;
        let refuse = |(line, item): Item, problem: &str| {
            HarnessError::Malformed(format!(
                "column {name:?} has {:.40} {problem}",
                item.to_string()
            ))
            .at(path, line)
        };

        let (mut items, mut levels): (Vec<Item>, _) =
            (rows.iter().map(|(line, row)| (*line, row)).collect(), Vec::new());
        while levels.is_empty() || items.iter().any(|(_, item)| item.is_array()) {
            if let Some(&item) = items.iter().find(|(_, item)| !item.is_array() && !item.is_null())
            {
                return Err(refuse(item, "where a list belongs"));
            }
            levels.push(items.iter().map(|(_, row)| row.as_array().map_or(0, Vec::len)).collect());
            items = items
                .iter()
                .flat_map(|&(line, row)| {
                    row.as_array().into_iter().flatten().map(move |it| (line, it))
                })
                .collect();
        }
        if rows.is_empty() {
            return Err(HarnessError::Malformed(format!("{} has no rows", path.display())));
        }
        let values = values(&items).map_err(|item| {
            refuse(item, "where its items are of another type, or of no tensor's")
        })?;
        let null_items = items.iter().filter(|(_, item)| item.is_null()).count();
        Ok(Self { ragged: Ragged { layout: Layout(levels), values }, null_items })
    }

    /// The whole column, with int64 splits.
    pub fn to_variant(&self) -> RaggedVariant {
        self.ragged.variant(IndexType::Int64)
    }

    pub(crate) fn ragged(&self) -> &Ragged {
        &self.ragged
    }
}

/// The items in the narrowest dtype that holds them all exactly, or one that does not belong.
fn values<'a>(items: &[Item<'a>]) -> Result<AnyTensor, Item<'a>> {
    fn all<'a, T: Element>(
        items: &[Item<'a>],
        read: fn(&Json) -> Option<T>,
    ) -> Result<AnyTensor, Item<'a>> {
        let read = |&(line, item): &Item<'a>| {
            if item.is_null() { Ok(T::default()) } else { read(item).ok_or((line, item)) }
        };
        items.iter().map(read).collect::<Result<Vec<T>, _>>().map(Into::into)
    }
    let exact_float = |item: &Json| {
        let number = item.as_number()?;
        number.as_f64().filter(|&float| number.as_i128().is_none_or(|whole| float as i128 == whole))
    };
    match items.iter().map(|(_, item)| item).find(|item| !item.is_null()) {
        Some(Json::Bool(_)) => all(items, Json::as_bool),
        Some(Json::String(_)) => all(items, |item| item.as_str().map(ByteString::from)),
        _ => all(items, |item| i32::try_from(item.as_i64()?).ok())
            .or_else(|_| all(items, Json::as_i64))
            .or_else(|_| all(items, Json::as_u64))
            .or_else(|_| all(items, exact_float)),
    }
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
