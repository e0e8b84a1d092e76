//! Numbers of about 106 bits, since the truth about float64 needs more than float64.

use std::f64::consts::LN_2;
use std::iter::Sum;
use std::ops::{Add, Div, Mul, Sub};

/// The sum of two floats, where `high` is the float nearest to that sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Real {
    high: f64,
    low: f64,
}

impl Real {
    const LN_2: Self = Self { high: LN_2, low: 2.319_046_813_846_299_6e-17 };

    pub fn nearest(self) -> f64 {
        self.high
    }

    /// The number, if a float holds all of it.
    pub fn as_float(self) -> Option<f64> {
        (self.low == 0.0).then_some(self.high)
    }

    /// e to this power, which is not above 0.
    pub fn exp(self) -> Self {
        const SQUARINGS: i32 = 8;
        if self.high < -746.0 {
            return 0.0.into();
        }
        // e^x is 2^twos times e^rest squared 8 times, and `rest` is small enough for 9 terms.
        let twos = (self.high / LN_2).round();
        let rest = (self - Self::LN_2 * twos) * 0.5_f64.powi(SQUARINGS);
        let (mut series, mut coefficient) = (Self::from(1.0), 1.0);
        for term in (1..=9).rev() {
            coefficient *= f64::from(term);
            series = series * rest + coefficient;
        }
        let power = (0..SQUARINGS).fold(series / coefficient, |power, _| power * power);
        power * twos.exp2()
    }

    /// `a + b`, with what rounding it to a float would lose.
    fn exact_sum(a: f64, b: f64) -> Self {
        let high = a + b;
        if !high.is_finite() {
            return high.into();
        }
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }
}

impl From<f64> for Real {
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl<T: Into<Real>> Add<T> for Real {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        let sum = Self::exact_sum(self.high, other.high);
        Self::exact_sum(sum.high, sum.low + (self.low + other.low))
    }
}

impl<T: Into<Real>> Sub<T> for Real {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        let other = other.into();
        self + Self { high: -other.high, low: -other.low }
    }
}

impl<T: Into<Real>> Mul<T> for Real {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other = other.into();
        let high = self.high * other.high;
        if !high.is_finite() {
            return high.into();
        }
        let lost = self.high.mul_add(other.high, -high);
        Self::exact_sum(high, lost + (self.high * other.low + self.low * other.high))
    }
}

impl<T: Into<Real>> Div<T> for Real {
    type Output = Self;

    fn div(self, other: T) -> Self {
        let other = other.into();
        let high = self.high / other.high;
        Self::exact_sum(high, (self - other * high).high / other.high)
    }
}

impl Sum for Real {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_products_and_quotients_keep_what_a_float_loses() {
        let small = 0.5_f64.powi(80);
        assert_eq!((Real::from(1.0) + small - 1.0).nearest(), small);
        let odd = Real::from(1.0 + f64::EPSILON);
        assert_eq!((odd * odd - 1.0 - 2.0 * f64::EPSILON).nearest(), f64::EPSILON.powi(2));
        assert!((Real::from(1.0) / 3.0 * 3.0 - 1.0).nearest().abs() < 1e-31);
    }

    /// The right values are from Python's `decimal`, at 60 digits.
    #[test]
    fn exp_has_28_digits() {
        let known = [
            (0.0, 1.0, 0.0),
            (-1e-09, 0.999999999, -2.778193152587354e-17),
            (-0.34, 0.7117703227626097, 4.476156673124037e-17),
            (-1.0, 0.36787944117144233, -1.2428753672788363e-17),
            (-37.5, 5.175555005801869e-17, -2.3609618230840602e-33),
            (-600.25, 2.0641309109295095e-261, -2.1403995749322006e-280),
        ];
        for (power, high, low) in known {
            let error = (Real::from(power).exp() - Real { high, low }).nearest();
            assert!(error.abs() <= high * 1e-28, "e^{power} is off by {error:e}");
        }
    }
}
