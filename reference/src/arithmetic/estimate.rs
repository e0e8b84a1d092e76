//! A real number, with how far a correct kernel's version of it can be, and is likely to be.

use std::ops::Mul;

use super::format::Format;
use super::real::Real;

#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub value: Real,
    pub bound: f64,
    /// The mean square of the error, where the inputs are random and so roundings are independent.
    pub variance: f64,
}

impl Estimate {
    /// There is no real value, and any answer is right.
    pub fn open() -> Self {
        Self::exact(f64::NAN).judged_if(false)
    }

    pub fn exact(value: impl Into<Real>) -> Self {
        Self { value: value.into(), bound: 0.0, variance: 0.0 }
    }

    /// A number that is not judged keeps its real value, though any answer is right.
    pub fn judged_if(self, is_judged: bool) -> Self {
        if is_judged { self } else { Self { bound: f64::INFINITY, ..self } }
    }

    /// The number, if every kernel has exactly this float.
    pub fn known(self) -> Option<f64> {
        self.value.as_float().filter(|_| self.bound == 0.0)
    }

    pub fn size(self) -> f64 {
        self.value.nearest().abs()
    }

    /// The largest size that a kernel's number can have.
    pub fn ceiling(self) -> f64 {
        self.size() + self.bound
    }

    pub fn widened(self, error: f64) -> Self {
        Self { bound: self.bound + error, ..self }
    }

    pub fn noisier(self, variance: f64) -> Self {
        Self { variance: self.variance + variance, ..self }
    }

    /// Allows for rounding to the nearest number of a format.
    pub fn rounded(self, format: Format) -> Self {
        self.converted(format, format.epsilon / 2.0)
    }

    /// Allows for rounding in either direction.
    pub fn truncated(self, format: Format) -> Self {
        self.converted(format, format.epsilon)
    }

    fn converted(self, format: Format, unit: f64) -> Self {
        if format == Format::EXACT || self.known().is_some_and(|number| format.holds(number)) {
            return self;
        }
        let underflow = format.underflow(self.size() - self.bound, self.ceiling());
        self.widened(underflow.max(unit * self.ceiling())).noisier(format.variance_at(self.size()))
    }
}

impl Mul for Estimate {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let bound = self.bound * other.ceiling() + self.size() * other.bound;
        let variance = self.variance * other.size().powi(2) + self.size().powi(2) * other.variance;
        Self { value: self.value * other.value, bound, variance }
    }
}
