//! How far a right result of an op whose steps are not known can be from the real one.
//!
//! `docs/bounds.md` gives the reasons.

use std::iter::zip;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{DType, Grade};

use crate::rowwise::batch::Batch;
use crate::rowwise::role::Role;

const UNITS: f64 = 4.0;
const SPREADS: f64 = 8.0;
const REMAINDER_UNITS: f64 = 64.0;

/// The least size of a constant that marks a masked cell, such as -1e4 or -1e9, and how many times
/// the size of any other cell it is.
const MASK_SIZE: f64 = 8192.0;
const MASK_RATIO: f64 = 32.0;

/// The format whose units count for a dtype, if it is a float. A kernel only stores in FP8.
pub fn unit_format(dtype: DType, grade: Grade) -> Option<Format> {
    let dtype = if dtype.is_float8() { DType::Float32 } else { dtype };
    if dtype == DType::Float32 && grade >= Grade::Tf32 {
        Some(Format::TF32)
    } else {
        Format::of(dtype)
    }
}

/// One row of one result.
#[derive(Clone, Copy)]
pub struct RowScale {
    pub format: Format,
    /// The size of its largest cell.
    pub largest: f64,
    /// The most terms that a sum in it is likely to have.
    pub terms: usize,
    /// Such a sum may be kept in `format`, which the shaken runs have not shown.
    pub has_hidden_narrow_sums: bool,
}

impl RowScale {
    /// `spread` is how far the row moves when it is shaken, once that has been measured.
    pub fn allowance(self, spread: Option<f64>) -> f64 {
        let Self { format, largest, terms, has_hidden_narrow_sums } = self;
        let units = UNITS * format.gap_at(largest) + format.least_normal;
        let Some(spread) = spread else { return units };
        // The kernel may add one term at a time, where the reference adds in pairs.
        let epsilon = addition_error(format, has_hidden_narrow_sums);
        units + SPREADS * spread + terms as f64 * epsilon * (largest + spread / format.epsilon)
    }

    /// That of a cell with this real value, from the one that was `measured`.
    pub fn variance(self, real: f64, measured: f64) -> f64 {
        let terms = self.terms as f64;
        match self.has_hidden_narrow_sums {
            true => terms * measured + (terms * self.format.epsilon * real / 2.0).powi(2),
            false => measured,
        }
    }
}

/// One row of a result in FP8.
#[derive(Clone, Copy)]
pub struct Float8Row {
    format: Format,
    /// The reference has rounded it already, and so jumps by a step at a tie, as the kernel may.
    is_rounded: bool,
}

impl Float8Row {
    /// `None` for any other dtype.
    pub fn of(dtype: DType, real: &[f64]) -> Option<Self> {
        let format = Format::of(dtype).filter(|_| dtype.is_float8())?;
        Some(Self { format, is_rounded: real.iter().all(|&it| format.round(it) == it) })
    }

    /// Such a jump says nothing of how far the other cells can move.
    pub fn forget_steps(self, real: &[f64], moves: &mut [f64]) {
        zip(real, moves)
            .filter(|(real, moved)| **moved <= self.step(**real))
            .for_each(|it| *it.1 = 0.0);
    }

    /// What to add to the bound of a cell with this real value.
    pub fn slack(self, real: f64, is_measured: bool) -> f64 {
        // Past its largest, FP8 saturates on a GPU, and is NaN in PyTorch.
        if real.is_finite() && self.format.round(real).is_infinite() {
            return f64::INFINITY;
        }
        if is_measured { self.step(real) } else { 0.0 }
    }

    fn step(self, real: f64) -> f64 {
        if self.is_rounded && real.is_finite() { self.format.gap_at(real) } else { 0.0 }
    }
}

pub fn has_narrow_sums(batch: &Batch, grade: Grade) -> bool {
    grade == Grade::Narrow && Format::of(batch.dtype).is_some_and(Format::is_narrow)
}

fn addition_error(format: Format, is_narrow: bool) -> f64 {
    if is_narrow { format.epsilon } else { format.epsilon.min(f32::EPSILON.into()) }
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

/// How far off each real cell of one row of one result may be, given the least scale of the row.
///
/// `moves` has the furthest that each has moved in shaken runs, and is empty before the first. An
/// allowance is infinite for a cell that is not judged.
pub fn allowances(real: &[f64], moves: &[f64], least: RowScale) -> Vec<f64> {
    let (unmasked, most) = (largest_unmasked(real), least.format.largest);
    // A mask says nothing of how exactly the other cells can be computed.
    let [of_unmasked, of_masks] = [unmasked, f64::MAX].map(|ceiling| {
        let cells = (0..real.len()).filter(|&at| real[at].abs() <= ceiling);
        let largest = largest_finite(cells.clone().map(|at| real[at])).max(least.largest);
        let spread = (!moves.is_empty()).then(|| largest_finite(cells.map(|at| moves[at])));
        RowScale { largest, ..least }.allowance(spread)
    });
    let has_room = 2.0 * largest_finite(real.iter().copied()) <= most;
    let allowance = |(at, &cell): (usize, &f64)| {
        let moved = moves.get(at).copied().unwrap_or(0.0);
        let allowance = match moved.is_finite() {
            true if cell.abs() <= unmasked => of_unmasked,
            true => of_masks,
            false => 2.0 * most.min(f32::MAX.into()),
        };
        match cell.is_finite() {
            true if has_room || cell.abs() + allowance <= most => allowance,
            false if cell.is_infinite() && moved == 0.0 => 0.0,
            _ => f64::INFINITY,
        }
    };
    real.iter().enumerate().map(allowance).collect()
}

/// The variance that any cell of a row may have on random values of this format, whatever its own size.
///
/// A kernel may take another way than the reference, in which a small cell is the difference of typical
/// ones. `scale` is that of the numbers from which float32 may leave a remainder.
pub fn least_variance(real: &[f64], format: Format, scale: f64) -> f64 {
    let unmasked = largest_unmasked(real);
    let squares = real.iter().filter(|it| it.abs() <= unmasked).map(|it| it * it);
    let typical = (squares.sum::<f64>() / real.len().max(1) as f64).sqrt();
    format.variance_at(typical) + remainder(scale).powi(2)
}

/// What float32 may leave of the difference of two equal numbers of this size.
pub fn remainder(scale: f64) -> f64 {
    REMAINDER_UNITS * f64::from(f32::EPSILON) * scale
}

/// The gradient of a shared argument is the sum of each row's, in any order. Each of its `count` cells
/// is a value, a bound and a variance.
pub fn sum_of_rows(
    rows: impl Iterator<Item = Vec<[f64; 3]>>,
    count: usize,
    format: Format,
    (batch, grade): (&Batch, Grade),
) -> impl Iterator<Item = [f64; 3]> {
    let (mut sums, mut squares, mut ceiling) = (vec![[0.0; 3]; count], vec![0.0; count], 0.0);
    for row in rows {
        ceiling += largest_finite(row.iter().map(|&[value, ..]| value));
        for ((sum, squares), cell) in zip(zip(&mut sums, &mut squares), row) {
            *sum = [0, 1, 2].map(|at| sum[at] + cell[at]);
            *squares += cell[0] * cell[0];
        }
    }
    let (items, is_narrow) =
        (batch.lengths.values().flatten().sum::<usize>(), has_narrow_sums(batch, grade));
    let order = items as f64 * addition_error(format, is_narrow) * ceiling;
    // Autograd adds the parts from a loop over rows in the argument's own dtype.
    let roundings = if is_narrow { items } else { batch.rows() } as f64;
    zip(sums, squares).map(move |([sum, bound, variance], squares): (_, f64)| {
        let fits = sum.is_finite() && ceiling + ceiling.min(bound + order) <= format.largest;
        let of_additions = roundings * format.variance_at(squares.sqrt().max(sum.abs()));
        [sum, if fits { bound + order } else { f64::INFINITY }, variance + of_additions]
    })
}
