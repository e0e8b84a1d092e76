//! Calling a user's reference on each row of a batch, exactly or shaken.

use std::iter::zip;

use fastrand::Rng;
use jagcheck_reference::arithmetic::{Format, read_floats};
use jagcheck_types::{AnyTensor, DType, Grade};

use crate::model::finding::{Finding, Symptom};
use crate::op::tensors::{from_lanes, gather, numbers_of, read_integers, tensor_of, zeros};
use crate::rowwise::allowance::{largest, largest_finite, largest_unmasked, unit_format};
use crate::rowwise::batch::Batch;
use crate::rowwise::input::Input;
use crate::rowwise::shake::{Moves, Rounding, Shake, Steps, either_way, shaken};
use crate::rowwise::signature::{Role, Signature};

/// From one row's arguments and upstream gradients to its results and gradients, or why not.
///
/// Floats come as float64, and other numbers as int64. It gives `None` if it cannot round as asked.
pub type Reference =
    dyn Fn(&[AnyTensor], Rounding) -> Result<Option<Vec<AnyTensor>>, String> + Send + Sync;

#[derive(Clone)]
pub struct RowReference<'a> {
    reference: &'a Reference,
    pub signature: &'a Signature,
    pub batch: &'a Batch,
    pub grade: Grade,
    inputs: Vec<(String, Role)>,
    pub results: Vec<(String, &'a Role)>,
}

#[derive(Clone)]
pub struct Row {
    pub number: usize,
    inputs: Vec<AnyTensor>,
    pub results: Vec<AnyTensor>,
    pub moves: Moves,
}

impl<'a> RowReference<'a> {
    pub fn new(
        reference: &'a Reference,
        Input { signature, batch }: Input<'a>,
        grade: Grade,
    ) -> Self {
        Self {
            reference,
            signature,
            batch,
            grade,
            inputs: signature.inputs(),
            results: signature.results(),
        }
    }

    /// Each row with its real results, or `None` if it has an input that is not finite.
    pub fn rows(&self) -> Result<Vec<Option<Row>>, Finding> {
        let batch = self.batch;
        let wide =
            |(name, role): &(String, Role)| (widened(batch.tensor(name)), role.parts_in(batch));
        let tensors: Vec<_> = self.inputs.iter().map(wide).collect();
        let row = |number: usize| {
            let inputs = zip(&self.inputs, &tensors).map(|((_, role), (tensor, parts))| {
                if role.is_shared() {
                    return tensor.clone();
                }
                gather(tensor, &role.row_shape_in(batch, number), &mut parts[number].clone())
            });
            let inputs: Vec<_> = inputs.collect();
            if !inputs.iter().all(|it| largest(&read_floats(it)).is_finite()) {
                return Ok(None);
            }
            let results = self.run(number, &inputs, Rounding::default())?;
            Ok(results.map(|results| Row { number, inputs, results, moves: Moves::default() }))
        };
        (0..batch.rows()).map(row).collect()
    }

    /// `None` if it cannot round as asked.
    pub fn run(
        &self,
        row: usize,
        inputs: &[AnyTensor],
        rounding: Rounding,
    ) -> Result<Option<Vec<AnyTensor>>, Finding> {
        let shapes: Vec<_> =
            self.results.iter().map(|it| it.1.row_shape_in(self.batch, row)).collect();
        // Many references cannot take an empty row, and here it has nothing to say.
        if shapes[..self.signature.returns.len()].iter().all(|shape| shape.contains(&0)) {
            return Ok(Some(shapes.iter().map(|shape| zeros(DType::Float64, shape)).collect()));
        }
        let broken = |flaw: String| {
            let given = zip(&self.signature.arguments, inputs);
            let given: Vec<_> =
                given.map(|((name, _), it)| format!("{name} of shape {:?}", it.shape())).collect();
            Symptom::BrokenLaw.with(format!("Given {}, the reference {flaw}", given.join(" and ")))
        };
        let Some(results) = (self.reference)(inputs, rounding).map_err(broken)? else {
            return Ok(None);
        };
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
            let has_fractions = || read_floats(result).iter().any(|it| it.fract() != 0.0);
            if Format::of(dtype).is_none() && rounding.steps.is_none() && has_fractions() {
                return Err(broken(format!(
                    "gave fractions in {name}, whose dtype is {dtype}. Change the dtype in returns, or the reference."
                )));
            }
        }
        match [results.len(), shapes.len()] {
            [given, due] if given != due => Err(broken(format!(
                "gave {given} results, but returns has {due}. Change returns, or the reference."
            ))),
            _ => Ok(Some(results)),
        }
    }

    /// Gives a row its next shaken run, if it has one left as one of so many `rows`.
    pub fn shake(&self, row: &mut Row, rows: usize) -> Result<(), Finding> {
        let (Some(shake), seed) = (row.moves.next(rows), row.moves.runs()) else { return Ok(()) };
        let mut rng = Rng::with_seed(seed as u64);
        let inputs = self.shaken(row, || match shake {
            Shake::Inputs => either_way(&mut rng, 1.0),
            Shake::Steps => rng.f64() - 0.5,
        });
        let dtypes = self.results.iter().map(|(_, role)| role.dtype_in(self.batch));
        let in_float32 = dtypes.clone().any(|dtype| dtype != DType::Float64);
        let all = dtypes.chain(self.inputs.iter().map(|(_, role)| role.dtype_in(self.batch)));
        let formats = all.filter_map(|dtype| unit_format(dtype, self.grade));
        let narrowest = formats.max_by(|a, b| a.epsilon.total_cmp(&b.epsilon));
        let steps = narrowest
            .filter(|_| shake == Shake::Steps)
            .map(|format| Steps::new(format, self.grade, self.batch.is_random, seed));

        let numbers = |all: &[AnyTensor]| all.iter().map(numbers_of).collect::<Vec<_>>();
        match self.run(row.number, &inputs, Rounding { in_float32, steps })? {
            Some(results) => row.moves.add(shake, &numbers(&row.results), &numbers(&results)),
            None => row.moves.note_opaque(),
        }
        Ok(())
    }

    /// A row's inputs, with each float moved by so many `gaps` of its dtype.
    pub fn shaken(&self, row: &Row, mut gaps: impl FnMut() -> f64) -> Vec<AnyTensor> {
        let shake = |((_, role), input): (&(String, Role), &AnyTensor)| {
            let Some(format) = unit_format(role.dtype_in(self.batch), self.grade) else {
                return input.clone();
            };
            tensor_of(DType::Float64, input.shape(), shaken(input, role, format, &mut gaps))
        };
        zip(&self.inputs, &row.inputs).map(shake).collect()
    }

    /// A gradient that cancels to 0 still has the rounding of the stored results that it came from.
    pub fn least_scale(&self, row: &Row, result: usize) -> f64 {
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
pub fn whole_numbers(tensor: &AnyTensor) -> Vec<u64> {
    let of_floats = || numbers_of(tensor).into_iter().map(|it| it as i128).collect();
    read_integers(tensor).unwrap_or_else(of_floats).into_iter().map(|it| it as u64).collect()
}
