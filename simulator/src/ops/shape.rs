//! The ops that only move lanes.

use crate::error::Result;
use crate::ir::tree::Operation;
use crate::ir::types::Axis;
use crate::ops::function::{Flow, Function};
use crate::tile::lanes::Tile;
use crate::tile::lanewise::interleave;

/// Whether its result is the very tile of its operand.
pub fn moves_nothing(operation: &Operation) -> bool {
    let ([from], [to]) = (&operation.operands[..], &operation.results[..]) else { return false };
    match operation.name {
        "tt.splat" => from.ty.shape.bits() == 0,
        "tt.unsplat" | "tt.expand_dims" | "tt.reshape" => {
            from.ty.shape.bits() == to.ty.shape.bits()
        }
        _ => false,
    }
}

pub fn range(operation: &Operation) -> Result<Function> {
    let (start, varies) = (operation.integer("start")?, operation.result()?.shape.mask());
    let range = move |[]: [&Tile; 0]| Ok(Tile::from_fn(varies, |at| start.wrapping_add(at as i64)));
    Ok(Function::new(range).flowing(Flow::Whole))
}

pub fn broadcast(operation: &Operation) -> Result<Function> {
    let (from, to) = (&operation.operand(0)?.shape, &operation.result()?.shape);
    operation.require(from.rank() == to.rank())?;
    moving_axes(operation, from.axes().zip(to.axes()).collect())
}

pub fn transpose(operation: &Operation) -> Result<Function> {
    let (from, to) = (&operation.operand(0)?.shape, &operation.result()?.shape);
    let order = operation.integers("order")?;
    operation.require(from.rank() == to.rank() && order.len() == to.rank())?;
    operation.require((0..order.len()).all(|axis| order.contains(&axis)))?;
    moving_axes(operation, order.iter().flat_map(|&axis| from.axis(axis)).zip(to.axes()).collect())
}

/// A join gives its operands a new last axis, and a concatenation puts one after the other.
pub fn join(operation: &Operation) -> Result<Function> {
    let (from, is_concatenation) = (operation.operand(0)?, operation.name == "tt.cat");
    let bits = from.shape.bits();
    operation
        .require(operation.operand(1)? == from && operation.result()?.shape.bits() == bits + 1)?;
    let join = move |[a, b]: [&Tile; 2]| match is_concatenation {
        true => interleave(bits, a, b),
        false => interleave(0, &a.move_bits(|bit| bit + 1), &b.move_bits(|bit| bit + 1)),
    };
    Ok(Function::new(join).flowing(Flow::Moved))
}

pub fn split(operation: &Operation) -> Result<Vec<Function>> {
    let bits = operation.operand(0)?.shape.bits();
    operation.require(operation.results.iter().all(|half| half.ty.shape.bits() + 1 == bits))?;
    let half = |index| Function::new(move |[a]| Ok(a.fix(1, index).remove_bits(0, 1)));
    Ok([0, 1].map(|index| half(index).flowing(Flow::Moved)).into())
}

/// Each axis of the operand goes to one of the result, which is no smaller.
fn moving_axes(operation: &Operation, moves: Vec<(Axis, Axis)>) -> Result<Function> {
    let mut places = vec![0; operation.operand(0)?.shape.bits() as usize];
    for (from, to) in moves {
        operation.require(from.bits <= to.bits)?;
        (0..from.bits).for_each(|bit| places[(from.shift + bit) as usize] = to.shift + bit);
    }
    Ok(Function::new(move |[a]| Ok(a.move_bits(|bit| places[bit as usize]))).flowing(Flow::Moved))
}
