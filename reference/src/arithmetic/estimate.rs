//! A real number, with a bound on how far a correct kernel's version of it can be.

use std::ops::Mul;

use super::format::Format;
use super::real::Real;

#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub value: Real,
    pub bound: f64,
}

impl Estimate {
    /// Any answer is right.
    pub fn open() -> Self {
        Self { value: f64::NAN.into(), bound: f64::INFINITY }
    }

    pub fn exact(value: impl Into<Real>) -> Self {
        Self { value: value.into(), bound: 0.0 }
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
        self.widened(underflow.max(unit * self.ceiling()))
    }
}

impl Mul for Estimate {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let bound = self.bound * other.ceiling() + self.size() * other.bound;
        Self { value: self.value * other.value, bound }
    }
}
