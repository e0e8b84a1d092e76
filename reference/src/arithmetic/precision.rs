//! The formats in which a grade lets a kernel work, and what sums and products lose in them.

use jagcheck_types::{DType, Grade};

use super::estimate::Estimate;
use super::format::Format;

/// The narrowest format allowed at each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Precision {
    /// Of inputs and answers.
    pub tensor: Format,
    /// Of single operations, such as `exp`: float32, or float64 for float64.
    pub register: Format,
    /// Of running sums.
    pub accumulator: Format,
    /// What a product, a score or an exponential may be rounded to, beyond the register.
    pub term: Format,
    /// What the factors of a product may be cut to.
    pub operand: Format,
}

impl Precision {
    /// `None` for a dtype that is no float.
    pub fn of(dtype: DType, grade: Grade) -> Option<Self> {
        let tensor = Format::of(dtype).filter(|_| !dtype.is_float8())?;
        let is_half = tensor.is_narrow();
        let register = if is_half { Format::FLOAT32 } else { tensor };
        let cuts = grade >= Grade::Tf32 && dtype == DType::Float32;
        Some(Self {
            tensor,
            register,
            accumulator: if grade >= Grade::Narrow { tensor } else { register },
            term: if grade >= Grade::Mixed && is_half { tensor } else { Format::EXACT },
            operand: if cuts { Format::TF32 } else { Format::EXACT },
        })
    }

    /// The relative error of one rounding of a term.
    pub fn term_unit(&self) -> f64 {
        self.term.epsilon / 2.0
    }

    /// An input as a kernel reads it: exact, unless it is subnormal.
    pub fn input(&self, number: f64) -> Estimate {
        Estimate::exact(number).rounded(self.tensor)
    }

    /// An input as a factor of a product.
    pub fn factor(&self, number: f64) -> Estimate {
        self.input(number).truncated(self.operand)
    }

    /// Whether `count` terms of at most this size are finite, as are all their partial sums.
    pub fn can_sum(&self, count: usize, largest: f64) -> bool {
        // The 2 is room for rounding. Terms may be rounded to 16 bits, but that excuses no overflow.
        2.0 * count as f64 * largest <= self.accumulator.largest
    }

    /// That of the relative error of a divisor, which is a sum of `count` positive terms. It and its
    /// reciprocal may be rounded as terms.
    pub fn variance_of_divisor(&self, count: usize) -> f64 {
        // Terms of one sign are lost more and more as their total grows, which is no noise but a bias.
        let swamping = (count as f64 * self.accumulator.epsilon / 4.0).powi(2);
        let of_additions = 3.0 * count as f64 * self.accumulator.relative_variance();
        of_additions + swamping.powi(2) + 2.0 * self.term.relative_variance()
    }

    pub fn sum(&self, terms: impl Iterator<Item = Estimate>) -> Estimate {
        let mut sum = Sum::new(self);
        terms.for_each(|term| sum.add(term));
        sum.total()
    }

    /// The sum of the products of pairs of [factors](Self::factor).
    pub fn dot(&self, pairs: impl Iterator<Item = (Estimate, Estimate)>) -> Estimate {
        self.sum(pairs.map(|(a, b)| (a * b).rounded(self.term)))
    }
}

/// Whether two grades give the same bounds in this dtype.
pub fn are_alike(dtype: DType, a: Grade, b: Grade) -> bool {
    Precision::of(dtype, a) == Precision::of(dtype, b)
}

/// A sum whose terms a kernel may add in any order.
#[derive(Clone, Copy)]
pub struct Sum {
    accumulator: Format,
    /// The terms with their own errors, added without rounding.
    ideal: Estimate,
    /// No partial sum is larger than this.
    ceiling: f64,
    /// The sum of the real terms' sizes.
    sizes: f64,
    count: usize,
    all_whole: bool,
}

impl Sum {
    pub fn new(precision: &Precision) -> Self {
        let (accumulator, ideal) = (precision.accumulator, Estimate::default());
        Self { accumulator, ideal, ceiling: 0.0, sizes: 0.0, count: 0, all_whole: true }
    }

    #[inline]
    pub fn add(&mut self, term: Estimate) {
        self.ideal.value = self.ideal.value + term.value;
        self.ideal.bound += term.bound;
        self.ideal.variance += term.variance;
        self.sizes += term.size();
        self.ceiling += term.ceiling();
        self.count += 1;
        self.all_whole = self.all_whole && term.known().is_some_and(|it| it == it as i64 as f64);
    }

    pub fn total(self) -> Estimate {
        let Format { epsilon, least_normal, .. } = self.accumulator;
        if self.all_whole && self.ceiling < self.accumulator.largest_whole() {
            return self.ideal;
        }
        let roundings = (self.count + 1) as f64;
        let variance = variance_of_additions(self.accumulator, self.count, self.ideal, self.sizes);
        self.ideal
            .widened(roundings * (epsilon * self.ceiling + 2.0 * least_normal))
            .noisier(variance)
    }
}

/// What rounding the partial sums adds to a total of `count` terms of random sign.
pub fn variance_of_additions(
    accumulator: Format,
    count: usize,
    total: Estimate,
    sizes: f64,
) -> f64 {
    let count = count.max(1) as f64;
    let partial_sum = total.size() + sizes / count.sqrt();
    // In float32 they may be truncated, and then the errors do not cancel.
    let truncation = count * accumulator.epsilon.min(Format::FLOAT32.epsilon) / 2.0;
    count * accumulator.variance_at(partial_sum) + (truncation * partial_sum).powi(2)
}

/// The largest size among the numbers, or infinity if one is NaN.
pub fn largest_size<'a>(numbers: impl IntoIterator<Item = &'a f64>) -> f64 {
    let size = |number: &f64| if number.is_nan() { f64::INFINITY } else { number.abs() };
    numbers.into_iter().map(size).fold(0.0, f64::max)
}
