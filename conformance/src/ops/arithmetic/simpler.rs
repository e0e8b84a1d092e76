//! The steps that make the operands of arithmetic simpler.

use jagcheck_reference::arithmetic::{Format, read_floats, write_floats};
use jagcheck_types::{AnyTensor, DType, IndexType};

use crate::ops::arithmetic::operands::{Axis, Operands};
use crate::ops::vary::vary;
use crate::spec::bits::read_integers;
use crate::spec::row_layout::RowLayout;
use crate::spec::simplify::{each_changed, plainer, removals, simpler_numbers, thinner};
use crate::spec::tensors::{count, from_lanes};

/// A tensor of more elements is only made plainer as a whole, or in runs.
const MAX_ELEMENTS_ONE_BY_ONE: usize = 48;

impl Operands {
    /// In float32, or with fewer rows, items or inner elements.
    pub fn smaller(&self, axes: &[&[Axis]]) -> Vec<Self> {
        // float32 is first: a fault that shows there too is not one of precision.
        let mut steps = Vec::new();
        let widened = self.tensors.iter().map(as_float32).collect::<Option<Vec<_>>>();
        vary!(steps, self, tensors in widened.filter(|it| *it != self.tensors));
        match self.layouts(axes) {
            Some(layouts) => steps.extend(self.cut(axes, &layouts)),
            None => {
                vary!(steps, self, offsets in each_changed(&self.offsets, |it| simpler_numbers(it)));
                vary!(steps, self, tensors in each_changed(&self.tensors, |it| thinner(it, 0)));
            }
        }
        steps
    }

    /// With plainer numbers.
    pub fn plainer(&self) -> Vec<Self> {
        let mut steps = Vec::new();
        vary!(steps, self, tensors in each_changed(&self.tensors, plainer_numbers));
        let is_narrow = self.index_dtype == IndexType::Int32;
        vary!(steps, self, index_dtype in is_narrow.then_some(IndexType::Int64));
        steps
    }

    fn cut(&self, axes: &[&[Axis]], layouts: &[RowLayout]) -> Vec<Self> {
        let rows = removals(layouts[0].count_at(0)).into_iter();
        let mut steps: Vec<_> = rows.map(|rows| self.without_rows(axes, layouts, rows)).collect();

        // Lists that are alike are also cut together, and so stay alike.
        let lists: Vec<_> = layouts.iter().enumerate().collect();
        let are_alike = lists.len() > 1 && layouts.iter().all(|it| *it == layouts[0]);
        for group in are_alike.then_some(&lists[..]).into_iter().chain(lists.chunks(1)) {
            steps.extend(removals(group[0].1.value_count()).into_iter().map(|items| {
                group.iter().fold(self.clone(), |it, &list| it.pruned(axes, list, 1, items.clone()))
            }));
        }

        let mut named = Vec::new();
        for (axis, size) in self.sizes(axes) {
            if matches!(axis, Axis::Size(_)) && !named.contains(&axis) {
                named.push(axis);
                let ranges = removals(size).into_iter().filter(|range| range.len() < size);
                steps.extend(ranges.map(|range| self.clone().without(axes, axis, range)));
            }
        }
        if axes[0].contains(&Axis::Inner) {
            vary!(steps, self, tensors in each_changed(&self.tensors, |it| thinner(it, 1)));
        }
        steps
    }
}

fn as_float32(tensor: &AnyTensor) -> Option<AnyTensor> {
    let numbers = match read_integers(tensor) {
        Some(integers) => integers.into_iter().map(|it| it as f64).collect(),
        None => Format::of(tensor.dtype()).map(|_| read_floats(tensor))?,
    };
    Some(write_floats(DType::Float32, tensor.shape(), numbers.into_iter()))
}

/// Each is less complex than the tensor, so these steps end.
fn plainer_numbers(tensor: &AnyTensor) -> Vec<AnyTensor> {
    if Format::of(tensor.dtype()).is_none() {
        let ones = from_lanes(tensor.dtype(), tensor.shape(), &mut || 1);
        let counted =
            plainer(&[tensor]).into_iter().flatten().filter(|it| it.dtype() == ones.dtype());
        return if *tensor == ones {
            Vec::new()
        } else {
            [ones.clone()].into_iter().chain(counted).collect()
        };
    }
    let (numbers, count) = (read_floats(tensor), count(tensor));
    let changes: [fn(f64) -> f64; 6] = [
        |_| 0.0,
        |_| 1.0,
        f64::signum,
        f64::round,
        |number| format!("{number:.0e}").parse().unwrap_or(number),
        |number| format!("{number:.2e}").parse().unwrap_or(number),
    ];
    let mut ranges = removals(count);
    ranges.retain(|range| count <= MAX_ELEMENTS_ONE_BY_ONE || range.len() >= count / 8);
    if (33..=MAX_ELEMENTS_ONE_BY_ONE).contains(&count) {
        ranges.extend((1..count - 1).map(|at| at..at + 1));
    }
    let mut plainer = Vec::new();
    for range in ranges {
        let before = complexity(&numbers[range.clone()]);
        for change in changes {
            let part = numbers[range.clone()].iter().map(|&number| change(number));
            let part = read_floats(&write_floats(tensor.dtype(), &[range.len()], part));
            if complexity(&part) < before {
                let whole = [&numbers[..range.start], &part, &numbers[range.end..]].concat();
                plainer.push(write_floats(tensor.dtype(), tensor.shape(), whole.into_iter()));
            }
        }
    }
    plainer.dedup();
    plainer
}

/// About how hard the numbers are to read.
pub fn complexity(numbers: &[f64]) -> usize {
    let of_one = |&number: &f64| match number {
        _ if !number.is_finite() => 1000,
        _ if number.to_bits() == 0 => 0,
        _ => {
            let bits = 53 - (number.to_bits() | 1 << 52).trailing_zeros() as usize;
            let is_whole = number.fract() == 0.0;
            bits + usize::from(number != 1.0)
                + usize::from(number.abs() != 1.0)
                + 60 * usize::from(!is_whole)
        }
    };
    numbers.iter().map(of_one).sum()
}
