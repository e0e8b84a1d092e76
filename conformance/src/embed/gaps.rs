//! What a run has not judged, in the words of the keywords: what it lists, and what denies it a verdict.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::embed::tally::{INNER, ITEMS, LENGTH, MOST_ATTEMPTS, ROWS, key};
use crate::report::coverage::{Attempts, Coverage};
use crate::rowwise::batch::Repeat;
use crate::rowwise::built_in::Kind;
use crate::rowwise::draft::Place;
use crate::rowwise::goal::Goal;
use crate::rowwise::judge::Meaning;
use crate::rowwise::op::RowOp;
use crate::rowwise::probes::Probe;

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
        if matches!(op.meaning, Meaning::Unknown) {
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
        for (name, default) in op.kind().map(Kind::options).unwrap_or_default() {
            match scope.options.get(name) {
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
        all.extend(without.iter().map(|class| format!("cases of the class {class}")));
        let switches = [
            (!scope.is_strided, "strided tensors"),
            (!scope.has_spare_rows, "spare rows"),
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
            | Goal::Probe(Probe::SpareRows | Probe::FarStrides) => true,
            Goal::DType(_) => self.asked.contains("dtypes"),
            Goal::IndexType(_) => self.asked.contains("index_dtypes"),
            Goal::Inner(_) => self.asked.contains("inner"),
            Goal::Size(places, _) => {
                matches!(&places[..], [Place::Size(name)] if self.asked.contains(name))
            }
            Goal::Probe(_) | Goal::Total(..) => false,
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
        Some(format!(
            "more than {rows} rows, a row longer than {length}, more than {items} items in all{sizes}"
        ))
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
