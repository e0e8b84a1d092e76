use jagcheck_reference::ragged_to_dense as reference;
use jagcheck_types::{
    AnyTensor, DType, Dim, Error, IndexType, Limits, Padding, Result, RowPartition, Side, Sides,
    Splits, with_view,
};
use serde::{Deserialize, Serialize};

use super::is_right;
use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{Ragged, Source, all_small_variants};
use crate::huge::{self, Huge};
use crate::laws::{LAW_LIMITS, Law, MAX_LAW_CELLS, require};
use crate::layout::Layout;
use crate::op::Op;
use crate::shrink::{plainer, pruned, simpler_levels, thinner, without_axis};
use crate::{Capabilities, tensors};

const WIDTH: usize = Ragged::STRETCHES;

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
    fn plain(dense: AnyTensor, splits: Vec<Vec<i64>>, index_dtype: IndexType) -> Self {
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
    pub(crate) fn layout(&self) -> Option<Layout> {
        Layout::of_splits(&self.splits, self.value_count())
    }
}

impl Op for DenseToRagged {
    const NAME: &str = "dense_to_ragged";
    const STRETCHES: usize = WIDTH + 1;
    const TAKES_DATA: bool = true;
    type Answer = AnyTensor;

    fn reference(&self, limits: &Limits) -> Result<AnyTensor> {
        let splits = Splits::new(self.index_dtype, self.splits.clone())?;
        let levels: Vec<_> = splits.levels().collect();
        with_view!(self.dense, dense => Ok(reference::dense_to_ragged(dense, &levels, self.sides(), limits)?.into()))
    }

    fn optimized(&self, rig: &Rig) -> Result<AnyTensor> {
        let rows = rig.validate_splits(&self.splits, self.index_dtype)?;
        with_view!(self.dense, dense => {
            let dense = rig.place(&dense)?;
            rig.produce(
                self.flat_shape(),
                |out| rig.kernels.dense_to_ragged_into(dense, &rows, self.sides(), out),
                || rig.kernels.dense_to_ragged(dense, &rows, self.sides()),
            )
        })
    }

    fn generate(source: &mut Source) -> Self {
        source.stretch(Self::STRETCHES);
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
        Self {
            dense: source.tensor(values.dtype(), &shape),
            splits,
            index_dtype,
            pad_side,
            cut_side,
        }
    }

    fn exhaustive() -> Vec<Self> {
        let sized = |layout: Layout| {
            let dense = |size| tensors::counting(DType::Int32, &vec![size; layout.0.len() + 1], 1);
            let of_size = |size| Self::plain(dense(size), layout.splits(), IndexType::Int64);
            let left = |size| Self { pad_side: Side::Left, cut_side: Side::Left, ..of_size(size) };
            [of_size(0), of_size(1), of_size(2), of_size(3), left(1), left(3)]
        };
        let tabled = all_small_variants().map(|it| {
            let shape = vec![2 + it.values.shape()[0] / 2; it.splits.ragged_rank() + 1];
            Self::plain(
                tensors::reshaped(&it.values, &shape),
                it.splits.to_vecs(),
                it.splits.index_type(),
            )
        });
        Layout::all_small().into_iter().flat_map(sized).chain(tabled).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        vary!(simpler, self, pad_side in (self.pad_side == Side::Left).then_some(Side::Right));
        vary!(simpler, self, cut_side in (self.cut_side == Side::Left).then_some(Side::Right));
        let shallower =
            (!self.dense.shape().is_empty()).then(|| without_axis(&self.dense, 0)).flatten();
        for step in self.layout().iter().flat_map(pruned) {
            let dense = if step.lost_level { shallower.clone() } else { Some(self.dense.clone()) };
            vary!(simpler, self, (dense, splits) in dense.map(|dense| (dense, step.layout.splits())));
        }
        vary!(simpler, self, dense in thinner(&self.dense, 0));
        vary!(simpler, self, splits in simpler_levels(&self.splits));
        vary!(simpler, self, [dense] in plainer(&[&self.dense]));
        vary!(simpler, self, index_dtype in (self.index_dtype == IndexType::Int32).then_some(IndexType::Int64));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.tensor(&self.dense);
        classes.index_type(self.index_dtype);
        classes.sides(self.sides());
        classes.add_if(self.dense.shape().len() > self.splits.len() + 1, "inner-axes");
        if let Some(layout) = self.layout() {
            let sizes: Vec<_> =
                self.dense.shape().iter().map(|&it| Dim::Known(it as u64)).collect();
            classes.layout(&layout);
            classes.resizing(&layout, &sizes);
        }
    }

    fn is_within(&self, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        capabilities.takes_tensor(&self.dense)
            && capabilities.takes_levels(self.splits.len(), self.index_dtype)
            && capabilities.takes_corner(|| self.splits.is_empty())
    }

    fn laws(&self, answer: Option<&AnyTensor>) -> Law {
        let Some(values) = answer.filter(|_| tensors::count(&self.dense) <= MAX_LAW_CELLS) else {
            return Ok(());
        };
        let rows: Vec<_> =
            self.splits.iter().map(|level| RowPartition::row_splits(level)).collect();
        let padded = with_view!(values, values => {
            let padding = Padding::new(Default::default()).with_shape(self.dense.shape().into()).with_sides(self.sides());
            reference::ragged_to_dense(values, &rows, &padding, &LAW_LIMITS).map(AnyTensor::from)
        });
        let again = padded.and_then(|dense| Self { dense, ..self.clone() }.reference(&LAW_LIMITS));
        require(
            again.as_ref() == Ok(values),
            "padding the values and gathering again changes nothing",
        )
    }

    fn huge() -> Option<Huge> {
        // Every row is cut, so a small dense tensor has a huge answer.
        let (rows, kept) = (huge::ROWS, 3);
        let dense = huge::patterned(&[rows, kept]);
        let cells = huge::bytes_of(&dense);
        let splits = vec![(0..=rows).map(|row| (row * huge::WIDTH) as i64).collect()];
        let op = Self::plain(dense, splits, IndexType::Int64);
        Some(Huge::new(op, vec![rows * huge::WIDTH], move |row, values| {
            values.fill(0);
            values[..kept].copy_from_slice(&cells[row * kept..][..kept]);
        }))
    }
}
