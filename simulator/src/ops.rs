//! What each op computes, if it touches no memory and has no region.

pub mod atomic;
pub mod convert;
pub mod descriptor;
pub mod dot;
mod float;
pub mod function;
mod indexing;
pub mod integer;
mod libdevice;
pub mod pointer;
mod ptx;
mod scaled_dot;
mod shape;

use crate::error::{Error, Result};
use crate::ir::tree::Operation;
use crate::ir::types::Element;
use crate::ops::function::{Flow, Function};
use crate::tile::lanewise::select;

pub use self::shape::moves_nothing;

/// A function for each of its results.
pub fn decode(operation: &Operation) -> Result<Vec<Function>> {
    let function = match operation.name {
        "arith.constant" | "ub.poison" => convert::constant(operation)?,
        "tt.make_range" => shape::range(operation)?,
        "tt.broadcast" => shape::broadcast(operation)?,
        "tt.trans" => shape::transpose(operation)?,
        "tt.join" | "tt.cat" => shape::join(operation)?,
        "tt.split" => return shape::split(operation),
        "tt.elementwise_inline_asm" => return ptx::decode(operation),
        "tt.gather" => indexing::gather(operation)?,
        "tt.histogram" => indexing::histogram(operation)?,
        "tt.dot" => dot::decode(operation)?,
        "tt.dot_scaled" => scaled_dot::decode(operation)?,
        "tt.make_tensor_descriptor" => descriptor::make(operation)?,
        _ => lanewise(operation)?,
    };
    Ok(vec![function])
}

fn lanewise(operation: &Operation) -> Result<Function> {
    let name = operation.name;
    let (Ok(from), Ok(to)) = (operation.operand(0), operation.result()) else {
        return Err(unknown(name));
    };
    let mut shapes = operation.operands.iter().map(|operand| &operand.ty.shape);
    let is_lanewise = shapes.all(|shape| *shape == to.shape || shape.rank() == 0);
    let function = match (name, from.element) {
        ("arith.select", _) => {
            Some(Function::new(|[condition, a, b]| select(condition, a, b)).flowing(Flow::Selected))
        }
        ("tt.extern_elementwise", from) => {
            let symbol = operation.text("symbol");
            Some(libdevice::decode(&symbol, from, to.element).ok_or_else(|| unknown(&symbol))?)
        }
        (_, Element::Integer(bits)) => integer::decode(operation, bits)?,
        (_, Element::Float(format)) => float::decode(operation, format)?,
        (_, Element::Pointer(width)) => pointer::decode(name, width),
        _ => None,
    };
    let function = function.or_else(|| convert::decode(operation, from.element, to.element));
    let function = function.or_else(|| libdevice::decode(name, from.element, to.element));
    let function = function.ok_or_else(|| unknown(name))?;
    operation.require(is_lanewise).map(|()| function)
}

pub fn unknown(name: &str) -> Error {
    Error::Unsupported(format!("the op {name}"))
}
