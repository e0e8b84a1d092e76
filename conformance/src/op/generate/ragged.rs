//! Ragged tensors and ragged variants, valid and corrupted.

use jagcheck_types::{AnyTensor, DType, IndexType, RaggedVariant, Splits};

use crate::op::generate::source::{MAX_OBJECTS, Source};
use crate::op::generate::values::all_special_values;
use crate::op::ragged::{Ragged, RowLayout};
use crate::op::simplify::each_changed;
use crate::op::tensors;

const ROW_COUNT: usize = 0;
const ROW_LENGTH: usize = 1;
const INNER_SIZE: usize = 2;
const OUTER_ROW_LENGTH: usize = 3;

/// The most in a batch of real rows: 32 rows of 4,096 tokens.
const BATCH_BUDGET: usize = 1 << 17;

/// Every way to change one index a little, or to drop or repeat it.
pub fn all_corruptions(indices: &[i64]) -> Vec<Vec<i64>> {
    let at = |at: usize| {
        let index = indices[at];
        let replacements =
            [&[index - 1][..], &[index + 1], &[index + 3], &[-1], &[], &[index, index]];
        replacements.map(|replacement| [&indices[..at], replacement, &indices[at + 1..]].concat())
    };
    (0..indices.len()).flat_map(at).collect()
}

impl Source<'_> {
    /// Says that each row costs an allocation, so that there are at most [`MAX_OBJECTS`].
    pub(crate) fn treat_rows_as_objects(&mut self) {
        if let Some(long) = self.long_size.as_mut().filter(|long| long.place == ROW_COUNT) {
            long.size = long.size.min(MAX_OBJECTS);
        }
    }

    /// A ragged tensor of any depth that the target takes, at times with inner axes. With `--data`,
    /// it is some of those rows, in their own dtype.
    pub fn ragged(&mut self, dtype: DType) -> Ragged {
        if let Some(column) = self.column() {
            if self.is_whole_column() {
                return column.clone();
            }
            let rows = column.layout.count_at(0);
            let size = self.pick(&[1, 2, 3, 8, 32]).min(rows);
            let start = self.within(0..=rows - size);
            return column.batch(start..start + size, BATCH_BUDGET);
        }
        let layout = self.layout(usize::MAX);
        let mut shape = vec![layout.value_count()];
        if let Some(size) = self.long_size_at(INNER_SIZE) {
            shape.push(size);
        } else if self.capabilities.takes_class("inner-axes") && self.one_in(3) {
            shape.extend(self.short_axes(3));
        }
        Ragged { values: self.tensor(dtype, &shape), layout }
    }

    /// As [`Self::ragged`]. A long size at `place` is a row's length, under two levels or more.
    pub(crate) fn ragged_with_deep_row(&mut self, dtype: DType, place: usize) -> Ragged {
        let Some(long) = self.long_size.as_mut().filter(|long| long.place == place) else {
            return self.ragged(dtype);
        };
        long.place = ROW_LENGTH;
        let mut ragged = self.ragged(dtype);
        if let [only] = &ragged.layout.0[..] {
            ragged.layout.0.insert(0, vec![only.len()]);
        }
        ragged
    }

    /// The values of the run's data if it has any; else a random tensor, and an axis of it.
    pub(crate) fn dense(
        &mut self,
        axis_size: usize,
        outer_place: usize,
        inner_place: usize,
    ) -> (AnyTensor, usize) {
        let dtype = self.dtype();
        if self.column().is_some() {
            return (self.ragged(dtype).values, 0);
        }
        let [outer, inner] = [outer_place, inner_place].map(|place| {
            self.long_size_at(place).map_or_else(|| self.short_axes(2), |size| vec![size])
        });
        (self.tensor(dtype, &[&outer[..], &[axis_size], &inner].concat()), outer.len())
    }

    /// The lengths of rows, in at least one level and at most `max_levels`.
    pub fn layout(&mut self, max_levels: usize) -> RowLayout {
        let deepest =
            if self.long_size.is_some() { 2 + usize::from(!self.is_crowded()) } else { 9 };
        let least = 1 + usize::from(self.long_size_at(OUTER_ROW_LENGTH).is_some());
        let rank =
            self.pick(&[1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 5, 6, 8]).clamp(least, deepest);
        let rank =
            rank.min(self.capabilities.max_ragged_rank.unwrap_or(rank)).min(max_levels.max(1));
        let mut levels: Vec<Vec<usize>> = Vec::new();
        let mut rows = self.size(ROW_COUNT, 4);
        for level in 0..rank {
            let place = if level + 1 == rank { ROW_LENGTH } else { OUTER_ROW_LENGTH };
            let long = self.long_size_at(place).filter(|_| level + 2 >= rank);
            let typical = match (rank, self.is_crowded()) {
                (1, false) => self.pick(&[3, 3, 5, 9]),
                (2 | 3, false) => 3,
                _ if self.long_size_at(INNER_SIZE).is_some() => 1,
                _ => 2,
            };
            levels.push(self.lengths(rows, typical, long));
            rows = levels[level].iter().sum();
        }
        RowLayout(levels)
    }

    fn lengths(&mut self, rows: usize, typical: usize, long: Option<usize>) -> Vec<usize> {
        let (style, mut bulk) = (self.below(16), self.bulk());
        let may_be_empty = self.long_size.is_none();
        let length = |_| match style {
            0..10 => bulk.usize(0..=typical),
            10 | 11 => bulk.usize(1..=typical),
            12 => typical,
            13 if may_be_empty => 0,
            _ => bulk.usize(0..=typical) * usize::from(bulk.u8(..4) == 0),
        };
        let mut lengths: Vec<usize> = (0..rows).map(length).collect();
        if let Some(long) = long {
            // Either a giant among short rows, or the longest of its like.
            if !self.is_crowded() && self.one_in(2) {
                lengths.fill_with(|| bulk.usize(0..=long));
            }
            if let Some(length) = lengths.get_mut(self.position(rows)) {
                *length = long;
            }
        } else if !may_be_empty && rows > 0 && lengths.iter().all(|&length| length == 0) {
            lengths[self.position(rows)] = 1;
        }
        lengths
    }

    /// Changes one thing in a partition's indices, which nearly always makes it invalid.
    pub fn corrupt(&mut self, indices: &mut Vec<i64>, index_type: IndexType) {
        let (min, max) = match index_type {
            IndexType::Int32 => (i32::MIN.into(), i32::MAX.into()),
            IndexType::Int64 => (i64::MIN, i64::MAX),
        };
        let (at, length) = (self.position(indices.len()), indices.len());
        let next = indices.get(at + 1).copied();
        match (self.below(12), next) {
            _ if length == 0 => indices.push(self.pick(&[0, 1, -1])),
            (0, _) => indices[at] += 1,
            (1, _) => indices[at] -= 1,
            (2, _) => indices[at] = self.pick(&[-1, min, max]),
            (3, _) => indices.iter_mut().for_each(|index| *index += 1),
            (4, _) => drop(indices.remove(at)),
            (5, _) => indices.insert(at, indices[at]),
            (6, _) => indices.clear(),
            // Right in its low 32 bits.
            (7, _) if index_type == IndexType::Int64 => indices[at] += 1 << 32,
            // As lengths, these keep the sum: one by wrapping, one by going negative.
            (8, Some(next)) if at + 2 < length => {
                let wrapped = indices[at] + next + indices[at + 2] + 2;
                indices[at..at + 3].copy_from_slice(&[max, max, wrapped]);
            }
            (9, Some(next)) => (indices[at], indices[at + 1]) = (-1, indices[at] + next + 1),
            (_, Some(next)) => indices[at] = next + 1,
            (_, None) => indices[at] += 1,
        }
    }

    /// The values with one more, with one fewer, or as a scalar.
    pub(crate) fn misshapen(&mut self, values: &AnyTensor) -> AnyTensor {
        let mut shape = values.shape().to_vec();
        match (self.below(4), shape.first_mut()) {
            (0, _) | (_, None) => shape.clear(),
            (1, Some(count @ 1..)) => *count -= 1,
            (_, Some(count)) => *count += 1,
        }
        tensors::reshaped(values, &shape)
    }
}

/// Every small layout, every special value, and every corruption of the specimens.
pub fn all_small_variants() -> impl Iterator<Item = RaggedVariant> {
    let small = RowLayout::all_small().into_iter().map(Ragged::counting);
    let widths = [IndexType::Int64, IndexType::Int32, IndexType::Int64].into_iter().cycle();
    let valid = small
        .chain(all_special_values().map(Ragged::holding))
        .zip(widths)
        .map(|(it, width)| it.variant(width));
    let corrupted = Ragged::specimens().into_iter().flat_map(|Ragged { layout, values }| {
        let all = each_changed(&layout.splits(), |level| all_corruptions(level));
        all.into_iter().map(move |levels| RaggedVariant::new(values.clone(), levels))
    });
    valid.chain(corrupted)
}

impl Source<'_> {
    /// A valid variant.
    pub(crate) fn variant(&mut self, dtype: DType) -> RaggedVariant {
        let (ragged, index_type) = (self.ragged(dtype), self.index_type());
        match self.below(24) {
            22 if self.may_stray() => RaggedVariant::new(ragged.values, Splits::default()),
            23 if self.may_stray() => {
                RaggedVariant::new(self.tensor(dtype, &[]), Splits::default())
            }
            _ => ragged.variant(index_type),
        }
    }

    /// Makes the splits disagree with themselves or with the values.
    pub(crate) fn corrupt_variant(&mut self, variant: &mut RaggedVariant) {
        let (index_type, mut levels) = (variant.splits.index_type(), variant.splits.to_vecs());
        if levels.is_empty() || self.one_in(5) {
            variant.values = self.misshapen(&variant.values);
        } else {
            let level = self.below(levels.len());
            self.corrupt(&mut levels[level], index_type);
            variant.splits = Splits::new(index_type, levels).unwrap_or_default();
        }
    }

    /// A variant of any dtype, which is sometimes invalid.
    pub(crate) fn any_variant(&mut self) -> RaggedVariant {
        let dtype = self.dtype();
        let mut variant = self.variant(dtype);
        if self.flaw(1).is_some() {
            self.corrupt_variant(&mut variant);
        }
        variant
    }

    /// A variant that differs from `other` in one respect, and is most often valid by itself.
    pub(crate) fn unlike(&mut self, other: &RaggedVariant) -> RaggedVariant {
        let (mut index_type, mut levels) = (other.splits.index_type(), other.splits.to_vecs());
        let (mut dtype, mut shape) = (other.values.dtype(), other.values.shape().to_vec());
        let level = self.position(levels.len());
        match (self.below(10), levels.get_mut(level)) {
            (0 | 1, _) => dtype = self.dtype_other_than(dtype),
            (2, Some(_)) => drop(levels.remove(0)),
            (3, Some(_)) if index_type == IndexType::Int32 => index_type = IndexType::Int64,
            (3, Some(_)) => index_type = IndexType::Int32,
            // One item moves to the next row.
            (4..8, Some(splits)) if splits.len() > 2 => {
                let at = 1 + self.position(splits.len() - 2);
                splits[at] += if splits[at] > splits[at - 1] { -1 } else { 1 };
            }
            // An extra empty row, so that one list of splits is a prefix of the other.
            (4..8, Some(_)) => {
                let last = levels[0].last().copied();
                levels[0].extend(last);
            }
            // These would broadcast, or have as many elements.
            (8, _) if shape.len() > 2 => shape[1..].reverse(),
            (9, _) if shape.len() > 1 => shape[1] = 1,
            _ => shape.push(1),
        }
        RaggedVariant::new(
            self.tensor(dtype, &shape),
            Splits::new(index_type, levels).unwrap_or_default(),
        )
    }

    /// The rows of a ragged tensor, of which one sometimes does not belong.
    ///
    /// They have one more long size than it does: the length of a row inside one of them.
    pub(crate) fn variant_rows(&mut self) -> Vec<RaggedVariant> {
        self.treat_rows_as_objects();
        let dtype = self.dtype();
        let whole = self.ragged_with_deep_row(dtype, Ragged::LONG_SIZES).variant(self.index_type());
        let mut rows = jagcheck_reference::variant::batch(&whole).unwrap_or_default();
        let at = self.position(rows.len());
        match (self.flaw(3), rows.get_mut(at)) {
            (Some(0), Some(row)) => self.corrupt_variant(row),
            (Some(_), Some(row)) => *row = self.unlike(row),
            _ => {}
        }
        rows
    }
}
