//! The order in which programs run.
//!
//! A program runs until it ends, waits in a loop, or loses its turn at an atomic. Few are under way
//! at once, which saves memory. When those do nothing but wait, as many again are started, up to what
//! the GPU holds. From then on they start in rising order, as a GPU starts them, since kernels that
//! wait for earlier programs rely on that.

use std::collections::VecDeque;

use crate::error::Result;
use crate::observers::flaws::Value;
use crate::run::machine::Machine;
use crate::run::program::{Pause, Program};

const RISING: u64 = 0;
const FALLING: u64 = 1;

/// How many are under way in a shuffled order, as long as none waits.
const INTERLEAVED: usize = 4;
/// How often each waits, on average, before more are started.
const PATIENCE: usize = 8;

pub struct Scheduler {
    /// The numbers of those that have not started. The next is last.
    pending: Vec<u32>,
    /// `None` unless the order is shuffled.
    random: Option<fastrand::Rng>,
    resident: usize,
}

impl Scheduler {
    pub fn new(count: u32, order: u64, resident: usize) -> Self {
        let mut pending: Vec<_> = (0..count).collect();
        let mut random = (order > FALLING).then(|| fastrand::Rng::with_seed(order));
        if let Some(random) = &mut random {
            random.shuffle(&mut pending);
        } else if order == RISING {
            pending.reverse();
        }
        Self { pending, random, resident }
    }

    pub fn run(mut self, machine: &mut Machine, arguments: &[Value]) -> Result<()> {
        let (mut under_way, mut spare) = (VecDeque::new(), Vec::new());
        let mut width = if self.random.is_some() { INTERLEAVED } else { 1 };
        let (mut waits, mut is_sorted) = (0, false);
        loop {
            while under_way.len() < width
                && let Some(number) = self.pending.pop()
            {
                under_way.push_back(Program::new(number));
            }
            let Some(mut program) = under_way.pop_front() else { return Ok(()) };
            program.prepare(&mut spare, machine.kernel.register_count, arguments);
            let pause = loop {
                match machine.resume(&mut program)? {
                    Pause::Atomic if self.random.as_mut().is_none_or(|it| it.u8(..4) != 0) => {}
                    pause => break pause,
                }
            };
            match pause {
                Pause::End => {
                    machine.clock.note_progress();
                    (spare, waits) = (program.registers, 0);
                    continue;
                }
                Pause::Wait => waits += 1,
                Pause::Atomic => {}
            }
            under_way.push_back(program);
            if waits > PATIENCE * width {
                // Those that started out of order must not take the place of any that did not.
                (waits, width) = (0, (2 * width).min(self.resident + INTERLEAVED));
                if !std::mem::replace(&mut is_sorted, true) {
                    self.pending.sort_unstable_by(|a, b| b.cmp(a));
                }
            }
        }
    }
}
