//! What the host's simulator tells of the Triton kernels that a call launches.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Something to find out during a call, which is too costly for every call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// What led to a failure: to this index of this result, if it is about one cell.
    Cause(Option<(usize, Vec<usize>)>),
    /// How near the kernels have come to the limits of a grid and of 32 bits.
    Limits,
}

/// Of one call. It is empty unless that has launched a kernel in the simulator.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Observation {
    pub(crate) is_simulated: bool,
    pub(crate) compile_seconds: f64,
    /// Each that its autotuners could have taken, and whether one did.
    pub(crate) configurations: BTreeMap<String, bool>,
    /// Where it first changed an input.
    pub(crate) site: Option<String>,
    /// The answer to [`Question::Cause`], as lines.
    pub(crate) causes: Vec<String>,
    /// To [`Question::Limits`]: the size of axes 1 and 2 of each grid, by their words.
    pub(crate) grids: BTreeMap<String, u64>,
    /// And for each line, the greatest 32-bit product that was a term of an address.
    pub(crate) products: BTreeMap<String, u64>,
}

/// What the calls of a run have shown so far.
#[derive(Debug, Default)]
pub struct Observed {
    pub is_simulated: bool,
    pub compile_time: Duration,
    /// Each that has been met, and whether a call with it has given results.
    pub configurations: BTreeMap<String, bool>,
}

impl Observed {
    pub fn add(&mut self, observation: &Observation, has_results: bool) {
        self.is_simulated |= observation.is_simulated;
        self.compile_time +=
            Duration::try_from_secs_f64(observation.compile_seconds).unwrap_or_default();
        for (name, &was_taken) in &observation.configurations {
            *self.configurations.entry(name.clone()).or_default() |= was_taken && has_results;
        }
    }

    pub fn has_untried_configuration(&self) -> bool {
        self.configurations.values().any(|&was_tried| !was_tried)
    }
}
