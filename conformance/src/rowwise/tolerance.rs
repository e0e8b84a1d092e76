//! How far a right result can be from the real one, for an op whose steps are not known.
//!
//! `docs/bounds.md` gives the reasons.

use fastrand::Rng;
use jagcheck_reference::arithmetic::{Format, read_floats};
use jagcheck_types::{AnyTensor, DType, Grade};

use crate::rowwise::batch::Batch;
use crate::rowwise::role::Role;

const UNITS: f64 = 4.0;
const SPREADS: f64 = 8.0;
pub const SHAKEN_RUNS: usize = 8;

/// The least size of a constant that marks a masked cell, such as -1e4 or -1e9, and how many times
/// the size of any other cell it is.
const MASK_SIZE: f64 = 8192.0;
const MASK_RATIO: f64 = 32.0;

/// The format whose units count for a dtype, if it is a float.
pub fn unit_format(dtype: DType, grade: Grade) -> Option<Format> {
    if dtype == DType::Float32 && grade >= Grade::Tf32 {
        Some(Format::TF32)
    } else {
        Format::of(dtype)
    }
}

/// One row of one result.
#[derive(Clone, Copy)]
pub struct Scale {
    pub format: Format,
    /// The size of its largest cell.
    pub largest: f64,
    /// The most terms that a sum in it is likely to have.
    pub terms: usize,
}

impl Scale {
    /// `spread` is how far the row moves when its inputs are shaken, once that has been measured.
    pub fn allowance(self, spread: Option<f64>) -> f64 {
        let Self { format, largest, terms } = self;
        let units = UNITS * format.gap_at(largest) + format.least_normal;
        let Some(spread) = spread else { return units };
        // The kernel may add one term at a time, where the reference adds in pairs.
        let (epsilon, terms) = (format.epsilon.min(f32::EPSILON.into()), terms as f64);
        let order = terms * epsilon * (largest + spread / format.epsilon);
        units + SPREADS * spread + order
    }
}

/// The longest axis of one row's arguments.
pub fn terms_in(arguments: &[(String, Role)], batch: &Batch, row: usize) -> usize {
    arguments.iter().flat_map(|(_, role)| role.row_shape_in(batch, row)).max().unwrap_or(1)
}

/// The largest size among the numbers, or infinity if one is NaN.
pub fn largest(numbers: &[f64]) -> f64 {
    numbers.iter().map(|it| if it.is_nan() { f64::INFINITY } else { it.abs() }).fold(0.0, f64::max)
}

pub fn largest_finite(numbers: impl Iterator<Item = f64>) -> f64 {
    numbers.filter(|it| it.is_finite()).map(f64::abs).fold(0.0, f64::max)
}

/// The size of the largest cell of a row that is no mask.
pub fn largest_unmasked(numbers: &[f64]) -> f64 {
    let top = largest_finite(numbers.iter().copied());
    let rest = largest_finite(numbers.iter().copied().filter(|it| it.abs() < top / 2.0));
    if top >= MASK_SIZE && top > MASK_RATIO * rest { rest } else { top }
}

/// The real cells of one row of one result, and where they went in each run on shaken inputs.
pub struct Cells<'a> {
    pub real: &'a [f64],
    pub shaken: Vec<&'a [f64]>,
}

impl Cells<'_> {
    /// How far off each may be, given the least scale of the row. It is infinite for one that is
    /// not judged.
    pub fn allowances(&self, least: Scale) -> Vec<f64> {
        let (real, unmasked) = (self.real, largest_unmasked(self.real));
        let moves = |at: usize| self.shaken.iter().map(move |run| run[at] - real[at]);
        // A mask says nothing of how exactly the other cells can be computed.
        let [of_unmasked, of_masks] = [unmasked, f64::MAX].map(|ceiling| {
            let cells = (0..real.len()).filter(|&at| real[at].abs() <= ceiling);
            let largest = largest_finite(cells.clone().map(|at| real[at])).max(least.largest);
            let spread = (!self.shaken.is_empty()).then(|| largest_finite(cells.flat_map(moves)));
            Scale { largest, ..least }.allowance(spread)
        });
        let allowance = |(at, &cell): (usize, &f64)| {
            let allowance = if cell.abs() <= unmasked { of_unmasked } else { of_masks };
            let fits = cell.abs() + allowance <= least.format.largest;
            match cell.is_infinite() {
                true if self.shaken.iter().all(|run| run[at] == cell) => 0.0,
                false if fits && moves(at).all(f64::is_finite) => allowance,
                _ => f64::INFINITY,
            }
        };
        real.iter().enumerate().map(allowance).collect()
    }
}

/// The numbers of a float tensor, each moved up or down by units of `format`, within its role.
pub fn shaken(
    tensor: &AnyTensor,
    role: &Role,
    (format, units): (Format, u8),
    rng: &mut Rng,
) -> Vec<f64> {
    let [low, high] = role.within.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
    let shake = |number: f64| {
        let step = f64::from(units) * format.gap_at(number) * if rng.bool() { 1.0 } else { -1.0 };
        Some(number + step).filter(|it| (low..=high).contains(it)).unwrap_or(number)
    };
    read_floats(tensor).into_iter().map(shake).collect()
}
