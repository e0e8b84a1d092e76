//! Faulty kernels of arithmetic, and sound ones that must raise no alarm.
//!
//! All are one model kernel, which works in a given style and can be told to make one mistake.

pub mod allclose;
mod attention;
mod kernels;
pub mod machine;
mod ops;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::DType;

use self::machine::Mistake::{self, *};
use self::machine::{Machine, Quantity, Style};
use crate::memory::slices::Memory;
use crate::model::answer::Answer;
use crate::model::call::Call;
use crate::model::capabilities::{Capabilities, Cost};
use crate::model::case::Case;
use crate::selftest::fault::Fault;
use crate::targets::target::{Runtime, Target};

const OPS: [(&str, &[(Mistake, &str)]); 6] = [
    ("row_reduce", REDUCE),
    ("row_softmax", SOFTMAX),
    ("row_cumsum", CUMSUM),
    ("row_matmul", MATMUL),
    ("row_contract", CONTRACT),
    ("attention", ATTENTION),
];

const REDUCE: &[(Mistake, &str)] = &[
    (LostLoneTerm, "an item alone in the last block of 64 is lost"),
    (DoubledSeam, "blocks of 256 overlap by one item"),
    (LengthCap, "a row ends after 1,024 items"),
    (NarrowAccumulator, "the sum is kept in the tensors' dtype"),
    (NarrowBetweenBlocks, "the sum is rounded after each block of 128"),
    (Float64AsFloat32, "float64 is added in float32"),
    (TruncatedAnswer, "the result is truncated, not rounded"),
    (MaxFromZero, "the maximum starts from 0"),
    (MaxFromLowest, "the maximum starts from the lowest finite number"),
    (PaddedDivisor, "the mean divides by the length plus 1e-6"),
    (StaleEmptyRow, "an empty row repeats the result before it"),
    (MaskByProduct, "the next row is read, and multiplied by 0"),
    (WidthCap, "columns past 128 repeat the first ones"),
];

const SOFTMAX: &[(Mistake, &str)] = &[
    (NoMax, "no maximum is subtracted"),
    (MaxFromZero, "the maximum of the scores starts from 0"),
    (MaxOfFirstBlock, "the maximum is that of the first 128 scores"),
    (FiniteMask, "spare lanes hold -10,000, not -inf"),
    (NoRescale, "the sum is not rescaled for a new maximum"),
    (InfinityMinusInfinity, "a first block of -inf gives NaN"),
    (NarrowAccumulator, "the denominator is kept in the tensors' dtype"),
    (PaddedDivisor, "the denominator has 1e-6 added"),
    (CoarseExp, "log2(e) has five digits"),
];

const CUMSUM: &[(Mistake, &str)] = &[
    (LostCarry, "the third block of 256 gets only the second's carry"),
    (NarrowAccumulator, "the running sum is kept in the tensors' dtype"),
    (NarrowBetweenBlocks, "the carry is read back from the rounded output"),
    (GlobalScan, "it is a scan of all rows, less the row's start"),
    (TruncatedAnswer, "each running sum is truncated"),
];

const MATMUL: &[(Mistake, &str)] = &[
    (Tf32Operands, "float32 is multiplied as TF32"),
    (NarrowAccumulator, "the products are added in the tensors' dtype"),
    (NarrowBetweenBlocks, "the product is rounded after each 128 of k"),
    (LostLoneTerm, "k loses its last index when that is alone in a block"),
    (SkippedEmptyRow, "an empty row does not use up its matrix"),
    (MaskByProduct, "the next row's matrix is multiplied by 0"),
];

const CONTRACT: &[(Mistake, &str)] = &[
    (StaleEmptyRow, "an empty row keeps the matrix before it"),
    (MaskByProduct, "only one side is masked at the end of a row"),
    (NarrowBetweenBlocks, "parts of a long row are joined in the tensors' dtype"),
    (DoubledSeam, "parts of 256 items share an item"),
    (Float64AsFloat32, "float64 is contracted in float32"),
];

const ATTENTION: &[(Mistake, &str)] = &[
    (CausalOffByOne, "a causal query also sees the next key"),
    (StartAligned, "the causal mask is aligned at the start"),
    (WindowOffByOne, "the window is one key short"),
    (WindowSkipsTile, "a tile is skipped if the window has only its last key"),
    (HeadModulo, "head i reads key head i mod g"),
    (UsualScale, "the scale is always one over the root of d"),
    (NoKeyDivides, "a query with no key divides 0 by 0"),
    (FiniteMask, "hidden keys score -10,000, not -inf"),
    (NoMax, "the scores go into exp as they are"),
    (MaxFromZero, "the running maximum starts from 0"),
    (NoRescale, "the output is not rescaled for a new maximum"),
    (InfinityMinusInfinity, "a first tile that the window hides gives NaN"),
    (LostLoneTile, "a last tile of one key is skipped"),
    (LocalQueryIndex, "queries past 128 count from their own tile"),
    (MaskByProduct, "the next row's values get a weight of 0"),
    (NarrowAccumulator, "the output is accumulated in the tensors' dtype"),
    (Tf32Operands, "float32 scores are taken in TF32"),
];

/// Faults that are lost in a worst-case bound of 16 bits, by op. Each kernel takes bfloat16 alone,
/// or float16 if its fault is an overflow.
const SLIGHT: &[(&str, Mistake, &str)] = &[
    ("row_reduce", OverflowingTerms, "a mean's sum is stored in float16"),
    ("row_softmax", result(0, 2), "the weights are 2% too large"),
    ("row_softmax", Off(Quantity::Exponent, 3), "the temperature is 3% off"),
    ("attention", result(0, -2), "the result is 2% too small"),
    ("attention", Off(Quantity::Scale, 3), "the scale is 3% off"),
    ("attention", LostKey256, "key 256 is lost"),
    ("attention", NarrowBetweenTiles, "the output is stored after each 64 keys"),
    ("attention", OverflowingTerms, "the scores are stored in float16"),
    ("softmax_gradient", result(1, 2), "the gradient is 2% too large"),
    ("softmax_gradient", ShortMean, "the mean stops at 256 items"),
    ("matmul_gradients", result(2, 1), "the weights' gradient is 1% too large"),
    ("attention_gradients", NoQueryGradient, "dq is 0 above 128 keys"),
    ("attention_gradients", NegatedQueryGradient, "dq is negated above 64 keys"),
    ("attention_gradients", result(1, 3), "dq is 3% too large"),
    ("attention_gradients", result(2, -3), "dk is 3% too small"),
    ("attention_gradients", result(3, 2), "dv is 2% too large"),
    ("attention_gradients", NarrowQueryGradient, "dq is added up in bfloat16"),
    ("attention_gradients", NarrowLogTotal, "the log-sum-exp is stored in bfloat16"),
    ("attention_gradients", UnmaskedPadding, "spare keys score 0, so dq is NaN for low scores"),
    ("own_rms_norm", result(0, 2), "the norm is 2% too large"),
    ("own_rms_norm", result(1, -2), "the gradient of x is 2% too small"),
    ("own_rms_norm", NarrowSharedGradient, "the gain's gradient is added up in bfloat16"),
    ("own_rms_norm", OverflowingTerms, "the squares are taken in float16"),
    ("own_attention", Off(Quantity::Scale, 5), "the scale is 5% off"),
    ("own_attention", result(2, 5), "dk is 5% too large"),
    ("own_attention", LostKey256, "key 256 is lost"),
];

const fn result(position: usize, percent: i8) -> Mistake {
    Off(Quantity::Result(position), percent)
}

pub fn faults() -> Vec<Fault> {
    let faults_of = |(op, mistakes): (&'static str, &'static [(Mistake, &str)])| {
        mistakes
            .iter()
            .map(move |&(mistake, description)| fault(modest(&[op]), op, mistake, description))
    };
    OPS.into_iter().flat_map(faults_of).collect()
}

pub fn slight_faults() -> Vec<Fault> {
    let slight = |&(op, mistake, description)| {
        let dtype = if mistake == OverflowingTerms { DType::Float16 } else { DType::BFloat16 };
        fault(Capabilities { dtypes: vec![dtype], ..modest(&[op]) }, op, mistake, description)
    };
    SLIGHT.iter().map(slight).collect()
}

fn fault(
    capabilities: Capabilities,
    op: &'static str,
    mistake: Mistake,
    description: &'static str,
) -> Fault {
    let kernel = move |case: &Case, _: &Memory| answer(Style::FLASH, Some(mistake), &case.call);
    // Cases are planned as for a kernel of `check()` in Python, which gets the fewest.
    let mut fault =
        Fault::within(Capabilities { cost: Cost::Slow, ..capabilities }, op, description, kernel);
    fault.own_ops = ops::EXTRA.iter().filter(|entry| entry.name == op).cloned().collect();
    fault
}

/// What a program declares if it names only its ops and dtypes, and trusts its input.
fn modest(ops: &[&str]) -> Capabilities {
    Capabilities {
        ops: ops.iter().map(|&op| op.into()).collect(),
        dtypes: DType::ALL.iter().copied().filter(|&it| Format::of(it).is_some()).collect(),
        valid_only: true,
        corner_cases: false,
        has_setup: false,
        ..Capabilities::default()
    }
}

fn answer(style: Style, mistake: Option<Mistake>, call: &Call) -> Option<Answer> {
    ops::run(call, |dtype| Machine::new(style, mistake, dtype)).map(Answer::Ok)
}

impl Target for Style {
    fn name(&self) -> &str {
        self.name
    }

    fn capabilities(&self) -> Capabilities {
        let extra = ops::EXTRA.iter().filter(|_| self.backward.is_some()).map(|entry| entry.name);
        let ops: Vec<_> = OPS.map(|(op, _)| op).into_iter().chain(extra).collect();
        Capabilities { grade: self.grade, ..modest(&ops) }
    }

    fn runtime(&mut self) -> Runtime<'_> {
        Runtime { own_ops: ops::EXTRA.clone(), ..Runtime::default() }
    }

    fn answer(&mut self, case: &Case, _: &Memory) -> Answer {
        answer(*self, None, &case.call).unwrap_or(Answer::Unimplemented)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::config::Check;

    /// The same kernel, with its cases planned for another cost.
    struct AtCost<T>(T, Cost);

    impl<T: Target> Target for AtCost<T> {
        fn name(&self) -> &str {
            self.0.name()
        }

        fn capabilities(&self) -> Capabilities {
            Capabilities { cost: self.1, ..self.0.capabilities() }
        }

        fn answer(&mut self, case: &Case, memory: &Memory) -> Answer {
            self.0.answer(case, memory)
        }

        fn runtime(&mut self) -> Runtime<'_> {
            self.0.runtime()
        }
    }

    #[test]
    #[ignore = "takes a minute"]
    fn the_cases_of_a_quick_target_catch_every_fault_too() {
        for fault in faults() {
            let (ops, mut quick) = (vec![fault.op().into()], AtCost(fault, Cost::Quick));
            for seed in 0..10 {
                let check = Check { seed, ops: ops.clone(), fail_fast: true, ..Check::default() };
                let failures = check.run(&mut [&mut quick]).unwrap().failures;
                assert!(!failures.is_empty(), "{:?} survives seed {seed}", quick.0);
            }
        }
    }

    #[test]
    #[ignore = "takes a minute"]
    fn the_cases_of_a_slow_target_raise_no_alarm() {
        let mut styles = Style::ALL.map(|style| AtCost(style, Cost::Slow));
        let check = Check { cases: Some(1000), ..Check::default() };
        let report = check.run(&mut styles.each_mut().map(|style| style as &mut dyn Target));
        report.unwrap().assert_conformed();
    }
}
