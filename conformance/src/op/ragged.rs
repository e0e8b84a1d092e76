//! A ragged tensor and its row structure, in the forms that are easiest to draw and to edit.

use std::ops::Range;

use jagcheck_types::{
    AnyTensor, ByteString, DType, IndexType, PartitionType, RaggedVariant, Splits,
};
use serde::{Deserialize, Serialize};

use crate::model::classes::RAGGED_LONG_SIZES;
use crate::op::laws::all_lists;
use crate::op::tensors;

/// A valid ragged tensor.
///
/// In JSON it has the form of any ragged tensor, with int64 splits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "RaggedVariant", into = "RaggedVariant")]
pub struct Ragged {
    /// How the values group into rows.
    pub layout: RowLayout,
    /// The values of all rows end to end, along the first axis.
    pub values: AnyTensor,
}

impl Ragged {
    /// How many of its sizes can be [the long one](crate::kit::Profile::long_sizes): the number of
    /// rows, a row's length, an inner size and an outer row's length.
    pub const LONG_SIZES: usize = RAGGED_LONG_SIZES;

    /// Two small tensors with rows of every kind, to be corrupted in every way.
    pub(crate) fn specimens() -> [Self; 2] {
        [vec![vec![2, 0, 1, 1]], vec![vec![2, 1], vec![1, 0, 2]]]
            .map(|levels| Self::counting(RowLayout(levels)))
    }

    /// `values` in a long row, a short one and an empty one.
    pub(crate) fn holding(values: AnyTensor) -> Self {
        Self { layout: RowLayout(vec![vec![values.shape()[0] - 1, 1, 0]]), values }
    }

    pub(crate) fn counting(layout: RowLayout) -> Self {
        Self { values: tensors::counting(DType::Int32, &[layout.value_count()], 1), layout }
    }

    /// Only these outermost rows. They are cut short where a level would have more than `budget` rows,
    /// or the values more than so many numbers, or 8 bytes of strings.
    pub(crate) fn batch(&self, mut kept: Range<usize>, budget: usize) -> Self {
        let mut levels = Vec::new();
        for (level, lengths) in self.layout.0.iter().enumerate() {
            let start: usize = lengths[..kept.start].iter().sum();
            let mut room = budget;
            if level + 1 == self.layout.0.len() {
                let values = start..start + lengths[kept.clone()].iter().sum::<usize>();
                room = self.values_within(values, budget);
            }
            let cut = |&length: &usize| {
                let own = length.min(room);
                room -= own;
                own
            };
            let own: Vec<_> = lengths[kept].iter().map(cut).collect();
            kept = start..start + own.iter().sum::<usize>();
            levels.push(own);
        }
        Self { layout: RowLayout(levels), values: tensors::take(&self.values, 0, &[kept]) }
    }

    /// How many of the first of these values fit `budget`. One alone, such as an image, may take 8 times that.
    fn values_within(&self, values: Range<usize>, budget: usize) -> usize {
        let (first, mut size) = (values.start, 0);
        let fits = |&value: &usize| {
            size += self.size_of(value..value + 1);
            size <= budget || (value == first && size / 8 <= budget)
        };
        values.take_while(fits).count()
    }

    /// A number counts as one, as do a string and each 8 of its bytes.
    pub(crate) fn size_of(&self, values: Range<usize>) -> usize {
        let width: usize = self.values.shape()[1..].iter().product();
        let elements = values.start * width..values.end * width;
        let strings = self.values.view::<ByteString>().map(|it| &it.data()[elements.clone()]);
        elements.len() + strings.into_iter().flatten().map(|it| it.len()).sum::<usize>() / 8
    }

    /// The same, with row splits of this width.
    pub fn variant(&self, index_type: IndexType) -> RaggedVariant {
        self.layout.variant(self.values.clone(), index_type)
    }
}

impl From<Ragged> for RaggedVariant {
    fn from(Ragged { layout, values }: Ragged) -> Self {
        layout.variant(values, IndexType::Int64)
    }
}

impl TryFrom<RaggedVariant> for Ragged {
    type Error = &'static str;

    fn try_from(variant: RaggedVariant) -> Result<Self, &'static str> {
        let layout =
            RowLayout::of_variant(&variant).ok_or("the splits do not partition the values")?;
        Ok(Self { layout, values: variant.values })
    }
}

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
