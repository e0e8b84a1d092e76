//! How many rows and items each level has, and whether the levels fit together.
//!
//! This needs only a few numbers from each level, so it serves partitions on a GPU too.

use jagcheck_types::PartitionType::{self, *};
use jagcheck_types::{Error, PartitionFault as Fault, Result};
use smallvec::SmallVec;

/// Never empty; each level has as many rows as the one above has items.
pub type Stack<L> = SmallVec<[L; 2]>;

/// A level whose indices are known to be non-negative and in order.
pub trait Ordered {
    fn extent(&self) -> &Extent;
    fn extent_mut(&mut self) -> &mut Extent;
    fn longest_row(&self) -> usize;
}

/// An entry in the caller's list of partitions.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub position: usize,
    pub kind: PartitionType,
    /// How many indices it has.
    pub count: usize,
}

impl Entry {
    pub fn blame(self, fault: Fault) -> Error {
        Error::Partition { level: self.position, kind: self.kind, fault }
    }

    /// Finds, slowly, what a scan only detected.
    #[cold]
    pub fn disorder(self, indices: impl Iterator<Item = i64>) -> Error {
        self.blame(first_fault(indices, self.kind != RowLengths).unwrap_or(Fault::Overflow))
    }
}

/// The first negative index, or else the first step down among indices that must ascend.
pub fn first_fault(indices: impl Iterator<Item = i64>, must_ascend: bool) -> Option<Fault> {
    let (mut before, mut descent) = (0, None);
    for (index, value) in indices.enumerate() {
        if value < 0 {
            return Some(Fault::Negative { index, value });
        } else if value < before && must_ascend {
            descent.get_or_insert(Fault::Decreasing { index, before, after: value });
        }
        before = value;
    }
    descent
}

#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub entry: Entry,
    pub rows: usize,
    pub items: usize,
}

impl Extent {
    /// `ends` are the first and last index, or of row lengths, running total; zeros if none.
    pub fn new(entry: Entry, rows: usize, [first, last]: [i64; 2]) -> Result<Self> {
        match entry.kind {
            RowSplits | RowStarts if first != 0 => Err(entry.blame(Fault::NonZeroStart { first })),
            ValueRowIds if entry.count > 0 && last as usize >= rows => {
                Err(entry.blame(Fault::NoSuchRow { row: last, rows }))
            }
            ValueRowIds => Ok(Self { entry, rows, items: entry.count }),
            _ => Ok(Self { entry, rows, items: last as usize }),
        }
    }

    /// The size of each value's cell, if values of this shape are this level's items.
    pub fn inner_shape<'s>(&self, values: &'s [usize]) -> Result<&'s [usize]> {
        let Some((&count, inner)) = values.split_first() else {
            return Err(Error::RankTooLow { argument: "values", least: 1, actual: 0 });
        };
        self.check_items(count)?;
        Ok(inner)
    }

    /// Checks the level against the number of items below, which ends the last of `ROW_STARTS`.
    fn close(&mut self, items: usize) -> Result<()> {
        if self.entry.kind == RowStarts && self.rows > 0 {
            self.items = self.items.max(items);
        }
        self.check_items(items)
    }

    fn check_items(&self, items: usize) -> Result<()> {
        if self.items == items {
            Ok(())
        } else {
            Err(self.entry.blame(Fault::Coverage { covered: self.items, items }))
        }
    }
}

/// Has `read` check each level, given its number of rows, and fits the levels together.
///
/// `first_index` is that of the first entry, and is asked for only if there is one. With no
/// `value_count`, the values are as many as the last level says.
pub fn stack<L: Ordered>(
    entries: impl Iterator<Item = (PartitionType, usize)> + Clone,
    first_index: impl Fn() -> i64,
    value_count: Option<usize>,
    mut read: impl FnMut(Entry, usize) -> Result<L>,
) -> Result<Stack<L>> {
    count_ragged_levels(entries.clone().map(|(kind, _)| kind))?;
    let mut levels = Stack::<L>::new();
    let mut declared_rows = None;
    for (position, (kind, count)) in entries.enumerate() {
        let entry = Entry { position, kind, count };
        if kind == FirstDimSize {
            declared_rows = Some((entry, first_dim_size(entry, &first_index)?));
            continue;
        }
        let rows_above = levels.last().map(|above| above.extent().items);
        let rows = match kind {
            RowSplits => count.checked_sub(1).ok_or_else(|| entry.blame(Fault::Empty))?,
            ValueRowIds => rows_above.or(declared_rows.map(|(_, rows)| rows)).unwrap_or(0),
            _ => count,
        };
        match (levels.last_mut(), declared_rows) {
            (Some(above), _) => above.extent_mut().close(rows)?,
            (None, Some((first, declared))) if declared != rows => {
                return Err(first.blame(Fault::RowCount { declared, rows }));
            }
            _ => {}
        }
        levels.push(read(entry, rows)?);
    }
    let last = levels.last_mut().ok_or(Error::NoLevels)?.extent_mut();
    last.close(value_count.unwrap_or(last.items))?;
    Ok(levels)
}

/// Counts the types that add a ragged axis, if the order of the types is allowed.
pub fn count_ragged_levels(types: impl Iterator<Item = PartitionType>) -> Result<usize> {
    let (mut count, mut above) = (0, None);
    for (level, kind) in types.enumerate() {
        let (level, kind, fault) = match (above.replace(kind), kind) {
            (None, FirstDimSize) => continue,
            (Some(_), FirstDimSize) => (level, kind, Fault::NotFirst),
            (None, ValueRowIds) => (level, kind, Fault::NoRowCount),
            (Some(RowStarts), ValueRowIds) => (level - 1, RowStarts, Fault::StartsAboveRowIds),
            _ => {
                count += 1;
                continue;
            }
        };
        return Err(Error::Partition { level, kind, fault });
    }
    if count == 0 { Err(Error::NoLevels) } else { Ok(count) }
}

fn first_dim_size(entry: Entry, index: impl Fn() -> i64) -> Result<usize> {
    if entry.count != 1 {
        return Err(entry.blame(Fault::NotOneNumber { count: entry.count }));
    }
    let value = index();
    value.try_into().map_err(|_| entry.blame(Fault::Negative { index: 0, value }))
}
