//! Products of matrices, one for each row.

use jagcheck_reference::arithmetic::{self as reference, Bounded};
use jagcheck_types::{AnyTensor, DType, Grade, IndexType, Indices, Limits, Result, Rules};
use serde::{Deserialize, Serialize};

use crate::ops::arithmetic::Arithmetic;
use crate::ops::arithmetic::laws::overlap;
use crate::ops::arithmetic::operands::Axis::{self, Items, Rows, Size};
use crate::ops::arithmetic::operands::{Operands, offsets_of};
use crate::ops::arithmetic::real_rows::RealRows;
use crate::spec::generate::extents::{Extent, items};
use crate::spec::generate::source::Source;
use crate::spec::laws::{Law, require};
use crate::spec::tables::all_lists;
use crate::spec::tensors::{counting, gather, only, reshaped};

/// `row_matmul`: each row times a matrix of its own, as in a mixture of experts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RowMatmul {
    /// The rows, end to end: `[n, k]`.
    pub values: AnyTensor,
    /// Where each row starts, and the last ends.
    pub offsets: Vec<i64>,
    /// The width at which a kernel is to get the offsets.
    pub index_dtype: IndexType,
    /// `[rows, k, m]`.
    pub weights: AnyTensor,
}

/// `row_contract`: `aᵀb` for each row, which is the gradient of [`RowMatmul`]'s weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RowContract {
    /// `[n, k]`.
    pub a: AnyTensor,
    /// `[n, m]`.
    pub b: AnyTensor,
    /// Where each row of both starts, and the last ends.
    pub offsets: Vec<i64>,
    /// The width at which a kernel is to get the offsets.
    pub index_dtype: IndexType,
}

impl Arithmetic for RowMatmul {
    const NAME: &str = "row_matmul";
    const AXES: &[&[Axis]] = &[&[Items(0), Size('k')], &[Rows, Size('k'), Size('m')]];
    const ANSWER: &[Axis] = &[Items(0), Size('m')];
    const LONG_SIZES: usize = LONG_SIZES;

    fn operands(&self) -> Operands {
        Operands::new([&self.values, &self.weights], [&self.offsets], self.index_dtype)
    }

    fn with(&self, operands: Operands) -> Self {
        let ([values, weights], [offsets], index_dtype) = operands.into_parts();
        Self { values, offsets, index_dtype, weights }
    }

    fn bounded(&self, offsets: &[Indices], rules: Rules, limits: &Limits) -> Result<Bounded> {
        reference::row_matmul(&self.values, offsets[0], &self.weights, rules, limits)
    }

    fn draw(source: &mut Source) -> Self {
        let (lengths, [values, weights]) = draw_product(source, matmul_tensors);
        Self { values, offsets: offsets_of(&lengths), index_dtype: source.index_type(), weights }
    }

    fn small_inputs() -> Vec<Self> {
        let input = |(lengths, k, m): (Vec<usize>, _, _)| Self {
            values: counting(DType::Float32, &[lengths.iter().sum(), k], 1),
            offsets: offsets_of(&lengths),
            index_dtype: IndexType::Int64,
            weights: counting(DType::Float32, &[lengths.len(), k, m], 2),
        };
        small_sizes().map(input).collect()
    }

    fn own_laws(&self, ranges: &Bounded) -> Law {
        let (&[_, end, ..], &[_, k, m]) = (&self.offsets[..], self.weights.shape()) else {
            return Ok(());
        };
        let n = end as usize;
        let contraction = RowContract {
            a: gather(&self.values, &[k, n], &mut (0..k * n).map(|at| at % n * k + at / n)),
            b: reshaped(&only(&self.weights, 0, 0..1), &[k, m]),
            offsets: vec![0, k as i64],
            index_dtype: self.index_dtype,
        };
        let holds = overlap(contraction.under(Grade::Strict)?.cells(), ranges.cells());
        require(holds, "a row's product is the contraction of its transpose with its matrix")
    }
}

impl Arithmetic for RowContract {
    const NAME: &str = "row_contract";
    const AXES: &[&[Axis]] = &[&[Items(0), Size('k')], &[Items(0), Size('m')]];
    const ANSWER: &[Axis] = &[Rows, Size('k'), Size('m')];
    const LONG_SIZES: usize = LONG_SIZES;

    fn operands(&self) -> Operands {
        Operands::new([&self.a, &self.b], [&self.offsets], self.index_dtype)
    }

    fn with(&self, operands: Operands) -> Self {
        let ([a, b], [offsets], index_dtype) = operands.into_parts();
        Self { a, b, offsets, index_dtype }
    }

    fn bounded(&self, offsets: &[Indices], rules: Rules, limits: &Limits) -> Result<Bounded> {
        reference::row_contract(&self.a, &self.b, offsets[0], rules, limits)
    }

    fn draw(source: &mut Source) -> Self {
        let (lengths, [a, b]) = draw_product(source, contract_tensors);
        Self { a, b, offsets: offsets_of(&lengths), index_dtype: source.index_type() }
    }

    fn small_inputs() -> Vec<Self> {
        let input = |(lengths, k, m): (Vec<usize>, _, _)| Self {
            a: counting(DType::Float32, &[lengths.iter().sum(), k], 1),
            b: counting(DType::Float32, &[lengths.iter().sum(), m], 2),
            offsets: offsets_of(&lengths),
            index_dtype: IndexType::Int64,
        };
        small_sizes().map(input).collect()
    }

    fn own_laws(&self, ranges: &Bounded) -> Law {
        let (k, m) = (self.a.shape()[1], self.b.shape()[1]);
        let swapped = Self { a: self.b.clone(), b: self.a.clone(), ..self.clone() };
        let swapped = swapped.under(Grade::Strict)?;
        let mirror = |at: usize| &swapped.cells()[at - at % (k * m) + at % m * k + at / m % k];
        let holds = overlap(ranges.cells(), (0..ranges.cells().len()).map(mirror));
        require(holds, "swapping the two sides transposes each answer")
    }
}

pub fn matmul_tensors(
    source: &mut Source,
    dtype: DType,
    lengths: &[usize],
    [k, m]: [usize; 2],
) -> [AnyTensor; 2] {
    let (n, rows) = (lengths.iter().sum(), lengths.len());
    let [left, right] = source.factors(dtype, [(lengths, k), (&vec![k; rows], m)], k);
    source.float_tensors(dtype, [(left, vec![n, k]), (right, vec![rows, k, m])])
}

pub fn contract_tensors(
    source: &mut Source,
    dtype: DType,
    lengths: &[usize],
    [k, m]: [usize; 2],
) -> [AnyTensor; 2] {
    let (n, longest) = (lengths.iter().sum(), lengths.iter().copied().max().unwrap_or(0));
    let [left, right] = source.factors(dtype, [(lengths, k), (lengths, m)], longest);
    source.float_tensors(dtype, [(left, vec![n, k]), (right, vec![n, m])])
}

/// The rows, the longest row, k and m.
const LONG_SIZES: usize = 4;

/// The lengths of the rows, and the two sides that `sides` draws for them. Real rows are the first.
fn draw_product(
    source: &mut Source,
    sides: fn(&mut Source, DType, &[usize], [usize; 2]) -> [AnyTensor; 2],
) -> (Vec<usize>, [AnyTensor; 2]) {
    const MOST_COLUMNS: usize = 3;
    let dtype = source.number_dtype(false);
    let Some(rows) = RealRows::draw(source, dtype, 2 * MOST_COLUMNS) else {
        let (lengths, k, m) = draw_sizes(source);
        let tensors = sides(source, dtype, &lengths, [k, m]);
        return (lengths, tensors);
    };
    let sizes = [rows.width(), source.within(1..=MOST_COLUMNS)];
    let [drawn, second] = sides(source, rows.values.dtype(), &rows.lengths, sizes);
    (rows.lengths, [reshaped(&rows.values, drawn.shape()), second])
}

/// The lengths of the rows, k and m.
fn draw_sizes(source: &mut Source) -> (Vec<usize>, usize, usize) {
    let inner = Extent { short: 4, most: [4097; 2], ..Extent::INNER };
    let extents =
        [Extent::ROWS, Extent::LENGTH.summed(), inner.summed(), Extent::INNER, Extent::LENGTH];
    let [rows, longest, k, m, typical] =
        source.extents(extents, |[rows, longest, k, m, typical]| {
            // An element that has to be drawn and sent costs about as much as 2 terms.
            let n = items(rows, longest, typical);
            (n * k * m + 2 * (n * (k + m) + rows * k * m)) / 2
        });
    (source.row_lengths(rows, longest, typical), k, m)
}

fn small_sizes() -> impl Iterator<Item = (Vec<usize>, usize, usize)> {
    let inner_sizes = [(1, 1), (2, 1), (1, 2), (2, 2), (2, 3)];
    let layouts = all_lists(&[0, 1, 2], 1..=3).into_iter();
    layouts.flat_map(move |lengths| inner_sizes.map(|(k, m)| (lengths.clone(), k, m)))
}
