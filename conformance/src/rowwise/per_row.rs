//! Judging a batch by a reference for one row, and how far a right result can be from that.
//!
//! `docs/bounds.md` gives the reasons.

use std::iter::{repeat_n, zip};
use std::ops::Range;

use fastrand::Rng;
use jagcheck_reference::arithmetic::{Bounded, Format, read_floats};
use jagcheck_types::{AnyTensor, DType, Grade};

use crate::model::caller::{Stop, Strictness};
use crate::model::finding::{Finding, Symptom};
use crate::op::tensors::{count, from_lanes, gather, numbers_of, read_integers, tensor_of, zeros};
use crate::rowwise::answers::{require_within, strictness, wrong_cells};
use crate::rowwise::batch::Batch;
use crate::rowwise::input::Input;
use crate::rowwise::signature::{Role, Signature};

/// From one row's arguments and upstream gradients to its results and gradients, or why not.
///
/// Floats come as float64, and other numbers as int64. The flag asks it to compute in float32.
pub type Reference = dyn Fn(&[AnyTensor], bool) -> Result<Vec<AnyTensor>, String> + Send + Sync;

/// The reference's answer for each row of a batch.
pub struct RowAnswers<'a> {
    reference: &'a Reference,
    signature: &'a Signature,
    batch: &'a Batch,
    grade: Grade,
    inputs: Vec<(String, Role)>,
    results: Vec<(String, &'a Role)>,
    /// `None` for a row with an input that is not finite.
    rows: Vec<Option<Row>>,
}

struct Row {
    inputs: Vec<AnyTensor>,
    results: Vec<AnyTensor>,
    /// The results of each run on shaken inputs. Those are made only for a row that needs them.
    shaken: Vec<Vec<Vec<f64>>>,
}

impl<'a> RowAnswers<'a> {
    pub fn new(
        reference: &'a Reference,
        Input { signature, batch }: Input<'a>,
        grade: Grade,
    ) -> Result<Self, Finding> {
        let (inputs, results) = (signature.inputs(), signature.results());
        let mut answers =
            Self { reference, signature, batch, grade, inputs, results, rows: Vec::new() };
        let wide =
            |(name, role): &(String, Role)| (widened(batch.tensor(name)), role.parts_in(batch));
        let tensors: Vec<_> = answers.inputs.iter().map(wide).collect();
        for row in 0..batch.rows() {
            let inputs = zip(&answers.inputs, &tensors).map(|((_, role), (tensor, parts))| {
                if role.is_shared() {
                    return tensor.clone();
                }
                gather(tensor, &role.row_shape_in(batch, row), &mut parts[row].clone())
            });
            let inputs: Vec<_> = inputs.collect();
            let is_finite = inputs.iter().all(|it| largest(&read_floats(it)).is_finite());
            let results = is_finite.then(|| answers.run(row, &inputs, false)).transpose()?;
            answers.rows.push(results.map(|results| Row { inputs, results, shaken: Vec::new() }));
        }
        Ok(answers)
    }

    /// The real results, rounded once. A row that is not judged has NaN or 0.
    pub fn nearest(&self) -> Vec<AnyTensor> {
        let nearest = |(result, (_, role)): (usize, &(String, &Role))| {
            let blank = zeros(role.dtype_in(self.batch), &role.shape_in(self.batch));
            self.ranges(result, &blank).nearest().clone()
        };
        self.results.iter().enumerate().map(nearest).collect()
    }

    /// Gives how each cell of each result was judged.
    pub fn judge(&mut self, actual: &[AnyTensor]) -> Result<Vec<Vec<Strictness>>, Stop> {
        let mut all = Vec::new();
        for (result, actual) in actual.iter().enumerate() {
            let mut ranges = self.ranges(result, actual);
            let wrong = wrong_cells(&ranges, actual);
            if !wrong.is_empty() && Format::of(actual.dtype()).is_some() {
                let has_wrong = |part: &Range<usize>| {
                    wrong
                        .get(wrong.partition_point(|&it| it < part.start))
                        .is_some_and(|it| part.contains(it))
                };
                for (row, part) in self.results[result].1.parts_in(self.batch).iter().enumerate() {
                    if has_wrong(part) {
                        self.shake(row)?;
                    }
                }
                ranges = self.ranges(result, actual);
            }
            require_within(self.signature, result, &ranges, actual)?;
            all.push(self.strictness(result, &ranges));
        }
        Ok(all)
    }

    fn strictness(&self, result: usize, ranges: &Bounded) -> Vec<Strictness> {
        let role = self.results[result].1;
        if Format::of(role.dtype_in(self.batch)).is_some() {
            return strictness(ranges);
        }
        let parts = role.parts_in(self.batch);
        let cells = zip(&self.rows, &parts).flat_map(|(row, part)| {
            repeat_n(
                if row.is_some() { Strictness::Exact } else { Strictness::Unjudged },
                part.len(),
            )
        });
        cells.collect()
    }

    fn run(
        &self,
        row: usize,
        inputs: &[AnyTensor],
        is_narrow: bool,
    ) -> Result<Vec<AnyTensor>, Finding> {
        let shapes: Vec<_> =
            self.results.iter().map(|it| it.1.row_shape_in(self.batch, row)).collect();
        // Many references cannot take an empty row, and here it has nothing to say.
        if shapes[..self.signature.returns.len()].iter().all(|shape| shape.contains(&0)) {
            return Ok(shapes.iter().map(|shape| zeros(DType::Float64, shape)).collect());
        }
        let broken = |flaw: String| {
            let given = zip(&self.signature.arguments, inputs);
            let given: Vec<_> =
                given.map(|((name, _), it)| format!("{name} of shape {:?}", it.shape())).collect();
            Symptom::BrokenLaw.with(format!("Given {}, the reference {flaw}", given.join(" and ")))
        };
        let results = (self.reference)(inputs, is_narrow).map_err(broken)?;
        for (((name, role), shape), result) in zip(zip(&self.results, &shapes), &results) {
            if result.shape() != shape {
                let axes: Vec<_> = role.axes.iter().map(ToString::to_string).collect();
                return Err(broken(format!(
                    "gave {name} the shape {:?}. But its role has the axes [{}], so one row's must be \
                     {shape:?}. Change returns, or the reference.",
                    result.shape(),
                    axes.join(", ")
                )));
            }
            let dtype = role.dtype_in(self.batch);
            if Format::of(dtype).is_none() && read_floats(result).iter().any(|it| it.fract() != 0.0)
            {
                return Err(broken(format!(
                    "gave fractions in {name}, whose dtype is {dtype}. Change the dtype in returns, or the reference."
                )));
            }
        }
        match [results.len(), shapes.len()] {
            [given, due] if given != due => Err(broken(format!(
                "gave {given} results, but returns has {due}. Change returns, or the reference."
            ))),
            _ => Ok(results),
        }
    }

    fn shake(&mut self, row: usize) -> Result<(), Finding> {
        let Some(own) = self.rows[row].as_ref().filter(|it| it.shaken.is_empty()) else {
            return Ok(());
        };
        let (mut runs, mut rng) = (Vec::new(), Rng::with_seed(0));
        let is_narrow = self.results.iter().any(|it| it.1.dtype_in(self.batch) != DType::Float64);
        for _ in 0..SHAKEN_RUNS {
            let shake = |((_, role), input): (&(String, Role), &AnyTensor)| {
                let Some(format) = unit_format(role.dtype_in(self.batch), self.grade) else {
                    return input.clone();
                };
                tensor_of(DType::Float64, input.shape(), shaken(input, role, (format, 1), &mut rng))
            };
            let inputs: Vec<_> = zip(&self.inputs, &own.inputs).map(shake).collect();
            runs.push(self.run(row, &inputs, is_narrow)?.iter().map(numbers_of).collect());
        }
        if let Some(own) = &mut self.rows[row] {
            own.shaken = runs;
        }
        Ok(())
    }

    /// Integers are exact, so in a row that is not judged, they are to be as in `actual`.
    fn ranges(&self, result: usize, actual: &AnyTensor) -> Bounded {
        let (role, dtype, shape) = (self.results[result].1, actual.dtype(), actual.shape());
        let rows = zip(&self.rows, role.parts_in(self.batch));
        let Some(format) = unit_format(dtype, self.grade) else {
            let own = whole_numbers(actual);
            let mut all = rows.flat_map(|(row, part)| match row {
                Some(row) => whole_numbers(&row.results[result]),
                None => own[part].to_vec(),
            });
            return Bounded::exact(from_lanes(dtype, shape, &mut || all.next().unwrap_or(0)));
        };
        let cells = rows.enumerate().map(|(number, (row, part))| {
            let Some(row) = row else { return vec![(f64::NAN, f64::INFINITY); part.len()] };
            let real = numbers_of(&row.results[result]);
            let shaken = row.shaken.iter().map(|run| &run[result][..]).collect();
            let terms = terms_in(&self.signature.arguments, self.batch, number);
            let least = RowScale { format, largest: self.least_scale(row, result), terms };
            let allowances = Cells { real: &real, shaken }.allowances(least);
            zip(real, allowances).collect()
        });
        if !role.is_shared() {
            return Bounded::around(dtype, shape, cells.flatten());
        }
        // The gradient of a shared argument is the sum of each row's, in any order.
        let (mut sums, mut ceiling) = (vec![(0.0, 0.0); count(actual)], 0.0);
        for row in cells {
            ceiling += largest_finite(row.iter().map(|&(number, _)| number));
            for ((sum, bound), (number, allowance)) in zip(&mut sums, row) {
                (*sum, *bound) = (*sum + number, *bound + allowance);
            }
        }
        let items = self.batch.lengths.values().flatten().sum::<usize>();
        let order = items as f64 * format.epsilon.min(f32::EPSILON.into()) * ceiling;
        let sums = sums.into_iter().map(|(sum, bound): (f64, f64)| {
            let fits = sum.is_finite() && ceiling + bound + order <= format.largest;
            (sum, if fits { bound + order } else { f64::INFINITY })
        });
        Bounded::around(dtype, shape, sums)
    }

    /// A gradient that cancels to 0 still has the rounding of the stored results that it came from.
    fn least_scale(&self, row: &Row, result: usize) -> f64 {
        let Some(gradient) = result.checked_sub(self.signature.returns.len()) else { return 0.0 };
        let size = |tensor: &AnyTensor| largest_finite(read_floats(tensor).into_iter());
        let upstream =
            zip(self.signature.upstream(), &row.inputs[self.signature.arguments.len()..]);
        let products = upstream.map(|((at, ..), upstream)| {
            let unmasked = largest_unmasked(&read_floats(&row.results[at]));
            size(upstream) * if unmasked > 0.0 { unmasked } else { size(&row.results[at]) }
        });
        let argument = size(&row.inputs[self.signature.differentiated[gradient]]);
        largest(&products.collect::<Vec<_>>()) / if argument > 0.0 { argument } else { 1.0 }
    }
}

/// As float64 or int64. A bool stays one.
fn widened(tensor: &AnyTensor) -> AnyTensor {
    match (tensor.dtype(), Format::of(tensor.dtype())) {
        (DType::Bool, _) => tensor.clone(),
        (_, Some(_)) => tensor_of(DType::Float64, tensor.shape(), read_floats(tensor)),
        (_, None) => {
            let mut all = whole_numbers(tensor).into_iter();
            from_lanes(DType::Int64, tensor.shape(), &mut || all.next().unwrap_or(0))
        }
    }
}

/// The low 64 bits of each.
fn whole_numbers(tensor: &AnyTensor) -> Vec<u64> {
    let of_floats = || numbers_of(tensor).into_iter().map(|it| it as i128).collect();
    read_integers(tensor).unwrap_or_else(of_floats).into_iter().map(|it| it as u64).collect()
}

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
pub struct RowScale {
    pub format: Format,
    /// The size of its largest cell.
    pub largest: f64,
    /// The most terms that a sum in it is likely to have.
    pub terms: usize,
}

impl RowScale {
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
    pub fn allowances(&self, least: RowScale) -> Vec<f64> {
        let (real, unmasked) = (self.real, largest_unmasked(self.real));
        let moves = |at: usize| self.shaken.iter().map(move |run| run[at] - real[at]);
        // A mask says nothing of how exactly the other cells can be computed.
        let [of_unmasked, of_masks] = [unmasked, f64::MAX].map(|ceiling| {
            let cells = (0..real.len()).filter(|&at| real[at].abs() <= ceiling);
            let largest = largest_finite(cells.clone().map(|at| real[at])).max(least.largest);
            let spread = (!self.shaken.is_empty()).then(|| largest_finite(cells.flat_map(moves)));
            RowScale { largest, ..least }.allowance(spread)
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
