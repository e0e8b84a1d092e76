//! The input classes of arithmetic, and its corner cases.

use jagcheck_reference::arithmetic::{Format, read_floats};

use crate::model::classes::Classes;
use crate::ops::arithmetic::operands::{Axis, Operands};
use crate::spec::generate::extents::Extent;

/// Those that no other op has.
pub const NAMES: &[&str] = &[
    "causal",
    "fractions",
    "grouped-heads",
    "inner>32",
    "inner>1024",
    "inner>65535",
    "integer-overflow",
    "large-values",
    "last-row-empty",
    "more-keys",
    "more-queries",
    "negative-infinity",
    "no-key",
    "reduction:max",
    "reduction:mean",
    "reduction:min",
    "reduction:sum",
    "scaled",
    "several-rows",
    "window",
];

/// Past this, e to a number leaves float32.
const LARGE: f64 = 88.0;

impl Operands {
    pub fn classify(&self, axes: &[&[Axis]], classes: &mut Classes) {
        classes.index_type(self.index_dtype);
        for tensor in &self.tensors {
            classes.tensor(tensor);
            if Format::of(tensor.dtype()).is_some() {
                let numbers = read_floats(tensor);
                let mut finite = numbers.iter().filter(|it| it.is_finite());
                classes.add_if(finite.clone().any(|it| it.abs() > LARGE), "large-values");
                classes.add_if(finite.any(|it| it.fract() != 0.0), "fractions");
                classes.add_if(numbers.contains(&f64::NEG_INFINITY), "negative-infinity");
            }
        }
        let Some(layouts) = self.layouts(axes) else { return };
        for layout in &layouts {
            classes.layout(layout);
            classes.add_if(layout.0[0].len() > 1, "several-rows");
            classes.add_if(layout.0[0].last() == Some(&0), "last-row-empty");
        }
        for (axis, size) in self.inner_sizes(axes) {
            classes.add_if(axis == Axis::Inner, "inner-axes");
            classes.add_if(size == 0, "zero-size");
            classes.size("inner", size);
        }
    }

    /// For valid operands. A kernel may be written for at least one row and no empty axis, and a
    /// slow one is not kept waiting on long rows.
    pub fn is_corner(&self, axes: &[&[Axis]]) -> bool {
        let is_long = |pair: &[i64]| pair[1] - pair[0] > Extent::LENGTH.most[0] as i64;
        self.offsets[0].len() == 1
            || self.inner_sizes(axes).any(|(_, size)| size == 0)
            || self.offsets.iter().any(|offsets| offsets.windows(2).any(is_long))
    }

    fn inner_sizes(&self, axes: &[&[Axis]]) -> impl Iterator<Item = (Axis, usize)> {
        self.sizes(axes).filter(|(axis, _)| matches!(axis, Axis::Size(_) | Axis::Inner))
    }
}
