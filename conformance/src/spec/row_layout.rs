//! The row structure of a valid ragged tensor, in the form that is easiest to edit.

use std::ops::Range;

use jagcheck_types::{AnyTensor, IndexType, PartitionType, RaggedVariant, Splits};

use crate::spec::tables::all_lists;

/// Past this many rows, a declared row count is left unexpanded.
pub const MAX_ROWS: usize = 1 << 22;

/// The length of every row, level by level, outermost first.
///
/// The lengths of one level add up to the number of rows in the next, and those of the last to the
/// number of values. There is at least one level.
///
/// ```
/// let layout = jagcheck::kit::RowLayout(vec![vec![2, 0, 1]]);
/// assert_eq!((layout.splits(), layout.value_count()), (vec![vec![0, 2, 2, 3]], 3));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowLayout(pub Vec<Vec<usize>>);

impl RowLayout {
    /// Reads partitions, with any `FIRST_DIM_SIZE`, if they are valid over `value_count` values.
    pub(crate) fn read(partitions: &[(PartitionType, &[i64])], value_count: usize) -> Option<Self> {
        let mut levels = Vec::new();
        let mut items = 0;
        for (position, &(kind, data)) in partitions.iter().enumerate() {
            let below = partitions.get(position + 1).map_or(value_count, |&(kind, data)| {
                data.len().saturating_sub(usize::from(kind == PartitionType::RowSplits))
            });
            if kind == PartitionType::FirstDimSize {
                items = usize::try_from(*data.first()?).ok().filter(|_| position == 0)?;
                continue;
            }
            let lengths = decode(kind, data, items, below)?;
            let total = lengths.iter().try_fold(0_usize, |sum, &it| sum.checked_add(it));
            let fits_above = position == 0 || lengths.len() == items;
            items = total.filter(|&total| i64::try_from(total).is_ok())?;
            levels.push(
                Some(lengths).filter(|it| fits_above && encode(kind, it, data.len()) == data)?,
            );
        }
        (!levels.is_empty() && items == value_count).then_some(Self(levels))
    }

    pub(crate) fn of_splits(levels: &[Vec<i64>], value_count: usize) -> Option<Self> {
        let partitions: Vec<_> =
            levels.iter().map(|it| (PartitionType::RowSplits, &it[..])).collect();
        Self::read(&partitions, value_count)
    }

    pub(crate) fn of_variant(variant: &RaggedVariant) -> Option<Self> {
        Self::of_splits(&variant.splits.to_vecs(), *variant.values.shape().first()?)
    }

    /// Every layout with one level of up to 3 rows of up to 2, or two levels of up to 2 of up to 2.
    pub(crate) fn all_small() -> Vec<Self> {
        let lengths = |rows| all_lists(&[0, 1, 2], rows..=rows);
        let mut layouts: Vec<_> = (0..=3).flat_map(lengths).map(|rows| Self(vec![rows])).collect();
        for outer in (0..=2).flat_map(lengths).filter(|outer| outer.iter().sum::<usize>() <= 3) {
            let inners = lengths(outer.iter().sum());
            layouts.extend(inners.into_iter().map(|inner| Self(vec![outer.clone(), inner])));
        }
        layouts
    }

    /// The indices of one level, as a partition of this kind.
    pub fn encode(&self, level: usize, kind: PartitionType) -> Vec<i64> {
        encode(kind, &self.0[level], usize::MAX)
    }

    /// The row splits of each level.
    pub fn splits(&self) -> Vec<Vec<i64>> {
        (0..self.0.len()).map(|level| self.encode(level, PartitionType::RowSplits)).collect()
    }

    pub(crate) fn variant(&self, values: AnyTensor, index_type: IndexType) -> RaggedVariant {
        let splits =
            Splits::new(index_type, self.splits()).unwrap_or_else(|_| self.splits().into());
        RaggedVariant { values, splits }
    }

    /// The number of rows of a level, or at the depth below the last, of values.
    pub fn count_at(&self, depth: usize) -> usize {
        self.0.get(depth).map_or_else(|| self.0[depth - 1].iter().sum(), Vec::len)
    }

    /// The number of values in all rows.
    pub fn value_count(&self) -> usize {
        self.count_at(self.0.len())
    }

    /// The number of rows, then each level's longest row.
    pub(crate) fn bounding_sizes(&self) -> Vec<usize> {
        let longest = self.0.iter().map(|lengths| lengths.iter().copied().max().unwrap_or(0));
        [self.0[0].len()].into_iter().chain(longest).collect()
    }

    /// Removes items at `depth` with all that they hold. Also says which values go.
    pub(crate) fn without(&self, depth: usize, mut removed: Range<usize>) -> (Self, Range<usize>) {
        let mut levels = self.0.clone();
        if let Some(parents) = depth.checked_sub(1) {
            let mut start = 0;
            for length in &mut levels[parents] {
                let end = start + *length;
                *length -= end.min(removed.end).saturating_sub(start.max(removed.start));
                start = end;
            }
        }
        for lengths in &mut levels[depth..] {
            let start: usize = lengths[..removed.start].iter().sum();
            removed = start..start + lengths.drain(removed).sum::<usize>();
        }
        (Self(levels), removed)
    }
}

/// Row ids are cut off past `most` entries, since a comparison needs no more.
fn encode(kind: PartitionType, lengths: &[usize], most: usize) -> Vec<i64> {
    let limits = lengths.iter().scan(0, |total, &length| {
        *total += length as i64;
        Some(*total)
    });
    match kind {
        PartitionType::RowSplits => [0].into_iter().chain(limits).collect(),
        PartitionType::RowStarts => [0].into_iter().chain(limits).take(lengths.len()).collect(),
        PartitionType::RowLimits => limits.collect(),
        PartitionType::RowLengths => lengths.iter().map(|&length| length as i64).collect(),
        PartitionType::FirstDimSize => vec![lengths.len() as i64],
        PartitionType::ValueRowIds => {
            let ids =
                lengths.iter().zip(0..).flat_map(|(&length, id)| std::iter::repeat_n(id, length));
            ids.take(most.saturating_add(1)).collect()
        }
    }
}

/// The lengths that `data` has if it is valid; encoding them again shows whether it is.
fn decode(kind: PartitionType, data: &[i64], rows: usize, items: usize) -> Option<Vec<usize>> {
    let data: Vec<usize> = data.iter().map(|&it| it.try_into().ok()).collect::<Option<_>>()?;
    let splits = match kind {
        PartitionType::RowLengths => return Some(data),
        PartitionType::ValueRowIds => {
            let mut lengths = vec![0; Some(rows).filter(|&rows| rows <= MAX_ROWS)?];
            data.iter().try_for_each(|&id| lengths.get_mut(id).map(|length| *length += 1))?;
            return Some(lengths);
        }
        PartitionType::RowStarts => [&data[..], &[items]].concat(),
        PartitionType::RowLimits => [&[0], &data[..]].concat(),
        _ => data,
    };
    splits.windows(2).map(|pair| pair[1].checked_sub(pair[0])).collect()
}
