//! Validating row partitions, once, into something that kernels can trust.

mod extent;
mod level;
mod row_ids;
mod scan;

use jagcheck_types::{Index, Indices, PartitionType, Result, RowPartition};
use smallvec::SmallVec;

pub(crate) use self::extent::*;
pub(crate) use self::level::{Level, WINDOW_ROWS, WindowBuffer};
pub(crate) use self::scan::{LargestStep, LargestStepOfBoth};
use crate::kernels::Kernels;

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
    levels: Stack<Level<'a>>,
}

impl<'a> Partitions<'a> {
    /// The size of the outermost axis.
    pub fn row_count(&self) -> usize {
        self.levels[0].extent.rows
    }

    /// The number of ragged levels.
    pub fn ragged_rank(&self) -> usize {
        self.levels.len()
    }

    /// The size that the first axis of the values must have.
    pub fn value_count(&self) -> usize {
        self.innermost().extent.items
    }

    pub(crate) fn levels(&self) -> &[Level<'a>] {
        &self.levels
    }

    pub(crate) fn innermost(&self) -> &Level<'a> {
        &self.levels[self.levels.len() - 1]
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
        self.read_levels(partitions, Some(value_count), &[])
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
        self.validate_indices(levels.iter().map(|level| I::indices(level)), &[])
    }

    /// `largest_steps` has what is known already from scans of the levels.
    pub(crate) fn validate_indices<'a>(
        &self,
        levels: impl Iterator<Item = Indices<'a>>,
        largest_steps: &[Option<usize>],
    ) -> Result<Partitions<'a>> {
        let partitions: SmallVec<[_; 4]> = levels
            .map(|indices| RowPartition { kind: PartitionType::RowSplits, indices })
            .collect();
        self.read_levels(&partitions, None, largest_steps)
    }

    fn read_levels<'a>(
        &self,
        partitions: &[RowPartition<'a>],
        value_count: Option<usize>,
        largest_steps: &[Option<usize>],
    ) -> Result<Partitions<'a>> {
        let entries = partitions.iter().map(|partition| (partition.kind, partition.indices.len()));
        let read = |entry: Entry, rows| {
            let largest_step = largest_steps.get(entry.position).copied().flatten();
            Level::read(self.simd, entry, partitions[entry.position].indices, rows, largest_step)
        };
        let levels = stack(entries, || partitions[0].indices.at(0), value_count, read)?;
        Ok(Partitions { levels })
    }
}
