//! Appending instructions, and keeping track of their registers.

use crate::error::{Result, malformed};
use crate::ir::types::{Element, Type};
use crate::kernel::instruction::{Instruction, Op, Register, Site};
use crate::ops::function::Function;
use crate::tile::bytes::from_word;

/// A register, and the type that it is read as.
#[derive(Clone)]
pub struct Typed {
    pub register: Register,
    pub ty: Type,
}

#[derive(Default)]
pub struct Builder {
    pub instructions: Vec<Instruction>,
    pub registers: Vec<Lifetime>,
    /// Of the instructions to come.
    pub site: Site,
    /// Instructions of one block run in order, and as often as each other.
    block: u32,
    block_count: u32,
}

pub struct Lifetime {
    pub is_pointer: bool,
    /// The block that sets it, if only one does and it is worth freeing.
    home: Option<u32>,
    /// The last instruction that reads it, and that one's block.
    last_read: Option<(usize, u32)>,
}

impl Builder {
    /// The place of the next instruction.
    pub fn here(&self) -> usize {
        self.instructions.len()
    }

    /// A register for several instructions to set.
    pub fn variable(&mut self, ty: &Type) -> Typed {
        self.registers.push(Lifetime {
            is_pointer: ty.element.is_pointer(),
            home: None,
            last_read: None,
        });
        Typed { register: self.registers.len() - 1, ty: ty.clone() }
    }

    /// Gives the instruction's place.
    pub fn push<'t>(
        &mut self,
        op: Op,
        operands: impl IntoIterator<Item = &'t Typed>,
        results: &[Typed],
    ) -> usize {
        let (here, mut lanes) = (self.here(), 1);
        let mut register = |typed: &Typed| {
            lanes = lanes.max(typed.ty.shape.mask() + 1);
            typed.register
        };
        let instruction = Instruction {
            op,
            operands: operands.into_iter().map(&mut register).collect(),
            results: results.iter().map(register).collect(),
            dead: Default::default(),
            site: self.site,
            lanes,
            feeds_address: false,
        };
        for &operand in &instruction.operands {
            self.registers[operand].last_read = Some((here, self.block));
        }
        self.instructions.push(instruction);
        here
    }

    /// An instruction with a new register for its result.
    pub fn define<'t>(
        &mut self,
        op: Op,
        operands: impl IntoIterator<Item = &'t Typed>,
        ty: &Type,
    ) -> Typed {
        let result = self.variable(ty);
        self.registers[result.register].home = (ty.shape.rank() > 0).then_some(self.block);
        self.push(op, operands, std::slice::from_ref(&result));
        result
    }

    pub fn compute<'t>(
        &mut self,
        function: Function,
        operands: impl IntoIterator<Item = &'t Typed>,
        ty: &Type,
    ) -> Typed {
        self.define(Op::Compute(function), operands, ty)
    }

    pub fn constant(&mut self, word: u64, element: Element) -> Typed {
        self.compute(
            Function::new(move |[]| Ok(from_word(word, element))),
            [],
            &Type::scalar(element),
        )
    }

    pub fn copy(&mut self, sources: &[Typed], targets: &[Typed]) -> Result<()> {
        if !sources.iter().map(|it| &it.ty).eq(targets.iter().map(|it| &it.ty)) {
            return Err(malformed("values are passed to a block or an op that takes other types"));
        } else if !sources.is_empty() {
            self.push(Op::Copy, sources, targets);
        }
        Ok(())
    }

    /// Makes the jump at this place go on from `target`.
    pub fn aim(&mut self, at: usize, target: usize) {
        match &mut self.instructions[at].op {
            jump @ Op::Jump(_) if target <= at => {
                *jump = Op::Repeat { start: target, is_counted: false }
            }
            Op::Jump(own) | Op::JumpUnless(own) => *own = target,
            _ => unreachable!("no other instruction has a target to fill in"),
        }
    }

    /// Ends a loop, whose test is the jump at this place.
    pub fn leave_loop(&mut self, exit: usize) {
        self.aim(exit, self.here());
        self.push(Op::LeaveLoop, [], &[]);
    }

    /// Starts a block, and gives the one to go back to.
    pub fn enter_block(&mut self) -> u32 {
        self.block_count += 1;
        std::mem::replace(&mut self.block, self.block_count)
    }

    pub fn return_to_block(&mut self, block: u32) {
        self.block = block;
    }

    /// A register that is last read in another block may be read there again, in a loop.
    pub fn mark_dead_registers(&mut self) {
        for (register, lifetime) in self.registers.iter().enumerate() {
            if let Some((at, _)) =
                lifetime.last_read.filter(|&(_, block)| lifetime.home == Some(block))
            {
                self.instructions[at].dead.push(register);
            }
        }
    }
}
