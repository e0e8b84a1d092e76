//! Running the instructions of one program.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::error::{Error, Fault, Result};
use crate::kernel::instruction::{Instruction, Kernel, Op, Site, Usage};
use crate::memory::storage::{Memory, Storage, address_of};
use crate::observers::flaws::{self, Flaw, Origin, Value};
use crate::observers::order::Acquired;
use crate::observers::promises::mark_broken_lanes;
use crate::observers::trace::Trace;
use crate::ops::dot::BELOW_TF32;
use crate::ops::function::{Function, Hazard};
use crate::ops::integer::{fits, signed};
use crate::ops::pointer;
use crate::run::host::Host;
use crate::run::print::lines_of;
use crate::tile::lanes::Tile;
use crate::tile::lanewise::{fold, map};

/// A step is the work on one lane. An instruction takes about this many besides, and an access more.
const STEPS_OF_AN_INSTRUCTION: u64 = 128;
const STEPS_OF_AN_ACCESS: u64 = 1024;
const STEPS_BETWEEN_INTERRUPTS: u64 = 1 << 26;

pub struct Machine<'m, 'a> {
    pub kernel: &'m Kernel,
    pub memory: Memory<'a>,
    pub trace: Trace,
    host: &'m mut dyn Host<'a>,
    /// Of all the tensors that it was given.
    elements: u64,
    steps: u64,
    next_interrupt: u64,
    /// Whether the first chance of an interrupt is taken for one.
    pub is_cut_short: bool,
    /// The steps when a program last ended, and the turns of open loops since.
    steps_at_progress: u64,
    open_turns: u64,
}

#[derive(Default)]
pub struct Program {
    pub number: u32,
    pub next: usize,
    pub registers: Vec<Value>,
    pub barriers: u32,
    pub acquired: Acquired,
    /// Since the last turn of an open loop.
    pub activity: Activity,
}

/// What a program has done to memory that others can write.
#[derive(Default)]
pub struct Activity {
    pub has_loaded: bool,
    pub has_stored: bool,
    pub has_used_atomic: bool,
}

pub enum Pause {
    End,
    /// It goes round a loop that may wait for another program.
    Wait,
    Atomic,
}

impl Program {
    pub fn new(number: u32) -> Self {
        Self { number, ..Self::default() }
    }

    /// Before its first turn, it takes the registers of one that has ended, if there are any.
    pub fn prepare(&mut self, spare: &mut Vec<Value>, count: usize, arguments: &[Value]) {
        if self.registers.is_empty() {
            self.registers = std::mem::take(spare);
            self.registers.resize_with(count, Value::default);
            self.registers[..arguments.len()].clone_from_slice(arguments);
        }
    }
}

impl<'m, 'a> Machine<'m, 'a> {
    pub fn new(
        kernel: &'m Arc<Kernel>,
        grid: [u32; 3],
        elements: u64,
        host: &'m mut dyn Host<'a>,
    ) -> Self {
        let (memory, steps, steps_at_progress, open_turns) = Default::default();
        let (trace, next_interrupt) = (Trace::new(kernel.clone(), grid), STEPS_BETWEEN_INTERRUPTS);
        Self {
            kernel,
            memory,
            trace,
            host,
            elements,
            steps,
            next_interrupt,
            is_cut_short: false,
            steps_at_progress,
            open_turns,
        }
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

    pub fn note_progress(&mut self) {
        (self.steps_at_progress, self.open_turns) = (self.steps, 0);
    }

    pub fn resume(&mut self, program: &mut Program) -> Result<Pause> {
        loop {
            let instruction = &self.kernel.instructions[program.next];
            program.next += 1;
            self.steps += STEPS_OF_AN_INSTRUCTION + u64::from(instruction.lanes);
            if self.steps > self.next_interrupt {
                self.next_interrupt = self.steps + STEPS_BETWEEN_INTERRUPTS;
                if self.is_cut_short || self.host.is_interrupted() {
                    return Err(Error::Interrupted);
                }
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
            Op::Compute(function) => self.compute(function, instruction, &program.registers)?,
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
                self.steps += STEPS_OF_AN_ACCESS;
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
                if !condition.tile.first::<bool>()? {
                    program.next = target;
                }
            }
            &Op::Repeat { start, is_counted } => {
                self.require_progress(is_counted)?;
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

    fn compute(
        &mut self,
        function: &Function,
        instruction: &Instruction,
        registers: &[Value],
    ) -> Result<Value> {
        let operands = instruction.operands.iter().map(|&operand| &registers[operand]);
        let tiles: SmallVec<[_; 4]> = operands.clone().map(|operand| &operand.tile).collect();
        let mut result = Value::from((function.compute)(&tiles)?);
        if function.hazard != Hazard::None {
            self.watch(function.hazard, instruction, &tiles, &mut result)?;
        }
        if operands.clone().any(|operand| operand.flaws.is_some()) {
            result.add_flaws(Some(flaws::inherited(function, &operands.collect::<Vec<_>>())?))?;
        }
        Ok(result)
    }

    fn watch(
        &mut self,
        hazard: Hazard,
        instruction: &Instruction,
        operands: &[&Tile],
        result: &mut Value,
    ) -> Result<()> {
        let &Instruction { site, feeds_address, .. } = instruction;
        match hazard {
            Hazard::Overflow { bits, is_product } => {
                if feeds_address && is_product && bits == 32 {
                    self.note_product(site, &result.tile)?;
                }
                if !fits(&result.tile, bits)? {
                    if feeds_address {
                        result.mark(
                            &map(&result.tile, |it| signed(it, bits) != it)?,
                            Flaw::Wrapped,
                            site,
                        )?;
                    }
                    result.tile = map(&result.tile, |it| signed(it, bits))?;
                }
            }
            Hazard::Tf32 if self.trace.lossy_dot.is_none() => {
                let is_lossy =
                    |any, it: f32| any | (it.is_finite() & (it.to_bits() & BELOW_TF32 != 0));
                if fold(operands[0].values()?, false, is_lossy)
                    || fold(operands[1].values()?, false, is_lossy)
                {
                    self.trace.lossy_dot = Some(site);
                }
            }
            _ => {
                if let Some((lanes, flaw)) = flaws::undefined_lanes(hazard, operands)? {
                    result.mark(&lanes, flaw, site)?;
                }
            }
        }
        Ok(())
    }

    fn note_product(&mut self, site: Site, product: &Tile) -> Result<()> {
        let greatest = self.trace.products.entry(site).or_default();
        *greatest = fold(product.values()?, *greatest, |most, it: i64| most.max(it.unsigned_abs()));
        Ok(())
    }

    /// The bounds count from when a program last ended, and grow with the tensors. An open loop must
    /// pass two, since a few of its turns can rightly hold much work, and many of them little.
    fn require_progress(&mut self, is_counted: bool) -> Result<()> {
        let steps = self.steps - self.steps_at_progress;
        self.open_turns += u64::from(!is_counted);
        let is_hung = match is_counted {
            true => steps > self.elements.saturating_mul(1 << 16).saturating_add(1 << 36),
            false => {
                steps > 1 << 29
                    && self.open_turns > self.elements.saturating_mul(16).saturating_add(4096)
            }
        };
        if is_hung {
            Err(Fault::Hang.with("a hang: a loop goes on and on, and no program ends"))
        } else {
            Ok(())
        }
    }
}
