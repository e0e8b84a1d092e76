use std::iter::zip;

use jagcheck_reference::ragged_to_dense as reference;
use jagcheck_types::{
    AnyTensor, Dim, Error, IndexType, Limits, Padding, Result, RowPartition, Side, Sides, Splits,
};
use serde::{Deserialize, Serialize};

use super::{DenseToRagged, is_right};
use crate::Capabilities;
use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::Source;
use crate::laws::{LAW_LIMITS, Law, MAX_LAW_CELLS, require};
use crate::layout::Layout;
use crate::op::Op;
use crate::shrink::{pruned, simpler_levels, simpler_numbers};

/// `padding_mask`: which cells of a padded tensor hold values, and how many in each row.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PaddingMask {
    /// The shape of the padded tensor.
    pub dense_shape: Vec<usize>,
    /// Each level's row splits, outermost first.
    pub splits: Vec<Vec<i64>>,
    /// The width at which a kernel is to get the splits.
    pub index_dtype: IndexType,
    /// The end at which short rows of the last ragged axis are padded.
    #[serde(default, skip_serializing_if = "is_right")]
    pub pad_side: Side,
}

impl PaddingMask {
    /// It takes what the inverse does, without the values.
    fn like(op: DenseToRagged) -> Self {
        let DenseToRagged { dense, splits, index_dtype, pad_side, .. } = op;
        Self { dense_shape: dense.shape().into(), splits, index_dtype, pad_side }
    }

    /// The shapes of the mask and of the lengths.
    pub(crate) fn answer_shapes(&self) -> [Option<Vec<usize>>; 2] {
        [1, 0].map(|extra| Some(self.dense_shape.get(..self.splits.len() + extra)?.into()))
    }

    fn layout(&self) -> Option<Layout> {
        Layout::of_splits(&self.splits, *self.splits.last()?.last()? as usize)
    }
}

impl Op for PaddingMask {
    const NAME: &str = "padding_mask";
    const STRETCHES: usize = DenseToRagged::STRETCHES;
    const TAKES_DATA: bool = true;
    type Answer = Vec<AnyTensor>;

    fn reference(&self, limits: &Limits) -> Result<Vec<AnyTensor>> {
        let splits = Splits::new(self.index_dtype, self.splits.clone())?;
        let levels: Vec<_> = splits.levels().collect();
        let (mask, lengths) =
            reference::mask_and_lengths(&self.dense_shape, &levels, self.pad_side, limits)?;
        Ok(vec![mask.into(), lengths.into()])
    }

    fn optimized(&self, rig: &Rig) -> Result<Vec<AnyTensor>> {
        let rows = &rig.validate_splits(&self.splits, self.index_dtype)?;
        let (kernels, dense, [mask, lengths]) =
            (rig.kernels, &self.dense_shape, self.answer_shapes());
        Ok(vec![
            rig.produce(
                mask,
                |out| kernels.mask_into(dense, rows, self.pad_side, out),
                || kernels.mask(dense, rows, self.pad_side),
            )?,
            rig.produce(
                lengths,
                |out| kernels.lengths_into(dense, rows, out),
                || kernels.lengths(dense, rows),
            )?,
        ])
    }

    fn generate(source: &mut Source) -> Self {
        Self::like(DenseToRagged::generate(source))
    }

    fn exhaustive() -> Vec<Self> {
        DenseToRagged::exhaustive().into_iter().map(Self::like).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        vary!(simpler, self, pad_side in (self.pad_side == Side::Left).then_some(Side::Right));
        for step in self.layout().iter().flat_map(pruned) {
            let dense_shape =
                self.dense_shape.iter().skip(step.lost_level.into()).copied().collect();
            simpler.push(Self { dense_shape, splits: step.layout.splits(), ..self.clone() });
        }
        let sizes: Vec<_> = self.dense_shape.iter().map(|&size| size as i64).collect();
        let unsigned = |sizes: Vec<i64>| sizes.into_iter().map(|size| size as usize).collect();
        vary!(simpler, self, dense_shape in simpler_numbers(&sizes).into_iter().map(unsigned));
        vary!(simpler, self, splits in simpler_levels(&self.splits));
        vary!(simpler, self, index_dtype in (self.index_dtype == IndexType::Int32).then_some(IndexType::Int64));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.index_type(self.index_dtype);
        classes.sides(Sides { pad: self.pad_side, ..Sides::RIGHT });
        if let Some(layout) = self.layout() {
            let sizes: Vec<_> = self.dense_shape.iter().map(|&it| Dim::Known(it as u64)).collect();
            classes.layout(&layout);
            classes.resizing(&layout, &sizes);
        }
    }

    fn is_within(&self, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        capabilities.takes_levels(self.splits.len(), self.index_dtype)
            && capabilities.takes_corner(|| self.splits.is_empty())
    }

    fn laws(&self, answer: Option<&Vec<AnyTensor>>) -> Law {
        let Some(answer) = answer else { return Ok(()) };
        let views = answer
            .first()
            .zip(answer.get(1))
            .and_then(|(mask, lengths)| mask.view::<bool>().ok().zip(lengths.view::<i64>().ok()));
        let (mask, lengths) = views.ok_or("the answer is a bool tensor and an int64 one")?;
        let width = mask.shape().last().map_or(1, |&width| width.max(1));
        let counts = mask.data().chunks(width).map(|row| row.iter().filter(|&&it| it).count());
        require(
            zip(counts, lengths.data()).all(|(count, &length)| count as i64 == length),
            "a row's length is the sum of its mask",
        )?;
        let value_count = self.layout().map(|it| it.value_count());
        let Some(count) = value_count.filter(|&it| it.max(mask.data().len()) <= MAX_LAW_CELLS)
        else {
            return Ok(());
        };
        let rows: Vec<_> = self.splits.iter().map(|it| RowPartition::row_splits(it)).collect();
        let sides = Sides { pad: self.pad_side, ..Sides::RIGHT };
        let padding = Padding::new(false).with_shape(mask.shape().into()).with_sides(sides);
        let padded = reference::ragged_to_dense(&vec![true; count], &rows, &padding, &LAW_LIMITS);
        require(
            padded.is_ok_and(|it| it.data() == mask.data()),
            "the mask is true values, padded with false",
        )
    }
}
