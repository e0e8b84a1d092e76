//! Validating row partitions, once, into something that kernels can trust.

mod level;
mod scan;

use jagcheck_types::{Error, Index, Indices, PartitionFault, PartitionType, Result, RowPartition};
use smallvec::SmallVec;

pub(crate) use self::level::{Level, WINDOW_ROWS, WindowBuffer};
use crate::Kernels;

/// Row partitions known to describe a ragged tensor. They can pad any number of value buffers.
///
/// ```
/// use jagcheck_optimized::{Kernels, PartitionType, RowPartition};
///
/// let lengths = RowPartition::new(PartitionType::RowLengths, &[2, 0, 1]);
/// let rows = Kernels::new().validate(&[lengths], 3)?;
/// assert_eq!((rows.row_count(), rows.ragged_rank(), rows.value_count()), (3, 1, 3));
/// # Ok::<(), jagcheck_optimized::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Partitions<'a> {
    /// Never empty; each level has as many rows as the one above has items.
    levels: SmallVec<[Level<'a>; 2]>,
}

impl<'a> Partitions<'a> {
    /// The size of the outermost axis.
    pub fn row_count(&self) -> usize {
        self.levels[0].rows
    }

    /// The number of ragged levels.
    pub fn ragged_rank(&self) -> usize {
        self.levels.len()
    }

    /// The size that the first axis of the values must have.
    pub fn value_count(&self) -> usize {
        self.innermost().items
    }

    pub(crate) fn levels(&self) -> &[Level<'a>] {
        &self.levels
    }

    pub(crate) fn innermost(&self) -> &Level<'a> {
        &self.levels[self.levels.len() - 1]
    }

    /// The size of each value's cell, if values of this shape are the ones partitioned.
    pub(crate) fn inner_shape<'s>(&self, values: &'s [usize]) -> Result<&'s [usize]> {
        let Some((&count, inner)) = values.split_first() else {
            return Err(Error::RankTooLow { argument: "values", least: 1, actual: 0 });
        };
        self.innermost().check_items(count)?;
        Ok(inner)
    }
}

impl Kernels {
    /// Checks partitions of any types, outermost first, over `value_count` values.
    ///
    /// # Errors
    /// Unless every level starts at 0, never decreases and covers exactly the items below it.
    pub fn validate<'a>(
        &self,
        partitions: &[RowPartition<'a>],
        value_count: usize,
    ) -> Result<Partitions<'a>> {
        count_ragged_levels(partitions.iter().map(|partition| partition.kind))?;
        let mut levels: SmallVec<[Level; 2]> = SmallVec::new();
        let mut declared_rows = None;
        for (position, &partition) in partitions.iter().enumerate() {
            if partition.kind == PartitionType::FirstDimSize {
                declared_rows = Some(first_dim_size(partition.indices)?);
                continue;
            }
            let rows_above = levels.last().map(|above| above.items).or(declared_rows);
            let level = Level::read(self.simd, position, partition, rows_above.unwrap_or(0))?;
            match (levels.last_mut(), declared_rows) {
                (Some(above), _) => above.close(level.rows)?,
                (None, Some(declared)) if declared != level.rows => {
                    let rows = level.rows;
                    return Err(first_dim_fault(PartitionFault::RowCount { declared, rows }));
                }
                _ => {}
            }
            levels.push(level);
        }
        levels.last_mut().ok_or(Error::NoLevels)?.close(value_count)?;
        Ok(Partitions { levels })
    }

    /// Checks levels of row splits, outermost first. The last split is the number of values.
    ///
    /// # Errors
    /// As [`Self::validate`].
    ///
    /// ```
    /// use jagcheck_optimized::Kernels;
    ///
    /// let error = Kernels::new().validate_splits(&[&[0, 2], &[0, 9, 7]]).unwrap_err();
    /// assert_eq!(error.to_string(), "level 1 row splits decrease at index 2: 9 then 7");
    /// ```
    pub fn validate_splits<'a, I: Index>(&self, levels: &[&'a [I]]) -> Result<Partitions<'a>> {
        self.validate_indices(levels.iter().map(|level| I::indices(level)))
    }

    pub(crate) fn validate_indices<'a>(
        &self,
        levels: impl Iterator<Item = Indices<'a>>,
    ) -> Result<Partitions<'a>> {
        let partitions: SmallVec<[_; 4]> = levels
            .map(|indices| RowPartition { kind: PartitionType::RowSplits, indices })
            .collect();
        let last_split = partitions.last().and_then(|level| level.indices.iter().next_back());
        self.validate(&partitions, last_split.unwrap_or(0) as usize)
    }
}

/// Counts the types that add a ragged axis, if the order of the types is allowed.
pub(crate) fn count_ragged_levels(types: impl Iterator<Item = PartitionType>) -> Result<usize> {
    use PartitionType::{FirstDimSize, RowStarts, ValueRowIds};
    let (mut count, mut above) = (0, None);
    for (level, kind) in types.enumerate() {
        let (level, kind, fault) = match (above.replace(kind), kind) {
            (None, FirstDimSize) => continue,
            (Some(_), FirstDimSize) => (level, kind, PartitionFault::NotFirst),
            (None, ValueRowIds) => (level, kind, PartitionFault::NoRowCount),
            (Some(RowStarts), ValueRowIds) => {
                (level - 1, RowStarts, PartitionFault::StartsAboveRowIds)
            }
            _ => {
                count += 1;
                continue;
            }
        };
        return Err(Error::Partition { level, kind, fault });
    }
    if count == 0 { Err(Error::NoLevels) } else { Ok(count) }
}

fn first_dim_size(indices: Indices) -> Result<usize> {
    if indices.len() != 1 {
        return Err(first_dim_fault(PartitionFault::NotOneNumber { count: indices.len() }));
    }
    let value = indices.at(0);
    value.try_into().map_err(|_| first_dim_fault(PartitionFault::Negative { index: 0, value }))
}

fn first_dim_fault(fault: PartitionFault) -> Error {
    Error::Partition { level: 0, kind: PartitionType::FirstDimSize, fault }
}
