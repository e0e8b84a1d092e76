//! The mask and the lengths of a padded tensor.

use std::iter::zip;

use jagcheck_reference::ragged_to_dense as reference;
use jagcheck_types::{
    AnyTensor, Dim, Error, IndexType, Limits, Padding, Result, RowPartition, Side, Sides, Splits,
};
use serde::{Deserialize, Serialize};

use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::op::generate::source::Source;
use crate::op::interface::Op;
use crate::op::laws::{LAW_LIMITS, Law, MAX_LAW_CELLS, require};
use crate::op::ragged::RowLayout;
use crate::op::simplify::{pruned, simpler_levels, simpler_numbers};
use crate::ops::built_in::{BuiltIn, built_in, is_right, vary};
use crate::ops::dense_to_ragged::DenseToRagged;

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

    fn layout(&self) -> Option<RowLayout> {
        RowLayout::of_splits(&self.splits, *self.splits.last()?.last()? as usize)
    }
}

impl Op for BuiltIn<PaddingMask> {
    type Input = PaddingMask;
    type Answer = Vec<AnyTensor>;

    fn name(&self) -> &str {
        "padding_mask"
    }

    fn profile(&self) -> Profile {
        Profile {
            has_padding_options: true,
            ..Profile::of_data(built_in::<DenseToRagged>().profile().long_sizes)
        }
    }

    fn reference(&self, args: &PaddingMask, limits: &Limits) -> Result<Vec<AnyTensor>> {
        let splits = Splits::new(args.index_dtype, args.splits.clone())?;
        let levels: Vec<_> = splits.levels().collect();
        let (mask, lengths) =
            reference::mask_and_lengths(&args.dense_shape, &levels, args.pad_side, limits)?;
        Ok(vec![mask.into(), lengths.into()])
    }

    fn generate(&self, source: &mut Source) -> PaddingMask {
        PaddingMask::like(built_in::<DenseToRagged>().generate(source))
    }

    fn exhaustive(&self) -> Vec<PaddingMask> {
        built_in::<DenseToRagged>().exhaustive().into_iter().map(PaddingMask::like).collect()
    }

    fn simpler(&self, args: &PaddingMask) -> Vec<PaddingMask> {
        let mut simpler = Vec::new();
        vary!(simpler, args, pad_side in (args.pad_side == Side::Left).then_some(Side::Right));
        for step in args.layout().iter().flat_map(pruned) {
            let dense_shape =
                args.dense_shape.iter().skip(step.lost_level.into()).copied().collect();
            simpler.push(PaddingMask { dense_shape, splits: step.layout.splits(), ..args.clone() });
        }
        let sizes: Vec<_> = args.dense_shape.iter().map(|&size| size as i64).collect();
        let unsigned = |sizes: Vec<i64>| sizes.into_iter().map(|size| size as usize).collect();
        vary!(simpler, args, dense_shape in simpler_numbers(&sizes).into_iter().map(unsigned));
        vary!(simpler, args, splits in simpler_levels(&args.splits));
        vary!(simpler, args, index_dtype in (args.index_dtype == IndexType::Int32).then_some(IndexType::Int64));
        simpler
    }

    fn classify(&self, args: &PaddingMask, classes: &mut Classes) {
        classes.index_type(args.index_dtype);
        classes.sides(Sides { pad: args.pad_side, ..Sides::RIGHT });
        if let Some(layout) = args.layout() {
            let sizes: Vec<_> = args.dense_shape.iter().map(|&it| Dim::Known(it as u64)).collect();
            classes.layout(&layout);
            classes.resizing(&layout, &sizes);
        }
    }

    fn is_within(
        &self,
        args: &PaddingMask,
        capabilities: &Capabilities,
        _: Option<&Error>,
    ) -> bool {
        capabilities.takes_levels(args.splits.len(), args.index_dtype)
            && capabilities.takes_corner(|| args.splits.is_empty())
    }

    fn laws(&self, args: &PaddingMask, answer: Option<&Vec<AnyTensor>>) -> Law {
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
        let value_count = args.layout().map(|it| it.value_count());
        let Some(count) = value_count.filter(|&it| it.max(mask.data().len()) <= MAX_LAW_CELLS)
        else {
            return Ok(());
        };
        let rows: Vec<_> = args.splits.iter().map(|it| RowPartition::row_splits(it)).collect();
        let sides = Sides { pad: args.pad_side, ..Sides::RIGHT };
        let padding = Padding::new(false).with_shape(mask.shape().into()).with_sides(sides);
        let padded = reference::ragged_to_dense(&vec![true; count], &rows, &padding, &LAW_LIMITS);
        require(
            padded.is_ok_and(|it| it.data() == mask.data()),
            "the mask is true values, padded with false",
        )
    }
}
