//! The weights of a softmax, from scores that may themselves be off.
//!
//! The symbols are those of `docs/bounds.md`.
//!
//! Take n scores sᵢ, each with a bound bᵢ. In `row_softmax` those are 0. Let m be the real maximum, and Dᵢ the
//! furthest that a kernel's score can lie below its own maximum: m − sᵢ, widened by the bounds.
//!
//! **An exponential.** An error in an exponent is a relative error of the result. So the logarithm of a kernel's
//! exp(sᵢ − m) is off by at most
//!
//! > δᵢ = bᵢ + 3(ε + h) · Dᵢ + 4n · ε + h.
//!
//! - 3(ε + h) · Dᵢ is for three roundings of the exponent: the subtraction, the constant log₂e, and the product
//!   of the two, since kernels call `exp2`.
//! - 4n · ε is for `exp` itself, which may be 4 units off. An online softmax rescales at each new maximum, and so
//!   reaches one exponential as a product of up to n.
//! - h is for rounding the exponential as a term.
//!
//! The kernel's exponential therefore lies between eᵢ · exp(−δᵢ) and eᵢ · exp(δᵢ), where eᵢ is the real one. If
//! it could be subnormal, it may also be flushed. If Dᵢ = 0, it is exactly 1. An error in the maximum itself
//! cancels in the quotient.
//!
//! **The quotient.** Let wᵢ be the real weight. As shares of the real total, let exponential i be up to aᵢ too
//! large or zᵢ too small, and let A and Z be the sums of those over the row. The weight is largest when its
//! numerator is high and the total low, and smallest the other way round:
//!
//! > (wᵢ + aᵢ) / (1 − Z) − wᵢ = (aᵢ + wᵢ Z) / (1 − Z), and wᵢ − (wᵢ − zᵢ) / (1 + A) = (zᵢ + wᵢ A) / (1 + A).
//!
//! The larger of the two is the weight's *shift*. It is at most 1, since a weight lies between 0 and 1.
//!
//! **The total.** Each score costs one addition, and one rescaling each of the numerator and the denominator.
//! Then come a reciprocal and a product, and the total and its reciprocal may be rounded as terms. These scale
//! every weight of the row by a factor whose logarithm is at most
//!
//! > drift = (3n + 2) · α + 2h.
//!
//! So the bound on a weight is shift + (exp(drift) − 1) · (wᵢ + shift), plus the least normal number.

use super::estimate::Estimate;
use super::precision::Precision;
use super::real::Real;

/// How far off `exp` may be, in units of the register's epsilon.
const EXP_UNITS: f64 = 4.0;
/// Of the distance below the maximum: the subtraction, log2(e) and the product with it.
const DISTANCE_ROUNDINGS: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Weight {
    pub estimate: Estimate,
    /// The part of the bound that only moves weight between scores, and leaves the total at 1.
    pub shift: f64,
}

/// An exponential, with how much larger and smaller a kernel's can be.
struct Exponential {
    value: Real,
    above: f64,
    below: f64,
    /// That of its relative error.
    variance: f64,
}

/// The scores are finite, and there is at least one. `drift` is any further error of the
/// logarithm of the denominator.
pub fn softmax(scores: &[Estimate], drift: f64, precision: &Precision) -> Vec<Weight> {
    let exponentials = exponentials(scores, precision);
    let total: Real = exponentials.iter().map(|it| it.value).sum();
    let share = |amount: f64| amount / total.nearest();
    let all_above = share(exponentials.iter().map(|it| it.above).sum());
    let all_below = share(exponentials.iter().map(|it| it.below).sum()).min(1.0);

    // Each score costs an addition, and a rescaling of both the denominator and the numerator.
    // Then come a reciprocal and a product, and the first of each may be rounded as a term.
    let roundings = 3.0 * scores.len() as f64 + 2.0;
    let drift = drift + roundings * precision.accumulator.epsilon + 2.0 * precision.term_unit();
    let stretch = drift.exp_m1();

    let noise = |it: &Exponential| share(it.value.nearest()).powi(2) * it.variance;
    let all_noise: f64 = exponentials.iter().map(noise).sum();
    let of_total = precision.variance_of_divisor(scores.len());

    let weigh = |exponential: &Exponential| {
        let value = exponential.value / total;
        let weight = value.nearest();
        let rise = (share(exponential.above) + weight * all_below) / (1.0 - all_below);
        let fall = (share(exponential.below) + weight * all_above) / (1.0 + all_above);
        // A weight lies between 0 and 1. So `min` also stands in where the above gives NaN.
        let shift = rise.min(1.0).max(fall.min(weight));
        let bound = (shift + stretch * (weight + shift)).min(1.0 + stretch.min(1.0));
        // An error in an exponential is also in the total, where it partly cancels.
        let of_others = (all_noise - noise(exponential)).max(0.0);
        let of_own = (1.0 - weight).powi(2) * exponential.variance;
        let variance = weight.powi(2) * (of_own + of_others + of_total);
        let bound = bound + precision.register.least_normal;
        Weight { estimate: Estimate { value, bound, variance }, shift }
    };
    exponentials.iter().map(weigh).collect()
}

/// e to the power of each score less the highest.
fn exponentials(scores: &[Estimate], precision: &Precision) -> Vec<Exponential> {
    let highest = scores.iter().map(|it| it.value).reduce(|a, b| if a < b { b } else { a });
    let powers: Vec<Real> =
        scores.iter().map(|it| it.value - highest.unwrap_or_default()).collect();
    // How far a kernel's maximum can be above the real one.
    let overshoots = powers.iter().zip(scores).map(|(power, score)| power.nearest() + score.bound);
    let overshoot = overshoots.fold(0.0, f64::max);

    let (register, term) = (precision.register.epsilon, precision.term_unit());
    let floor = if term > 0.0 { precision.term } else { precision.register };
    // An online softmax reaches an exponential as a product of up to one for each score.
    let exp_error = scores.len() as f64 * EXP_UNITS * register + term;
    let exponential = |(power, score): (&Real, &Estimate)| {
        let distance = overshoot - power.nearest() + score.bound;
        if distance == 0.0 {
            return Exponential { value: 1.0.into(), above: 0.0, below: 0.0, variance: 0.0 };
        }
        let error = score.bound + DISTANCE_ROUNDINGS * (register + term) * distance + exp_error;
        // float64 is truth enough for the other dtypes, and much quicker.
        let value =
            if register > f64::EPSILON { power.nearest().exp().into() } else { power.exp() };
        let most = (power.nearest() + error).exp();
        let least = (power.nearest() - error - overshoot).exp();
        let underflow = floor.underflow(least, f64::INFINITY) * overshoot.exp();
        let lost = -(-error).exp_m1();
        let above = most * lost + underflow.min(most);
        let below = value.nearest() * lost + underflow.min(value.nearest());
        let roundings = DISTANCE_ROUNDINGS * power.nearest().powi(2) + 1.0;
        let variance = match value.nearest() < floor.least_normal {
            true => 1.0,
            false => score.variance + roundings * floor.relative_variance(),
        };
        Exponential { value, above, below, variance }
    };
    powers.iter().zip(scores).map(exponential).collect()
}
