//! Measuring the harness against a catalogue of faulty kernels.
//!
//! Each fault is one realistic mistake in otherwise correct code. The generators know nothing
//! about them. Sound kernels of arithmetic measure the other side: they must raise no alarm.

mod arithmetic;
mod fault;
mod frame;
mod ragged_to_dense;
mod shape;
mod split_v;
mod stray;
mod tensor_pool;
mod variant;

use std::collections::HashMap;
use std::fmt;

use serde_json::Value as Json;

use self::arithmetic::allclose::Allclose;
use self::arithmetic::machine::Style;
pub use self::fault::Fault;
use crate::engine::config::Check;
use crate::model::error::HarnessError;
use crate::model::json::parse_deep;
use crate::report::failure::Failure;
use crate::report::summary::{Report, Verdict};
use crate::targets::target::Target;

/// Every faulty kernel.
pub fn catalogue() -> Vec<Fault> {
    let systems = [
        shape::faults,
        split_v::faults,
        ragged_to_dense::faults,
        variant::faults,
        tensor_pool::faults,
        frame::faults,
        arithmetic::faults,
        arithmetic::slight_faults,
    ];
    systems.into_iter().flat_map(|faults| faults()).collect()
}

/// How each fault fared on each seed. It prints as a table.
#[derive(Debug)]
pub struct Results {
    first_seed: u64,
    seeds: u64,
    hunts: Vec<(Fault, Vec<Option<Failure>>)>,
    /// For each fault of arithmetic, whether `allclose` finds it on the first seed.
    allclose: HashMap<&'static str, bool>,
}

/// Hunts each fault with default settings, once for each of `seeds` seeds.
pub fn run(faults: Vec<Fault>, first_seed: u64, seeds: u64) -> Results {
    let hunt = |mut fault: Fault| {
        let failures = (0..seeds).map(|turn| fault.hunt(first_seed.wrapping_add(turn))).collect();
        (fault, failures)
    };
    let (mut tests, mut allclose) = (HashMap::new(), HashMap::new());
    for mut fault in arithmetic::faults() {
        let test = tests.entry(fault.op).or_insert_with(|| Allclose::of(fault.op, first_seed));
        allclose.extend(test.as_ref().map(|test| (fault.mistake, test.rejects(&mut fault))));
    }
    Results { first_seed, seeds, hunts: faults.into_iter().map(hunt).collect(), allclose }
}

/// Checks kernels of arithmetic that are right, but round in different ways. Any failure is a
/// false alarm.
///
/// # Errors
/// If the check names an op that there is not.
pub fn run_sound(check: &Check) -> Result<Report, HarnessError> {
    let mut styles = Style::ALL;
    let mut report = check.run(&mut styles.each_mut().map(|style| style as &mut dyn Target))?;
    // These would only say the same of each style.
    report.untested.clear();
    report.scrutiny.clear();
    Ok(report)
}

impl Results {
    /// [`Verdict::Failed`] if a fault survived any seed.
    pub fn verdict(&self) -> Verdict {
        match (self.seeds, self.survivors()) {
            (0, _) => Verdict::CouldNotRun,
            (_, 0) => Verdict::Conformed,
            _ => Verdict::Failed,
        }
    }

    /// The median size of the shrunk cases, counting every element, index and size in them.
    pub fn median_size(&self) -> u64 {
        median(self.hunts.iter().flat_map(|(_, failures)| failures.iter().flatten().map(size)))
    }

    fn survivors(&self) -> usize {
        self.hunts.iter().filter(|(_, failures)| failures.iter().any(Option::is_none)).count()
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |cells: [&dyn fmt::Display; 7]| {
            let [op, mistake, typical, most, size, allclose, symptom] = cells;
            write!(f, "{op:<21}  {mistake:<56}  {typical:>6}  {most:>5}  {size:>6}")?;
            writeln!(f, "  {allclose:<8}  {symptom}")
        };
        row([&"op", &"fault", &"cases", &"worst", &"shrunk", &"allclose", &"caught as"])?;
        for (fault, failures) in &self.hunts {
            let allclose = self.allclose.get(fault.mistake);
            let allclose = allclose.map_or("", |&finds| if finds { "finds" } else { "misses" });
            let Some(caught) = failures
                .iter()
                .map(Option::as_ref)
                .collect::<Option<Vec<_>>>()
                .filter(|it| !it.is_empty())
            else {
                row([&fault.op, &fault.mistake, &"-", &"-", &"-", &allclose, &"SURVIVED"])?;
                continue;
            };
            let cases = || caught.iter().map(|failure| failure.found_after);
            let shrunk = median(caught.iter().map(|failure| size(failure)));
            row([
                &fault.op,
                &fault.mistake,
                &median(cases()),
                &cases().max().unwrap_or(0),
                &shrunk,
                &allclose,
                &caught[0].symptom,
            ])?;
        }
        let (all, last_seed) =
            (self.hunts.len(), self.first_seed.wrapping_add(self.seeds).wrapping_sub(1));
        write!(
            f,
            "\nCaught {} of {all} faults on each seed from {} to {last_seed}. ",
            all - self.survivors(),
            self.first_seed
        )?;
        writeln!(f, "The median shrunk case has {} values.", self.median_size())?;
        let (found, all) = (self.allclose.values().filter(|&&it| it).count(), self.allclose.len());
        writeln!(f, "Of the {all} faults in arithmetic, allclose on normal values finds {found}.")
    }
}

fn median(numbers: impl Iterator<Item = u64>) -> u64 {
    let mut numbers: Vec<_> = numbers.collect();
    numbers.sort_unstable();
    numbers.get(numbers.len() / 2).copied().unwrap_or(0)
}

/// The values in the lists of a case's arguments. A tensor's shape only describes its data.
fn size(failure: &Failure) -> u64 {
    fn within(json: &Json, is_listed: bool) -> u64 {
        match json {
            Json::Array(items) => items.iter().map(|item| within(item, true)).sum(),
            Json::Object(fields) if fields.contains_key("data") => within(&fields["data"], false),
            Json::Object(fields) if fields.contains_key("hex") => {
                fields["hex"].as_str().map_or(0, |it| it.len() as u64 / 2)
            }
            Json::Object(fields) => fields.values().map(|field| within(field, false)).sum(),
            _ => is_listed.into(),
        }
    }
    parse_deep(failure.case.call.0.to_json().get()).map_or(0, |args| within(&args, false))
}
