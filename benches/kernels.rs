//! Every contest under criterion, to follow one kernel from change to change.

use std::time::Duration;

use criterion::Criterion;
use jagcheck_benches::{Entry, Judge, hold_all};

struct Groups(Criterion);

impl Judge for Groups {
    fn wants(&self, _: &str) -> bool {
        true
    }

    fn time(&mut self, contest: &str, entries: Vec<Entry>) {
        let mut group = self.0.benchmark_group(contest);
        for (name, run) in entries {
            group.bench_function(name, |bencher| bencher.iter(&run));
        }
    }
}

fn main() {
    let quick = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    let mut groups = Groups(quick.configure_from_args());
    hold_all(&mut groups);
    groups.0.final_summary();
}
