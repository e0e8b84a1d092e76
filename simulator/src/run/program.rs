//! The state of one program, between its turns.

use smallvec::SmallVec;

use crate::observers::flaws::Value;
use crate::observers::order::Acquired;

#[derive(Default)]
pub struct Program {
    pub number: u32,
    pub next: usize,
    pub registers: Vec<Value>,
    pub barriers: u32,
    pub exchanges: u32,
    /// Those so far of each loop that it is in.
    pub turns: SmallVec<[u8; 8]>,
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

    /// The place of the instruction that it is running.
    pub fn at(&self) -> usize {
        self.next - 1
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
