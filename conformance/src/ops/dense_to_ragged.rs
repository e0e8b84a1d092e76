//! The inverse of padding.

use jagcheck_reference::ragged_to_dense as reference;
use jagcheck_types::{
    AnyTensor, DType, Dim, Error, IndexType, Limits, Padding, Result, RowPartition, Side, Sides,
    Splits, with_view,
};
use serde::{Deserialize, Serialize};

use crate::model::call::Call;
use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::op::generate::ragged::all_small_variants;
use crate::op::generate::source::Source;
use crate::op::huge::{self, Huge};
use crate::op::interface::Op;
use crate::op::laws::{LAW_LIMITS, Law, MAX_LAW_CELLS, require};
use crate::op::ragged::{Ragged, RowLayout};
use crate::op::simplify::{plainer, pruned, simpler_levels, thinner, without_axis};
use crate::op::tensors;
use crate::ops::built_in::{AskReference, BuiltIn, built_in, is_right, vary};

const WIDTH: usize = Ragged::LONG_SIZES;

/// `dense_to_ragged`: the flat values that splits place in a dense tensor.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DenseToRagged {
    /// The padded tensor.
    pub dense: AnyTensor,
    /// Each level's row splits, outermost first.
    pub splits: Vec<Vec<i64>>,
    /// The width at which a kernel is to get the splits.
    pub index_dtype: IndexType,
    /// The end at which short rows of the last ragged axis were padded.
    #[serde(default, skip_serializing_if = "is_right")]
    pub pad_side: Side,
    /// The end at which long ones were cut.
    #[serde(default, skip_serializing_if = "is_right")]
    pub cut_side: Side,
}

impl DenseToRagged {
    pub(crate) fn plain(dense: AnyTensor, splits: Vec<Vec<i64>>, index_dtype: IndexType) -> Self {
        Self { dense, splits, index_dtype, pad_side: Side::Right, cut_side: Side::Right }
    }

    pub(crate) fn sides(&self) -> Sides {
        Sides { pad: self.pad_side, cut: self.cut_side }
    }

    fn value_count(&self) -> usize {
        self.splits.last().and_then(|level| level.last()).map_or(0, |&last| last as usize)
    }

    /// The shape of the answer, if the splits are valid.
    pub(crate) fn flat_shape(&self) -> Option<Vec<usize>> {
        Some([&[self.value_count()], self.dense.shape().get(self.splits.len() + 1..)?].concat())
    }

    /// The rows, if the splits are valid.
    pub(crate) fn layout(&self) -> Option<RowLayout> {
        RowLayout::of_splits(&self.splits, self.value_count())
    }
}

impl Op for BuiltIn<DenseToRagged> {
    type Input = DenseToRagged;
    type Answer = AnyTensor;

    fn name(&self) -> &str {
        "dense_to_ragged"
    }

    fn profile(&self) -> Profile {
        Profile { has_padding_options: true, ..Profile::of_data(WIDTH + 1) }
    }

    fn reference(&self, args: &DenseToRagged, limits: &Limits) -> Result<AnyTensor> {
        let splits = Splits::new(args.index_dtype, args.splits.clone())?;
        let levels: Vec<_> = splits.levels().collect();
        with_view!(args.dense, dense => Ok(reference::dense_to_ragged(dense, &levels, args.sides(), limits)?.into()))
    }

    fn generate(&self, source: &mut Source) -> DenseToRagged {
        let dtype = source.dtype();
        let Ragged { layout, values } = source.ragged(dtype);
        let inner = &values.shape()[1..];
        let mut shape =
            [&source.dense_sizes(&layout.bounding_sizes(), inner, WIDTH), inner].concat();
        let (mut splits, index_dtype) = (layout.splits(), source.index_type());
        match source.flaw(8) {
            Some(0) => shape = vec![1; source.within(0..=splits.len())],
            Some(1) => splits.clear(),
            Some(_) => {
                let level = source.below(splits.len());
                source.corrupt(&mut splits[level], index_dtype);
            }
            None => {}
        }
        // Any last split is valid. One of gigabytes would be within the limit, and take minutes.
        if let Some(last @ 0x1000_0000..) = splits.last_mut().and_then(|level| level.last_mut()) {
            *last = if index_dtype == IndexType::Int64 { 1 << 60 } else { -*last };
        }
        let Sides { pad: pad_side, cut: cut_side } = source.sides();
        DenseToRagged {
            dense: source.tensor(values.dtype(), &shape),
            splits,
            index_dtype,
            pad_side,
            cut_side,
        }
    }

    fn exhaustive(&self) -> Vec<DenseToRagged> {
        let sized = |layout: RowLayout| {
            let dense = |size| tensors::counting(DType::Int32, &vec![size; layout.0.len() + 1], 1);
            let of_size =
                |size| DenseToRagged::plain(dense(size), layout.splits(), IndexType::Int64);
            let left = |size| DenseToRagged {
                pad_side: Side::Left,
                cut_side: Side::Left,
                ..of_size(size)
            };
            [of_size(0), of_size(1), of_size(2), of_size(3), left(1), left(3)]
        };
        let tabled = all_small_variants().map(|it| {
            let shape = vec![2 + it.values.shape()[0] / 2; it.splits.ragged_rank() + 1];
            DenseToRagged::plain(
                tensors::reshaped(&it.values, &shape),
                it.splits.to_vecs(),
                it.splits.index_type(),
            )
        });
        RowLayout::all_small().into_iter().flat_map(sized).chain(tabled).collect()
    }

    fn simpler(&self, args: &DenseToRagged) -> Vec<DenseToRagged> {
        let mut simpler = Vec::new();
        vary!(simpler, args, pad_side in (args.pad_side == Side::Left).then_some(Side::Right));
        vary!(simpler, args, cut_side in (args.cut_side == Side::Left).then_some(Side::Right));
        let shallower =
            (!args.dense.shape().is_empty()).then(|| without_axis(&args.dense, 0)).flatten();
        for step in args.layout().iter().flat_map(pruned) {
            let dense = if step.lost_level { shallower.clone() } else { Some(args.dense.clone()) };
            vary!(simpler, args, (dense, splits) in dense.map(|dense| (dense, step.layout.splits())));
        }
        vary!(simpler, args, dense in thinner(&args.dense, 0));
        vary!(simpler, args, splits in simpler_levels(&args.splits));
        vary!(simpler, args, [dense] in plainer(&[&args.dense]));
        vary!(simpler, args, index_dtype in (args.index_dtype == IndexType::Int32).then_some(IndexType::Int64));
        simpler
    }

    fn classify(&self, args: &DenseToRagged, classes: &mut Classes) {
        classes.tensor(&args.dense);
        classes.index_type(args.index_dtype);
        classes.sides(args.sides());
        classes.add_if(args.dense.shape().len() > args.splits.len() + 1, "inner-axes");
        if let Some(layout) = args.layout() {
            let sizes: Vec<_> =
                args.dense.shape().iter().map(|&it| Dim::Known(it as u64)).collect();
            classes.layout(&layout);
            classes.resizing(&layout, &sizes);
        }
    }

    fn is_within(
        &self,
        args: &DenseToRagged,
        capabilities: &Capabilities,
        _: Option<&Error>,
    ) -> bool {
        capabilities.takes_tensor(&args.dense)
            && capabilities.takes_levels(args.splits.len(), args.index_dtype)
            && capabilities.takes_corner(|| args.splits.is_empty())
    }

    fn laws(&self, args: &DenseToRagged, answer: Option<&AnyTensor>) -> Law {
        let Some(values) = answer.filter(|_| tensors::count(&args.dense) <= MAX_LAW_CELLS) else {
            return Ok(());
        };
        let rows: Vec<_> =
            args.splits.iter().map(|level| RowPartition::row_splits(level)).collect();
        let padded = with_view!(values, values => {
            let padding = Padding::new(Default::default()).with_shape(args.dense.shape().into()).with_sides(args.sides());
            reference::ragged_to_dense(values, &rows, &padding, &LAW_LIMITS).map(AnyTensor::from)
        });
        let again =
            padded.and_then(|dense| DenseToRagged { dense, ..args.clone() }.reference(&LAW_LIMITS));
        require(
            again.as_ref() == Ok(values),
            "padding the values and gathering again changes nothing",
        )
    }
}

pub fn huge() -> Huge<Call> {
    // Every row is cut, so a small dense tensor has a huge answer.
    let (rows, kept) = (huge::ROWS, 3);
    let dense = huge::patterned(&[rows, kept]);
    let cells = huge::bytes_of(&dense);
    let splits = vec![(0..=rows).map(|row| (row * huge::WIDTH) as i64).collect()];
    let op = DenseToRagged::plain(dense, splits, IndexType::Int64);
    Huge::new(
        Call::new(built_in::<DenseToRagged>(), op),
        vec![rows * huge::WIDTH],
        move |row, values| {
            values.fill(0);
            values[..kept].copy_from_slice(&cells[row * kept..][..kept]);
        },
    )
}
