//! Calling a user's reference on each row of a batch, exactly or shaken.

use std::iter::zip;
use std::ops::Range;

use fastrand::Rng;
use jagcheck_reference::arithmetic::{Format, read_floats};
use jagcheck_types::{AnyTensor, DType, Grade};

use crate::model::finding::{Finding, Symptom};
use crate::op::tensors::{from_lanes, gather, numbers_of, read_integers, tensor_of, zeros};
use crate::rowwise::allowance::{largest, largest_finite, largest_unmasked, unit_format};
use crate::rowwise::batch::Batch;
use crate::rowwise::input::Input;
use crate::rowwise::options::Options;
use crate::rowwise::role::Role;
use crate::rowwise::shake::{Moves, Rounding, Shake, Steps, either_way, shaken};
use crate::rowwise::signature::Signature;

/// From one row's arguments and upstream gradients to its results and gradients, or why not.
///
/// Floats come as float64, and other numbers as int64. With them come the op's [`plain_values`]. It
/// gives `None` if it cannot round as asked.
pub type Reference = dyn Fn(&[AnyTensor], &Options, Rounding) -> Result<Option<Vec<AnyTensor>>, String>
    + Send
    + Sync;

#[derive(Clone)]
pub struct RowReference<'a> {
    reference: &'a Reference,
    pub signature: &'a Signature,
    pub batch: &'a Batch,
    pub grade: Grade,
    inputs: Vec<(String, Role)>,
    plain_values: Options,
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
        input @ Input { signature, batch }: Input<'a>,
        grade: Grade,
    ) -> Self {
        Self {
            reference,
            signature,
            batch,
            grade,
            inputs: signature.inputs(),
            plain_values: plain_values(input),
            results: signature.results(),
        }
    }

    /// Each row with its real results, or `None` if it is not judged.
    pub fn rows(&self) -> Result<Vec<Option<Row>>, Finding> {
        let row = |(number, inputs): (usize, Option<Vec<AnyTensor>>)| {
            let Some(inputs) = inputs else { return Ok(None) };
            let results = self.run(number, &inputs, Rounding::default())?;
            Ok(results.map(|results| Row { number, inputs, results, moves: Moves::default() }))
        };
        inputs_by_row(self.batch, &self.inputs).enumerate().map(row).collect()
    }

    /// The format whose units count for a result, if it is a float. One in FP8 is rounded from the
    /// narrowest that the kernel computes in.
    pub fn format_of(&self, result: usize) -> Option<Format> {
        match self.results[result].1.dtype_in(self.batch) {
            dtype if dtype.is_float8() => self.narrowest_format(),
            dtype => unit_format(dtype, self.grade),
        }
    }

    fn narrowest_format(&self) -> Option<Format> {
        let roles = self.results.iter().map(|it| it.1).chain(self.inputs.iter().map(|it| &it.1));
        let formats = roles.filter_map(|role| unit_format(role.dtype_in(self.batch), self.grade));
        formats.max_by(|a, b| a.epsilon.total_cmp(&b.epsilon))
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
        let Some(results) =
            (self.reference)(inputs, &self.plain_values, rounding).map_err(broken)?
        else {
            return Ok(None);
        };
        if results.len() != shapes.len() {
            return Err(broken(self.miscount(results.len())));
        }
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
        Ok(Some(results))
    }

    fn miscount(&self, given: usize) -> String {
        let given = given.saturating_sub(self.signature.differentiated.len());
        let (returned, updated) =
            (self.signature.returned().len(), Vec::from_iter(self.signature.updated()));
        match updated.join(" and ") {
            names if names.is_empty() => {
                format!(
                    "gave {given} results, but returns has {returned}. Change returns, or the reference."
                )
            }
            names => format!(
                "gave {given} results, but must give {}: the {returned} in returns, and then the new value of {names}.",
                returned + updated.len()
            ),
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
        let in_float32 =
            self.results.iter().any(|(_, role)| role.dtype_in(self.batch) != DType::Float64);
        let steps = self
            .narrowest_format()
            .filter(|_| shake == Shake::Steps)
            .map(|format| Steps::new(format, self.grade, self.batch.is_random, seed))
            .map(|steps| {
                steps.for_arguments(
                    self.signature.arguments.iter().map(|it| it.1.dtype_in(self.batch)),
                )
            });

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

/// The op's options and sizes, by name.
pub fn plain_values(Input { signature, batch }: Input) -> Options {
    let sizes = batch.sizes.iter().map(|(name, &size)| (name.clone(), size.into()));
    sizes.chain(signature.options_in(batch)).collect()
}

/// Each row's part of these inputs, widened. It is `None` for padding, and for a row with a number
/// that is not finite, unless its role asks for that.
pub fn inputs_by_row<'a>(
    batch: &'a Batch,
    inputs: &'a [(String, Role)],
) -> impl Iterator<Item = Option<Vec<AnyTensor>>> {
    let tensors: Vec<_> =
        inputs.iter().map(|(name, role)| ByRow::new(role, batch, batch.tensor(name))).collect();
    (0..batch.rows()).map(move |row| {
        let parts: Vec<_> = tensors.iter().map(|tensor| tensor.row(row)).collect();
        let is_ordinary = |((_, role), part): (&(String, Role), &AnyTensor)| {
            let is_also = role.is_also(part.dtype());
            read_floats(part).into_iter().all(|number| number.is_finite() || is_also(number))
        };
        let is_judged = !batch.padding_rows.contains(&row) && zip(inputs, &parts).all(is_ordinary);
        is_judged.then_some(parts)
    })
}

/// A tensor as a function of one row gets it.
pub struct ByRow<'a> {
    role: &'a Role,
    batch: &'a Batch,
    tensor: AnyTensor,
    pub parts: Vec<Range<usize>>,
}

impl<'a> ByRow<'a> {
    pub fn new(role: &'a Role, batch: &'a Batch, tensor: &AnyTensor) -> Self {
        Self { role, batch, tensor: widened(tensor), parts: role.parts_in(batch) }
    }

    pub fn row(&self, row: usize) -> AnyTensor {
        if self.role.is_shared() {
            return self.tensor.clone();
        }
        gather(&self.tensor, &self.role.row_shape_in(self.batch, row), &mut self.parts[row].clone())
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
