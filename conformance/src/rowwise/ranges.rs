//! Holding the results of a built-in op to their derived ranges, and finding rules that would pass them.

use std::collections::BTreeMap;
use std::iter::zip;
use std::sync::Arc;

use jagcheck_reference::arithmetic::{Bounded, are_alike, read_floats};
use jagcheck_types::{
    AnyTensor, CausalAlignment, EmptyMax, EmptyMean, Error, Grade, Limits, NanInMax, NoKey, Result,
    Rules,
};

use crate::memory::panics::lock;
use crate::model::caller::{Stop, Strictness};
use crate::model::capabilities::declarations;
use crate::model::finding::Symptom;
use crate::op::tensors::patched;
use crate::rowwise::answers::{require_right, strictness, suspects, wrong_cells};
use crate::rowwise::definition::{Definition, TypedInput};
use crate::rowwise::input::Input;

/// The ranges of one input of a built-in op, under any rules.
pub struct Ranges<'a> {
    typed: Box<dyn TypedInput>,
    input: Input<'a>,
    limits: Limits,
}

impl<'a> Ranges<'a> {
    pub fn of(definition: &dyn Definition, input: Input<'a>, limits: &Limits) -> Self {
        Self { typed: definition.typed(input), input, limits: *limits }
    }

    /// They are worked out once for all rules that come to the same on this input.
    pub fn under(&self, rules: Rules) -> Result<Arc<Bounded>> {
        let (rules, mut known) = (self.relevant(rules), lock(&self.input.batch.known_ranges.0));
        let same = known.iter().find(|(own, limits, _)| (own, limits) == (&rules, &self.limits));
        if let Some((.., ranges)) = same {
            return Ok(ranges.clone());
        }
        let ranges = Arc::new(self.typed.ranges(rules, &self.limits)?);
        known.push((rules, self.limits, ranges.clone()));
        Ok(ranges)
    }

    /// Whether a tensor of any form can stand for the right answer.
    ///
    /// A stored one may have NaN wherever some grade leaves a cell unjudged.
    pub fn is_answer(&self, stored: &AnyTensor) -> bool {
        let mut loosest = Rules::default();
        let Ok(ranges) = self.under(loosest) else { return false };
        if (ranges.nearest().dtype(), ranges.nearest().shape()) != (stored.dtype(), stored.shape())
        {
            return false;
        }
        loosest.grade = Grade::Narrow;
        let numbers = read_floats(stored);
        let is_open = |&at: &usize| {
            numbers.get(at).is_some_and(|it| it.is_nan())
                && self.under(loosest).is_ok_and(|it| !it.cells()[at].is_judged())
        };
        wrong_cells(&ranges, stored).iter().all(is_open)
    }

    /// Gives how each cell of the result, and of each gradient, was judged.
    pub fn judge(&self, rules: Rules, actual: &[AnyTensor]) -> Result<Vec<Vec<Strictness>>, Stop> {
        let broken =
            |error: Error| Symptom::BrokenLaw.with(format!("The reference failed: {error}"));
        let judge = |result: usize, ranges: &Bounded| {
            let own = self.with_right_padding(result, ranges, actual);
            require_right(self.input, result, ranges, &own).map_err(|stop| {
                stop.amended(|wrong| {
                    let Some(cell) = &mut wrong.cell else { return };
                    cell.would_pass_with = self.would_pass_with(rules, result, actual);
                })
            })?;
            Ok::<_, Stop>(strictness(ranges))
        };
        // A wrong result is the likelier, and is found without the cost of the gradients.
        let mut cells = vec![judge(0, &*self.under(rules).map_err(broken)?)?];
        for (ranges, result) in zip(self.gradients(rules, actual).map_err(broken)?, 1..) {
            cells.push(judge(result, &ranges)?);
        }
        Ok(cells)
    }

    /// One of `actual`, in whose rows of padding nothing is wrong.
    fn with_right_padding(
        &self,
        result: usize,
        ranges: &Bounded,
        actual: &[AnyTensor],
    ) -> AnyTensor {
        let Input { signature, batch } = self.input;
        if batch.padding_rows.is_empty() {
            return actual[result].clone();
        }
        let parts = signature.results()[result].1.padding_in(batch);
        patched(&actual[result], ranges.nearest(), &mut parts.into_iter())
    }

    /// Those of the result, or of a gradient, at this position in `actual`.
    pub fn of_result(
        &self,
        rules: Rules,
        result: usize,
        actual: &[AnyTensor],
    ) -> Result<Arc<Bounded>> {
        match result.checked_sub(1) {
            None => self.under(rules),
            Some(gradient) => Ok(self.gradients(rules, actual)?.swap_remove(gradient).into()),
        }
    }

    /// Those of the gradients that `actual` has after its result.
    fn gradients(&self, rules: Rules, actual: &[AnyTensor]) -> Result<Vec<Bounded>> {
        let [_, first, ..] = actual else { return Ok(Vec::new()) };
        let all = self.typed.gradients(self.input.batch.tensor("grad_out"), first, rules)?;
        let wanted =
            zip(all, 0..).filter(|(_, at)| self.input.signature.differentiated.contains(at));
        Ok(wanted.map(|(ranges, _)| ranges).collect())
    }

    /// The fewest capabilities to change for a wrong result to be right. Empty if none would do.
    fn would_pass_with(
        &self,
        rules: Rules,
        result: usize,
        actual: &[AnyTensor],
    ) -> BTreeMap<&'static str, String> {
        let allows = |ranges: Arc<Bounded>| {
            suspects(self.input.batch, &ranges, &self.with_right_padding(result, &ranges, actual))
                .is_empty()
        };
        let passes = |&other: &Rules| self.of_result(other, result, actual).is_ok_and(allows);
        let other = self.alternatives(rules).into_iter().skip(1).find(passes);
        let pairs = zip(declarations(rules), declarations(other.unwrap_or(rules)));
        pairs.filter(|(own, other)| own != other).map(|(_, other)| other).collect()
    }

    /// `rules`, with the default for each that has no bearing on this input.
    fn relevant(&self, rules: Rules) -> Rules {
        let (mut relevant, dtype) = (self.typed.conventions(rules), self.input.batch.dtype);
        if !are_alike(dtype, rules.grade, relevant.grade) {
            let mut alike =
                Grade::ALL.iter().filter(|&&grade| are_alike(dtype, grade, rules.grade));
            relevant.grade = *alike.next().unwrap_or(&rules.grade);
        }
        relevant
    }

    /// Every choice of conventions at this grade and at each looser one, but those that make no
    /// difference to the input. None comes before one that changes only some of what it does.
    ///
    /// The more that a rule allows, the less it explains. So conventions that fix an answer come first,
    /// then those that leave one open, and grades last.
    fn alternatives(&self, rules: Rules) -> Vec<Rules> {
        let mut all = vec![rules];
        macro_rules! vary {
        ($($field:ident in $choices:expr;)*) => {$(
            let unvaried = all.clone();
            for &choice in $choices {
                for mut other in unvaried.iter().copied() {
                    other.$field = choice;
                    if all.iter().all(|&it| self.relevant(it) != self.relevant(other)) {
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
}
