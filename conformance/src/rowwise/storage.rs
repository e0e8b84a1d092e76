//! How a tensor lies in memory. A batch holds only the rows that count, so storage is applied to an
//! argument at the call, and undone on a result after it.

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::AnyTensor;

use crate::model::layout::Layout;
use crate::op::tensors::{count, gather, gather_or, only, tensor_of};
use crate::rowwise::batch::Batch;
use crate::rowwise::signature::Role;

/// What spare rows hold where NaN cannot be.
const SPARE_INTEGER: f64 = 77.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Storage {
    pub layout: Layout,
    /// How many items it runs on for, past its last row.
    pub spare_rows: usize,
}

impl Batch {
    pub(crate) fn storage_of_argument(&self, name: &str, role: &Role) -> Storage {
        Storage { layout: self.layout(name), ..self.storage_of_result(role) }
    }

    pub(crate) fn storage_of_result(&self, role: &Role) -> Storage {
        let spare_rows = if role.ragged_axis().is_some() { self.spare_rows } else { 0 };
        Storage { layout: Layout::Contiguous, spare_rows }
    }
}

impl Storage {
    /// The shape that a kernel sees.
    pub fn shape(self, logical: &[usize]) -> Vec<usize> {
        let mut shape = logical.to_vec();
        shape.iter_mut().take(1).for_each(|items| *items += self.spare_rows);
        shape
    }

    /// The tensor that a kernel sees, and the layout to give it. Its spare rows hold what would
    /// spoil a result, but is still a value of its role.
    pub fn apply(self, role: &Role, tensor: &AnyTensor) -> (AnyTensor, Layout) {
        if self.spare_rows == 0 {
            return (tensor.clone(), self.layout);
        }
        let junk = match (Format::of(tensor.dtype()), &role.below, role.within) {
            (Some(_), ..) => f64::NAN,
            (None, Some(_), _) => 0.0,
            (None, None, Some([low, high])) => SPARE_INTEGER.clamp(low, high),
            (None, None, None) => SPARE_INTEGER,
        };
        let (shape, own) = (self.shape(tensor.shape()), count(tensor));
        let mut positions = (0..shape.iter().product()).map(|at| (at < own).then_some(at));
        let longer =
            gather_or(tensor, &shape, &mut positions, &tensor_of(tensor.dtype(), &[], [junk]));
        let layout = if self.layout.suits(&shape) { self.layout } else { Layout::Contiguous };
        (broadcast(layout, &longer), layout)
    }

    /// The rows that count, of a result that should have this `logical` shape. A kernel may also
    /// leave the spare rows out by itself.
    pub fn undo(self, stored: &AnyTensor, logical: &[usize]) -> AnyTensor {
        if self.spare_rows > 0 && stored.shape().first() == self.shape(logical).first() {
            only(stored, 0, 0..logical[0])
        } else {
            stored.clone()
        }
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
    use crate::op::tensors::numbers_of;

    #[test]
    fn spare_rows_are_added_at_the_call_and_dropped_after_it() {
        let (storage, rows) =
            (Storage { layout: Layout::Stepped, spare_rows: 2 }, AnyTensor::from(vec![1_i32, 2]));
        let (stored, layout) = storage.apply(&Role::packed(&["n"]).within(0.0, 9.0), &rows);
        assert_eq!((numbers_of(&stored), layout), (vec![1.0, 2.0, 9.0, 9.0], Layout::Stepped));
        assert_eq!([storage.undo(&stored, &[2]), storage.undo(&rows, &[2])], [rows.clone(), rows]);
    }
}
