//! What must hold of the ranges of any op of arithmetic.

use std::iter::zip;

use jagcheck_reference::arithmetic::{Bounded, Cell};
use jagcheck_types::AnyTensor;

use crate::ops::arithmetic::operands::{Axis, Operands};
use crate::spec::laws::{Law, require};
use crate::spec::ranges::judge;
use crate::spec::tensors::{count, only};

/// A law runs the reference several more times, and each cell is a sum.
const MAX_ELEMENTS: usize = 96;

pub fn is_small(operands: &Operands, answer: &AnyTensor) -> bool {
    let is_small =
        |it: &AnyTensor| it.shape().iter().map(|&it| it.max(1)).product::<usize>() <= MAX_ELEMENTS;
    operands.tensors.iter().chain([answer]).all(is_small)
}

/// `graded` are the ranges under each grade, the tightest first.
pub fn require_nested(graded: &[Bounded], answer: &AnyTensor) -> Law {
    require(judge(&graded[1], &answer.clone().into()).is_ok(), "the real result is in its range")?;
    let is_within = |(tight, loose): (&Cell, &Cell)| {
        !loose.is_judged()
            || (tight.is_judged() && loose.allows(tight.low) && loose.allows(tight.high))
    };
    let holds = graded.windows(2).all(|it| zip(it[0].cells(), it[1].cells()).all(is_within));
    require(holds, "a looser grade allows all that a tighter one does")
}

pub fn require_independent(
    operands: &Operands,
    (axes, answer_axes): (&[&[Axis]], &[Axis]),
    ranges: &Bounded,
    ranges_of: impl Fn(Operands) -> Result<Bounded, String>,
) -> Law {
    let layouts = operands.layouts(axes).ok_or("the sizes of a valid input agree")?;
    let rows = layouts[0].count_at(0);
    let Some(last) = rows.checked_sub(1) else { return Ok(()) };
    let alone = ranges_of(operands.without_rows(axes, &layouts, 0..last))?;
    let kept = match answer_axes[0] {
        Axis::Items(list) => operands.offsets[list][last] as usize..layouts[list].value_count(),
        _ => last..rows,
    };
    let holds = only(ranges.nearest(), 0, kept) == *alone.nearest();
    require(holds, "a row alone has the answer that it has among others")
}

/// Whether two ways to one result agree in each cell that both judge.
pub fn overlap<'a>(a: &[Cell], b: impl IntoIterator<Item = &'a Cell>) -> bool {
    zip(a, b).all(|(a, b)| {
        let is_near = (a.value - b.value).abs() <= a.bound + b.bound;
        !a.is_judged() || !b.is_judged() || is_near || a.value == b.value
    })
}

/// The number of elements in one item of a tensor.
pub fn width(tensor: &AnyTensor) -> usize {
    count(tensor).checked_div(tensor.shape()[0]).unwrap_or(0)
}
