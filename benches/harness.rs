//! How many small cases `check` generates and judges in a second, on one back end.

#![allow(missing_docs, reason = "criterion's macro makes a public function")]

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use jagcheck::{Backend, Check, ops};

fn small_cases(criterion: &mut Criterion) {
    const CASES_PER_OP: u64 = 500;
    let mut check = Check::default();
    (check.small, check.cases) = (true, Some(CASES_PER_OP));
    let mut backend =
        Backend::named(&jagcheck_optimized::Kernels::new().isa().to_string()).unwrap();

    let mut group = criterion.benchmark_group("check");
    group.throughput(Throughput::Elements(CASES_PER_OP * ops::names().count() as u64));
    group.sampling_mode(SamplingMode::Flat).sample_size(10).bench_function(
        "small cases",
        |bencher| {
            bencher.iter(|| {
                check.seed += 1;
                check.run(&mut [&mut backend]).unwrap().assert_conformed();
            });
        },
    );
}

criterion_group!(benches, small_cases);
criterion_main!(benches);
