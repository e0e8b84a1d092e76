//! What the six kinds of row partition mean, and when a stack of them is valid.

use std::collections::BTreeMap;
use std::ops::Range;

use jagcheck_types::PartitionFault as Fault;
use jagcheck_types::PartitionType::{self, *};
use jagcheck_types::{Error, Indices, Result, RowPartition};

/// One ragged level: which of the items below each row holds.
pub struct Level {
    pub rows: usize,
    pub items: usize,
    /// Rows that are absent are empty. `FIRST_DIM_SIZE` can declare more than memory could list.
    spans: BTreeMap<usize, Range<usize>>,
}

impl Level {
    /// The item in position `column` of `row`, if the row is that long.
    pub fn item(&self, row: usize, column: usize) -> Option<usize> {
        self.spans.get(&row)?.clone().nth(column)
    }

    pub fn length(&self, row: usize) -> usize {
        self.spans.get(&row).map_or(0, Range::len)
    }

    pub fn longest_row(&self) -> usize {
        self.spans.values().map(Range::len).max().unwrap_or(0)
    }
}

/// The number of ragged levels that these types describe, if they can be stacked in this order.
pub fn ragged_rank(types: &[PartitionType]) -> Result<usize> {
    for (level, &kind) in types.iter().enumerate() {
        let fault = match (level, kind, types.get(level + 1)) {
            (1.., FirstDimSize, _) => Fault::NotFirst,
            (0, ValueRowIds, _) => Fault::NoRowCount,
            (_, RowStarts, Some(ValueRowIds)) => Fault::StartsAboveRowIds,
            _ => continue,
        };
        return Err(Error::Partition { level, kind, fault });
    }
    match types.iter().filter(|&&kind| kind != FirstDimSize).count() {
        0 => Err(Error::NoLevels),
        levels => Ok(levels),
    }
}

/// Reads partitions, outermost first, that must cover exactly `value_count` values.
pub fn read_levels(partitions: &[RowPartition], value_count: usize) -> Result<Vec<Level>> {
    ragged_rank(&partitions.iter().map(|partition| partition.kind).collect::<Vec<_>>())?;
    let mut levels = Vec::new();
    let mut items_above = 0;
    for (position, partition) in partitions.iter().enumerate() {
        let blame = |fault| Error::Partition { level: position, kind: partition.kind, fault };
        let items_below = partitions.get(position + 1).map_or(Some(value_count), stated_rows);
        let level = read_level(partition, items_above, items_below).map_err(blame)?;
        if let Some(items) = items_below.filter(|&items| items != level.items) {
            return Err(blame(match partition.kind {
                FirstDimSize => Fault::RowCount { declared: level.items, rows: items },
                _ => Fault::Coverage { covered: level.items, items },
            }));
        }
        items_above = level.items;
        if partition.kind != FirstDimSize {
            levels.push(level);
        }
    }
    Ok(levels)
}

/// As [`read_levels`], for levels that are all row splits.
pub fn read_splits<'a>(
    splits: impl Iterator<Item = Indices<'a>>,
    value_count: usize,
) -> Result<Vec<Level>> {
    let partitions = splits.map(|indices| RowPartition { kind: RowSplits, indices });
    read_levels(&partitions.collect::<Vec<_>>(), value_count)
}

/// The items of each row, for one level of row splits.
pub fn read_offsets(offsets: Indices) -> Result<Vec<Range<usize>>, Fault> {
    let level = read_level(&RowPartition { kind: RowSplits, indices: offsets }, 0, None)?;
    Ok(level.spans.into_values().collect())
}

/// The number of rows, where the partition alone gives it.
fn stated_rows(partition: &RowPartition) -> Option<usize> {
    match partition.kind {
        RowSplits => partition.indices.len().checked_sub(1),
        RowLengths | RowStarts | RowLimits => Some(partition.indices.len()),
        ValueRowIds | FirstDimSize => None,
    }
}

fn read_level(
    partition: &RowPartition,
    items_above: usize,
    items_below: Option<usize>,
) -> Result<Level, Fault> {
    let data = non_negative(partition.indices)?;
    if !matches!(partition.kind, RowLengths | FirstDimSize) {
        check_ascending(&data)?;
    }
    let splits = match (partition.kind, &data[..]) {
        (ValueRowIds, _) => return from_row_ids(&data, items_above),
        (RowSplits, []) => return Err(Fault::Empty),
        (RowSplits | RowStarts, &[first, ..]) if first != 0 => {
            return Err(Fault::NonZeroStart { first: first as i64 });
        }
        (RowSplits, _) => data,
        (RowLengths, _) => running_totals(&data)?,
        (RowLimits, _) => [&[0], &data[..]].concat(),
        (RowStarts, []) => vec![0],
        // If the last row starts past the items below, the caller finds too many covered.
        (RowStarts, &[.., last]) => [&data[..], &[last.max(items_below.unwrap_or(0))]].concat(),
        // A row count is one row that holds all the rows of the next level.
        (FirstDimSize, &[rows]) => vec![0, rows],
        (FirstDimSize, _) => return Err(Fault::NotOneNumber { count: data.len() }),
    };
    let spans = splits.windows(2).map(|pair| pair[0]..pair[1]).enumerate().collect();
    Ok(Level { rows: splits.len() - 1, items: splits[splits.len() - 1], spans })
}

fn from_row_ids(row_ids: &[usize], rows: usize) -> Result<Level, Fault> {
    if let Some(&row) = row_ids.iter().max().filter(|&&row| row >= rows) {
        return Err(Fault::NoSuchRow { row: row as i64, rows });
    }
    let mut spans = BTreeMap::new();
    for (item, &row) in row_ids.iter().enumerate() {
        spans.entry(row).or_insert(item..item).end += 1;
    }
    Ok(Level { rows, items: row_ids.len(), spans })
}

fn non_negative(indices: Indices) -> Result<Vec<usize>, Fault> {
    let check = |(index, value)| usize::try_from(value).or(Err(Fault::Negative { index, value }));
    indices.iter().enumerate().map(check).collect()
}

fn check_ascending(data: &[usize]) -> Result<(), Fault> {
    for index in 1..data.len() {
        let (before, after) = (data[index - 1] as i64, data[index] as i64);
        if after < before {
            return Err(Fault::Decreasing { index, before, after });
        }
    }
    Ok(())
}

fn running_totals(lengths: &[usize]) -> Result<Vec<usize>, Fault> {
    let mut total = 0_i64;
    let mut totals = vec![0];
    for &length in lengths {
        total = total.checked_add(length as i64).ok_or(Fault::Overflow)?;
        totals.push(total as usize);
    }
    Ok(totals)
}
