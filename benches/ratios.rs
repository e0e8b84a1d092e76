//! Prints each contest as ratios to its baseline. Usage: `jagcheck-ratios [PART-OF-A-NAME]...`
//!
//! The entries take turns, so a machine whose speed drifts slows them all alike.

use std::time::{Duration, Instant};

use jagcheck_benches::{Entry, Judge, hold_all};

const ROUNDS: usize = 15;
const TURN: Duration = Duration::from_millis(4);

struct Ratios {
    filters: Vec<String>,
}

impl Judge for Ratios {
    fn wants(&self, contest: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|it| format!("{contest}$").contains(it))
    }

    fn time(&mut self, contest: &str, entries: Vec<Entry>) {
        let round = |_| entries.iter().map(|(_, run)| turn(run)).collect();
        let rounds: Vec<Vec<f64>> = (0..ROUNDS).map(round).collect();
        let microseconds = 1e6 * median(rounds.iter().map(|round| round[0]));
        print!("{contest:<34} {} {microseconds:9.2} µs", entries[0].0);
        for (position, (name, _)) in entries.iter().enumerate().skip(1) {
            print!(
                " | {name} {:5.2}",
                median(rounds.iter().map(|round| round[position] / round[0]))
            );
        }
        println!();
    }
}

/// The seconds that one run takes, once the caches are warm.
fn turn(run: &dyn Fn()) -> f64 {
    run();
    let (started, mut runs) = (Instant::now(), 0);
    while started.elapsed() < TURN {
        let batch = 1 + runs / 2;
        (0..batch).for_each(|_| run());
        runs += batch;
    }
    started.elapsed().as_secs_f64() / f64::from(runs)
}

fn median(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut sorted: Vec<_> = numbers.collect();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

fn main() {
    hold_all(&mut Ratios { filters: std::env::args().skip(1).collect() });
}
