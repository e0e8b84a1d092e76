//! Running the instructions of one program.

use smallvec::SmallVec;

use crate::error::{Error, Fault, Result};
use crate::kernel::instruction::{Instruction, Kernel, Op, Usage};
use crate::memory::storage::{Memory, Storage, address_of};
use crate::observers::coverage::Way;
use crate::observers::flaws::{Flaw, Origin, Value};
use crate::observers::promises::mark_broken_lanes;
use crate::observers::trace::Trace;
use crate::ops::function::Flow;
use crate::ops::pointer;
use crate::run::clock::Clock;
use crate::run::compute::compute;
use crate::run::host::Host;
use crate::run::print::lines_of;
use crate::run::program::{Activity, Pause, Program};
use crate::tile::lanes::Tile;

pub struct Machine<'m, 'a> {
    pub kernel: &'m Kernel,
    pub memory: Memory<'a>,
    pub trace: Trace,
    pub clock: Clock,
    host: &'m mut dyn Host<'a>,
}

impl<'m, 'a> Machine<'m, 'a> {
    pub fn new(kernel: &'m Kernel, trace: Trace, clock: Clock, host: &'m mut dyn Host<'a>) -> Self {
        Self { kernel, memory: Memory::default(), trace, clock, host }
    }

    pub fn add_storage(
        &mut self,
        storage: Storage<'a>,
        name: &str,
        origin: i64,
        granule: Option<usize>,
    ) -> Result<usize> {
        let index = self.memory.add(storage, name, origin)?;
        self.trace.races.watch(index, granule);
        Ok(index)
    }

    pub fn pointer_to(&mut self, address: i64, usage: Usage) -> Result<i64> {
        let mut index = self.memory.find(address);
        if index.is_none()
            && (1..1 << 48).contains(&address)
            && let Some(storage) = self.host.storage_at(address as usize)
        {
            let granule = usage.is_written.then_some(usage.narrowest_access);
            index = Some(self.add_storage(storage, "a tensor", address_of(storage), granule)?);
        }
        Ok(pointer::new(index, address))
    }

    pub fn resume(&mut self, program: &mut Program) -> Result<Pause> {
        loop {
            let instruction = &self.kernel.instructions[program.next];
            self.trace.coverage.mark(program.next, Way::Ran);
            program.next += 1;
            if self.clock.tick(instruction)
                && (self.clock.is_cut_short || self.host.is_interrupted())
            {
                return Err(Error::Interrupted);
            }
            let pause = match &instruction.op {
                // An error in its body has its place already.
                Op::Fold(fold) => self.fold(program, instruction, fold).map(|()| None)?,
                _ => self.execute(program, instruction).map_err(|error| {
                    error.with_line(&format!(
                        "in {}",
                        self.trace.place(program.number, instruction.site)
                    ))
                })?,
            };
            for &register in &instruction.dead {
                program.registers[register] = Value::default();
            }
            if let Some(pause) = pause {
                return Ok(pause);
            }
        }
    }

    /// A flaw that is less than `least` is no fault there.
    pub fn require_sound(&self, flaws: Option<&Tile>, least: Flaw, used_as: &str) -> Result<()> {
        Origin::worst(flaws, least)?
            .map_or(Ok(()), |origin| Err(origin.fault(used_as, &self.kernel.sites)))
    }

    #[inline]
    fn execute(
        &mut self,
        program: &mut Program,
        instruction: &Instruction,
    ) -> Result<Option<Pause>> {
        let Instruction { op, operands, results, site, .. } = instruction;
        let operand = |at: usize| &program.registers[operands[at]];
        let result = match op {
            Op::Compute(function) => {
                if function.is_comparison
                    && let [left, right] = operands[..]
                {
                    let [left, right] = [left, right].map(|it| &program.registers[it].tile);
                    self.trace.coverage.measure(program.at(), left, right);
                }
                if matches!(function.flow, Flow::Product { .. } | Flow::Gathered) {
                    program.exchanges = program.exchanges.wrapping_add(1);
                }
                compute(function, instruction, &program.registers, &mut self.trace)?
            }
            &Op::ProgramId(axis) => {
                Tile::uniform(i64::from(self.trace.coordinates(program.number)[axis])).into()
            }
            &Op::ProgramCount(axis) => Tile::uniform(i64::from(self.trace.grid[axis])).into(),
            Op::ToPointer => {
                let (Value { tile, flaws }, usage) = (operand(0), self.kernel.usage_of_addresses);
                let pointers =
                    tile.values()?.iter().map(|&address| self.pointer_to(address, usage));
                let pointers = pointers.collect::<Result<Vec<_>>>()?;
                Value { tile: Tile::from_fn(tile.varies, |at| pointers[at]), flaws: flaws.clone() }
            }
            Op::Promise(promise) => {
                let mut value = operand(0).clone();
                mark_broken_lanes(promise, &mut value, *site).map(|()| value)?
            }
            Op::Access(access) => {
                program.registers[results[0]] = self.access(program, instruction, access)?;
                return Ok(access.ordering.map(|_| Pause::Atomic));
            }
            _ => return self.execute_statement(program, instruction),
        };
        program.registers[results[0]] = result;
        Ok(None)
    }

    fn execute_statement(
        &mut self,
        program: &mut Program,
        instruction: &Instruction,
    ) -> Result<Option<Pause>> {
        let Instruction { op, operands, results, .. } = instruction;
        let mut values = operands.iter().map(|&operand| &program.registers[operand]);
        match op {
            Op::Copy => {
                let values: SmallVec<[_; 8]> = values.cloned().collect();
                results
                    .iter()
                    .zip(values)
                    .for_each(|(&result, value)| program.registers[result] = value);
            }
            &Op::Jump(target) => program.next = target,
            &Op::JumpUnless(target) => {
                let condition = &program.registers[operands[0]];
                self.require_sound(condition.flaws.as_ref(), Flaw::Divisibility, "a branch")?;
                let holds = condition.tile.first::<bool>()?;
                self.trace.coverage.mark(program.at(), if holds { Way::True } else { Way::False });
                if !holds {
                    program.next = target;
                }
            }
            Op::EnterLoop => program.turns.push(0),
            Op::LeaveLoop => {
                self.trace.coverage.mark_loop(program.at(), program.turns.pop().unwrap_or(0))
            }
            &Op::Repeat { start, is_counted } => {
                self.clock.require_progress(is_counted)?;
                program.turns.last_mut().into_iter().for_each(|it| *it = it.saturating_add(1));
                program.next = start;
                if !is_counted {
                    let Activity { has_loaded, has_stored, has_used_atomic } =
                        std::mem::take(&mut program.activity);
                    return Ok(
                        (has_used_atomic || has_loaded && !has_stored).then_some(Pause::Wait)
                    );
                }
            }
            Op::Return => return Ok(Some(Pause::End)),
            Op::Barrier => program.barriers += 1,
            Op::Assert(promise) => {
                if values.next().map_or(Ok(&[][..]), |it| it.tile.values())?.contains(&false) {
                    return Err(Fault::FalsePromise
                        .with(format!("a false promise: {promise} does not hold")));
                }
            }
            Op::Print(print) => {
                let tiles: Vec<_> = values.map(|value| &value.tile).collect();
                self.host.print(&lines_of(print, self.trace.coordinates(program.number), &tiles)?);
            }
            Op::Unsupported(what) => return Err(Error::Unsupported(what.clone())),
            _ => unreachable!("the others have results"),
        }
        Ok(None)
    }
}
