//! What a GPU and an autotuner would leave to chance, made part of a case.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One case in so many goes through the autotuner's timing loop.
const TUNING_PERIOD: u64 = 7;
/// A configuration shrinks to one of the first so many, where there are no more than that.
const FIRST_CONFIGURATIONS: u64 = 8;

/// How the Triton kernels of one call are launched. The default is the plainest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LaunchSchedule {
    /// Programs run in rising order with 0, and in falling order with 1. Any other seeds a shuffle.
    pub order: u64,
    /// Which of its configurations each autotuner takes, counting round and round.
    pub configuration: u64,
    /// Whether an autotuner first times that one and the next.
    pub tuning: bool,
}

impl LaunchSchedule {
    /// For the case that comes after `turn` others. Any run of cases takes each configuration in turn.
    pub fn of_turn(turn: u64) -> Self {
        Self { order: turn, configuration: turn, tuning: turn % TUNING_PERIOD == 1 }
    }

    /// The same, but for the order of the programs.
    pub fn reordered(self) -> Self {
        Self { order: self.order ^ 1, ..self }
    }

    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    pub fn simpler(self) -> impl Iterator<Item = Self> {
        let orders = (0..self.order.min(2)).map(move |order| Self { order, ..self });
        let configurations = 0..self.configuration.min(FIRST_CONFIGURATIONS);
        let configurations =
            configurations.map(move |configuration| Self { configuration, ..self });
        // It may be the other configuration of the timing loop that fails, and would do so alone.
        let next = self.configuration.saturating_add(self.tuning.into());
        let untuned = [self.configuration, next].map(|configuration| Self {
            configuration,
            tuning: false,
            ..self
        });
        [Self::default()].into_iter().chain(untuned).chain(orders).chain(configurations)
    }
}

impl fmt::Display for LaunchSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.order {
            0 => write!(f, "programs in rising order"),
            1 => write!(f, "programs in falling order"),
            seed => write!(f, "programs shuffled with seed {seed}"),
        }?;
        if self.configuration > 0 {
            write!(f, ", configuration {}", self.configuration)?;
        }
        if self.tuning { write!(f, ", after the autotuner's timing loop") } else { Ok(()) }
    }
}
