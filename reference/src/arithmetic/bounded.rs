//! The answer of arithmetic: a tensor, and the range that each of its cells may lie in.

use jagcheck_types::{AnyTensor, DType, Limits, Result, with_element};

use super::estimate::Estimate;
use super::format::{Format, read_floats, write_floats};
use crate::cells::check_limits;

/// The right answers to one call.
#[derive(Clone, Debug)]
pub struct Bounded {
    nearest: AnyTensor,
    cells: Vec<Cell>,
}

impl Bounded {
    /// The real result, rounded once, whether or not it is judged.
    pub fn nearest(&self) -> &AnyTensor {
        &self.nearest
    }

    /// What each cell may hold, in row-major order. Integers are exact, and have none.
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// Only this tensor is right, though any NaN is as good as another, and so is either zero.
    #[doc(hidden)]
    pub fn exact(nearest: AnyTensor) -> Self {
        if Format::of(nearest.dtype()).is_none() {
            return Self { nearest, cells: Vec::new() };
        }
        let cells = read_floats(&nearest).into_iter().map(|number| [number, 0.0, 0.0]);
        Self::around(nearest.dtype(), nearest.shape(), cells)
    }

    /// From each cell's value, bound and variance before its last rounding, in a float dtype.
    #[doc(hidden)]
    pub fn around(dtype: DType, shape: &[usize], cells: impl Iterator<Item = [f64; 3]>) -> Self {
        let estimates =
            cells.map(|[value, bound, variance]| Estimate { value: value.into(), bound, variance });
        Self::of_estimates((dtype, shape), estimates)
    }

    /// Joins the estimates for each of `rows`.
    pub(super) fn of_rows<Row, Estimates: IntoIterator<Item = Estimate>>(
        (dtype, shape): (DType, &[usize]),
        limits: &Limits,
        rows: impl IntoIterator<Item = Row>,
        estimate: impl FnMut(Row) -> Estimates,
    ) -> Result<Self> {
        with_element!(dtype, T => check_limits::<T>(shape, limits))?;
        Ok(Self::of_estimates((dtype, shape), rows.into_iter().flat_map(estimate)))
    }

    fn of_estimates(
        (dtype, shape): (DType, &[usize]),
        estimates: impl Iterator<Item = Estimate>,
    ) -> Self {
        let format = Format::of(dtype).expect("the dtype was checked");
        let mut cells = Vec::new();
        // An answer with no cells can still have an axis that is too long to walk.
        if !shape.contains(&0) {
            cells.extend(estimates.map(|it| Cell::new(it, format)));
        }
        Self { nearest: write_floats(dtype, shape, cells.iter().map(|it| it.value)), cells }
    }
}

/// What one cell of a float answer may hold.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Cell {
    /// The float64 nearest to the real result.
    pub value: f64,
    /// The most that correct arithmetic is off before its last rounding. It is infinite for a
    /// cell that is not judged.
    pub bound: f64,
    /// The lowest right answer, or NaN if the answer must be NaN.
    pub low: f64,
    /// The highest.
    pub high: f64,
    /// The mean square of the error that correct arithmetic may have on random inputs, with its last
    /// rounding.
    pub variance: f64,
}

impl Cell {
    fn new(Estimate { value, bound, variance }: Estimate, format: Format) -> Self {
        let [mut low, mut high] = match bound {
            0.0 => [value.nearest(); 2],
            f64::INFINITY => [f64::NEG_INFINITY, f64::INFINITY],
            _ => [(value - bound).nearest(), (value + bound).nearest()],
        };
        // A subnormal answer may be flushed.
        if (0.0..format.least_normal).contains(&low) {
            low = 0.0;
        }
        if (0.0..format.least_normal).contains(&-high) {
            high = 0.0;
        }
        let value = value.nearest();
        // However wide its bound, a result that fits its dtype with room to spare must be finite.
        if bound.is_finite() && 2.0 * value.abs() <= format.largest {
            (low, high) = (low.max(-format.largest), high.min(format.largest));
        }
        let variance = variance + format.variance_at(value);
        Self { value, bound, low: format.round(low), high: format.round(high), variance }
    }

    /// Whether any answer is wrong.
    pub fn is_judged(&self) -> bool {
        self.bound.is_finite()
    }

    /// Whether only one answer is right.
    pub fn is_exact(&self) -> bool {
        self.low == self.high || self.low.is_nan()
    }

    /// Whether this answer is right. The sign of zero is not judged, nor the payload of a NaN.
    pub fn allows(&self, answer: f64) -> bool {
        let is_due_nan = self.low.is_nan() && answer.is_nan();
        (self.low..=self.high).contains(&answer) || is_due_nan || !self.is_judged()
    }
}
