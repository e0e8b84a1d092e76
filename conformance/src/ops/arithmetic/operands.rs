//! The tensors and offsets of any op of arithmetic, and how their axes belong together.

use std::iter::zip;
use std::ops::Range;

use jagcheck_types::{AnyTensor, DType, IndexType};

use crate::spec::row_layout::RowLayout;
use crate::spec::tensors::without;

/// Axes that are equal have one size, and are cut together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// The items that this list of offsets divides into rows.
    Items(usize),
    /// One for each row.
    Rows,
    /// A size with a name of its own.
    Size(char),
    /// Any number of further axes.
    Inner,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operands {
    pub tensors: Vec<AnyTensor>,
    pub offsets: Vec<Vec<i64>>,
    pub index_dtype: IndexType,
}

impl Operands {
    pub fn new<const T: usize, const O: usize>(
        tensors: [&AnyTensor; T],
        offsets: [&Vec<i64>; O],
        index_dtype: IndexType,
    ) -> Self {
        let (tensors, offsets) = (tensors.map(Clone::clone), offsets.map(Clone::clone));
        Self { tensors: tensors.into(), offsets: offsets.into(), index_dtype }
    }

    /// The inverse of [`Self::new`].
    pub fn into_parts<const T: usize, const O: usize>(
        self,
    ) -> ([AnyTensor; T], [Vec<i64>; O], IndexType) {
        let parts = self.tensors.try_into().ok().zip(self.offsets.try_into().ok());
        let (tensors, offsets) = parts.expect("no step adds or removes an argument");
        (tensors, offsets, self.index_dtype)
    }

    pub fn dtype(&self) -> DType {
        self.tensors[0].dtype()
    }

    /// The size of the first axis of this kind.
    pub fn size(&self, axes: &[&[Axis]], wanted: Axis) -> Option<usize> {
        self.sizes(axes).find(|&(axis, _)| axis == wanted).map(|(_, size)| size)
    }

    /// Each axis of each tensor, with its size.
    pub fn sizes(&self, axes: &[&[Axis]]) -> impl Iterator<Item = (Axis, usize)> {
        zip(axes, &self.tensors).flat_map(|(axes, tensor)| {
            let inner = axes.last().filter(|&&it| it == Axis::Inner).into_iter().cycle();
            zip(axes.iter().chain(inner).copied(), tensor.shape().iter().copied())
        })
    }

    /// The rows of each list of offsets, if all the sizes agree with them and with one another.
    pub fn layouts(&self, axes: &[&[Axis]]) -> Option<Vec<RowLayout>> {
        let layout = |(list, offsets): (usize, &Vec<i64>)| {
            RowLayout::of_splits(std::slice::from_ref(offsets), self.size(axes, Axis::Items(list))?)
        };
        let layouts: Vec<_> = self.offsets.iter().enumerate().map(layout).collect::<Option<_>>()?;
        let rows = layouts[0].count_at(0);
        let agrees = |(axis, size)| match axis {
            Axis::Inner => true,
            Axis::Rows => size == rows,
            _ => self.size(axes, axis) == Some(size),
        };
        let has_rank = |(axes, tensor): (&&[Axis], &AnyTensor)| {
            axes.contains(&Axis::Inner) || axes.len() == tensor.shape().len()
        };
        let is_sound = self.sizes(axes).all(agrees)
            && zip(axes, &self.tensors).all(has_rank)
            && layouts.iter().all(|layout| layout.count_at(0) == rows);
        is_sound.then_some(layouts)
    }

    /// With as many offsets as now, which put all the items in the first row.
    pub fn with_valid_offsets(&self, axes: &[&[Axis]]) -> Option<Self> {
        let mut mended = self.clone();
        for (list, offsets) in mended.offsets.iter_mut().enumerate() {
            offsets.fill(self.size(axes, Axis::Items(list))? as i64);
            *offsets.first_mut()? = 0;
        }
        Some(mended)
    }

    /// Without these indices of every axis of one kind. The offsets stay as they are.
    pub fn without(mut self, axes: &[&[Axis]], axis: Axis, removed: Range<usize>) -> Self {
        for (axes, tensor) in zip(axes, &mut self.tensors) {
            if let Some(position) = axes.iter().position(|&it| it == axis) {
                *tensor = without(tensor, position, removed.clone());
            }
        }
        self
    }

    /// Without these items of one list, which `layout` divides. At depth 0 they are whole rows.
    pub fn pruned(
        mut self,
        axes: &[&[Axis]],
        (list, layout): (usize, &RowLayout),
        depth: usize,
        removed: Range<usize>,
    ) -> Self {
        let (rest, items) = layout.without(depth, removed);
        self.offsets[list] = rest.splits().remove(0);
        self.without(axes, Axis::Items(list), items)
    }

    pub fn without_rows(
        &self,
        axes: &[&[Axis]],
        layouts: &[RowLayout],
        rows: Range<usize>,
    ) -> Self {
        let fewer = self.clone().without(axes, Axis::Rows, rows.clone());
        layouts.iter().enumerate().fold(fewer, |it, list| it.pruned(axes, list, 0, rows.clone()))
    }
}

/// The offsets of rows of these lengths.
pub fn offsets_of(lengths: &[usize]) -> Vec<i64> {
    RowLayout(vec![lengths.into()]).splits().remove(0)
}

/// The length of each row. Offsets that fall give negative ones.
pub fn lengths_of(offsets: &[i64]) -> impl Iterator<Item = i64> {
    offsets.windows(2).map(|pair| pair[1].saturating_sub(pair[0]))
}
