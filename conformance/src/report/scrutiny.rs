//! How closely a target's arithmetic was judged.

use std::fmt;

use jagcheck_reference::arithmetic::Cell;
use serde::{Deserialize, Serialize};

use crate::model::examination::{Judged, Strictness};

/// How the cells of a target's float answers were judged, and whether its bits repeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scrutiny {
    /// Cells that had one right answer.
    pub exact: u64,
    /// Cells that had a range of them.
    pub bounded: u64,
    /// Cells in which any answer was right, as in a row that holds NaN.
    pub unjudged: u64,
    /// Cases that it got right twice, with the same bits.
    pub repeated: u64,
    /// Cases that it got right, and then answered with other bits.
    pub varied: u64,
}

impl Scrutiny {
    pub(crate) fn count(&mut self, cells: &[Cell]) {
        for cell in cells {
            *match cell.into() {
                Strictness::Exact => &mut self.exact,
                Strictness::Bounded => &mut self.bounded,
                Strictness::Unjudged => &mut self.unjudged,
            } += 1;
        }
    }

    pub(crate) fn count_result(&mut self, &Judged { exact, bounded, unjudged, .. }: &Judged) {
        self.add(Self { exact, bounded, unjudged, ..Self::default() });
    }

    pub(crate) fn count_repeat(&mut self, has_same_bits: bool) {
        *if has_same_bits { &mut self.repeated } else { &mut self.varied } += 1;
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.exact += other.exact;
        self.bounded += other.bounded;
        self.unjudged += other.unjudged;
        self.repeated += other.repeated;
        self.varied += other.varied;
    }

    pub(crate) fn cells(&self) -> u64 {
        self.exact + self.bounded + self.unjudged
    }
}

impl fmt::Display for Scrutiny {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [exact, bounded, unjudged] = [self.exact, self.bounded, self.unjudged]
            .map(|count| 100.0 * count as f64 / self.cells() as f64);
        write!(f, "{exact:.0}% of cells judged exactly, {bounded:.0}% within a bound, ")?;
        write!(f, "{unjudged:.0}% not at all.")?;
        match (self.repeated, self.varied) {
            (0, 0) => Ok(()),
            (_, 0) => write!(f, " Its bits repeat."),
            (same, other) => write!(f, " Its bits changed in {other} of {} reruns.", same + other),
        }
    }
}
