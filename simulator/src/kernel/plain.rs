//! Lowers each op that has no region and touches no memory.

use crate::error::Result;
use crate::ir::tree::{Operation, Variable};
use crate::ir::types::Type;
use crate::kernel::builder::{Builder, Typed};
use crate::kernel::instruction::{Op, Print, Promise};
use crate::ops;

const HINTS: [&str; 3] = ["tt.divisibility", "tt.contiguity", "tt.constancy"];

pub fn lower(code: &mut Builder, operation: &Operation, operands: &[Typed]) -> Result<Vec<Typed>> {
    if let Some(statement) = statement(operation)? {
        code.push(statement, operands, &[]);
        return Ok(Vec::new());
    }
    let axis = || operation.integer("axis").map(|axis| axis as usize % 3);
    let op = match operation.name {
        "tt.get_program_id" => Op::ProgramId(axis()?),
        "tt.get_num_programs" => Op::ProgramCount(axis()?),
        "tt.int_to_ptr" if operation.operand(0)?.shape == operation.result()?.shape => {
            Op::ToPointer
        }
        _ if ops::moves_nothing(operation) => {
            return Ok(vec![Typed { ty: operation.result()?.clone(), ..operands[0] }]);
        }
        // Launches never overlap here, so there is nothing to wait for.
        _ if is_about_other_grids(operation) => {
            let dummy =
                |it: &Variable| Typed { ty: it.ty.clone(), ..code.constant(0, it.ty.element) };
            return Ok(operation.results.iter().map(dummy).collect());
        }
        _ => {
            let functions = ops::decode(operation)?.into_iter().zip(&operation.results);
            let define =
                |(function, result): (_, &Variable)| code.compute(function, operands, &result.ty);
            return Ok(functions.map(define).collect());
        }
    };
    Ok(vec![code.define(op, operands, operation.result()?)])
}

/// What the hints on any op say of its result.
pub fn promise(operation: &Operation, ty: &Type) -> Option<Promise> {
    HINTS.iter().find_map(|hint| operation.attribute(hint))?;
    let [divisibility, contiguity, constancy] = HINTS.map(|hint| {
        // A list of equal numbers is printed as one.
        let numbers = operation.integers(hint).unwrap_or_default().into_iter().cycle();
        numbers.take(ty.shape.rank().max(1)).collect()
    });
    Some(Promise { ty: ty.clone(), divisibility, contiguity, constancy })
}

/// An op with no result.
fn statement(operation: &Operation) -> Result<Option<Op>> {
    Ok(Some(match operation.name {
        "tt.assert" => Op::Assert(format!("the assertion {:?}", operation.text("message"))),
        "llvm.intr.assume" => Op::Assert("an assumption".into()),
        "gpu.barrier" | "ttg.barrier" | "ttg.local_barrier" => Op::Barrier,
        "tt.print" => Op::Print(Box::new(Print {
            prefix: operation.text("prefix"),
            types: operation.operands.iter().map(|operand| operand.ty.clone()).collect(),
            are_signed: operation.integers("isSigned")?.iter().map(|&it| it == 1).collect(),
        })),
        _ => return Ok(None),
    }))
}

/// Before 3.9, Triton writes these ops as assembly.
fn is_about_other_grids(operation: &Operation) -> bool {
    operation.name.starts_with("tt.grid_dependency_")
        || operation.text("asm_string").starts_with("griddepcontrol.")
}
