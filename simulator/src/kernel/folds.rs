//! What a reduction, a scan or a map is, and how its body can be run.

use crate::error::Result;
use crate::ir::tree::{Block, Operation, Variable};
use crate::ir::types::{Element, Format};
use crate::kernel::instruction::{FoldKind, Instruction, Op};
use crate::tile::trees::Combiner;

/// With it comes how many values the body gives for each result.
pub fn kind_of(operation: &Operation) -> Result<(FoldKind, usize)> {
    let Operation { operands, results, .. } = operation;
    let (shape, arguments) = (&operation.operand(0)?.shape, &operation.region(0)?[0].arguments);
    let axis = || shape.axis(operation.integer("axis")? as usize);
    let kind = match operation.name {
        "tt.reduce" => FoldKind::Reduce(axis()?),
        "tt.scan" => FoldKind::Scan { axis: axis()?, is_reversed: operation.flag("reverse") },
        _ => FoldKind::Map { pack_bits: operation.integer("pack")?.trailing_zeros() },
    };
    let (arity, copies) = match kind {
        FoldKind::Map { pack_bits } => {
            operation.require(pack_bits <= shape.bits())?;
            (1 << pack_bits, 1 << pack_bits)
        }
        _ => operation.require(results.len() == operands.len()).map(|()| (2, 1))?,
    };
    let reduced = if let FoldKind::Reduce(axis) = kind { axis.bits } else { 0 };
    let is_valid = operands.iter().all(|operand| operand.ty.shape == *shape)
        && results.iter().all(|result| result.ty.shape.bits() + reduced == shape.bits())
        && arguments.len() == arity * operands.len()
        && arguments.iter().all(|argument| argument.ty.shape.rank() == 0);
    operation.require(is_valid).map(|()| (kind, copies))
}

/// Whether a body can take whole tiles in place of scalars.
pub fn is_lanewise(body: &[Instruction]) -> bool {
    body.iter().all(|instruction| match &instruction.op {
        Op::Compute(function) => function.flow.is_lanewise() && instruction.lanes == 1,
        op => matches!(op, Op::Copy),
    })
}

pub fn combiner(body: &[Block]) -> Option<Combiner> {
    let [Block { arguments, operations, .. }] = body else { return None };
    let [only, last] = &operations[..] else { return None };
    let are_same =
        |a: &[Variable], b: &[Variable]| a.iter().map(|it| it.name).eq(b.iter().map(|it| it.name));
    let is_plain = are_same(&only.operands, arguments) && are_same(&last.operands, &only.results);
    match (only.name, only.result().ok()?.element) {
        ("arith.addf", Element::Float(Format::F32)) if is_plain => Some(Combiner::Sum),
        ("arith.maxnumf", Element::Float(Format::F32)) if is_plain => Some(Combiner::Maximum),
        _ => None,
    }
}
