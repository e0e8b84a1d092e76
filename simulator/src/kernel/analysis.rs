//! What can be known of a kernel before it runs, so that the observers watch only what they must.

use crate::ir::tree::Variable;
use crate::kernel::builder::Builder;
use crate::kernel::instruction::{
    Access, AccessKind, Instruction, Kernel, Op, Parameter, Register, Usage,
};
use crate::ops::function::Function;

pub fn finish(
    name: String,
    parameters: &[Variable],
    mut code: Builder,
    sites: Vec<String>,
) -> Kernel {
    code.mark_dead_registers();
    let terms = Graph::new(&code, |function, _| function.flow.carries_offsets());
    let is_term = terms.sources_of(pointers(&code.instructions, |_| true));
    for instruction in &mut code.instructions {
        instruction.feeds_address = instruction.results.iter().any(|&result| is_term[result]);
    }

    let origins = Graph::new(&code, |_, operand| code.registers[operand].is_pointer);
    // For each parameter, and last for any other storage, whether such an access can reach it.
    let reach = |is_such: &dyn Fn(&Access) -> bool| -> Vec<bool> {
        let is_source = origins.sources_of(pointers(&code.instructions, is_such));
        let has_unknown_origin =
            (parameters.len()..is_source.len()).any(|it| is_source[it] && origins.0[it].is_empty());
        (0..=parameters.len())
            .map(|at| has_unknown_origin || at < parameters.len() && is_source[at])
            .collect()
    };
    let is_written = reach(&|access| access.kind != AccessKind::Load);
    let by_width = [1, 2, 4].map(|width| (width, reach(&|access| access.element.width() == width)));
    let usage = |at: usize| Usage {
        is_written: is_written[at],
        narrowest_access: by_width.iter().find(|(_, reaches)| reaches[at]).map_or(8, |it| it.0),
    };

    let parameter = |(at, variable): (usize, &Variable)| Parameter {
        name: variable.name.0.into(),
        element: variable.ty.element,
        usage: usage(at),
    };
    Kernel {
        name,
        usage_of_addresses: usage(parameters.len()),
        parameters: parameters.iter().enumerate().map(parameter).collect(),
        register_count: code.registers.len(),
        instructions: code.instructions,
        sites,
    }
}

/// Those of some accesses.
fn pointers(instructions: &[Instruction], is_such: impl Fn(&Access) -> bool) -> Vec<Register> {
    let accesses =
        instructions.iter().filter(|it| matches!(&it.op, Op::Access(access) if is_such(access)));
    accesses.map(|access| access.operands[0]).collect()
}

/// For each register, those that it is made from.
struct Graph(Vec<Vec<Register>>);

impl Graph {
    /// Through copies, and through the operands of functions that `is_followed` accepts.
    fn new(code: &Builder, is_followed: impl Fn(&Function, Register) -> bool) -> Self {
        let mut sources = vec![Vec::new(); code.registers.len()];
        for Instruction { op, operands, results, .. } in &code.instructions {
            match op {
                Op::Compute(function) => sources[results[0]]
                    .extend(operands.iter().filter(|&&it| is_followed(function, it))),
                Op::Copy | Op::Promise(_) => results
                    .iter()
                    .zip(operands)
                    .for_each(|(&result, &operand)| sources[result].push(operand)),
                _ => {}
            }
        }
        Self(sources)
    }

    /// Marks these registers, and all that they are made from.
    fn sources_of(&self, mut pending: Vec<Register>) -> Vec<bool> {
        let mut is_marked = vec![false; self.0.len()];
        while let Some(register) = pending.pop() {
            if !std::mem::replace(&mut is_marked[register], true) {
                pending.extend(&self.0[register]);
            }
        }
        is_marked
    }
}
