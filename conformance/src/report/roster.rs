//! Finding out whether some reports are the parts of one run, and which parts are missing.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::model::error::HarnessError;
use crate::report::part::Part;
use crate::report::read::Heading;

/// Of more runs of missing shards, only the number is given.
const MAX_RANGES_NAMED: usize = 20;

#[derive(Default)]
pub struct Roster<'a> {
    /// The report of each shard, by its place from 1.
    present: BTreeMap<u64, &'a Path>,
    count: u64,
    /// Why each of the other reports is no part.
    excuses: Vec<String>,
}

impl<'a> Roster<'a> {
    /// Refuses parts of different runs, and a part that is given twice.
    pub fn call(files: &'a [PathBuf]) -> Result<Self, HarnessError> {
        let (mut roster, mut first) = (Self::default(), None::<(Part, &Path)>);
        let refuse = |message| Err(HarnessError::Malformed(message));
        for file in files {
            let (Heading { part, errors }, name) = (Heading::read(file)?, file.display());
            let Some(part) = part else {
                if errors.is_empty() {
                    return refuse(format!(
                        "{name} is from a jagcheck too old to merge its reports"
                    ));
                }
                roster.excuses.push(format!("{name} holds no run: {}", errors.join(" ")));
                continue;
            };
            let (first, first_file) = first.get_or_insert_with(|| (part.clone(), file));
            if let Some(difference) = difference(first, &part) {
                let first = first_file.display();
                return refuse(format!("{first} and {name} are of different runs: {difference}"));
            }
            roster.count = part.shard.count();
            if let Some(other) = roster.present.insert(part.shard.place(), file) {
                return refuse(format!(
                    "{} and {name} are both shard {}",
                    other.display(),
                    part.shard
                ));
            }
        }
        Ok(roster)
    }

    /// In the order of their shards.
    pub fn files(&self) -> impl Iterator<Item = &'a Path> {
        self.present.values().copied()
    }

    pub fn is_whole(&self) -> bool {
        self.count > 0 && self.absences().is_empty()
    }

    /// A sentence for each thing that keeps the run from being whole.
    pub fn absences(&self) -> Vec<String> {
        let afters = [0].into_iter().chain(self.present.keys().copied());
        let lasts = self.present.keys().map(|place| place - 1).chain([self.count]);
        let gaps = afters.zip(lasts).filter(|(after, last)| after < last);
        let mut gaps = gaps.map(|(after, last)| after + 1..=last).peekable();
        let missing = gaps.peek().is_some().then(|| shards_named(gaps));
        let missing = missing.map(|it| format!("There is no report of {it}, of {}.", self.count));
        self.excuses.iter().cloned().chain(missing).collect()
    }
}

fn difference(a: &Part, b: &Part) -> Option<String> {
    let counts = [a, b].map(|it| it.shard.count());
    if counts[0] != counts[1] {
        return Some(format!("one has {} shards, and the other {}", counts[0], counts[1]));
    }
    let mut names = a.settings.keys().chain(b.settings.keys());
    let name = names.find(|&name| a.settings.get(name) != b.settings.get(name))?;
    let [a, b] = [a, b].map(|it| it.settings.get(name).map_or("none", String::as_str));
    Some(format!("they differ in {name}, with {a:?} and {b:?}"))
}

/// As "shard 2" or "shards 2, 5 to 9". The ranges rise.
pub fn shards_named(places: impl Iterator<Item = RangeInclusive<u64>>) -> String {
    let mut ranges: Vec<[u64; 2]> = Vec::new();
    for (first, last) in places.map(RangeInclusive::into_inner) {
        match ranges.last_mut() {
            Some([_, end]) if *end >= first - 1 => *end = last,
            _ => ranges.push([first, last]),
        }
    }
    let name = |&[first, last]: &[u64; 2]| match first == last {
        true => first.to_string(),
        false => format!("{first} to {last}"),
    };
    let (named, rest) = ranges.split_at(ranges.len().min(MAX_RANGES_NAMED));
    let list = named.iter().map(name).collect::<Vec<_>>().join(", ");
    match (named, rest.iter().map(|[first, last]| last - first + 1).sum::<u64>()) {
        ([[first, last]], _) if first == last => format!("shard {list}"),
        (_, 0) => format!("shards {list}"),
        (_, more) => format!("shards {list} and {more} more"),
    }
}
