//! Faulty kernels of `frame`.

use jagcheck_types::{Dim, Shape, with_view};

use crate::op::simplify::resolved;
use crate::op::tensors;
use crate::ops::built_in::AskReference;
use crate::ops::frame::{Frame, FrameShape};
use crate::selftest::fault::{Fault, LIMITS};

pub fn faults() -> Vec<Fault> {
    vec![
        Fault::new("with pad_end, a known size is forgotten", |op: &FrameShape| {
            let shape = op.reference(LIMITS)?;
            let forget = |dims: &[Dim]| dims.iter().map(|_| Dim::Unknown).collect::<Shape>();
            Ok(shape.dims().filter(|_| op.pad_end).map_or(shape.clone(), forget))
        }),
        Fault::misreading("the count is rounded towards zero, not down", |op: &mut FrameShape| {
            let Some(mut dims) = op.signal.dims().map(<[Dim]>::to_vec).filter(|_| !op.pad_end)
            else {
                return;
            };
            if let Some(Dim::Known(size)) =
                resolved(op.axis, dims.len()).map(|axis| &mut dims[axis])
                && (1..op.step).contains(&op.length.saturating_sub(*size as i64))
            {
                *size = op.length as u64;
            }
            op.signal = dims.into_iter().collect();
        }),
        Fault::misreading("the overhang is always zero", |op: &mut Frame| {
            op.pad_value = tensors::zeros(op.pad_value.dtype(), op.pad_value.shape());
        }),
        Fault::misreading("a step past the length leaves no gaps", |op: &mut Frame| {
            op.step = op.step.min(op.length.max(1));
        }),
        Fault::new("an overhang reads on into the next series", |op: &Frame| {
            let framed = op.reference(LIMITS)?;
            let (&[_, size], &[_, count, length], 1 | -1) =
                (op.signal.shape(), framed.shape(), op.axis)
            else {
                return Ok(framed);
            };
            let source = |at: usize| {
                at / length / count * size + at / length % count * op.step as usize + at % length
            };
            with_view!(op.signal, signal => {
                let right = framed.view()?.data().iter().enumerate();
                let cells = right.map(|(at, cell)| signal.data().get(source(at)).unwrap_or(cell));
                Ok(tensors::shaped(framed.shape(), cells.cloned().collect()))
            })
        }),
    ]
}
