//! Counting steps, which stand in for time. A step is the work on one lane.

use crate::error::{Fault, Result};
use crate::kernel::instruction::{Instruction, Op};

/// What an instruction takes besides its lanes.
const OVERHEAD: u64 = 128;
const OVERHEAD_OF_AN_ACCESS: u64 = 1024;
/// That is some hundredths of a second.
const STEPS_BETWEEN_INTERRUPTS: u64 = 1 << 26;

#[derive(Default)]
pub struct Clock {
    /// Whether the first chance of an interrupt is taken for one.
    pub is_cut_short: bool,
    /// Of all the tensors of the launch.
    elements: u64,
    steps: u64,
    /// The steps when a program last ended, and the turns of open loops since.
    steps_at_progress: u64,
    open_turns: u64,
}

impl Clock {
    pub fn new(elements: u64, is_cut_short: bool) -> Self {
        Self { elements, is_cut_short, ..Self::default() }
    }

    /// Says whether it is time to look for an interrupt.
    #[inline]
    pub fn tick(&mut self, instruction: &Instruction) -> bool {
        let is_access = matches!(instruction.op, Op::Access(_));
        let before = self.steps;
        self.steps +=
            u64::from(instruction.lanes) + if is_access { OVERHEAD_OF_AN_ACCESS } else { OVERHEAD };
        before / STEPS_BETWEEN_INTERRUPTS != self.steps / STEPS_BETWEEN_INTERRUPTS
    }

    pub fn note_progress(&mut self) {
        (self.steps_at_progress, self.open_turns) = (self.steps, 0);
    }

    /// At each turn of a loop. The bounds count from when a program last ended, and grow with the
    /// tensors. An open loop must pass two, since a few of its turns can rightly hold much work, and
    /// many of them little.
    pub fn require_progress(&mut self, is_counted: bool) -> Result<()> {
        let steps = self.steps - self.steps_at_progress;
        let bound = |least: u64, for_each_element| {
            self.elements.saturating_mul(for_each_element).saturating_add(least)
        };
        let is_hung = match is_counted {
            true => steps > bound(1 << 36, 1 << 16),
            false => steps > 1 << 29 && self.open_turns > bound(4096, 16),
        };
        self.open_turns += u64::from(!is_counted);
        if is_hung {
            Err(Fault::Hang.with("a hang: a loop goes on and on, and no program ends"))
        } else {
            Ok(())
        }
    }
}
