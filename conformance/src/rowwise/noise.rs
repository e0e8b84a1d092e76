//! The test that errors on random values are no larger than rounding makes them.
//!
//! `docs/bounds.md` gives the reasons for its limits.

use std::iter::{successors, zip};
use std::ops::Range;

use jagcheck_reference::arithmetic::Cell;

use crate::model::caller::Excess;

/// So many cells in a row may all share one error, as those of one head of one query do.
const GROUP: usize = 64;
/// Each window has this many times the groups of the last.
const GROWTH: usize = 4;
/// With fewer different results, a window says too little.
const LEAST_RESULTS: usize = 32;

/// The ratio that any window may have, and how much more one of a single group may.
const BASE_LIMIT: f64 = 2.5;
const GROUP_LIMIT: f64 = 5.5;

/// The sums over the cells of a group that count.
#[derive(Default)]
struct Group {
    count: usize,
    squared_error: f64,
    variance: f64,
}

impl Group {
    fn noise(&self) -> f64 {
        (self.variance / self.count as f64).sqrt()
    }

    fn has_noise(&self) -> bool {
        self.noise() > 0.0 && self.noise().is_finite()
    }
}

/// The windows of a result whose errors are too large, the narrowest first.
pub fn excesses<'a>(cells: &'a [Cell], actual: &'a [f64]) -> impl Iterator<Item = Excess> + 'a {
    let counts = |&at: &usize| {
        let cell = &cells[at];
        cell.is_judged() && cell.variance.is_finite() && (actual[at] - cell.value).is_finite()
    };
    let mut groups: Vec<_> = cells.chunks(GROUP).map(|_| Group::default()).collect();
    for at in (0..cells.len()).filter(counts) {
        let group = &mut groups[at / GROUP];
        group.count += 1;
        group.squared_error += (actual[at] - cells[at].value).powi(2);
        group.variance += cells[at].variance;
    }
    windows(groups.len()).filter_map(move |window| {
        let noisy = || groups[window.clone()].iter().filter(|it| it.has_noise());
        let squares: f64 = noisy().map(|it| it.squared_error / it.noise().powi(2)).sum();
        let ratio = (squares / noisy().map(|it| it.count).sum::<usize>().max(1) as f64).sqrt();
        if ratio <= BASE_LIMIT {
            return None;
        }
        let all = window.start * GROUP..cells.len().min(window.end * GROUP);
        let positions: Vec<_> =
            all.filter(counts).filter(|at| groups[at / GROUP].has_noise()).collect();
        let real: Vec<_> = positions.iter().map(|&at| cells[at].value).collect();
        let noise = positions.iter().map(|at| groups[at / GROUP].noise()).collect();
        let limit = limit_for(&real).filter(|&limit| ratio > limit)?;
        Some(Excess { positions, real, noise, ratio, limit })
    })
}

fn windows(groups: usize) -> impl Iterator<Item = Range<usize>> {
    let spans = successors(Some(1), move |&span| (span < groups).then_some(span * GROWTH));
    spans.flat_map(move |span| (0..groups).step_by(span).map(move |at| at..groups.min(at + span)))
}

/// Results that are equal, as in the gradient of a mean, have one error and so count once.
fn limit_for(real: &[f64]) -> Option<f64> {
    let mut distinct: Vec<_> = real.iter().map(|it| it.abs().to_bits()).collect();
    distinct.sort_unstable();
    distinct.dedup();
    let groups = (distinct.len() as f64 / GROUP as f64).max(1.0);
    (distinct.len() >= LEAST_RESULTS).then(|| BASE_LIMIT + GROUP_LIMIT / groups.sqrt())
}

impl Excess {
    /// Each cell's position, and its real result and its error in units of its noise.
    fn scaled<'a>(&'a self, actual: &'a [f64]) -> impl Iterator<Item = (usize, f64, f64)> + 'a {
        zip(&self.positions, zip(&self.real, &self.noise))
            .map(|(&at, (real, noise))| (at, real / noise, (actual[at] - real) / noise))
    }

    /// The position of the cell that is furthest off.
    pub fn worst(&self, actual: &[f64]) -> usize {
        let worst = self.scaled(actual).max_by(|a, b| a.2.abs().total_cmp(&b.2.abs()));
        worst.expect("an excess has cells").0
    }

    /// The multiple of the real results that the cells are, if that accounts for most of their errors.
    pub fn factor(&self, actual: &[f64]) -> Option<f64> {
        let sum = |term: fn(f64, f64) -> f64| -> f64 {
            self.scaled(actual).map(|(_, real, error)| term(real, error)).sum()
        };
        let along = sum(|real, error| real * error);
        let share = along / sum(|real, _| real * real);
        (share * along > 0.9 * sum(|_, error| error * error)).then_some(1.0 + share)
    }
}

#[cfg(test)]
mod tests {
    use jagcheck_reference::arithmetic::Bounded;
    use jagcheck_types::DType;

    use super::*;

    /// Each cell has a noise of 1, and is off by `error` of its position.
    fn first_excess(
        real: impl Iterator<Item = f64>,
        error: impl Fn(usize) -> f64,
    ) -> Option<Excess> {
        let real: Vec<_> = real.collect();
        let cells = real.iter().map(|&value| [value, 100.0, 1.0]);
        let ranges = Bounded::around(DType::Float64, &[real.len()], cells);
        let actual: Vec<_> = zip(real, 0..).map(|(value, at)| value + error(at)).collect();
        excesses(ranges.cells(), &actual).next()
    }

    #[test]
    fn the_more_cells_share_an_error_the_smaller_it_may_be() {
        let is_excess = |count, error| first_excess((0..count).map(f64::from), |_| error).is_some();
        assert!(is_excess(64, 8.1) && !is_excess(64, 7.9));
        assert!(is_excess(4096, 3.2) && !is_excess(4096, 3.1));
        assert!(!is_excess(31, 50.0));
    }

    #[test]
    fn a_fault_in_a_few_cells_is_not_lost_among_the_rest() {
        let error = |at| if (640..704).contains(&at) { 9.0 } else { 0.0 };
        let excess = first_excess((0..100_000).map(f64::from), error).unwrap();
        assert_eq!((excess.positions[0], excess.positions.len(), excess.ratio), (640, 64, 9.0));
    }

    #[test]
    fn a_cell_of_unknown_noise_is_left_out_but_its_neighbours_are_not() {
        let variance = |at| if at % 2 == 0 { f64::INFINITY } else { 1.0 };
        let cells = (0..128).map(|at| [f64::from(at), 100.0, variance(at)]);
        let ranges = Bounded::around(DType::Float64, &[128], cells);
        let is_excess = |parity| {
            let error = |at| if at % 2 == parity { 50.0 } else { 0.0 };
            let actual: Vec<_> = (0..128).map(|at| f64::from(at) + error(at)).collect();
            excesses(ranges.cells(), &actual).count() > 0
        };
        assert!(!is_excess(0) && is_excess(1));
    }

    #[test]
    fn copies_of_one_result_are_one_piece_of_evidence() {
        assert!(first_excess((0..4096).map(|at| f64::from(at % 64)), |_| 7.0).is_none());
    }
}
