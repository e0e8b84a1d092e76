//! Padding.

pub mod arguments;

use std::iter::zip;

use jagcheck_reference::ragged_to_dense as reference;
use jagcheck_reference::shape::refines;
use jagcheck_types::PartitionType::{self, FirstDimSize, RowSplits, ValueRowIds};
use jagcheck_types::{
    AnyTensor, DType, Dim, Error, IndexType, Limits, Result, RowPartition, Shape, Side, Sides,
    Splits, with_view,
};

use self::arguments::{Partition, RaggedToDense, partitions_of};
use crate::model::call::Call;
use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::model::shown::Shown;
use crate::op::generate::partition::PaddingOptions;
use crate::op::generate::ragged::all_corruptions;
use crate::op::generate::source::Source;
use crate::op::generate::values::all_special_values;
use crate::op::huge::{self, Huge};
use crate::op::interface::Op;
use crate::op::laws::{LAW_LIMITS, Law, MAX_LAW_CELLS, erased, require};
use crate::op::ragged::{MAX_ROWS, Ragged, RowLayout};
use crate::op::simplify::each_changed;
use crate::op::tensors;
use crate::ops::built_in::{AskReference, BuiltIn, built_in, vary};
use crate::ops::dense_to_ragged::DenseToRagged;

const WIDTH: usize = Ragged::LONG_SIZES;

impl RaggedToDense {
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

impl Op for BuiltIn<RaggedToDense> {
    type Input = RaggedToDense;
    type Answer = AnyTensor;

    fn name(&self) -> &str {
        "ragged_to_dense"
    }

    fn profile(&self) -> Profile {
        Profile {
            has_padding_options: true,
            classes: &["max-width", "width-multiple"],
            ..Profile::of_data(WIDTH + 1)
        }
    }

    fn reference(&self, args: &RaggedToDense, limits: &Limits) -> Result<AnyTensor> {
        let types = args.types()?;
        let data = Splits::new(
            args.index_dtype,
            args.partitions.iter().map(|it| it.data.clone()).collect(),
        )?;
        let partitions: Vec<_> = zip(types, data.levels())
            .map(|(kind, indices)| RowPartition { kind, indices })
            .collect();
        with_view!(args.values, values => {
            Ok(reference::ragged_to_dense(values, &partitions, &args.padding()?, limits)?.into())
        })
    }

    fn generate(&self, source: &mut Source) -> RaggedToDense {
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
        let mut op = RaggedToDense {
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

    fn exhaustive(&self) -> Vec<RaggedToDense> {
        let in_each_type = |ragged: Ragged| {
            PartitionType::ALL.iter().filter(|&&kind| kind != FirstDimSize).map(move |&kind| {
                let row_count = (kind == ValueRowIds).then_some(FirstDimSize);
                let types: Vec<_> =
                    row_count.into_iter().chain(vec![kind; ragged.layout.0.len()]).collect();
                RaggedToDense::plain(ragged.clone(), &types, Shape::UNKNOWN)
            })
        };
        let mut all = Vec::new();
        for ragged in RowLayout::all_small().into_iter().map(Ragged::counting) {
            let (levels, default) =
                (ragged.layout.0.len(), tensors::counting(DType::Int32, &[], 9));
            all.extend(in_each_type(ragged.clone()));
            let padded = RaggedToDense {
                default,
                ..RaggedToDense::plain(ragged, &vec![RowSplits; levels], Shape::UNKNOWN)
            };
            vary!(all, padded, shape in [0, 1, 3].map(|size| vec![size; levels + 1][..].into()));
            let left = RaggedToDense { pad_side: Side::Left, cut_side: Side::Left, ..padded };
            vary!(all, left, (max_width, width_multiple) in [(Some(1), None), (None, Some(3))]);
        }
        for valid in Ragged::specimens().into_iter().flat_map(in_each_type) {
            vary!(all, valid, partitions in each_changed(&valid.partitions, |it| it.with_each(all_corruptions(&it.data))));
        }
        for values in all_special_values() {
            let special =
                RaggedToDense::plain(Ragged::holding(values.clone()), &[RowSplits], Shape::UNKNOWN);
            vary!(all, special, default in tensors::scalars(&values));
        }
        all
    }

    fn simpler(&self, args: &RaggedToDense) -> Vec<RaggedToDense> {
        arguments::steps(args)
    }

    fn classify(&self, args: &RaggedToDense, classes: &mut Classes) {
        classes.tensor(&args.values);
        classes.special_default(&args.default);
        classes.index_type(args.index_dtype);
        classes.add_if(args.values.shape().len() > 1, "inner-axes");
        classes.default_rank(Some(args.default.shape().len()), Some(args.values.shape().len()));
        classes.sides(args.sides());
        classes.add_if(args.has_options(), "padding-options");
        classes.add_if(args.max_width.is_some(), "max-width");
        classes.add_if(args.width_multiple.is_some(), "width-multiple");
        for kind in args.types().unwrap_or_default() {
            classes.add(format!("partition:{kind}"));
        }
        if let Some(layout) = args.layout() {
            classes.layout(&layout);
            classes.resizing(&layout, args.shape.dims().unwrap_or_default());
        }
    }

    fn is_within(
        &self,
        args: &RaggedToDense,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        // Row ids are valid under any row count, even one that no list of rows can hold.
        let has_vast_row_count = || {
            args.partitions.windows(2).any(|pair| {
                let is_vast = |&index: &i64| index > MAX_ROWS as i64;
                pair[1].kind.parse() == Ok(ValueRowIds) && pair[0].data.iter().any(is_vast)
            })
        };
        [&args.values, &args.default].into_iter().all(|it| capabilities.takes_tensor(it))
            && capabilities.index_dtypes.contains(&args.index_dtype)
            && capabilities.takes_partitions(args.partitions.iter().map(|it| &it.kind))
            && capabilities
                .takes_corner(|| refusal == Some(&Error::NoLevels) || has_vast_row_count())
    }

    fn laws(&self, args: &RaggedToDense, answer: Option<&AnyTensor>) -> Law {
        let Some(dense) = answer else { return Ok(()) };
        let [values, default] = [&args.values, &args.default].map(|it| Shape::from(it.shape()));
        let request = erased(&args.shape);
        let inferred = reference::ragged_to_dense_shape(
            &values,
            &default,
            &request,
            &args.types().unwrap_or_default(),
        );
        require(
            inferred.is_ok_and(|it| refines(&dense.shape().into(), &it)),
            "the result fits its inferred shape",
        )?;

        let Some(layout) = args.layout().filter(|_| tensors::count(dense) <= MAX_LAW_CELLS) else {
            return Ok(());
        };
        let partitions = partitions_of(&layout, &vec![RowSplits; layout.0.len()]);
        let from_splits = RaggedToDense { partitions, ..args.clone() }.reference(&LAW_LIMITS);
        require(
            from_splits.as_ref() == Ok(dense),
            "every partition type gives what row splits do",
        )?;
        if layout.0.len() == 1
            && dense.shape()[0] == layout.count_at(0)
            && args.sides() == Sides::LEFT
        {
            // Reversing all the values reverses the rows and their order.
            let backwards = RowLayout(vec![layout.0[0].iter().rev().copied().collect()]);
            let mirror = RaggedToDense {
                values: tensors::reversed(&args.values, 0),
                partitions: partitions_of(&backwards, &[RowSplits]),
                pad_side: Side::Right,
                cut_side: Side::Right,
                ..args.clone()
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
            pad_side: args.pad_side,
            cut_side: args.cut_side,
        };
        require(
            is_cut || inverse.reference(&LAW_LIMITS).as_ref() == Ok(&args.values),
            "unpadding gives the values back",
        )
    }

    fn describe(&self, args: &RaggedToDense) -> Vec<(String, Shown)> {
        let lists = args.layout().map(|layout| Shown::rows(&layout, &args.values));
        Shown::fields_after_lists(args, lists)
    }
}

pub fn huge() -> Huge<Call> {
    let ragged = huge::ragged();
    let (values, splits) = (huge::bytes_of(&ragged.values), ragged.layout.splits().remove(0));
    let shape = vec![splits.len() - 1, huge::WIDTH];
    let mut op = RaggedToDense::plain(ragged, &[RowSplits], shape[..].into());
    op.default = tensors::shaped(&[], vec![u8::MAX]);
    Huge::new(Call::new(built_in::<RaggedToDense>(), op), shape, move |row, cells| {
        let kept = &values[splits[row] as usize..splits[row + 1] as usize];
        cells.fill(u8::MAX);
        cells[..kept.len()].copy_from_slice(kept);
    })
}
