//! Running a reference as a kernel's rounding would disturb it, and measuring how far its results move.

use std::iter::zip;

use jagcheck_reference::arithmetic::{Format, read_floats};
use jagcheck_types::{AnyTensor, DType, Grade};
use serde::Serialize;

use crate::rowwise::role::Role;

pub const INPUT_RUNS: usize = 8;
const STEP_RUNS: usize = 12;
/// A run that shakes only the inputs is the quicker, and often enough.
const FIRST_INPUT_RUNS: usize = 2;
const RUNS_OF_ALL_ROWS: usize = 64;
/// Such a run moves each by a whole gap, to stand for the steps too. Its noise is this share of that.
const INPUT_NOISE: f64 = 0.5;

/// How the reference is to compute one row. By default, as exactly as it can.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Rounding {
    /// In float32, and not in float64.
    pub in_float32: bool,
    /// With each step shaken, if it can do that.
    pub steps: Option<Steps>,
}

/// How far each kind of step is shaken, uniformly and relative to its size.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Steps {
    pub seed: usize,
    /// For an addition, and for a step that carries its result on.
    pub register: f64,
    /// For any other, which makes a term.
    pub term: f64,
    /// A smaller term is shaken as if it had this size.
    least_normal: f64,
    /// The same two for FP8, if a product of weights must take its factors in that.
    float8: Option<[f64; 2]>,
    /// With narrow sums, a larger number overflows.
    largest: f64,
    /// The gap above 1 of running sums, if they are kept in the narrow format.
    accumulator: Option<f64>,
    /// Otherwise the roundings of a sum may all lean one way.
    is_random: bool,
}

impl Steps {
    /// `format` is the narrowest of the inputs'.
    pub fn new(format: Format, grade: Grade, is_random: bool, seed: usize) -> Self {
        let register = format.epsilon.min(f32::EPSILON.into());
        let term = like_a_rounding(format).max(register);
        let accumulator = (grade >= Grade::Narrow && format.is_narrow() && format != Format::TF32)
            .then_some(format.epsilon);
        let Format { least_normal, largest, .. } = format;
        Self { seed, register, term, least_normal, float8: None, largest, accumulator, is_random }
    }

    /// With FP8 and no 16-bit float among its arguments, a kernel multiplies in FP8.
    pub fn for_arguments(self, dtypes: impl Iterator<Item = DType>) -> Self {
        let (float8, wider): (Vec<_>, Vec<_>) = dtypes.partition(|dtype| dtype.is_float8());
        let has_narrow = wider.into_iter().filter_map(Format::of).any(Format::is_narrow);
        let format = float8
            .into_iter()
            .filter_map(Format::of)
            .max_by(|a, b| a.epsilon.total_cmp(&b.epsilon));
        let float8 =
            format.filter(|_| !has_narrow).map(|it| [like_a_rounding(it), it.least_normal]);
        Self { float8, ..self }
    }
}

/// A uniform shake by this much has the variance of a rounding.
fn like_a_rounding(format: Format) -> f64 {
    (3.0 * format.relative_variance()).sqrt()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shake {
    Inputs,
    Steps,
}

/// How far the results of one row have moved, over its shaken runs so far.
#[derive(Clone, Default)]
pub struct Moves {
    inputs: Tally,
    steps: Tally,
    /// The reference has turned out to have no steps that can be shaken.
    is_opaque: bool,
}

/// For each cell of each result.
#[derive(Clone, Default)]
struct Tally {
    runs: usize,
    /// It is infinite once the cell has been NaN or infinite where it should not.
    furthest: Vec<Vec<f64>>,
    squares: Vec<Vec<f64>>,
}

impl Moves {
    pub fn runs(&self) -> usize {
        self.inputs.runs + self.steps.runs
    }

    /// The kind of the next run, unless it has had them all. `rows` are measured together, and the more
    /// they are, the fewer runs each needs.
    pub fn next(&self, rows: usize) -> Option<Shake> {
        if self.runs() >= (RUNS_OF_ALL_ROWS / rows).max(2 * FIRST_INPUT_RUNS) {
            return None;
        }
        let has_steps_left = self.steps.runs < STEP_RUNS && !self.is_opaque;
        match self.inputs.runs {
            FIRST_INPUT_RUNS.. if has_steps_left => Some(Shake::Steps),
            ..INPUT_RUNS => Some(Shake::Inputs),
            _ => None,
        }
    }

    pub fn is_opaque(&self) -> bool {
        self.is_opaque
    }

    pub fn note_opaque(&mut self) {
        self.is_opaque = true;
    }

    /// Another grade shakes the steps in another way.
    pub fn forget_steps(&mut self) {
        self.steps = Tally::default();
    }

    pub fn add(&mut self, shake: Shake, real: &[Vec<f64>], shaken: &[Vec<f64>]) {
        let tally = if shake == Shake::Inputs { &mut self.inputs } else { &mut self.steps };
        if tally.runs == 0 {
            tally.furthest = real.iter().map(|it| vec![0.0; it.len()]).collect();
            tally.squares.clone_from(&tally.furthest);
        }
        tally.runs += 1;
        for (result, (real, shaken)) in zip(real, shaken).enumerate() {
            for (at, (&real, &shaken)) in zip(real, shaken).enumerate() {
                let distance = distance(real, shaken);
                tally.furthest[result][at] = tally.furthest[result][at].max(distance);
                tally.squares[result][at] += distance * distance;
            }
        }
    }

    /// For each cell of a result. It is empty before the first run.
    pub fn furthest(&self, result: usize) -> Vec<f64> {
        let of = |tally: &Tally| tally.furthest.get(result).cloned().unwrap_or_default();
        let mut furthest = of(&self.inputs);
        zip(&mut furthest, of(&self.steps)).for_each(|(most, other)| *most = most.max(other));
        furthest
    }

    pub fn variance(&self, result: usize, at: usize) -> f64 {
        let of = |it: &Tally| it.squares.get(result).map_or(0.0, |all| all[at] / it.runs as f64);
        of(&self.steps).max(INPUT_NOISE.powi(2) * of(&self.inputs))
    }
}

/// It is infinite, and not NaN, if the numbers differ and one is not finite.
pub fn distance(a: f64, b: f64) -> f64 {
    match (a - b).abs() {
        _ if a == b => 0.0,
        distance if distance.is_nan() => f64::INFINITY,
        distance => distance,
    }
}

/// The numbers of a float tensor, each moved by so many `gaps` of `format`, within its role.
/// One that the role names as a further value has a meaning of its own, and stays.
pub fn shaken(
    tensor: &AnyTensor,
    role: &Role,
    format: Format,
    mut gaps: impl FnMut() -> f64,
) -> Vec<f64> {
    let [low, high] = role.within.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
    let shake = |number: f64| {
        let moved = number + gaps() * format.gap_at(number);
        if (low..=high).contains(&moved) && !role.also.contains(&number) { moved } else { number }
    };
    read_floats(tensor).into_iter().map(shake).collect()
}

/// Up or down by `size`.
pub fn either_way(rng: &mut fastrand::Rng, size: f64) -> f64 {
    if rng.bool() { size } else { -size }
}
