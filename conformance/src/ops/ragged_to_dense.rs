mod simpler;

use std::iter::zip;

use jagcheck_optimized::ragged_to_dense::dense_shape;
use jagcheck_reference::ragged_to_dense as reference;
use jagcheck_reference::shape::refines;
use jagcheck_types::PartitionType::{self, FirstDimSize, RowSplits, ValueRowIds};
use jagcheck_types::{
    AnyTensor, DType, Dim, IndexType, Limits, Padding, Result, RowPartition, Shape, Side, Sides,
    Splits,
};
use jagcheck_types::{Element, Error, TensorView, shape, with_view};
use serde::{Deserialize, Serialize};

use super::{DenseToRagged, is_right, view_as};
use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{PaddingOptions, Ragged, Source, all_corruptions, all_special_values};
use crate::huge::{self, Huge};
use crate::laws::{LAW_LIMITS, Law, MAX_LAW_CELLS, require};
use crate::layout::{Layout, MAX_ROWS};
use crate::op::Op;
use crate::shrink::each_changed;
use crate::{Capabilities, render, tensors};

const WIDTH: usize = Ragged::STRETCHES;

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
    fn with_each(&self, data: Vec<Vec<i64>>) -> Vec<Self> {
        data.into_iter().map(|data| Self { kind: self.kind.clone(), data }).collect()
    }
}

/// `layout` as partitions of these types, of which `FIRST_DIM_SIZE` takes no level.
fn partitions_of(layout: &Layout, types: &[PartitionType]) -> Vec<Partition> {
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

    fn padding_with<'a, T>(&self, default: TensorView<'a, T>) -> Padding<'a, T> {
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

    pub(crate) fn placed_partitions<'a>(&'a self, rig: &Rig<'a>) -> Result<Vec<RowPartition<'a>>> {
        let placed = zip(self.types()?, &self.partitions).map(|(kind, partition)| {
            Ok(RowPartition {
                kind,
                indices: rig.memory.indices(self.index_dtype, &partition.data)?,
            })
        });
        placed.collect()
    }

    /// The rows, if the partitions are valid.
    pub(crate) fn layout(&self) -> Option<Layout> {
        let types = self.types().ok()?;
        reference::ragged_to_dense_shape(&Shape::UNKNOWN, &shape![], &Shape::UNKNOWN, &types)
            .ok()?;
        let partitions: Vec<_> =
            zip(types, &self.partitions).map(|(kind, it)| (kind, &it.data[..])).collect();
        Layout::read(&partitions, *self.values.shape().first()?)
    }

    /// Sets options for the width that cannot hold, with the sizes that were drawn.
    fn contradict(&mut self, flaw: usize, sizes: &[usize]) {
        let width = sizes[sizes.len() - 1];
        (self.max_width, self.width_multiple) = match flaw {
            0 => (None, Some(0)),
            1 => (width.is_multiple_of(2).then_some(width + 1), Some(width + 2)),
            _ => (Some(width / 2), None),
        };
        self.shape = [sizes, &self.values.shape()[1..]].concat()[..].into();
    }

    fn add_flaw(&mut self, flaw: usize, sizes: &[usize], source: &mut Source) {
        let (dtype, inner) = (self.values.dtype(), self.values.shape()[1..].to_vec());
        let mut request = [sizes, &inner].concat();
        let axis = source.position(request.len());
        match flaw {
            0 => self.values = source.misshapen(&self.values),
            1 => self.default = tensors::zeros(source.dtype_other_than(dtype), &[]),
            2 => self.default = tensors::counting(dtype, &source.bad_default_shape(&inner), 1),
            3 => {
                let mut names = self.partitions.iter().map(|it| it.kind.clone()).collect();
                source.corrupt_types(&mut names);
                let renamed = zip(names, self.partitions.drain(..));
                self.partitions = renamed.map(|(kind, it)| Partition { kind, ..it }).collect();
            }
            4 if source.one_in(2) => drop(request.remove(axis)),
            4 => request.insert(axis, 1),
            5 if !inner.is_empty() => request[sizes.len() + axis % inner.len()] += 1,
            6 => request[axis % sizes.len()] = source.pick(&[1 << 44, 1 << 62, usize::MAX]),
            _ => {
                let level = source.below(self.partitions.len());
                source.corrupt(&mut self.partitions[level].data, self.index_dtype);
                // Partitions are checked even if the result is empty.
                request[0] *= usize::from(!source.one_in(6));
            }
        }
        // Row ids accept any row count above them, so a corrupted one can be valid and enormous.
        let has_row_ids = self.partitions.iter().any(|it| it.kind.parse() == Ok(ValueRowIds));
        if (4..=6).contains(&flaw) || has_row_ids || request.first() == Some(&0) {
            (self.shape, self.max_width, self.width_multiple) = (request[..].into(), None, None);
        }
    }
}

impl Op for RaggedToDense {
    const NAME: &str = "ragged_to_dense";
    const STRETCHES: usize = WIDTH + 1;
    const TAKES_DATA: bool = true;
    type Answer = AnyTensor;

    fn reference(&self, limits: &Limits) -> Result<AnyTensor> {
        let types = self.types()?;
        let data = Splits::new(
            self.index_dtype,
            self.partitions.iter().map(|it| it.data.clone()).collect(),
        )?;
        let partitions: Vec<_> = zip(types, data.levels())
            .map(|(kind, indices)| RowPartition { kind, indices })
            .collect();
        with_view!(self.values, values => {
            Ok(reference::ragged_to_dense(values, &partitions, &self.padding()?, limits)?.into())
        })
    }

    fn optimized(&self, rig: &Rig) -> Result<AnyTensor> {
        let partitions = self.placed_partitions(rig)?;
        with_view!(self.values, values => {
            let default = view_as("default", &self.default)?;
            let padding = self.padding_with(rig.place(&default)?);
            let values = rig.place(&values)?;
            let rows = rig.kernels.validate(&partitions, self.value_count()?)?;
            rig.produce(
                dense_shape(values.shape(), &rows, &padding).ok(),
                |out| rig.kernels.ragged_to_dense_into(values, &rows, &padding, out),
                || rig.kernels.ragged_to_dense(values, &rows, &padding),
            )
        })
    }

    fn generate(source: &mut Source) -> Self {
        source.stretch(Self::STRETCHES);
        let dtype = source.dtype();
        let Ragged { layout, values } = source.ragged(dtype);
        let (natural, inner) = (layout.bounding_sizes(), &values.shape()[1..]);
        let mut sizes = source.dense_sizes(&natural, inner, WIDTH);
        let last = layout.0.len();
        let PaddingOptions { sides, max_width, width_multiple } =
            source.padding_options(natural[last], &mut sizes[last]);
        let shape = if sizes == natural && !source.one_in(3) {
            Shape::UNKNOWN
        } else {
            let axes = zip(&sizes, &natural).chain(zip(inner, inner));
            let is_given = |(axis, (size, natural)): (usize, (&usize, &usize))| {
                let must_be_open = axis == last && max_width.or(width_multiple).is_some();
                (size != natural || (!must_be_open && source.one_in(2))).then_some(*size)
            };
            axes.enumerate()
                .map(is_given)
                .map(|size| size.map_or(Dim::Unknown, |it| Dim::Known(it as u64)))
                .collect()
        };
        let default_shape = source.default_shape(inner);
        let mut op = Self {
            pad_side: sides.pad,
            cut_side: sides.cut,
            max_width,
            width_multiple,
            partitions: partitions_of(&layout, &source.partition_types(layout.0.len())),
            index_dtype: source.index_type(),
            default: source.filler(values.dtype(), &default_shape),
            shape,
            values,
        };
        if let Some(flaw) = source.flaw(13) {
            op.add_flaw(flaw, &sizes, source);
        } else if op.has_options()
            && let Some(flaw) = source.flaw(3)
        {
            op.contradict(flaw, &sizes);
        }
        op
    }

    fn exhaustive() -> Vec<Self> {
        let in_each_type = |ragged: Ragged| {
            PartitionType::ALL.iter().filter(|&&kind| kind != FirstDimSize).map(move |&kind| {
                let row_count = (kind == ValueRowIds).then_some(FirstDimSize);
                let types: Vec<_> =
                    row_count.into_iter().chain(vec![kind; ragged.layout.0.len()]).collect();
                Self::plain(ragged.clone(), &types, Shape::UNKNOWN)
            })
        };
        let mut all = Vec::new();
        for ragged in Layout::all_small().into_iter().map(Ragged::counting) {
            let (levels, default) =
                (ragged.layout.0.len(), tensors::counting(DType::Int32, &[], 9));
            all.extend(in_each_type(ragged.clone()));
            let padded =
                Self { default, ..Self::plain(ragged, &vec![RowSplits; levels], Shape::UNKNOWN) };
            vary!(all, padded, shape in [0, 1, 3].map(|size| vec![size; levels + 1][..].into()));
            let left = Self { pad_side: Side::Left, cut_side: Side::Left, ..padded };
            vary!(all, left, (max_width, width_multiple) in [(Some(1), None), (None, Some(3))]);
        }
        for valid in Ragged::specimens().into_iter().flat_map(in_each_type) {
            vary!(all, valid, partitions in each_changed(&valid.partitions, |it| it.with_each(all_corruptions(&it.data))));
        }
        for values in all_special_values() {
            let special =
                Self::plain(Ragged::holding(values.clone()), &[RowSplits], Shape::UNKNOWN);
            vary!(all, special, default in tensors::scalars(&values));
        }
        all
    }

    fn simpler(&self) -> Vec<Self> {
        simpler::steps(self)
    }

    fn classify(&self, classes: &mut Classes) {
        classes.tensor(&self.values);
        classes.special_default(&self.default);
        classes.index_type(self.index_dtype);
        classes.add_if(self.values.shape().len() > 1, "inner-axes");
        classes.default_rank(Some(self.default.shape().len()), Some(self.values.shape().len()));
        classes.sides(self.sides());
        classes.add_if(self.has_options(), "padding-options");
        classes.add_if(self.max_width.is_some(), "max-width");
        classes.add_if(self.width_multiple.is_some(), "width-multiple");
        for kind in self.types().unwrap_or_default() {
            classes.add(format!("partition:{kind}"));
        }
        if let Some(layout) = self.layout() {
            classes.layout(&layout);
            classes.resizing(&layout, self.shape.dims().unwrap_or_default());
        }
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        // Row ids are valid under any row count, even one that no list of rows can hold.
        let has_vast_row_count = || {
            self.partitions.windows(2).any(|pair| {
                let is_vast = |&index: &i64| index > MAX_ROWS as i64;
                pair[1].kind.parse() == Ok(ValueRowIds) && pair[0].data.iter().any(is_vast)
            })
        };
        [&self.values, &self.default].into_iter().all(|it| capabilities.takes_tensor(it))
            && capabilities.index_dtypes.contains(&self.index_dtype)
            && capabilities.takes_partitions(self.partitions.iter().map(|it| &it.kind))
            && capabilities
                .takes_corner(|| refusal == Some(&Error::NoLevels) || has_vast_row_count())
    }

    fn laws(&self, answer: Option<&AnyTensor>) -> Law {
        let Some(dense) = answer else { return Ok(()) };
        let [values, default] = [&self.values, &self.default].map(|it| Shape::from(it.shape()));
        let request = crate::laws::erased(&self.shape);
        let inferred = reference::ragged_to_dense_shape(
            &values,
            &default,
            &request,
            &self.types().unwrap_or_default(),
        );
        require(
            inferred.is_ok_and(|it| refines(&dense.shape().into(), &it)),
            "the result fits its inferred shape",
        )?;

        let Some(layout) = self.layout().filter(|_| tensors::count(dense) <= MAX_LAW_CELLS) else {
            return Ok(());
        };
        let partitions = partitions_of(&layout, &vec![RowSplits; layout.0.len()]);
        let from_splits = Self { partitions, ..self.clone() }.reference(&LAW_LIMITS);
        require(
            from_splits.as_ref() == Ok(dense),
            "every partition type gives what row splits do",
        )?;
        if layout.0.len() == 1
            && dense.shape()[0] == layout.count_at(0)
            && self.sides() == Sides::LEFT
        {
            // Reversing all the values reverses the rows and their order.
            let backwards = Layout(vec![layout.0[0].iter().rev().copied().collect()]);
            let mirror = Self {
                values: tensors::reversed(&self.values, 0),
                partitions: partitions_of(&backwards, &[RowSplits]),
                pad_side: Side::Right,
                cut_side: Side::Right,
                ..self.clone()
            };
            let mirrored = mirror
                .reference(&LAW_LIMITS)
                .map(|it| tensors::reversed(&tensors::reversed(&it, 0), 1));
            require(mirrored.as_ref() == Ok(dense), "the left is the mirror image of the right")?;
        }
        let is_cut =
            zip(dense.shape(), layout.bounding_sizes()).any(|(&size, natural)| size < natural);
        let inverse = DenseToRagged {
            dense: dense.clone(),
            splits: layout.splits(),
            index_dtype: IndexType::Int64,
            pad_side: self.pad_side,
            cut_side: self.cut_side,
        };
        require(
            is_cut || inverse.reference(&LAW_LIMITS).as_ref() == Ok(&self.values),
            "unpadding gives the values back",
        )
    }

    fn sketch(&self) -> Option<String> {
        Some(render::rows(&self.layout()?, &self.values))
    }

    fn huge() -> Option<Huge> {
        let ragged = huge::ragged();
        let (values, splits) = (huge::bytes_of(&ragged.values), ragged.layout.splits().remove(0));
        let shape = vec![splits.len() - 1, huge::WIDTH];
        let mut op = Self::plain(ragged, &[RowSplits], shape[..].into());
        op.default = tensors::shaped(&[], vec![u8::MAX]);
        Some(Huge::new(op, shape, move |row, cells| {
            let kept = &values[splits[row] as usize..splits[row + 1] as usize];
            cells.fill(u8::MAX);
            cells[..kept.len()].copy_from_slice(kept);
        }))
    }
}
