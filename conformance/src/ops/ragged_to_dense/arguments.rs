//! The arguments of padding, and how to shrink them so that they stay consistent with each other.

use std::iter::zip;

use jagcheck_reference::ragged_to_dense as reference;
use jagcheck_types::PartitionType::{
    self, FirstDimSize, RowLengths, RowSplits, RowStarts, ValueRowIds,
};
use jagcheck_types::{
    AnyTensor, Dim, Element, Error, IndexType, Padding, Result, Shape, Side, Sides, TensorView,
    shape,
};
use serde::{Deserialize, Serialize};

use crate::op::ragged::{Ragged, RowLayout};
use crate::op::simplify::{
    each_changed, plainer, pruned, shorter, simpler_dim, simpler_numbers, smaller, thinner,
    without_axis,
};
use crate::op::tensors;
use crate::ops::built_in::{is_right, vary, view_as};

/// `ragged_to_dense`: a ragged tensor padded, or cut, to a dense one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RaggedToDense {
    /// The flat values, of shape `[n, inner...]`.
    pub values: AnyTensor,
    /// How they group into rows, outermost first.
    pub partitions: Vec<Partition>,
    /// The width at which a kernel is to get the partitions.
    pub index_dtype: IndexType,
    /// The requested shape.
    pub shape: Shape,
    /// What fills the gaps.
    pub default: AnyTensor,
    /// The end at which a short row of the last ragged axis is padded.
    #[serde(default, skip_serializing_if = "is_right")]
    pub pad_side: Side,
    /// The end at which a long one is cut.
    #[serde(default, skip_serializing_if = "is_right")]
    pub cut_side: Side,
    /// The most that the last ragged size may be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_width: Option<usize>,
    /// What that size is rounded up to a multiple of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub width_multiple: Option<usize>,
}

/// One row partition of a [`RaggedToDense`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Partition {
    /// The name of a [`PartitionType`], if the case is valid.
    #[serde(rename = "type")]
    pub kind: String,
    /// The indices.
    pub data: Vec<i64>,
}

impl Partition {
    pub(crate) fn with_each(&self, data: Vec<Vec<i64>>) -> Vec<Self> {
        data.into_iter().map(|data| Self { kind: self.kind.clone(), data }).collect()
    }
}

/// `layout` as partitions of these types, of which `FIRST_DIM_SIZE` takes no level.
pub fn partitions_of(layout: &RowLayout, types: &[PartitionType]) -> Vec<Partition> {
    let skipped = usize::from(types.first() == Some(&FirstDimSize));
    let partition = |(position, &kind): (usize, &PartitionType)| Partition {
        kind: kind.to_string(),
        data: layout.encode(position.saturating_sub(skipped), kind),
    };
    types.iter().enumerate().map(partition).collect()
}

impl RaggedToDense {
    pub(crate) fn plain(ragged: Ragged, types: &[PartitionType], shape: Shape) -> Self {
        let default = tensors::zeros(ragged.values.dtype(), &[]);
        let partitions = partitions_of(&ragged.layout, types);
        Self {
            values: ragged.values,
            partitions,
            index_dtype: IndexType::Int64,
            shape,
            default,
            pad_side: Side::Right,
            cut_side: Side::Right,
            max_width: None,
            width_multiple: None,
        }
    }

    pub(crate) fn sides(&self) -> Sides {
        Sides { pad: self.pad_side, cut: self.cut_side }
    }

    pub(crate) fn has_options(&self) -> bool {
        self.sides() != Sides::RIGHT || self.max_width.or(self.width_multiple).is_some()
    }

    pub(crate) fn types(&self) -> Result<Vec<PartitionType>> {
        self.partitions.iter().map(|partition| partition.kind.parse()).collect()
    }

    pub(crate) fn padding<T: Element>(&self) -> Result<Padding<'_, T>> {
        Ok(self.padding_with(view_as("default", &self.default)?))
    }

    pub(crate) fn padding_with<'a, T>(&self, default: TensorView<'a, T>) -> Padding<'a, T> {
        Padding::from_tensor(default)
            .with_shape(self.shape.clone())
            .with_sides(self.sides())
            .with_max_width(self.max_width)
            .with_width_multiple(self.width_multiple.unwrap_or(1))
    }

    pub(crate) fn value_count(&self) -> Result<usize> {
        let scalar = Error::RankTooLow { argument: "values", least: 1, actual: 0 };
        self.values.shape().first().copied().ok_or(scalar)
    }

    /// The rows, if the partitions are valid.
    pub(crate) fn layout(&self) -> Option<RowLayout> {
        let types = self.types().ok()?;
        reference::ragged_to_dense_shape(&Shape::UNKNOWN, &shape![], &Shape::UNKNOWN, &types)
            .ok()?;
        let partitions: Vec<_> =
            zip(types, &self.partitions).map(|(kind, it)| (kind, &it.data[..])).collect();
        RowLayout::read(&partitions, *self.values.shape().first()?)
    }
}

pub fn steps(op: &RaggedToDense) -> Vec<RaggedToDense> {
    let mut steps = Vec::new();
    vary!(steps, op, shape in op.shape.rank().map(|_| Shape::UNKNOWN));
    vary!(steps, op, pad_side in (op.pad_side == Side::Left).then_some(Side::Right));
    vary!(steps, op, cut_side in (op.cut_side == Side::Left).then_some(Side::Right));
    vary!(steps, op, max_width in absent_or_smaller(op.max_width));
    vary!(steps, op, width_multiple in absent_or_smaller(op.width_multiple));
    match (op.layout(), op.types()) {
        (Some(layout), Ok(types)) => steps.extend(fewer_rows(op, &layout, &types)),
        _ => steps.extend(simpler_partitions(op)),
    }
    vary!(steps, op, default in thinner(&op.default, 0));
    steps.extend(thinner_cells(op));
    let dims = op.shape.dims().unwrap_or_default();
    let simpler_size = |dim: &Dim| {
        dim.known().map(|_| [vec![Dim::Unknown], simpler_dim(dim)].concat()).unwrap_or_default()
    };
    vary!(steps, op, shape in each_changed(dims, simpler_size).into_iter().map(Shape::from_iter));
    vary!(steps, op, [values, default] in plainer(&[&op.values, &op.default]));
    vary!(steps, op, index_dtype in (op.index_dtype == IndexType::Int32).then_some(IndexType::Int64));
    steps
}

fn absent_or_smaller(option: Option<usize>) -> Vec<Option<usize>> {
    let smaller = option.iter().flat_map(|&it| simpler_dim(&Dim::Known(it as u64)));
    option.map(|_| None).into_iter().chain(smaller.map(|it| Some(it.known()? as usize))).collect()
}

/// The same kind of partitions over fewer rows, or row splits in their place.
fn fewer_rows(
    op: &RaggedToDense,
    layout: &RowLayout,
    types: &[PartitionType],
) -> Vec<RaggedToDense> {
    let mut steps = Vec::new();
    let all_splits = vec![RowSplits; layout.0.len()];
    vary!(steps, op, partitions in (types != all_splits).then(|| partitions_of(layout, &all_splits)));
    for step in pruned(layout) {
        let (mut types, mut shape) = (types.to_vec(), op.shape.clone());
        if step.lost_level {
            types.remove(usize::from(types[0] == FirstDimSize));
            types.splice(..0, (types[0] == ValueRowIds).then_some(FirstDimSize));
            shape =
                shape.dims().map_or(Shape::UNKNOWN, |dims| dims.iter().skip(1).cloned().collect());
        }
        let values = tensors::without(&op.values, 0, step.removed_values);
        steps.push(RaggedToDense {
            values,
            partitions: partitions_of(&step.layout, &types),
            shape,
            ..op.clone()
        });
    }
    steps
}

/// Invalid partitions made simpler, with the values as they are or as many as are then covered.
fn simpler_partitions(op: &RaggedToDense) -> Vec<RaggedToDense> {
    let simpler_data = |it: &Partition| it.with_each(simpler_numbers(&it.data));
    let mut steps = Vec::new();
    for partitions in [shorter(&op.partitions), each_changed(&op.partitions, simpler_data)].concat()
    {
        let covered =
            partitions.last().and_then(|Partition { kind, data }| match kind.parse().ok()? {
                RowLengths => data.iter().try_fold(0_i64, |sum, &it| sum.checked_add(it)),
                ValueRowIds => Some(data.len() as i64),
                RowStarts | FirstDimSize => None,
                _ => data.last().copied(),
            });
        let fewer = covered
            .and_then(|it| usize::try_from(it).ok())
            .filter(|it| Some(it) < op.values.shape().first());
        let step = RaggedToDense { partitions, ..op.clone() };
        vary!(steps, step, values in fewer.map(|count| tensors::only(&op.values, 0, 0..count)));
        steps.push(step);
    }
    vary!(steps, op, values in thinner(&op.values, 0));
    steps
}

/// Less of an inner axis, in the values, the default and the request alike.
fn thinner_cells(op: &RaggedToDense) -> Vec<RaggedToDense> {
    let mut steps = Vec::new();
    let rank = op.values.shape().len();
    for axis in 1..rank {
        let (size, from_end) = (op.values.shape()[axis], rank - axis);
        let default_axis = op.default.shape().len().checked_sub(from_end);
        let request_axis = op.shape.rank().and_then(|rank| rank.checked_sub(from_end));
        let smaller = smaller(size as i64).into_iter().map(|size| Some(size as usize));
        for kept in [None].into_iter().chain(smaller) {
            let thin = |tensor: &jagcheck_types::AnyTensor, axis: usize| match kept {
                Some(kept) => Some(tensors::only(tensor, axis, 0..kept.min(tensor.shape()[axis]))),
                None => without_axis(tensor, axis),
            };
            let default =
                default_axis.map_or(Some(op.default.clone()), |axis| thin(&op.default, axis));
            let Some((values, default)) = thin(&op.values, axis).zip(default) else { continue };
            let shape =
                op.shape.dims().zip(request_axis).map_or(op.shape.clone(), |(dims, axis)| {
                    let mut dims = dims.to_vec();
                    dims.splice(axis..=axis, kept.map(|_| Dim::Unknown));
                    dims.into_iter().collect()
                });
            steps.push(RaggedToDense { values, default, shape, ..op.clone() });
        }
    }
    steps
}
