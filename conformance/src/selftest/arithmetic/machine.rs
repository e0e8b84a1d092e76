//! The arithmetic of the model kernel. Numbers are float64, rounded after each step as the kernel's
//! own types would round them.

use std::cell::RefCell;
use std::f64::consts::LOG2_E;

use fastrand::Rng;
use jagcheck_reference::arithmetic::{Format, read_floats, write_floats};
use jagcheck_types::{AnyTensor, DType, Grade};

use self::Mistake::*;
use crate::rowwise::shake::Steps;

pub struct Machine {
    pub style: Style,
    mistake: Option<Mistake>,
    dtype: DType,
    pub tensor: Format,
    register: Format,
    /// As a reference, it shakes its steps in place of rounding them.
    shaker: Option<(Steps, RefCell<Rng>)>,
}

impl Machine {
    /// `None` for a dtype that is no float.
    pub fn new(style: Style, mistake: Option<Mistake>, dtype: DType) -> Option<Self> {
        let is_wide = dtype == DType::Float64 && mistake != Some(Float64AsFloat32);
        let register = Format::of(if is_wide { dtype } else { DType::Float32 })?;
        Some(Self { style, mistake, dtype, tensor: Format::of(dtype)?, register, shaker: None })
    }

    /// A reference, which works in float64.
    pub fn exact(steps: Option<Steps>) -> Self {
        let machine = Self::new(Style::FORWARD, None, DType::Float64).expect("it is a float");
        Self { shaker: steps.map(|it| (it, Rng::with_seed(it.seed as u64).into())), ..machine }
    }

    pub fn makes(&self, mistake: Mistake) -> bool {
        self.mistake == Some(mistake)
    }

    /// The number, unless the mistake is to have this quantity a little off.
    pub fn off(&self, quantity: Quantity, number: f64) -> f64 {
        match self.mistake {
            Some(Off(own, percent)) if own == quantity => {
                number * (1.0 + f64::from(percent) / 100.0)
            }
            _ => number,
        }
    }

    pub fn load(&self, tensor: &AnyTensor) -> Vec<f64> {
        read_floats(tensor).into_iter().map(|number| self.narrow(number)).collect()
    }

    /// `result` is its position among the results and the gradients.
    pub fn store(&self, result: usize, shape: &[usize], numbers: Vec<f64>) -> AnyTensor {
        let convert = |number| match self.makes(TruncatedAnswer) {
            true => truncate(number, self.tensor),
            false => self.narrow(self.off(Quantity::Result(result), number)),
        };
        write_floats(self.dtype, shape, numbers.into_iter().map(convert))
    }

    /// The result of one operation.
    pub fn round(&self, number: f64) -> f64 {
        let rounded = match self.style.truncates {
            _ if self.register.epsilon == f64::EPSILON => self.shaken(number, |it| it.register),
            true => truncate(number, self.register),
            false => f64::from(number as f32),
        };
        self.flush(rounded, self.register)
    }

    /// In the tensors' dtype.
    pub fn narrow(&self, number: f64) -> f64 {
        self.flush(self.tensor.round(number), self.tensor)
    }

    /// A product, a score or an exponential.
    pub fn term(&self, number: f64) -> f64 {
        let number = self.round(number);
        let narrow = self.narrow(number);
        let may_overflow = self.style.grade == Grade::Narrow || self.makes(OverflowingTerms);
        let is_rounded = may_overflow || (self.style.grade >= Grade::Mixed && narrow.is_finite());
        if is_rounded { narrow } else { self.shaken(number, |it| it.term) }
    }

    /// A factor of a product that the kernel has computed itself.
    pub fn operand(&self, number: f64) -> f64 {
        match self.style.takes_shortcuts {
            true => self.narrow(number),
            false => self.shaken(self.round(number), |it| it.term),
        }
    }

    /// A running sum.
    pub fn accumulate(&self, number: f64) -> f64 {
        let is_narrow = self.style.grade == Grade::Narrow || self.makes(NarrowAccumulator);
        if is_narrow { self.narrow(self.round(number)) } else { self.round(number) }
    }

    pub fn product(&self, a: f64, b: f64) -> f64 {
        let cuts = self.style.grade >= Grade::Tf32 || self.makes(Tf32Operands);
        match cuts && self.dtype == DType::Float32 {
            true => self.term(truncate(a, Format::TF32) * truncate(b, Format::TF32)),
            false => self.term(a * b),
        }
    }

    pub fn divide(&self, a: f64, b: f64) -> f64 {
        let b = if self.makes(PaddedDivisor) && b != 0.0 { self.round(b + 1e-6) } else { b };
        self.round(if self.style.takes_shortcuts { a * self.round(1.0 / b) } else { a / b })
    }

    /// A reference shakes this by the error of the maximum too, as one in Python does.
    pub fn divide_by_total(&self, sum: f64, total: f64, max: f64) -> f64 {
        self.shaken(self.divide(sum, total), |it| it.register * max.abs())
    }

    pub fn exp(&self, power: f64) -> f64 {
        let log2_e = if self.makes(CoarseExp) { (LOG2_E * 1e4).round() / 1e4 } else { LOG2_E };
        self.round(match self.style.takes_shortcuts {
            true => self.round(power * self.round(log2_e)).exp2(),
            false => power.exp(),
        })
    }

    pub fn sum(&self, terms: impl Iterator<Item = f64>) -> f64 {
        let mut terms: Vec<_> = terms.collect();
        match self.mistake {
            Some(LostLoneTerm) if terms.len() > 1 && terms.len() % 64 == 1 => drop(terms.pop()),
            Some(DoubledSeam) => terms.extend(terms.clone().into_iter().step_by(256).skip(1)),
            Some(LengthCap) => terms.truncate(1024),
            Some(NarrowBetweenBlocks) => {
                return terms.chunks(128).fold(0.0, |sum, it| self.narrow(sum + self.in_order(it)));
            }
            _ => {}
        }
        self.in_order(&terms)
    }

    fn in_order(&self, terms: &[f64]) -> f64 {
        let add = |sum: f64, term: f64| self.accumulate(sum + term);
        match self.style.order {
            Order::Backward => terms.iter().copied().rfold(0.0, add),
            Order::Lanes => {
                let lane = |first| terms.iter().copied().skip(first).step_by(16).fold(0.0, add);
                (0..terms.len().min(16)).map(lane).fold(0.0, add)
            }
            Order::Pairwise if terms.len() > 2 => {
                let (left, right) = terms.split_at(terms.len() / 2);
                add(self.in_order(left), self.in_order(right))
            }
            Order::Forward | Order::Pairwise => terms.iter().copied().fold(0.0, add),
        }
    }

    /// Where a running maximum starts.
    pub fn least(&self) -> f64 {
        match self.mistake {
            Some(MaxFromZero) => 0.0,
            Some(MaxFromLowest) => -self.tensor.largest,
            _ => f64::NEG_INFINITY,
        }
    }

    fn shaken(&self, number: f64, most: impl Fn(&Steps) -> f64) -> f64 {
        let Some((steps, rng)) = &self.shaker else { return number };
        number * (1.0 + most(steps) * (2.0 * rng.borrow_mut().f64() - 1.0))
    }

    fn flush(&self, number: f64, format: Format) -> f64 {
        if self.style.flushes && number.abs() < format.least_normal { 0.0 } else { number }
    }
}

fn truncate(number: f64, format: Format) -> f64 {
    if !number.is_finite() {
        return number;
    }
    let gap = format.gap_at(number);
    (number / gap).trunc() * gap
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    // In any sum.
    DoubledSeam,
    LengthCap,
    LostLoneTerm,
    // Of precision.
    CoarseExp,
    Float64AsFloat32,
    NarrowAccumulator,
    NarrowBetweenBlocks,
    NarrowBetweenTiles,
    Off(Quantity, i8),
    OverflowingTerms,
    PaddedDivisor,
    Tf32Operands,
    TruncatedAnswer,
    // In a maximum or a softmax.
    FiniteMask,
    InfinityMinusInfinity,
    MaxFromLowest,
    MaxFromZero,
    MaxOfFirstBlock,
    NoMax,
    NoRescale,
    // At the ends of rows and blocks.
    GlobalScan,
    LostCarry,
    MaskByProduct,
    SkippedEmptyRow,
    StaleEmptyRow,
    WidthCap,
    // In attention alone.
    CausalOffByOne,
    HeadModulo,
    LocalQueryIndex,
    LostKey256,
    LostLoneTile,
    NoKeyDivides,
    StartAligned,
    UsualScale,
    WindowOffByOne,
    WindowSkipsTile,
    // In a backward pass.
    NarrowLogTotal,
    NarrowQueryGradient,
    NarrowSharedGradient,
    NegatedQueryGradient,
    NoQueryGradient,
    ShortMean,
    UnmaskedPadding,
}

/// What can be off by some percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// One of the results and gradients, by position.
    Result(usize),
    Scale,
    Exponent,
}

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub name: &'static str,
    /// Under a looser grade than `strict`, it gives up all the precision that the grade allows.
    pub grade: Grade,
    pub order: Order,
    /// How many scores an online softmax takes at a time.
    pub tile: usize,
    /// It rounds towards 0, as a tensor core does.
    pub truncates: bool,
    /// It reads and writes subnormals as 0.
    pub flushes: bool,
    /// It has `exp2`, reciprocals and attention weights in the tensors' dtype, as GPU kernels do.
    pub takes_shortcuts: bool,
    /// Attention scales the queries, and not the scores.
    pub scales_first: bool,
    /// Attention splits the keys into this many parts, and joins their stored results.
    pub parts: usize,
    /// Without one, it has only the built-in ops' results.
    pub backward: Option<Backward>,
}

/// What attention keeps for its backward pass.
#[derive(Clone, Copy, Debug)]
pub enum Backward {
    /// Its result and each log-sum-exp, as FlashAttention does.
    FromResult,
    FromWeights,
}

/// In which the terms of a sum are added.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    Forward,
    Backward,
    Lanes,
    Pairwise,
}

impl Style {
    const FORWARD: Self = Self {
        name: "forward",
        grade: Grade::Strict,
        order: Order::Forward,
        tile: usize::MAX,
        truncates: false,
        flushes: false,
        takes_shortcuts: false,
        scales_first: false,
        parts: 1,
        backward: None,
    };

    pub const TILED: Self =
        Self { name: "tiled", tile: 64, takes_shortcuts: true, ..Self::FORWARD };

    pub const FLASH: Self =
        Self { name: "flash", backward: Some(Backward::FromResult), ..Self::TILED };

    /// It stores all that it may.
    const STORED: Self = Self {
        name: "stored-weights",
        grade: Grade::Mixed,
        tile: usize::MAX,
        backward: Some(Backward::FromWeights),
        ..Self::TILED
    };

    pub const ALL: [Self; 13] = [
        Self::FORWARD,
        Self { name: "backward", order: Order::Backward, ..Self::FORWARD },
        Self { name: "16-lanes", order: Order::Lanes, ..Self::FORWARD },
        Self { name: "truncating", truncates: true, tile: 1, ..Self::TILED },
        Self::TILED,
        Self { name: "flushing", order: Order::Pairwise, flushes: true, ..Self::TILED },
        Self { name: "half-terms", grade: Grade::Mixed, flushes: true, ..Self::TILED },
        Self { name: "tf32", grade: Grade::Tf32, truncates: true, ..Self::TILED },
        Self { name: "narrow", grade: Grade::Narrow, ..Self::FORWARD },
        Self::FLASH,
        Self::STORED,
        Self { name: "split", grade: Grade::Mixed, parts: 5, ..Self::FLASH },
        Self { name: "chunked", grade: Grade::Mixed, tile: 16, scales_first: true, ..Self::FLASH },
    ];
}
