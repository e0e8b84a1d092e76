//! Faulty kernels of the shape lattice.

use std::iter::zip;

use jagcheck_reference::shape as right;
use jagcheck_types::{Dim, Shape};

use crate::model::answer::Info;
use crate::op::laws::erased;
use crate::ops::built_in::AskReference;
use crate::ops::*;
use crate::selftest::fault::{Fault, LIMITS};

fn map_dims(shape: &Shape, change: impl FnMut(&Dim) -> Dim) -> Shape {
    shape.dims().map_or(Shape::UNKNOWN, |dims| dims.iter().map(change).collect())
}

fn reversed(shape: &Shape) -> Shape {
    shape.dims().map_or(Shape::UNKNOWN, |dims| dims.iter().rev().cloned().collect())
}

/// The right answer, with each size changed by what the operands had there, from the right.
fn amended(answer: &Shape, [a, b]: [&Shape; 2], amend: fn(&Dim, &Dim) -> Option<Dim>) -> Shape {
    let [a, b] = [a, b].map(|it| it.dims().unwrap_or_default().iter().rev());
    let mut pairs = zip(a, b);
    reversed(&map_dims(&reversed(answer), |dim| {
        pairs.next().and_then(|(a, b)| amend(a, b).or(amend(b, a))).unwrap_or(dim.clone())
    }))
}

pub fn faults() -> Vec<Fault> {
    vec![
        Fault::new("the element count wraps at int32", |op: &ShapeInfo| {
            let mut info = right::info(&op.shape)?;
            info.num_elements = info.num_elements.map(|count| count as i32 as u64);
            Ok(Info::new(info, op.shape.to_string()))
        }),
        Fault::new("overflow is reported although a later size is 0", |op: &ShapeInfo| {
            let dims = op.shape.dims().unwrap_or_default().iter();
            right::info(&dims.take_while(|dim| **dim != Dim::Known(0)).cloned().collect())?;
            op.reference(LIMITS)
        }),
        Fault::misreading("a name is taken to fit any size", |op: &mut ShapeRefines| {
            op.b = erased(&op.b)
        }),
        Fault::new("an unknown rank does not learn the other's", |op: &ShapeMerge| {
            match op.a.rank() {
                None => Ok(Shape::UNKNOWN),
                Some(_) => op.reference(LIMITS),
            }
        }),
        Fault::misreading("skipped axes are not checked", |op: &mut ShapeMerge| {
            let (rank, skip) =
                (op.b.rank().unwrap_or(0) as i64, op.skip.clone().unwrap_or_default());
            let mut axes = 0..;
            let mut is_skipped =
                || axes.next().is_some_and(|at| skip.contains(&at) || skip.contains(&(at - rank)));
            op.b = map_dims(&op.b, |dim| if is_skipped() { Dim::Unknown } else { dim.clone() });
        }),
        Fault::new("a size wins over an unknown", |op: &ShapeJoin| {
            let amend = |a: &Dim, b: &Dim| (*b == Dim::Unknown).then(|| a.clone());
            Ok(amended(&op.reference(LIMITS)?, [&op.a, &op.b], amend))
        }),
        Fault::misreading("sizes are compared as 32 bits", |op: &mut ShapeCompatible| {
            let narrow = |dim: &Dim| {
                dim.known().map_or(dim.clone(), |size| Dim::Known((size as u32).into()))
            };
            (op.a, op.b) = (map_dims(&op.a, narrow), map_dims(&op.b, narrow));
        }),
        Fault::new("unknown with 1 gives 1", |op: &ShapeBroadcast| {
            let amend =
                |a: &Dim, b: &Dim| (a.known() == Some(1) && b.known().is_none()).then(|| a.clone());
            Ok(amended(&op.reference(LIMITS)?, [&op.a, &op.b], amend))
        }),
        Fault::new("the larger size wins, so 0 with 1 gives 1", |op: &ShapeBroadcast| {
            let amend = |a: &Dim, b: &Dim| Some(Dim::Known(a.known()?.max(b.known()?)));
            Ok(amended(&op.reference(LIMITS)?, [&op.a, &op.b], amend))
        }),
        Fault::new("two different names give the first", |op: &ShapeBroadcast| {
            let amend = |a: &Dim, b: &Dim| {
                matches!((a, b), (Dim::Named(_), Dim::Named(_))).then(|| a.clone())
            };
            Ok(amended(&op.reference(LIMITS)?, [&op.a, &op.b], amend))
        }),
        Fault::misreading("shapes are aligned on the left", |op: &mut ShapeBroadcastable| {
            (op.a, op.b) = (reversed(&op.a), reversed(&op.b));
        }),
        Fault::misreading("only 8 axes are kept", |op: &mut ShapeConcat| {
            let room = 8_usize.saturating_sub(op.a.rank().unwrap_or(0));
            op.b =
                op.b.dims()
                    .map_or(Shape::UNKNOWN, |dims| dims.iter().take(room).cloned().collect());
        }),
        Fault::misreading("an unknown is read as size 0", |op: &mut ShapeDiff| {
            op.a = map_dims(&op.a, |dim| Dim::Known(dim.known().unwrap_or(0)));
        }),
        Fault::misreading(
            "a stop before the start is clamped to 0 going backwards",
            |op: &mut ShapeSlice| {
                let rank = op.shape.rank().unwrap_or(0) as i64;
                op.stop = op.stop.map(|stop| if stop < -rank { 0 } else { stop });
            },
        ),
    ]
}
