//! The right answers of the ops that only copy.

use jagcheck_reference::arithmetic::{Bounded, Format, read_floats};
use jagcheck_types::AnyTensor;

use crate::rowwise::batch::Batch;
use crate::spec::tensors::{count, gather_or, reshaped, take};

/// Each row cut or padded to the width in `shape`.
pub fn padded(
    values: &AnyTensor,
    batch: &Batch,
    shape: &[usize],
    padding: &AnyTensor,
) -> AnyTensor {
    let (offsets, item) = (batch.offsets("n"), shape[2..].iter().product::<usize>());
    let mut positions = (0..shape[0] * shape[1] * item).map(|at| {
        let (row, column) = (at / item / shape[1], at / item % shape[1]);
        let source = offsets[row] as usize + column;
        (source < offsets[row + 1] as usize).then_some(source * item + at % item)
    });
    gather_or(values, shape, &mut positions, padding)
}

/// The first items of each row of `dense`, and zeros for any that it is too narrow to have.
pub fn unpadded(dense: &AnyTensor, batch: &Batch) -> AnyTensor {
    let (width, inner) = (dense.shape()[1], &dense.shape()[2..]);
    let items = batch.rows() * width;
    let with_zeros = reshaped(dense, &[&[items + batch.longest()], inner].concat());
    let runs = batch.lengths["n"].iter().enumerate().flat_map(|(row, &length)| {
        [row * width..row * width + length.min(width), items..items + length.saturating_sub(width)]
    });
    take(&with_zeros, 0, &runs.collect::<Vec<_>>())
}

/// Any NaN is as good as another, and the sign of zero is not judged.
pub fn exactly(tensor: AnyTensor) -> Bounded {
    match Format::of(tensor.dtype()).filter(|_| count(&tensor) > 0) {
        Some(_) => Bounded::around(
            tensor.dtype(),
            tensor.shape(),
            read_floats(&tensor).into_iter().map(|it| (it, 0.0)),
        ),
        None => Bounded::exact(tensor),
    }
}
