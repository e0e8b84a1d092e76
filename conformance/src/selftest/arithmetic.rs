//! Faulty kernels of arithmetic, and sound ones that must raise no alarm.
//!
//! All are one model kernel, which works in a given style and can be told to make one mistake.

pub mod allclose;
mod kernels;
pub mod machine;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::DType;

use self::machine::Mistake::{self, *};
use self::machine::{Machine, Style};
use crate::memory::slices::Memory;
use crate::model::answer::Answer;
use crate::model::call::Call;
use crate::model::capabilities::{Capabilities, Cost};
use crate::model::case::Case;
use crate::selftest::fault::Fault;
use crate::targets::target::Target;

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

pub fn faults() -> Vec<Fault> {
    let faults_of = |(op, mistakes): (&'static str, &'static [(Mistake, &str)])| {
        mistakes.iter().map(move |&(mistake, description)| {
            let kernel =
                move |case: &Case, _: &Memory| answer(Style::TILED, Some(mistake), &case.call);
            // Cases are planned as for a kernel of `check()` in Python, which gets the fewest.
            Fault::within(
                Capabilities { cost: Cost::Slow, ..modest(&[op]) },
                op,
                description,
                kernel,
            )
        })
    };
    OPS.into_iter().flat_map(faults_of).collect()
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
    Some(Answer::Ok(kernels::run(call, |dtype| Machine::new(style, mistake, dtype))?.into()))
}

impl Target for Style {
    fn name(&self) -> &str {
        self.name
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { grade: self.grade, ..modest(&OPS.map(|(op, _)| op)) }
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
