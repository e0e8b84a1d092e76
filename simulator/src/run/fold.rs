//! Reductions, scans and maps. Each is a tree, whose every level applies the body to whole tiles.

use smallvec::{SmallVec, smallvec};

use crate::error::Result;
use crate::ir::types::Axis;
use crate::kernel::instruction::{Fold, FoldKind, Instruction};
use crate::observers::flaws::Value;
use crate::run::machine::Machine;
use crate::run::program::{Pause, Program};

type Values = SmallVec<[Value; 2]>;

struct Body<'b, 'm, 'a> {
    machine: &'b mut Machine<'m, 'a>,
    program: &'b mut Program,
    fold: &'b Fold,
    start: usize,
}

impl Machine<'_, '_> {
    pub fn fold(
        &mut self,
        program: &mut Program,
        instruction: &Instruction,
        fold: &Fold,
    ) -> Result<()> {
        program.exchanges = program.exchanges.wrapping_add(1);
        let operands = instruction.operands.iter().map(|&it| program.registers[it].clone());
        let operands: Values = operands.collect();
        let mut body = Body { start: program.next, machine: self, program, fold };
        let results = match (fold.kind, fold.combiner, &operands[..]) {
            (FoldKind::Reduce(axis), Some(combiner), [Value { tile, flaws: None }]) => {
                smallvec![combiner.reduce(tile, axis)?.into()]
            }
            (
                FoldKind::Scan { axis, is_reversed },
                Some(combiner),
                [Value { tile, flaws: None }],
            ) => {
                smallvec![combiner.scan(tile, axis, is_reversed)?.into()]
            }
            (FoldKind::Reduce(axis), ..) => body.reduce(operands, axis)?,
            (FoldKind::Scan { axis, is_reversed }, ..) => body.scan(operands, axis, is_reversed)?,
            (FoldKind::Map { pack_bits }, ..) => body.map(&operands, pack_bits)?,
        };
        instruction
            .results
            .iter()
            .zip(results)
            .for_each(|(&result, value)| program.registers[result] = value);
        program.next = fold.end;
        Ok(())
    }
}

impl Body<'_, '_, '_> {
    /// Combines the two halves of the axis, until one lane is left.
    fn reduce(&mut self, mut values: Values, Axis { shift, bits }: Axis) -> Result<Values> {
        for bit in (shift..shift + bits).rev().map(|bit| 1 << bit) {
            values = self.apply(fixed(&values, bit, 0).chain(fixed(&values, bit, bit)))?;
        }
        Ok(values.iter().map(|value| value.moved(|tile| tile.remove_bits(shift, bits))).collect())
    }

    /// Sklansky's scan. Given the scans of two neighbouring runs, it combines the last lane of the
    /// first with each lane of the second, and so has the scan of a run twice as long.
    fn scan(
        &mut self,
        mut values: Values,
        Axis { shift, bits }: Axis,
        is_reversed: bool,
    ) -> Result<Values> {
        let last = if is_reversed { 0 } else { u32::MAX };
        for place in shift..shift + bits {
            let (bit, run) = (1 << place, (1 << place) - (1 << shift));
            let first: Values = fixed(&values, bit, !last).collect();
            let second = self.apply(fixed(&first, run, last).chain(fixed(&values, bit, last)))?;
            values = if is_reversed {
                interleaved(place, &second, &first)
            } else {
                interleaved(place, &first, &second)
            }?;
        }
        Ok(values)
    }

    fn map(&mut self, operands: &[Value], pack_bits: u32) -> Result<Values> {
        let pack = 1 << pack_bits;
        let neighbours = operands
            .iter()
            .flat_map(|it| (0..pack).map(|at| it.moved(|tile| tile.fix(pack - 1, at))));
        let mut results = self.apply(neighbours)?;
        for place in 0..pack_bits {
            results = results
                .chunks(2)
                .map(|pair| Value::interleave(place, &pair[0], &pair[1]))
                .collect::<Result<_>>()?;
        }
        Ok(results)
    }

    fn apply(&mut self, arguments: impl Iterator<Item = Value>) -> Result<Values> {
        if !self.fold.is_lanewise {
            return self.apply_to_each_lane(&arguments.collect::<Vec<_>>());
        }
        self.run(arguments)
    }

    fn apply_to_each_lane(&mut self, arguments: &[Value]) -> Result<Values> {
        let tiles = arguments.iter().flat_map(|it| [Some(&it.tile), it.flaws.as_ref()]).flatten();
        let Some(place) = tiles.fold(0_u32, |all, tile| all | tile.varies).checked_ilog2() else {
            return self.run(arguments.iter().cloned());
        };
        let mut half = |index| {
            self.apply_to_each_lane(&fixed(arguments, 1 << place, index).collect::<Vec<_>>())
        };
        interleaved(place, &half(0)?, &half(u32::MAX)?)
    }

    fn run(&mut self, arguments: impl Iterator<Item = Value>) -> Result<Values> {
        let Self { machine, program, fold, start } = self;
        fold.arguments
            .iter()
            .zip(arguments)
            .for_each(|(&register, value)| program.registers[register] = value);
        program.next = *start;
        while !matches!(machine.resume(program)?, Pause::End) {}
        Ok(fold
            .outputs
            .iter()
            .map(|&register| std::mem::take(&mut program.registers[register]))
            .collect())
    }
}

fn fixed(values: &[Value], bits: u32, index: u32) -> impl Iterator<Item = Value> {
    values.iter().map(move |value| value.moved(|tile| tile.fix(bits, index)))
}

fn interleaved(place: u32, clear: &[Value], set: &[Value]) -> Result<Values> {
    clear.iter().zip(set).map(|(clear, set)| Value::interleave(place, clear, set)).collect()
}
