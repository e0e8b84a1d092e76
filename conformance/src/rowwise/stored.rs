//! A tensor as a kernel has it. A batch holds only the rows that count, so spare rows and pools are
//! applied to an argument at the call, and undone on a result after it.

use std::iter::zip;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::AnyTensor;

use crate::model::layout::Layout;
use crate::op::tensors::{
    count, elements, gather, numbers_of, only, patched, scatter, tensor_of, unravel,
};
use crate::rowwise::batch::Batch;
use crate::rowwise::pages::{Pages, item_cells};
use crate::rowwise::role::Role;

/// How many items a tensor that is in no pool runs on for, past its last row.
#[derive(Clone, Copy, Debug)]
pub struct SpareRows(usize);

impl SpareRows {
    pub fn of(role: &Role, batch: &Batch) -> Self {
        Self(if role.ragged_axis().is_some() { batch.spare_rows } else { 0 })
    }

    /// The shape that a kernel sees.
    pub fn shape(self, logical: &[usize]) -> Vec<usize> {
        let mut shape = logical.to_vec();
        shape.iter_mut().take(1).for_each(|items| *items += self.0);
        shape
    }

    /// The tensor that a kernel sees, and the layout to give it. Its spare rows hold what would
    /// spoil a result, but is still a value of its role.
    pub fn apply(self, role: &Role, tensor: &AnyTensor, layout: Layout) -> (AnyTensor, Layout) {
        if self.0 == 0 {
            return (tensor.clone(), layout);
        }
        let junk = Format::of(tensor.dtype()).map_or(role.stale_number(), |_| f64::NAN);
        let (shape, junk) = (self.shape(tensor.shape()), tensor_of(tensor.dtype(), &[], [junk]));
        let longer = scatter(tensor, &shape, &mut [(0..count(tensor), 0)].into_iter(), &junk);
        let layout = if layout.suits(&shape) { layout } else { Layout::Contiguous };
        (broadcast(layout, &longer), layout)
    }

    /// The rows that count, of a result that should have this `logical` shape. A kernel may also
    /// leave the spare rows out by itself.
    pub fn undo(self, stored: &AnyTensor, logical: &[usize]) -> AnyTensor {
        if self.0 > 0 && stored.shape().first() == self.shape(logical).first() {
            only(stored, 0, 0..logical[0])
        } else {
            stored.clone()
        }
    }
}

/// The pool of one argument.
pub struct StoredIn<'a> {
    pub pages: Pages<'a>,
    pub name: &'a str,
    width: usize,
}

impl<'a> StoredIn<'a> {
    /// `None` unless the argument is in a pool.
    pub fn of(batch: &'a Batch, name: &'a str) -> Option<Self> {
        let pages = Pages::new(batch, batch.pool_of(name)?);
        Some(Self { pages, name, width: item_cells(batch.tensor(name)) })
    }

    /// The first cell that belongs to no row and has changed, and the pool with all such cells put
    /// back. Any NaN is like another, since a copy of the pool in another dtype keeps no payload.
    pub fn stray_change(&self, after: &AnyTensor) -> Option<(usize, AnyTensor)> {
        let rows = self.pages.pages_of_rows().filter(|page| !self.pages.is_padding(page.row));
        let mut owned = rows.map(|page| page.stored_cells(self.width));
        let right = patched(&self.pages.pool(self.name), after, &mut owned);
        if right == *after {
            return None;
        }
        let are_nan =
            zip(numbers_of(&right), numbers_of(after)).map(|(a, b)| a.is_nan() && b.is_nan());
        let mut cells = zip(zip(elements(&right), elements(after)), are_nan);
        let position = cells.position(|((a, b), are_nan)| a != b && !are_nan);
        drop(cells);
        Some((position?, right))
    }

    /// The shape that a kernel sees.
    pub fn whole_shape(&self) -> Vec<usize> {
        let mut shape = self.pages.shape(self.name);
        shape[0] += self.pages.first;
        shape
    }

    /// Where a cell of the rows lies in the pool.
    pub fn position_of(&self, cell: usize) -> usize {
        let page = self.pages.pages_of_rows().find(|page| page.cells(self.width).contains(&cell));
        let page = page.expect("each cell is in a page");
        page.stored_cells(self.width).start + cell - page.cells(self.width).start
    }

    /// The index by which a kernel knows a position in the pool.
    pub fn index_of(&self, position: usize) -> Vec<usize> {
        let mut index = unravel(position, &self.pages.shape(self.name));
        index[0] += self.pages.first;
        index
    }

    /// The row whose last page has this position after its items, if one has.
    pub fn row_before(&self, position: usize) -> Option<usize> {
        let page_cells = self.pages.page_size() * self.width;
        let mut rows = self.pages.pages_of_rows().filter(|page| !self.pages.is_padding(page.row));
        let start = position - position % page_cells;
        rows.find(|page| page.stored_cells(self.width).start == start).map(|page| page.row)
    }
}

/// Whether a tensor can lie in this layout, and is then not contiguous.
pub fn can_hold(layout: Layout, tensor: &AnyTensor) -> bool {
    layout.suits(tensor.shape()) && broadcast(layout, tensor) == *tensor
}

/// The tensor with its first slice all along each axis that the layout broadcasts.
pub fn broadcast(layout: Layout, tensor: &AnyTensor) -> AnyTensor {
    let Layout::Broadcast(axis) = layout else { return tensor.clone() };
    let (shape, mut strides) = (tensor.shape(), Layout::Contiguous.strides(tensor.shape()));
    let steps = strides.steps.iter_mut().enumerate();
    steps.filter(|it| axis.is_none_or(|axis| axis == it.0)).for_each(|it| *it.1 = 0);
    gather(tensor, shape, &mut strides.places(shape).into_iter())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spare_rows_are_added_at_the_call_and_dropped_after_it() {
        let (spare, rows) = (SpareRows(2), AnyTensor::from(vec![1_i32, 2]));
        let role = Role::packed(&["n"]).within(0.0, 9.0);
        let (stored, layout) = spare.apply(&role, &rows, Layout::Stepped);
        assert_eq!((numbers_of(&stored), layout), (vec![1.0, 2.0, 9.0, 9.0], Layout::Stepped));
        assert_eq!([spare.undo(&stored, &[2]), spare.undo(&rows, &[2])], [rows.clone(), rows]);
    }
}
