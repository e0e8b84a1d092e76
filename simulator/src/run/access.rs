//! One load, store or atomic, under the eyes of each observer.

use crate::error::{Error, Fault, Result};
use crate::kernel::instruction::{Access, AccessKind, Instruction};
use crate::memory::runs::{Run, resolve};
use crate::observers::flaws::{Flaw, Value};
use crate::observers::races::{Event, Race, Visit};
use crate::run::machine::Machine;
use crate::run::program::Program;
use crate::tile::bytes::{decode, encode};
use crate::tile::lanes::Tile;
use crate::tile::lanewise::{count_passing, map, select};

impl Machine<'_, '_> {
    /// Gives what the cells held. A masked lane has a load's `other`, or 0.
    pub fn access(
        &mut self,
        program: &mut Program,
        instruction: &Instruction,
        access: &Access,
    ) -> Result<Value> {
        let [pointers, mask, value] =
            [0, 1, 2].map(|at| program.registers[instruction.operands[at]].clone());
        let flaws = self.flaws_of_result(access, [&pointers, &mask, &value])?;
        let tile = match access.element.width() {
            1 => self.transfer::<1>(program, instruction, access),
            2 => self.transfer::<2>(program, instruction, access),
            4 => self.transfer::<4>(program, instruction, access),
            _ => self.transfer::<8>(program, instruction, access),
        }?;
        if access.kind != AccessKind::Load {
            return Ok(tile.into());
        }
        Ok(Value { tile: select(&mask.tile, &tile, &value.tile)?, flaws })
    }

    /// A false hint only spoils the lanes that are loaded through it, which may never be used.
    fn flaws_of_result(
        &self,
        access: &Access,
        operands @ [pointers, mask, value]: [&Value; 3],
    ) -> Result<Option<Tile>> {
        if operands.iter().all(|operand| operand.flaws.is_none()) {
            return Ok(None);
        }
        let (of_pointers, of_mask) =
            (pointers.flaws_under(&mask.tile)?, mask.flaws_under(&mask.tile)?);
        self.require_sound(mask.flaws.as_ref(), Flaw::Index, "a mask")?;
        self.require_sound(of_pointers.as_ref(), Flaw::Wrapped, "an address")?;
        let value = value.as_number()?;
        if access.kind != AccessKind::Load {
            self.require_sound(of_pointers.as_ref(), Flaw::Divisibility, "an address")?;
            self.require_sound(of_mask.as_ref(), Flaw::Divisibility, "a mask")?;
            self.require_sound(
                value.flaws_under(&mask.tile)?.as_ref(),
                Flaw::Divisibility,
                "memory",
            )?;
            return Ok(None);
        }
        let mut result = Value::default();
        for flaws in [of_pointers, of_mask, value.flaws_under(&map(&mask.tile, |it: bool| !it)?)?] {
            result.add_flaws(flaws)?;
        }
        Ok(result.flaws)
    }

    fn transfer<const WIDTH: usize>(
        &mut self,
        program: &mut Program,
        instruction: &Instruction,
        access: &Access,
    ) -> Result<Tile> {
        let &Access { kind, element, lanes, ordering } = access;
        let operand = |at: usize| &program.registers[instruction.operands[at]].tile;
        let is_write = kind != AccessKind::Load;
        let varies = if is_write { lanes } else { operand(0).varies | operand(1).varies };
        let (pointers, mask) = (operand(0).expand(varies), operand(1).expand(varies));
        let verb = if is_write { "wrote" } else { "read" };
        let runs = resolve::<WIDTH>(&self.memory, pointers.values()?, mask.values()?, verb)?;
        let lanes_on = runs.iter().map(|run| run.count).sum();
        self.trace.coverage.mark_mask(program.at(), lanes_on, 1 << varies.count_ones());
        let written = (2..instruction.operands.len()).filter(|_| is_write);
        let written = written
            .map(|at| encode(&operand(at).expand(varies), element))
            .collect::<Result<Vec<_>>>()?;
        let words =
            |at: usize| written.get(at).map_or(&[][..], |bytes| bytes.as_chunks::<WIDTH>().0);

        let Program { number, barriers, exchanges, acquired, activity, .. } = program;
        let time = self.trace.races.now();
        let event = Event {
            program: *number,
            site: instruction.site,
            is_write,
            ordering,
            barriers: *barriers,
            exchanges: *exchanges,
            time,
        };
        let is_watched = runs.iter().any(|run| self.trace.races.is_watched(run.storage));
        activity.has_loaded |= is_watched && !is_write;
        activity.has_stored |= is_watched && is_write;
        activity.has_used_atomic |= ordering.is_some();
        // Triton puts a barrier at an atomic that orders, so that it holds for every lane.
        *barriers += u32::from(ordering.is_some_and(|it| it.acquires || it.releases));

        let mut old = vec![[0; WIDTH]; 1 << varies.count_ones()];
        let mut visit = self.trace.races.visit(event, acquired);
        for run in &runs {
            // A lane of a tile of another size is another lane.
            let lane = lanes + 1 + run.first_lane as u32;
            let outcome = match kind {
                AccessKind::Load if !is_watched => Ok(None).inspect(|_| run.read(&mut old)),
                AccessKind::Load => load(run, lane, &mut old, &mut visit),
                AccessKind::Store => store(run, lane, &mut old, words(0), &mut visit),
                AccessKind::Update(update) => {
                    let apply = |lane: usize, old| {
                        let expected = words(1).get(lane).copied().map_or(0, word);
                        update.apply(element, word(old), word(words(0)[lane]), expected)
                    };
                    modify(run, lane, &mut old, apply, &mut visit)?
                }
            };
            match outcome {
                Ok(Some(address)) => {
                    _ = self.trace.first_changes.entry(run.storage).or_insert((address, event))
                }
                Ok(None) => {}
                Err(race) => return Err(self.race(race, event, run.storage, WIDTH)),
            }
        }
        Ok(if kind == AccessKind::Store {
            Tile::default()
        } else {
            decode(old.as_flattened(), element, varies)
        })
    }

    fn race(
        &self,
        Race { earlier, address }: Race,
        event: Event,
        storage: usize,
        width: usize,
    ) -> Error {
        let cell = self.memory.name_cell(storage, address as i64, width);
        let verb = |event: Event| match (event.ordering, event.is_write) {
            (None, false) => "loaded",
            (None, true) => "stored",
            (Some(_), false) => "atomically loaded",
            (Some(_), true) => "atomically updated",
        };
        let (now, before) = (verb(event), verb(earlier));
        let message = match earlier.program == event.program {
            true => format!(
                "a race within a program: a lane {now} {cell}, which another lane had {before}, with no barrier between"
            ),
            false => format!(
                "a race between programs: one {now} {cell}, which another had {before}, and no chain of atomics orders them"
            ),
        };
        Fault::Race.with(message).with_line(&format!(
            "it was {before} in {}",
            self.trace.place(earlier.program, earlier.site)
        ))
    }
}

/// The first address that a run has changed.
type Outcome = Result<Option<usize>, Race>;

fn load<const WIDTH: usize>(
    run: &Run<WIDTH>,
    lane: u32,
    old: &mut [[u8; WIDTH]],
    visit: &mut Visit,
) -> Outcome {
    run.read(old);
    touch(run, lane, 0..run.count, false, visit).map(|()| None)
}

fn store<const WIDTH: usize>(
    run: &Run<WIDTH>,
    lane: u32,
    old: &mut [[u8; WIDTH]],
    new: &[[u8; WIDTH]],
    visit: &mut Visit,
) -> Outcome {
    run.read(old);
    run.write(new);
    let (old, new) = (&old[run.first_lane..][..run.count], &new[run.first_lane..][..run.count]);
    let (mut start, mut first_change) = (0, None);
    while start < run.count {
        let is_change = old[start] != new[start];
        let (old, new) = (&old[start..run.count], &new[start..run.count]);
        let alike = count_passing(old.len(), |at| (old[at] != new[at]) == is_change);
        touch(run, lane, start..start + alike, is_change, visit)?;
        first_change = first_change.or(is_change.then(|| run.address(start)));
        start += alike;
    }
    Ok(first_change)
}

/// Lane by lane, since two may have the same cell.
fn modify<const WIDTH: usize>(
    run: &Run<WIDTH>,
    lane: u32,
    old: &mut [[u8; WIDTH]],
    apply: impl Fn(usize, [u8; WIDTH]) -> Result<u64>,
    visit: &mut Visit,
) -> Result<Outcome> {
    let mut first_change = None;
    for (at, old) in old[run.first_lane..][..run.count].iter_mut().enumerate() {
        *old = run.get(at);
        let new = apply(run.first_lane + at, *old)?.to_le_bytes();
        let new = std::array::from_fn(|byte| new[byte]);
        run.set(at, new);
        if let Err(race) = touch(run, lane, at..at + 1, new != *old, visit) {
            return Ok(Err(race));
        }
        first_change = first_change.or((new != *old).then(|| run.address(at)));
    }
    Ok(Ok(first_change))
}

/// Some of the lanes of a run, whose first is `lane`.
fn touch<const WIDTH: usize>(
    run: &Run<WIDTH>,
    lane: u32,
    lanes: std::ops::Range<usize>,
    is_change: bool,
    visit: &mut Visit,
) -> Result<(), Race> {
    let together = if run.is_contiguous() { lanes.len() } else { 1 };
    lanes.step_by(together).try_for_each(|at| {
        let address = run.address(at);
        visit.touch(
            run.storage,
            address..address + together * WIDTH,
            (lane + at as u32, WIDTH.ilog2()),
            is_change,
        )
    })
}

fn word<const WIDTH: usize>(bytes: [u8; WIDTH]) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
}
