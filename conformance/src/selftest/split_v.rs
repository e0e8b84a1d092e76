//! Faulty kernels of SplitV.

use jagcheck_types::{AnyTensor, Dim, Error, Shape, with_view};

use crate::op::laws::erased;
use crate::op::tensors;
use crate::ops::built_in::AskReference;
use crate::ops::split_v::{SplitV, SplitVShape};
use crate::selftest::fault::{Fault, LIMITS};

pub fn faults() -> Vec<Fault> {
    vec![
        Fault::new("the outputs share one unknown", |op: &SplitVShape| {
            let shared = |dim: &Dim| {
                if *dim == Dim::Unknown && op.sizes.is_none() && op.axis.is_some() {
                    "shared".into()
                } else {
                    dim.clone()
                }
            };
            let share = |piece: Shape| {
                piece.dims().map_or(Shape::UNKNOWN, |dims| dims.iter().map(shared).collect())
            };
            Ok(op.reference(LIMITS)?.into_iter().map(share).collect::<Vec<_>>())
        }),
        Fault::misreading("an unknown axis is taken as the last", |op: &mut SplitVShape| {
            op.axis = op.axis.or(Some(-1))
        }),
        Fault::misreading("the input's names are dropped", |op: &mut SplitVShape| {
            op.input = erased(&op.input)
        }),
        Fault::misreading("sizes are not checked on an unknown rank", |op: &mut SplitVShape| {
            op.sizes = op.sizes.take().filter(|_| op.input.rank().is_some());
        }),
        Fault::new("the sum of the sizes wraps", |op: &SplitVShape| match op.reference(LIMITS) {
            Err(Error::SizesOverflow) => {
                let mut wrapped = op.clone();
                let sizes = wrapped.sizes.get_or_insert_default();
                let sum = sizes.iter().fold(0_i64, |sum, &size| sum.wrapping_add(size.max(0)));
                sizes.fill(0);
                sizes[0] = sum;
                wrapped.reference(LIMITS)
            }
            other => other,
        }),
        Fault::new("a rest of 0 is refused", |op: &SplitV| {
            let pieces = op.reference(LIMITS)?;
            let rest = op.sizes.iter().position(|&size| size == -1).map(|at| &pieces[at]);
            let is_empty =
                rest.is_some_and(|it| tensors::count(it) == 0 && tensors::count(&op.value) > 0);
            if is_empty { Err(Error::SizesOverflow) } else { Ok(pieces) }
        }),
        Fault::misreading("any negative size means the rest", |op: &mut SplitV| {
            op.sizes.iter_mut().for_each(|size| *size = (*size).max(-1));
        }),
        Fault::misreading("the axis is read as 32 bits", |op: &mut SplitV| {
            op.axis = (op.axis as i32).into()
        }),
        Fault::new("each piece is copied as one block", |op: &SplitV| {
            let mut positions = 0..;
            let block = |piece: AnyTensor| {
                tensors::gather(
                    &op.value,
                    piece.shape(),
                    &mut positions.by_ref().take(tensors::count(&piece)),
                )
            };
            Ok(op.reference(LIMITS)?.into_iter().map(block).collect::<Vec<_>>())
        }),
        Fault::with_memory(
            "a thread's share of the rows is rounded down",
            |op: &SplitV, memory| {
                let in_threads = |piece: AnyTensor| {
                    let rows = piece.shape()[0];
                    let done = if rows < 512 { rows } else { rows / 4 * 4 }
                        * piece.shape()[1..].iter().product::<usize>();
                    with_view!(piece, right => {
                        let out = memory.output(right.data().len());
                        out[..done].clone_from_slice(&right.data()[..done]);
                        tensors::shaped(right.shape(), out.to_vec())
                    })
                };
                Ok(op.reference(LIMITS)?.into_iter().map(in_threads).collect::<Vec<_>>())
            },
        ),
    ]
}
