//! What the host's simulator tells of the Triton kernels that a call launches.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::report::lines::Lines;
use crate::rowwise::search::Reach;

/// Something to find out during a call, which is too costly for every call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// What led to a failure: to this index of this result, if it is about one cell.
    Cause(Option<(usize, Vec<usize>)>),
    /// How near the kernels have come to the limits of a grid and of 32 bits.
    Limits,
    /// Which ways the kernels have gone, and how near they have come to others.
    Reach,
    /// Only what the allocator sees.
    Usage,
}

/// Of one call. It is empty unless that has launched a kernel in the simulator.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Observation {
    pub(crate) is_simulated: bool,
    pub(crate) compile_seconds: f64,
    /// Each that its autotuners could have taken, and whether one did.
    pub(crate) configurations: BTreeMap<String, bool>,
    /// Lines of its kernels, with their files and whether they were reached. A host need not tell of
    /// one twice.
    pub(crate) lines: Vec<(String, u32, bool)>,
    /// The answer to [`Question::Reach`]: a number for each way that a branch, a mask or a loop went.
    pub(crate) ways: Vec<u64>,
    /// And a number for each comparison, with the differences between its sides that were nearest to 0.
    pub(crate) margins: Vec<(u64, i64)>,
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
    pub lines: Lines,
    /// Whether the next call is to be asked for its reach.
    pub wants_reach: bool,
    /// That of the last call that was asked, if it gave results.
    pub reach: Option<Reach>,
}

impl Observed {
    pub fn add(&mut self, observation: &Observation, has_results: bool) {
        self.is_simulated |= observation.is_simulated;
        self.compile_time +=
            Duration::try_from_secs_f64(observation.compile_seconds).unwrap_or_default();
        for (name, &was_taken) in &observation.configurations {
            *self.configurations.entry(name.clone()).or_default() |= was_taken && has_results;
        }
        observation.lines.iter().for_each(|(file, line, it)| self.lines.note(file, *line, *it));
        if std::mem::take(&mut self.wants_reach) && has_results {
            let taken = observation.configurations.iter().filter(|it| *it.1).map(|it| it.0);
            self.reach = Some(Reach::new(&observation.ways, &observation.margins, taken));
        }
    }

    pub fn has_untried_configuration(&self) -> bool {
        self.configurations.values().any(|&was_tried| !was_tried)
    }
}
