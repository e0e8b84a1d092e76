//! Judging each cell of an answer against its range, and finding the rules that would pass it.

use std::collections::BTreeMap;
use std::iter::zip;
use std::sync::{Arc, Mutex};

use jagcheck_reference::arithmetic::{Bounded, Cell, read_floats, write_floats};
use jagcheck_types::{
    AnyTensor, CausalAlignment, EmptyMax, EmptyMean, Grade, Limits, NanInMax, NoKey, Result, Rules,
};

use crate::model::answer::{Answer, Value};
use crate::model::finding::{Finding, Symptom};
use crate::model::ranged::Ranged;
use crate::spec::compare::{compare_exactly, same};
use crate::spec::render::element_text;
use crate::spec::tensors::{gather, unravel};
use crate::traps::mutex::lock;

/// The ranges of one valid input, under each set of rules that has been asked for.
pub struct Ranges {
    usual: Arc<Bounded>,
    others: Mutex<Vec<(Rules, Arc<Bounded>)>>,
    limits: Limits,
}

/// What a report adds about an answer with cells out of range.
pub struct Review {
    /// The answer with each wrong cell replaced by the real result.
    pub corrected: AnyTensor,
    /// The fewest capabilities to change for the answer to be right. Empty if none would do.
    pub would_pass_with: BTreeMap<&'static str, String>,
}

impl Ranges {
    pub fn of(input: &dyn Ranged, limits: &Limits) -> Result<Self> {
        let usual = input.ranges(Rules::default(), limits)?.into();
        Ok(Self { usual, others: Mutex::default(), limits: *limits })
    }

    /// Under the default rules.
    pub fn usual(&self) -> &Bounded {
        &self.usual
    }

    /// Whether the answer is right under the default rules.
    pub fn allow(&self, answer: &Answer) -> bool {
        matches!(answer, Answer::Ok(value) if judge(&self.usual, value).is_ok())
    }

    pub fn under(&self, input: &dyn Ranged, rules: Rules) -> Arc<Bounded> {
        let rules = input.relevant(rules);
        if rules == Rules::default() {
            return self.usual.clone();
        }
        let mut known = lock(&self.others);
        let position = known.iter().position(|it| it.0 == rules).unwrap_or_else(|| {
            let ranges = input.ranges(rules, &self.limits).expect("no rule makes an input invalid");
            known.push((rules, ranges.into()));
            known.len() - 1
        });
        known[position].1.clone()
    }

    /// `None` unless the answer has the right form, and a cell out of range.
    pub fn review(&self, input: &dyn Ranged, answer: &Answer, rules: Rules) -> Option<Review> {
        let Answer::Ok(value @ Value::Tensor(actual)) = answer else { return None };
        let ranges = self.under(input, rules);
        judge(&ranges, value).err().filter(|it| it.symptom == Symptom::WrongValue)?;
        let passes = |other: &Rules| judge(&self.under(input, *other), value).is_ok();
        let other = alternatives(input, rules).into_iter().find(passes).unwrap_or(rules);
        let corrected = corrected(&ranges, actual);
        let changes = zip(settings(rules), settings(other)).filter(|(own, other)| own != other);
        Some(Review { corrected, would_pass_with: changes.map(|(_, other)| other).collect() })
    }
}

/// The answer with each wrong cell replaced by the real result.
pub fn corrected(ranges: &Bounded, actual: &AnyTensor) -> AnyTensor {
    let correct = |(cell, it): (&Cell, f64)| if cell.allows(it) { it } else { cell.value };
    match ranges.cells() {
        [] => ranges.nearest().clone(),
        cells => {
            let numbers = zip(cells, read_floats(actual)).map(correct);
            write_floats(actual.dtype(), actual.shape(), numbers)
        }
    }
}

/// Requires each cell to be in its range, and names the first that is not.
pub fn judge(ranges: &Bounded, actual: &Value) -> Result<(), Finding> {
    let (expected, cells) = (ranges.nearest(), ranges.cells());
    let (Value::Tensor(actual), [_, ..]) = (actual, cells) else {
        return compare_exactly(expected.clone(), actual.clone());
    };
    same(Symptom::WrongForm, "the dtype", expected.dtype(), actual.dtype())?;
    same(Symptom::WrongForm, "the shape", expected.shape(), actual.shape())?;
    let numbers = read_floats(actual);
    let mut wrong = (0..cells.len()).filter(|&at| !cells[at].allows(numbers[at]));
    let Some(first) = wrong.next() else { return Ok(()) };

    let Cell { low, high, .. } = cells[first];
    // Adding 0 takes the sign from a zero, which is not judged.
    let ends = write_floats(actual.dtype(), &[2], [low + 0.0, high + 0.0].into_iter());
    let [low, high] = [0, 1].map(|end| number_text(&ends, end));
    let range = if low == high { low } else { format!("from {low} to {high}") };
    let others = match wrong.count() {
        0 => String::new(),
        count => format!(" ({} of {} cells are wrong)", count + 1, cells.len()),
    };
    Err(Symptom::WrongValue.with(format!("{}, but must be {range}{others}", cell(actual, first))))
}

/// Requires two right answers to have the same bits in each judged cell. Any NaN is like another.
pub fn require_same_bits(ranges: &Bounded, first: &Answer, second: &Answer) -> Result<(), Finding> {
    let (Answer::Ok(Value::Tensor(first)), Answer::Ok(Value::Tensor(second))) = (first, second)
    else {
        return Ok(());
    };
    if first == second {
        return Ok(());
    }
    let differs = |(cell, (a, b)): (&Cell, (f64, f64))| {
        cell.is_judged() && !a.is_nan() && a.to_bits() != b.to_bits()
    };
    match zip(ranges.cells(), zip(read_floats(first), read_floats(second))).position(differs) {
        None => Ok(()),
        Some(at) => Err(Symptom::Unrepeatable.with(format!(
            "{}, where it was {}, though the target claims to be repeatable",
            cell(second, at),
            element_text(first, at)
        ))),
    }
}

pub fn cell(tensor: &AnyTensor, position: usize) -> String {
    format!("cell {:?} is {}", unravel(position, tensor.shape()), number_text(tensor, position))
}

/// The bits of a NaN are not judged, and so are not shown.
pub fn number_text(tensor: &AnyTensor, position: usize) -> String {
    match read_floats(&gather(tensor, &[], &mut (position..=position)))[..] {
        [number] if !number.is_finite() => number.to_string(),
        _ => element_text(tensor, position),
    }
}

/// Every choice of conventions at this grade and at each looser one, but those that make no
/// difference to the input. None comes before one that changes only some of what it does.
///
/// The more that a rule allows, the less it explains. So conventions that fix an answer come first,
/// then those that leave one open, and grades last.
fn alternatives(input: &dyn Ranged, rules: Rules) -> Vec<Rules> {
    let mut all = vec![rules];
    macro_rules! vary {
        ($($field:ident in $choices:expr;)*) => {$(
            let unvaried = all.clone();
            for &choice in $choices {
                for mut other in unvaried.iter().copied() {
                    other.$field = choice;
                    if all.iter().all(|&it| input.relevant(it) != input.relevant(other)) {
                        all.push(other);
                    }
                }
            }
        )*};
    }
    vary! {
        causal_alignment in CausalAlignment::ALL;
        empty_mean in EmptyMean::ALL;
        empty_max in EmptyMax::ALL;
        no_key in NoKey::ALL;
        nan_in_max in NanInMax::ALL;
        grade in Grade::ALL.iter().filter(|&&it| it > rules.grade);
    }
    all
}

/// Each rule, as the key and the value of a capability.
pub fn settings(rules: Rules) -> [(&'static str, String); 6] {
    [
        ("grade", rules.grade.to_string()),
        ("empty_max", rules.empty_max.to_string()),
        ("empty_mean", rules.empty_mean.to_string()),
        ("nan_in_max", rules.nan_in_max.to_string()),
        ("causal_alignment", rules.causal_alignment.to_string()),
        ("no_key", rules.no_key.to_string()),
    ]
}
