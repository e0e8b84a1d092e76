//! Stacks of partition types, and the sizes of a ragged tensor's dense form.

use jagcheck_types::PartitionType::{self, *};
use jagcheck_types::{Side, Sides, with_element};

use crate::op::generate::source::{Aim, Source};

/// What padding can be asked beyond what TensorFlow's can.
#[derive(Default)]
pub struct PaddingOptions {
    pub sides: Sides,
    pub max_width: Option<usize>,
    pub width_multiple: Option<usize>,
}

impl Source<'_> {
    /// Types for this many ragged levels, in an order that is allowed.
    pub fn partition_types(&mut self, levels: usize) -> Vec<PartitionType> {
        let taken = &self.capabilities.partition_types;
        let mut options =
            vec![RowSplits, RowSplits, RowSplits, RowLengths, RowStarts, RowLimits, ValueRowIds];
        options.retain(|kind| taken.contains(kind));
        let mut types = Vec::new();
        for _ in 0..levels {
            let kind = self.pick(&options);
            if kind == ValueRowIds && types.last() == Some(&RowStarts) {
                types.pop();
                types.push(RowLimits);
            }
            types.push(kind);
        }
        if types.first() == Some(&ValueRowIds) || (self.one_in(8) && taken.contains(&FirstDimSize))
        {
            types.insert(0, FirstDimSize);
        }
        types
    }

    /// Changes the names of partition types, most often into an order that is not allowed.
    pub(crate) fn corrupt_types(&mut self, names: &mut Vec<String>) {
        let at = self.position(names.len());
        match self.below(6) {
            0 => names.truncate(usize::from(names[0] == FirstDimSize.to_string())),
            1 => names[at] = self.pick(&["row_splits", "UNIFORM_ROW_LENGTH", ""]).into(),
            2 => names[at] = FirstDimSize.to_string(),
            3 => names[0] = ValueRowIds.to_string(),
            4 if at > 0 => names[at - 1..=at]
                .clone_from_slice(&[RowStarts, ValueRowIds].map(|it| it.to_string())),
            _ => names[at] = self.pick(PartitionType::ALL).to_string(),
        }
    }

    /// The size of each outer and ragged axis: `natural`, or perhaps cut or padded.
    ///
    /// `width` is the place that makes the last of them long.
    pub(crate) fn dense_sizes(
        &mut self,
        natural: &[usize],
        inner: &[usize],
        width: usize,
    ) -> Vec<usize> {
        let mut sizes = natural.to_vec();
        if self.below(3) > 0 {
            for size in &mut sizes {
                *size = match self.below(16) {
                    8..11 if self.may_stray() => self.within(0..=*size),
                    11 => size.saturating_sub(1).max(1),
                    12 | 13 => *size + 1,
                    14 => size.next_power_of_two(),
                    15 if natural.len() <= 3 && !self.is_crowded() => *size + self.within(2..=9),
                    _ => *size,
                };
            }
        }
        if let Some((last, size)) = sizes.last_mut().zip(self.long_size_at(width)) {
            *last = size;
        }
        // Padding skewed rows can make far more cells than a case has time for.
        let budget = match self.aim {
            // A case has about five copies of its result at once, so this is 64 MiB at most.
            Aim::Whole(column) => {
                (1 << 26) / with_element!(column.values.dtype(), T => size_of::<T>()).max(2)
            }
            Aim::Batch(_) => 1 << 16,
            Aim::Boundary(_) => 1 << 20,
            Aim::Anything => 1 << 15,
            Aim::Small => 1 << 10,
        };
        let cells = |sizes: &[usize]| {
            sizes.iter().chain(inner).fold(1_usize, |all, &it| all.saturating_mul(it))
        };
        while cells(&sizes) > budget
            && let Some(largest @ 2..) = sizes.iter_mut().max()
        {
            *largest /= 2;
        }
        sizes
    }

    pub(crate) fn sides(&mut self) -> Sides {
        let (left, right) = (Side::Left, Side::Right);
        let mixed = [Sides { pad: left, cut: right }, Sides { pad: right, cut: left }];
        if self.capabilities.padding_options && self.one_in(3) {
            self.pick(&[Sides::LEFT, mixed[0], mixed[1]])
        } else {
            Sides::RIGHT
        }
    }

    /// Options that agree with `width`, which is changed to suit them if it is not the `longest`
    /// row. They may take over from it, and make it the longest row again.
    pub(crate) fn padding_options(&mut self, longest: usize, width: &mut usize) -> PaddingOptions {
        let mut options = PaddingOptions { sides: self.sides(), ..PaddingOptions::default() };
        if !self.capabilities.padding_options || !self.may_stray() || !self.one_in(4) {
            return options;
        }
        options.width_multiple = self.pick(&[None, Some(1), Some(2), Some(3), Some(8)]);
        let multiple = options.width_multiple.unwrap_or(1);
        *width = width.next_multiple_of(multiple);
        options.max_width = self.pick(&[Some(*width), Some(*width + multiple), None]);
        if options.max_width.is_some() && !self.one_in(3) {
            *width = longest;
        }
        options
    }

    /// A shape that broadcasts to `[1, inner...]`.
    pub(crate) fn default_shape(&mut self, inner: &[usize]) -> Vec<usize> {
        let cell = [&[1], inner].concat();
        let is_tensor = self.capabilities.takes_class("tensor-default") && self.one_in(2);
        let rank = if is_tensor { self.within(0..=cell.len()) } else { 0 };
        let kept = cell[cell.len() - rank..].iter();
        kept.map(|&size| if self.one_in(4) { 1 } else { size }).collect()
    }

    /// A shape that most likely does not.
    pub(crate) fn bad_default_shape(&mut self, inner: &[usize]) -> Vec<usize> {
        let mut shape = inner.to_vec();
        match self.below(4) {
            0 => shape.insert(0, self.pick(&[2, 0])),
            1 => shape = [&[1, 1], inner].concat(),
            // It would fit if shapes were aligned on the left.
            2 if inner.len() > 1 => shape.truncate(self.within(1..=inner.len() - 1)),
            _ => match shape.get_mut(self.position(inner.len())) {
                Some(size) => *size += 1,
                None => shape.push(2),
            },
        }
        shape
    }
}
