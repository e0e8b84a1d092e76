//! The fuzz targets of jagcheck's own kernels.

use std::iter::zip;
use std::sync::Arc;

use crate::engine::config::Check;
use crate::engine::judge::Judge;
use crate::engine::plan::Plan;
use crate::fuzz::target::{FUZZ_LIMITS, failure_of};
use crate::model::call::Call;
use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Placement, Setup};
use crate::model::error::HarnessError;
use crate::op::entry::Entry;
use crate::op::generate::source::{Aim, Source};
use crate::op::truth::Truth;
use crate::ops::built_in::built_in;
use crate::ops::variant_codec::VariantDecode;
use crate::ops::{self, BUILT_IN, SYSTEMS};
use crate::report::failure::Failure;
use crate::targets::backend::Backend;

/// Its bytes are a serialized variant.
const DECODER: &str = "decoder";
const DECODE: &str = "variant_decode";
/// Its bytes are a line of a case file.
const PARSER: &str = "parser";

/// A way to read bytes as a case: as choices for one system's generators, or as they are.
#[derive(Clone, Copy, Debug)]
pub struct Subject(&'static str);

impl Subject {
    /// Each system, then `decoder` and `parser`.
    pub fn all() -> Vec<Self> {
        let mut names: Vec<_> = SYSTEMS.iter().copied().chain([DECODER, PARSER]).collect();
        names.dedup();
        names.into_iter().map(Self).collect()
    }

    /// The subject of this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn named(name: &str) -> Result<Self, HarnessError> {
        let unknown =
            || HarnessError::unknown("fuzz target", name, Self::all().into_iter().map(Self::name));
        Self::all().into_iter().find(|subject| subject.0 == name).ok_or_else(unknown)
    }

    /// The name of its fuzz target.
    pub fn name(self) -> &'static str {
        self.0
    }

    /// The operations that it reaches.
    pub fn ops(self) -> Vec<&'static str> {
        match self.0 {
            DECODER => vec![DECODE],
            PARSER => ops::names().collect(),
            _ => self.entries().iter().map(|entry| entry.name).collect(),
        }
    }

    /// The case that `bytes` stand for. Only the parser can find none.
    pub fn case(self, bytes: &[u8]) -> Option<Case> {
        let (call, setup) = match self.0 {
            DECODER => (
                Call::new(built_in::<VariantDecode>(), VariantDecode::of(bytes.into())),
                Setup::default(),
            ),
            PARSER => {
                let case =
                    BUILT_IN.parse_case(std::str::from_utf8(bytes).ok()?, &FUZZ_LIMITS).ok()?;
                (case.call, case.setup)
            }
            _ => {
                let capabilities = Capabilities::everything(FUZZ_LIMITS);
                let mut source = Source::new(bytes, Aim::Anything, &capabilities);
                let (entry, setup) = (source.pick(&self.entries()), source.setup());
                (entry.op.generate(&mut source), setup)
            }
        };
        Some(Case::new(format!("fuzz/{}", self.0), call, setup))
    }

    /// Judges the case on every back end that runs here, with buffers that a sanitizer can watch.
    ///
    /// # Panics
    /// With the shrunk failure, if there is one, or if the case does not survive being saved.
    pub fn run(self, bytes: &[u8]) {
        let Some(mut case) = self.case(bytes) else { return };
        if case.setup.placement != Placement::Allocated {
            case.setup.placement = Placement::Heap;
        }
        if self.0 == PARSER {
            let saved = case.to_string();
            assert_eq!(
                BUILT_IN.parse_case(&saved, &FUZZ_LIMITS).map(|it| it.to_string()).ok(),
                Some(saved)
            );
        }
        if let Some(failure) = shrunk_failure(&mut Judge::default(), &case) {
            panic!("\n{failure}");
        }
    }

    /// A few inputs for a fuzzer to start from, the same each time.
    pub fn seeds(self) -> Vec<Vec<u8>> {
        let check = &Check { small: true, ..Check::default() };
        let capabilities = &Capabilities::everything(check.limits);
        let cases = |entry: &'static Arc<Entry>, count| {
            let plan = Plan::new(entry, check, capabilities);
            (0..count).map(move |number| plan.case(2 * number).0)
        };
        let mut seeds: Vec<Vec<u8>> = match self.0 {
            DECODER => {
                let cases = BUILT_IN.find(DECODE).into_iter().flat_map(|entry| cases(entry, 64));
                cases
                    .filter_map(|case| Some(case.call.args::<VariantDecode>()?.hex.0.clone()))
                    .collect()
            }
            PARSER => BUILT_IN
                .entries()
                .iter()
                .flat_map(|entry| cases(entry, 6))
                .map(|case| case.to_string().into())
                .collect(),
            _ => {
                let mut random = fastrand::Rng::with_seed(0);
                (0..32).map(|_| (0..96).map(|_| random.u8(..)).collect()).collect()
            }
        };
        seeds.retain(|seed| seed.len() <= 1024);
        seeds
    }

    fn entries(self) -> Vec<&'static Arc<Entry>> {
        zip(SYSTEMS, BUILT_IN.entries())
            .filter(|(system, _)| **system == self.0)
            .map(|it| it.1)
            .collect()
    }
}

/// The first back end's failure on a fuzzer's case, if any fails.
pub fn shrunk_failure(judge: &mut Judge, case: &Case) -> Option<Failure> {
    let truth = Truth::of(case, &FUZZ_LIMITS);
    let mut backends = Backend::available().into_iter().map(|it| it.with_limits(FUZZ_LIMITS));
    backends.find_map(|mut backend| failure_of(judge, &mut backend, case, &truth))
}
