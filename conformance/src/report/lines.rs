//! The lines of source that a run has reached, and those that it has not.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// For each file, whether each line with code was reached.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lines(BTreeMap<String, BTreeMap<u32, bool>>);

impl Lines {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn note(&mut self, file: &str, line: u32, is_reached: bool) {
        *self.0.entry(file.into()).or_default().entry(line).or_default() |= is_reached;
    }

    pub fn add(&mut self, other: &Self) {
        for (file, lines) in &other.0 {
            lines.iter().for_each(|(&line, &is_reached)| self.note(file, line, is_reached));
        }
    }

    /// A phrase for each file that has any, such as "lines 4-7, 12 of scan.py".
    pub fn unreached(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|(file, lines)| {
            let lines = Vec::from_iter(lines);
            let runs: Vec<_> = lines.chunk_by(|a, b| a.1 == b.1).filter(|run| !run[0].1).collect();
            let range = |run: &&[(&u32, _)]| match run {
                [(first, _), .., (last, _)] => format!("{first}-{last}"),
                _ => run[0].0.to_string(),
            };
            let noun = if runs.len() + runs.first()?.len() > 2 { "lines" } else { "line" };
            let ranges: Vec<_> = runs.iter().map(range).collect();
            Some(format!("{noun} {} of {}", ranges.join(", "), self.name_of(file)))
        })
    }

    /// As much of the end of its path as no other file has.
    fn name_of<'f>(&self, file: &'f str) -> &'f str {
        let mut ends = file.rmatch_indices('/').map(|(at, _)| &file[at..]);
        let own = ends.find(|end| self.0.keys().filter(|it| it.ends_with(end)).count() == 1);
        own.map_or(file, |end| &end[1..])
    }
}

#[cfg(test)]
mod tests {
    use super::Lines;

    #[test]
    fn neighbours_make_a_range_and_files_of_one_name_are_told_apart() {
        let mut lines = Lines::default();
        [3, 4, 7, 9, 12]
            .into_iter()
            .for_each(|line| lines.note("/a/gla/chunk.py", line, line == 9));
        [false, true, false].into_iter().for_each(|it| lines.note("/a/kda/chunk.py", 1, it));
        lines.note("/a/scan.py", 5, false);
        let phrases = ["lines 3-7, 12 of gla/chunk.py", "line 5 of scan.py"];
        assert_eq!(Vec::from_iter(lines.unreached()), phrases);
    }
}
