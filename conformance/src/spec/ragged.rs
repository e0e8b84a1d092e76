//! A ragged tensor in the form that is easiest to draw and to edit.

use std::ops::Range;

use jagcheck_types::{AnyTensor, ByteString, DType, IndexType, RaggedVariant};
use serde::{Deserialize, Serialize};

use crate::model::profile::RAGGED_LONG_SIZES;
use crate::spec::row_layout::RowLayout;
use crate::spec::tensors;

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
