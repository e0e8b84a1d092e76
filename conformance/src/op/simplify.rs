//! The steps by which ops make their arguments simpler. Each list has the boldest step first.

use std::fmt::Debug;
use std::ops::Range;

use jagcheck_types::{AnyTensor, DType, Dim, IndexType, Nest, RaggedVariant, Shape, Splits};

use crate::model::case::{Case, Setup};
use crate::op::generate::source::Source;
use crate::op::ragged::{Ragged, RowLayout};
use crate::op::tensors::{self, counting, without};

/// Ranges to take out of `length` items: of each size the first, the last and a few between.
pub fn removals(length: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut size = length;
    while size > 0 {
        let starts = (0..length - size).step_by(size);
        ranges.push(length - size..length);
        ranges
            .extend(starts.take(if length / size <= 32 { 32 } else { 1 }).map(|at| at..at + size));
        size /= 2;
    }
    ranges
}

/// The list with some of its items gone.
pub fn shorter<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let without = |range: Range<usize>| [&items[..range.start], &items[range.end..]].concat();
    removals(items.len()).into_iter().map(without).collect()
}

/// The list with one of its first items replaced, in each way that `changed` gives.
pub fn each_changed<T: Clone>(items: &[T], changed: impl Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let mut lists = Vec::new();
    for (at, item) in items.iter().enumerate().take(24) {
        lists.extend(
            changed(item).into_iter().map(|it| [&items[..at], &[it], &items[at + 1..]].concat()),
        );
    }
    lists
}

/// Numbers nearer 0, by steps that halve, so a threshold is found in logarithmic time.
pub fn smaller(number: i64) -> Vec<i64> {
    let steps = std::iter::successors(Some(number), |step| Some(step / 2));
    steps.take_while(|&step| step != 0).map(|step| number - step).collect()
}

/// The list with fewer numbers, or with one of them nearer 0.
pub fn simpler_numbers(numbers: &[i64]) -> Vec<Vec<i64>> {
    [shorter(numbers), each_changed(numbers, |&number| smaller(number))].concat()
}

pub fn simpler_dim(dim: &Dim) -> Vec<Dim> {
    match dim {
        Dim::Known(size) => {
            let sizes = smaller(i64::try_from(*size).unwrap_or(i64::MAX));
            sizes.into_iter().map(|size| Dim::Known(size as u64)).collect()
        }
        Dim::Unknown => vec![Dim::Known(1)],
        Dim::Named(_) => vec![Dim::Known(1), Dim::Unknown],
    }
}

pub fn simpler_shapes(shape: &Shape) -> Vec<Shape> {
    let dims = shape.dims().unwrap_or_default();
    shorter(dims).into_iter().chain(each_changed(dims, simpler_dim)).map(Shape::from_iter).collect()
}

/// Two shapes with the same axes gone from both, or one of them simpler.
pub fn simpler_shape_pairs(a: &Shape, b: &Shape) -> Vec<(Shape, Shape)> {
    let mut pairs = Vec::new();
    if let Some((a, b)) = a.dims().zip(b.dims()).filter(|(a, b)| a.len() == b.len()) {
        let both = shorter(a).into_iter().zip(shorter(b));
        pairs.extend(both.map(|(a, b)| (Shape::from_iter(a), Shape::from_iter(b))));
    }
    pairs.extend(simpler_shapes(a).into_iter().map(|a| (a, b.clone())));
    pairs.extend(simpler_shapes(b).into_iter().map(|b| (a.clone(), b)));
    pairs
}

/// The tensors with their values replaced by 1, 2, 3 and on: as int32, or in their own dtype.
pub fn plainer(all: &[&AnyTensor]) -> Vec<Vec<AnyTensor>> {
    let recount = |dtype: Option<DType>| {
        let mut next = 1;
        let recounted = all.iter().map(|tensor| {
            let first = next;
            next += tensors::count(tensor) as u64;
            counting(dtype.unwrap_or(tensor.dtype()), tensor.shape(), first)
        });
        recounted.collect::<Vec<_>>()
    };
    let (as_int32, as_they_are) = (recount(Some(DType::Int32)), recount(None));
    // Of a pair, such as values and their padding, a failure may need the elements of only one.
    let one_of_two = (0..all.len()).filter(|_| all.len() == 2).map(|at| {
        let mut pair: Vec<_> = all.iter().copied().cloned().collect();
        pair[at] = as_they_are[at].clone();
        pair
    });
    let steps = [as_int32, as_they_are.clone()].into_iter().chain(one_of_two);
    steps.filter(|it| !it.iter().eq(all.iter().copied())).collect()
}

/// The tensor with less of an axis from `first_axis` on, or without one.
pub fn thinner(tensor: &AnyTensor, first_axis: usize) -> Vec<AnyTensor> {
    let mut thinner = Vec::new();
    for axis in first_axis..tensor.shape().len() {
        thinner.extend(without_axis(tensor, axis));
        let ranges = removals(tensor.shape()[axis]).into_iter();
        thinner.extend(ranges.map(|range| without(tensor, axis, range)));
    }
    thinner
}

/// The tensor's first slice along `axis`, if it has one.
pub fn without_axis(tensor: &AnyTensor, axis: usize) -> Option<AnyTensor> {
    let mut shape = tensor.shape().to_vec();
    (shape.remove(axis) > 0).then(|| tensors::reshaped(&tensors::only(tensor, axis, 0..1), &shape))
}

/// The tensor simpler on the axes other than `axis`, each with where that axis then is.
pub fn thinner_around(tensor: &AnyTensor, axis: usize) -> Vec<(AnyTensor, i64)> {
    let mut thinner = Vec::new();
    for other in (0..tensor.shape().len()).filter(|&other| other != axis) {
        let moved = (axis - usize::from(other < axis)) as i64;
        thinner.extend(without_axis(tensor, other).map(|tensor| (tensor, moved)));
        let ranges = removals(tensor.shape()[other]).into_iter();
        thinner.extend(ranges.map(|range| (without(tensor, other, range), axis as i64)));
    }
    thinner
}

/// The axis that `axis` means, if there is one.
pub fn resolved(axis: i64, rank: usize) -> Option<usize> {
    (-(rank as i64)..rank as i64).contains(&axis).then(|| axis.rem_euclid(rank as i64) as usize)
}

/// A simpler layout, and how it was reached.
pub struct Pruned {
    pub layout: RowLayout,
    pub removed_values: Range<usize>,
    /// The outermost level is gone, and with it the first axis of the dense form.
    pub lost_level: bool,
}

pub fn pruned(layout: &RowLayout) -> Vec<Pruned> {
    let mut steps = Vec::new();
    if layout.0.len() > 1 {
        let layout = RowLayout(layout.0[1..].to_vec());
        steps.push(Pruned { layout, removed_values: 0..0, lost_level: true });
    }
    for depth in 0..=layout.0.len() {
        steps.extend(removals(layout.count_at(depth)).into_iter().map(|range| {
            let (layout, removed_values) = layout.without(depth, range);
            Pruned { layout, removed_values, lost_level: false }
        }));
    }
    steps
}

/// Levels of indices that need not be valid, with one gone or one simpler.
pub fn simpler_levels(levels: &[Vec<i64>]) -> Vec<Vec<Vec<i64>>> {
    [shorter(levels), each_changed(levels, |level| simpler_numbers(level))].concat()
}

/// Variants that stay alike, since the same step is taken in each.
pub fn simpler_alike(variants: &[RaggedVariant]) -> Vec<Vec<RaggedVariant>> {
    let steps: Vec<_> = variants.iter().map(smaller_variants).collect();
    let shared = steps.iter().map(Vec::len).min().unwrap_or(0);
    let mut lists: Vec<Vec<_>> =
        (0..shared).map(|step| steps.iter().map(|steps| steps[step].clone()).collect()).collect();
    for values in plainer(&variants.iter().map(|it| &it.values).collect::<Vec<_>>()) {
        lists.push(
            values
                .into_iter()
                .zip(variants)
                .map(|(values, it)| RaggedVariant::new(values, it.splits.clone()))
                .collect(),
        );
    }
    lists
}

pub fn simpler_variants(variant: &RaggedVariant) -> Vec<RaggedVariant> {
    simpler_alike(std::slice::from_ref(variant)).into_iter().flatten().collect()
}

/// The variant with less structure, and what remains of its values.
pub fn smaller_variants(variant: &RaggedVariant) -> Vec<RaggedVariant> {
    let (values, index_type) = (&variant.values, variant.splits.index_type());
    let with_values = |values| RaggedVariant::new(values, variant.splits.clone());
    let mut smaller: Vec<_> = match RowLayout::of_variant(variant) {
        Some(layout) => {
            let prune =
                |it: Pruned| it.layout.variant(without(values, 0, it.removed_values), index_type);
            let thinner = thinner(values, 1).into_iter().map(with_values);
            pruned(&layout).into_iter().map(prune).chain(thinner).collect()
        }
        None => {
            let splits = simpler_levels(&variant.splits.to_vecs()).into_iter();
            let splits = splits.filter_map(|levels| Splits::new(index_type, levels).ok());
            let thinner = thinner(values, 0).into_iter().map(with_values);
            splits.map(|splits| RaggedVariant::new(values.clone(), splits)).chain(thinner).collect()
        }
    };
    if index_type == IndexType::Int32 {
        smaller.push(RaggedVariant::new(values.clone(), variant.splits.to_vecs()));
    }
    smaller
}

/// The nest replaced by a child, with a child gone, or with a child simpler.
///
/// Dict entries are taken in sorted order, so that like nests list like steps.
pub fn simpler_nests(nest: &Nest<AnyTensor>) -> Vec<Nest<AnyTensor>> {
    /// Deeper parts come within reach as the containers around them go.
    fn within(nest: &Nest<AnyTensor>, reach: usize) -> Vec<Nest<AnyTensor>> {
        let (keys, children): (Vec<&String>, Vec<Nest<AnyTensor>>) = match nest {
            _ if reach == 0 => return Vec::new(),
            Nest::Leaf(_) => return Vec::new(),
            Nest::List(items) | Nest::Tuple(items) => (Vec::new(), items.clone()),
            Nest::Dict(entries) => entries.iter().map(|(key, value)| (key, value.clone())).unzip(),
        };
        let replaced = |at: usize, child: Option<Nest<AnyTensor>>| {
            let (mut keys, mut children) = (keys.clone(), children.clone());
            if child.is_none() && at < keys.len() {
                keys.remove(at);
            }
            children.splice(at..=at, child);
            match nest {
                Nest::Dict(_) => Nest::dict(keys.into_iter().zip(children)),
                Nest::Tuple(_) => Nest::Tuple(children),
                _ => Nest::List(children),
            }
        };
        let mut order: Vec<usize> = (0..children.len()).collect();
        order.sort_by_key(|&at| keys.get(at));
        let mut steps: Vec<_> = order.iter().map(|&at| children[at].clone()).collect();
        steps.extend(order.iter().map(|&at| replaced(at, None)));
        for &at in &order {
            steps.extend(
                within(&children[at], reach - 1).into_iter().map(|it| replaced(at, Some(it))),
            );
        }
        steps
    }
    within(nest, 5)
}

/// The nests with their leaves replaced by the int32 scalars 1, 2, 3 and on, unless they are.
pub fn numbered(nests: &[Nest<AnyTensor>]) -> Option<Vec<Nest<AnyTensor>>> {
    fn number(nest: &Nest<AnyTensor>, last: &mut u64) -> Nest<AnyTensor> {
        match nest {
            Nest::List(items) => Nest::List(items.iter().map(|it| number(it, last)).collect()),
            Nest::Tuple(items) => Nest::Tuple(items.iter().map(|it| number(it, last)).collect()),
            Nest::Dict(entries) => {
                Nest::dict(entries.iter().map(|(key, it)| (key, number(it, last))))
            }
            Nest::Leaf(_) => {
                *last += 1;
                Nest::Leaf(counting(DType::Int32, &[], *last))
            }
        }
    }
    let mut last = 0;
    Some(nests.iter().map(|nest| number(nest, &mut last)).collect())
        .filter(|it: &Vec<_>| it != nests)
}

/// The case with a plainer setup, or with simpler arguments.
pub fn simpler_cases(case: &Case) -> Vec<Case> {
    let with = |call, setup| Case::new(case.id.clone(), call, setup);
    let (own, plain) = (case.setup, Setup::default());
    let setups = [
        plain,
        Setup { placement: own.placement, ..plain },
        Setup { placement: plain.placement, ..own },
    ];
    let setups = setups
        .into_iter()
        .filter(|setup| *setup != own)
        .map(|setup| with(case.call.clone(), setup));
    let calls = case.call.0.simpler().into_iter().map(|call| with(call, own));
    setups.chain(calls).collect()
}

/// A value that can be drawn at random, and made simpler a step at a time.
///
/// Each has a proptest strategy, and is `Arbitrary` inside [`Drawn`](crate::fuzz::Drawn).
pub trait Structure: Clone + Debug + 'static {
    /// Draws one.
    fn draw(source: &mut Source) -> Self;

    /// Values that are each one step simpler, boldest step first.
    fn simpler(&self) -> Vec<Self>;
}

impl Structure for Shape {
    fn draw(source: &mut Source) -> Self {
        source.shape()
    }

    fn simpler(&self) -> Vec<Self> {
        simpler_shapes(self)
    }
}

impl Structure for AnyTensor {
    fn draw(source: &mut Source) -> Self {
        let size = source.size(0, 6);
        source.dense(size, 1, 2).0
    }

    fn simpler(&self) -> Vec<Self> {
        thinner(self, 0).into_iter().chain(plainer(&[self]).into_iter().flatten()).collect()
    }
}

impl Structure for RowLayout {
    fn draw(source: &mut Source) -> Self {
        source.layout(usize::MAX)
    }

    fn simpler(&self) -> Vec<Self> {
        pruned(self).into_iter().map(|step| step.layout).collect()
    }
}

impl Structure for Ragged {
    fn draw(source: &mut Source) -> Self {
        let dtype = source.dtype();
        source.ragged(dtype)
    }

    fn simpler(&self) -> Vec<Self> {
        let Self { layout, values } = self;
        let fewer_rows = pruned(layout).into_iter().map(|step| Self {
            values: tensors::without(values, 0, step.removed_values),
            layout: step.layout,
        });
        let simpler_values =
            thinner(values, 1).into_iter().chain(plainer(&[values]).into_iter().flatten());
        fewer_rows
            .chain(simpler_values.map(|values| Self { layout: layout.clone(), values }))
            .collect()
    }
}

impl Structure for Nest<AnyTensor> {
    fn draw(source: &mut Source) -> Self {
        source.nest()
    }

    fn simpler(&self) -> Vec<Self> {
        let numbered = numbered(std::slice::from_ref(self)).unwrap_or_default();
        simpler_nests(self).into_iter().chain(numbered).collect()
    }
}
