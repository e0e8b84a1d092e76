//! Fuzzing any target, and the kit's generators for fuzzers that speak `arbitrary`.

use std::sync::Arc;

use arbitrary::{Arbitrary, Unstructured};
use jagcheck_types::Limits;

use crate::engine::config::Check;
use crate::engine::judge::Judge;
use crate::engine::shrink::{TrialProcess, Trials};
use crate::engine::under_test::UnderTest;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::op::entry::Entry;
use crate::op::generate::source::{Aim, Source};
use crate::op::ragged::Ragged;
use crate::op::simplify::{Structure, simpler_cases};
use crate::op::truth::Truth;
use crate::ops::BUILT_IN;
use crate::report::failure::Failure;
use crate::targets::target::Target;

/// Low enough that no input is slow or runs a fuzzer out of memory.
pub const FUZZ_LIMITS: Limits = {
    let mut limits = Limits::DEFAULT;
    limits.output_bytes = 1 << 20;
    limits
};

/// Judges `target` on the case that `bytes` stand for, with the same traps as in a run.
///
/// The case is of one of the ops in the target's capabilities, be they built in or your own.
///
/// ```
/// // fuzz_target!(|bytes: &[u8]| jagcheck::fuzz::check(&mut my_kernel(), bytes));
/// jagcheck::fuzz::check(&mut jagcheck::Backend::named("scalar")?, b"any bytes at all");
/// # Ok::<(), jagcheck::HarnessError>(())
/// ```
///
/// # Panics
/// With the shrunk failure, if there is one; or if the target has no op that can be drawn.
#[track_caller]
pub fn check(target: &mut dyn Target, bytes: &[u8]) {
    let (mut capabilities, mut targets) = (target.capabilities(), [target]);
    let registry = Check::default()
        .registry_with(&mut targets)
        .and_then(|registry| registry.validate(&capabilities).map(|()| registry));
    let registry = registry.unwrap_or_else(|error| panic!("{error}"));
    let complaints = registry.resolve_without(&mut capabilities);
    assert!(complaints.is_empty(), "the target asks to be without {}", complaints[0]);
    let entries: Vec<_> =
        registry.entries().iter().filter(|it| capabilities.has_op(it.name)).collect();
    assert!(!entries.is_empty(), "the target has no op");

    let mut source = Source::new(bytes, Aim::Anything, &capabilities);
    let case = draw_case(entries[source.below(entries.len())], &mut source);
    let truth = Truth::of(&case, &FUZZ_LIMITS);
    if !truth.is_past_limits()
        && capabilities.admits(&case.call, &truth)
        && let Some(failure) = failure_of(&mut Judge::default(), targets[0], &case, &truth)
    {
        panic!("\n{failure}");
    }
}

/// The target's failure on a fuzzer's case, shrunk.
pub fn failure_of(
    judge: &mut Judge,
    target: &mut dyn Target,
    case: &Case,
    truth: &Truth,
) -> Option<Failure> {
    let check = Check { limits: FUZZ_LIMITS, ..Check::default() };
    let mut under_test = UnderTest::new(target, &check);
    let mut trials = Trials::new(judge, &mut under_test, &check);
    let failure = trials.failure_on(case, truth)?;
    Some(trials.shrink(failure, TrialProcess::Same))
}

/// A [`Structure`] drawn from a fuzzer's bytes: a shape, a tensor, a row layout, a ragged tensor, a
/// nest or a whole case.
///
/// ```
/// use arbitrary::{Arbitrary, Unstructured};
/// use jagcheck::fuzz::Drawn;
/// use jagcheck::kit::Ragged;
///
/// // As in fuzz_target!(|input: Drawn<Ragged>| …).
/// let Drawn(ragged) = Drawn::<Ragged>::arbitrary(&mut Unstructured::new(b"any bytes"))?;
/// assert_eq!(ragged.layout.value_count(), ragged.values.shape()[0]);
/// # Ok::<(), arbitrary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Drawn<T>(pub T);

impl<'a, T: Structure> Arbitrary<'a> for Drawn<T> {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let (all, capabilities) =
            (bytes.peek_bytes(bytes.len()).unwrap_or_default(), Capabilities::default());
        let mut source = Source::new(all, Aim::Anything, &capabilities);
        let drawn = draw(&mut source);
        bytes.bytes(all.len() - source.unread())?;
        Ok(Self(drawn))
    }
}

/// Draws a value, at times with one long size.
pub fn draw<T: Structure>(source: &mut Source) -> T {
    source.choose_long_size(Ragged::LONG_SIZES);
    T::draw(source)
}

pub fn draw_case(entry: &Entry, source: &mut Source) -> Case {
    let setup = source.setup();
    Case::new(format!("{}/drawn", entry.name), entry.op.generate(source), setup)
}

/// A valid or invalid case of any built-in op that the source's capabilities have.
impl Structure for Case {
    fn draw(source: &mut Source) -> Self {
        let (all, capabilities) = (BUILT_IN.entries(), source.capabilities());
        let had: Vec<_> =
            all.iter().filter(|entry| capabilities.has_op(entry.name)).cloned().collect();
        let entry: Arc<Entry> = source.pick(if had.is_empty() { all } else { &had });
        draw_case(&entry, source)
    }

    fn simpler(&self) -> Vec<Self> {
        simpler_cases(self)
    }
}
