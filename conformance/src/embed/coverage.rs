//! Which goals a run has met, and what to say of the others in the words of the keywords. Only cells
//! that were judged, and right, are evidence.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use serde_json::Value;

use crate::engine::outcome::Outcome;
use crate::model::caller::CellCounts;
use crate::op::generate::source::Values;
use crate::report::part::{Attempts, Coverage};
use crate::rowwise::batch::{Batch, Repeat};
use crate::rowwise::draft::Place;
use crate::rowwise::goal::{Goal, PoolProbe, Probe};
use crate::rowwise::judge::Oracle;
use crate::rowwise::op::RowOp;

/// Of all that a run sends, at least this share must be judged.
const LEAST_EVIDENCE: f64 = 0.1;

/// Which of `dtypes`, `index_dtypes` and `inner` the user has given, and the names in `only`.
pub type Asked = BTreeSet<String>;

pub struct Gaps<'a> {
    pub op: &'a RowOp,
    pub asked: &'a Asked,
    pub coverage: &'a Coverage,
}

impl Gaps<'_> {
    /// A sentence for each reason why there is no verdict.
    pub fn errors(&self) -> Vec<String> {
        let Coverage { cases, evidence, unfinished, .. } = self.coverage;
        let mut errors = Vec::new();
        if *evidence < LEAST_EVIDENCE * *cases as f64 {
            errors.push(format!(
                "Only {:.1}% of what was sent was judged, and a verdict needs a tenth. A case that was \
                 declined or excused is no evidence, nor is a cell in which any answer is right.",
                100.0 * evidence / *cases as f64
            ));
        }
        let is_denied = |goal: &&Goal| {
            let Attempts { refused, blank, .. } = self.attempts(goal);
            self.is_asked(goal) && (refused > 0 || blank >= MOST_ATTEMPTS)
        };
        if let Some(names) = self.names(self.unmet().filter(is_denied)) {
            errors.push(format!(
                "Asked for, but never judged: {names}. If the kernel is not meant to take that, leave \
                 it out of the keywords, with only= for an option."
            ));
        }
        if let Some(names) = self.names(self.unmet().filter(|goal| unfinished.contains(&key(goal))))
        {
            errors.push(format!(
                "Time ran out before these were judged: {names}. Give the check more seconds=, or \
                 a number of cases=."
            ));
        }
        errors
    }

    /// A phrase for each thing that a pass says nothing about.
    pub fn untested(&self, without: &[String]) -> Vec<String> {
        let (op, scope, mut all) = (self.op, &self.op.scope, Vec::new());
        if matches!(op.oracle, Oracle::None) {
            all.push("whether its values are right, since the op has no reference".into());
        }
        let dtypes = scope.dtypes.iter().map(|&it| Goal::DType(it)).filter(|it| self.is_met(it));
        let dtypes: Vec<_> = dtypes.map(|goal| self.name(&goal)).collect();
        all.extend(
            (!dtypes.is_empty()).then(|| format!("dtypes other than {}", dtypes.join(", "))),
        );
        if let [only] = scope.index_dtypes[..] {
            all.push(format!("indices other than {only}"));
        }
        for option in &op.signature.options {
            let (name, default) = (option.name(), option.usual());
            match scope.options.get(name) {
                Some(only) if only.as_ref() == option.listed() => {}
                Some(Some(only)) => {
                    all.push(format!("{name} other than {}", Value::from(only.clone())))
                }
                None => {
                    let default =
                        if default.is_null() { "its default".into() } else { default.to_string() };
                    all.push(format!(
                        "{name} other than {default}, since the kernel does not name it"
                    ));
                }
                Some(None) => {}
            }
        }
        all.extend(scope.only.iter().map(|(name, only)| format!("{name} other than {only:?}")));
        let least = scope.lengths.as_ref().map(|it| *it.start()).filter(|&it| it > 0);
        all.extend(least.map(|least| format!("a row shorter than {least}")));
        all.extend(self.beyond_reach());
        let is_listed =
            |goal: &&Goal| !matches!(goal, Goal::DType(_)) && self.is_within_reach(goal);
        all.extend(self.names(self.unmet().filter(is_listed)));
        let untried = self.coverage.configurations.iter().filter(|(_, was_tried)| !**was_tried);
        all.extend(untried.map(|(name, _)| format!("the configuration {name}")));
        all.extend(self.coverage.lines.unreached());
        all.extend(without.iter().map(|class| format!("cases of the class {class}")));
        let lacks_far_pages = scope
            .pool_kinds(&op.signature)
            .iter()
            .any(|kind| !(scope.has_far_pages && kind.can_be_far()));
        let switches = [
            (!scope.is_strided, "strided tensors"),
            (scope.is_strided && scope.has_dense_last_axis, "a last stride other than 1"),
            (!scope.has_spare_rows && op.signature.is_ragged(), "spare rows"),
            (lacks_far_pages, "far pages"),
            (!scope.storage.is_empty() && !scope.has_padding_rows(), "rows of padding"),
            (!scope.has_far_strides, "huge strides"),
            (op.signature.differentiated.is_empty(), "gradients"),
        ];
        let off: Vec<_> =
            switches.into_iter().filter_map(|(is_off, name)| is_off.then_some(name)).collect();
        all.extend((!off.is_empty()).then(|| off.join(", ")));
        all
    }

    fn attempts(&self, goal: &Goal) -> Attempts {
        self.coverage.goals.get(&key(goal)).copied().unwrap_or_default()
    }

    fn is_met(&self, goal: &Goal) -> bool {
        self.attempts(goal).judged > 0
    }

    fn unmet(&self) -> impl Iterator<Item = &Goal> {
        let needed = self.op.planner.schedule.aims.iter().filter(|aim| !aim.is_extra);
        needed.map(|aim| &aim.goal).filter(|goal| !self.is_met(goal))
    }

    /// A kernel asks for an option by naming it.
    fn is_asked(&self, goal: &Goal) -> bool {
        match goal {
            Goal::Option(..)
            | Goal::Result(_)
            | Goal::Probe(Probe::SpareRows | Probe::FarStrides | Probe::Also { .. }) => true,
            Goal::DType(_) => self.asked.contains("dtypes"),
            Goal::IndexType(_) => self.asked.contains("index_dtypes"),
            Goal::Inner(_) => self.asked.contains("inner"),
            Goal::Size(places, _) => {
                matches!(&places[..], [Place::Size(name)] if self.asked.contains(name))
            }
            Goal::Probe(_) | Goal::Total(..) | Goal::Values(..) => false,
        }
    }

    /// Whether the line on the largest sizes leaves it unsaid that this goal was not met.
    fn is_within_reach(&self, goal: &Goal) -> bool {
        let reach = |name: &str| self.coverage.reach.get(name).copied().unwrap_or(0);
        match goal {
            Goal::Total(_, items) => reach(ITEMS) > *items,
            Goal::Size(places, size) => places.iter().all(|place| match place {
                Place::Rows => reach(ROWS) >= *size,
                Place::Longest(_) | Place::Typical => reach(LENGTH) >= *size,
                Place::Size(name) => reach(name) >= *size,
                Place::Inner(_) => reach(INNER) >= *size,
            }),
            _ => true,
        }
    }

    fn beyond_reach(&self) -> Option<String> {
        let reach = &self.coverage.reach;
        let (rows, length, items) = (reach.get(ROWS)?, reach.get(LENGTH)?, reach.get(ITEMS)?);
        let sizes =
            reach.iter().filter(|(name, _)| ![ROWS, LENGTH, ITEMS].contains(&name.as_str()));
        let sizes: String = sizes.map(|(name, most)| format!(", {name} over {most}")).collect();
        Some(match self.op.signature.is_ragged() {
            true => format!(
                "more than {rows} rows, a row longer than {length}, more than {items} items in all{sizes}"
            ),
            false => format!("more than {rows} rows{sizes}"),
        })
    }

    /// The goals in words, with the sizes of each axis together.
    fn names<'g>(&self, goals: impl Iterator<Item = &'g Goal>) -> Option<String> {
        let (mut names, mut sizes) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for goal in goals {
            match goal {
                Goal::Size(_, size) => _ = sizes.entry(self.name(goal)).or_default().insert(size),
                _ => names.extend(Some(self.name(goal)).filter(|name| !names.contains(name))),
            }
        }
        names.extend(
            sizes.iter().map(|(name, sizes)| format!("{name} {:?}", Vec::from_iter(sizes))),
        );
        (!names.is_empty()).then(|| names.join(", "))
    }

    /// That of a size is to be followed by its values.
    fn name(&self, goal: &Goal) -> String {
        let RowOp { signature, scope, .. } = self.op;
        match goal {
            Goal::DType(dtype) => dtype.to_string(),
            Goal::IndexType(index_type) => format!("{index_type} indices"),
            Goal::Option(name, value) if value.is_number() && scope.options[name].is_none() => {
                format!("a {name}")
            }
            Goal::Option(name, Value::Null) => format!("no {name}"),
            Goal::Option(name, value) => format!("{name}={value}"),
            Goal::Inner(shape) => {
                let sizes = shape.iter().map(|size| size.map_or("any".into(), |it| it.to_string()));
                format!("items of shape [{}]", sizes.collect::<Vec<_>>().join(", "))
            }
            Goal::Result(at) => signature.results().swap_remove(*at).0,
            Goal::Probe(Probe::EmptyRows) => "empty rows".into(),
            Goal::Probe(Probe::Nan(_)) => "NaN in other rows".into(),
            Goal::Probe(Probe::Layouts(_)) => "some strides".into(),
            Goal::Probe(Probe::FarStrides) => "huge strides".into(),
            Goal::Probe(Probe::SpareRows) => "spare rows".into(),
            Goal::Probe(Probe::Repeat(Repeat::CalledTwice)) => "a second call".into(),
            Goal::Probe(Probe::Repeat(Repeat::ReusedTensors)) => "reused tensors".into(),
            Goal::Probe(Probe::Also { .. }) => "the values in also".into(),
            Goal::Probe(Probe::Pool(PoolProbe::Tight(_) | PoolProbe::Loose(_))) => {
                "some page sizes and tables".into()
            }
            Goal::Probe(Probe::Pool(PoolProbe::SharedPages)) => "shared pages".into(),
            Goal::Probe(Probe::Pool(PoolProbe::Padding)) => "rows of padding".into(),
            Goal::Probe(Probe::Pool(PoolProbe::Far)) => "far pages".into(),
            Goal::Values(values, dtype, lengths) => {
                let longest = lengths.iter().max().unwrap_or(&0);
                match values {
                    Values::Large => format!("large values in {dtype}"),
                    Values::Swamped => format!("a sum of {longest} small terms in {dtype}"),
                    _ => format!("the noise of {dtype} in a row of {longest}"),
                }
            }
            Goal::Total(axis, items) => format!("more than {items} items of {axis}"),
            Goal::Size(places, _) => match &places[0] {
                Place::Rows => "row counts in".into(),
                Place::Longest(axis) if signature.ragged_axes().len() > 1 => {
                    format!("lengths of {axis} in")
                }
                Place::Longest(_) | Place::Typical => "lengths in".into(),
                Place::Size(name) => format!("{name} in"),
                Place::Inner(_) => "inner sizes in".into(),
            },
        }
    }
}

/// The names of these hold a space, which no size of the user's can.
pub const ROWS: &str = "all rows";
pub const LENGTH: &str = "a row";
pub const ITEMS: &str = "all items";
pub const INNER: &str = "an inner size";

/// A goal that this many cases have failed to meet is given up.
pub const MOST_ATTEMPTS: u64 = 6;

/// What a goal is called in a [`Coverage`].
pub fn key(goal: &Goal) -> String {
    format!("{goal:?}")
}

pub struct GoalTally<'a> {
    op: &'a RowOp,
    /// For each aim of the op's schedule.
    pub attempts: Vec<Attempts>,
    coverage: Coverage,
}

impl<'a> GoalTally<'a> {
    pub fn new(op: &'a RowOp) -> Self {
        let attempts = vec![Attempts::default(); op.planner.schedule.aims.len()];
        Self { op, attempts, coverage: Coverage::default() }
    }

    /// Adds the case to those of which a share must be judged.
    pub fn weigh(&mut self, outcome: &Outcome) {
        self.coverage.cases += 1;
        if let Outcome::Passed(results) = outcome {
            let shares: Vec<_> = results.iter().filter_map(CellCounts::share).collect();
            let mean = shares.iter().sum::<f64>() / shares.len() as f64;
            self.coverage.evidence += if shares.is_empty() { 1.0 } else { mean };
        }
    }

    /// `aimed` is the aim that the case was drawn for.
    pub fn count(&mut self, batch: &Batch, aimed: Option<usize>, outcome: &Outcome) {
        let (op, results) = (self.op, outcome.judged());
        let input = (&op.signature, &op.scope);
        let blank_rows: BTreeSet<_> =
            results.into_iter().flatten().flat_map(|result| &result.blank_rows).collect();
        let counts = |row| !blank_rows.contains(&row);
        let has_items = |row: usize| batch.lengths.values().any(|lengths| lengths[row] > 0);
        let has_evidence = (0..batch.rows()).any(|row| has_items(row) && counts(row));
        for ((aim, attempts), number) in zip(&op.planner.schedule.aims, &mut self.attempts).zip(0..)
        {
            let may_have = !aim.goal.needs_own_case() || aimed == Some(number);
            if !may_have || !aim.goal.is_in(input, batch, |_| true) {
                continue;
            }
            let is_judged = match (&aim.goal, results) {
                (_, None) => {
                    attempts.refused += 1;
                    continue;
                }
                (Goal::Result(at), Some(results)) => results[*at].share().map(|share| share > 0.0),
                (goal, _) if (0..batch.rows()).any(has_items) => {
                    Some(has_evidence && goal.is_in(input, batch, counts))
                }
                (goal, _) => matches!(goal, Goal::Size(_, 0)).then_some(true),
            };
            attempts.judged += u64::from(is_judged == Some(true));
            attempts.blank += u64::from(is_judged == Some(false));
        }
        if results.is_some() && has_evidence {
            self.note_reach(batch, counts);
        }
    }

    /// `unfinished` are the aims for which there was no time.
    pub fn close(self, unfinished: &[usize]) -> Coverage {
        let aims = &self.op.planner.schedule.aims;
        Coverage {
            goals: zip(aims, self.attempts)
                .map(|(aim, attempts)| (key(&aim.goal), attempts))
                .collect(),
            unfinished: unfinished.iter().map(|&aim| key(&aims[aim].goal)).collect(),
            ..self.coverage
        }
    }

    fn note_reach(&mut self, batch: &Batch, counts: impl Fn(usize) -> bool) {
        let coverage = &mut self.coverage;
        let last = (0..batch.rows()).rfind(|&row| counts(row));
        coverage.note_size(ROWS, last.map_or(0, |row| row + 1));
        for (axis, lengths) in &batch.lengths {
            let judged = zip(lengths, 0..).filter(|&(_, row)| counts(row));
            coverage.note_size(LENGTH, judged.map(|(&length, _)| length).max().unwrap_or(0));
            coverage.note_size(ITEMS, batch.items_reached(axis, &counts));
        }
        batch.sizes.iter().for_each(|(name, &size)| coverage.note_size(name, size));
        batch.inner.iter().for_each(|&size| coverage.note_size(INNER, size));
    }
}
