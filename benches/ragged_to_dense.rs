//! Padding on one thread, validation included, beside a copy of the output and a plain loop.

#![allow(missing_docs, reason = "criterion's macro makes a public function")]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use jagcheck_benches::{Length, geometric_4, lognormal_5, poisson, splits};
use jagcheck_optimized::{Element, Isa, Kernels, Padding, shape};

/// What a careful programmer writes first. It does not validate the splits.
fn plain_loop<T: Copy + Default>(values: &[T], splits: &[i64], width: usize, out: &mut [T]) {
    for (bounds, row) in splits.windows(2).zip(out.chunks_exact_mut(width)) {
        let (start, kept) = (bounds[0] as usize, width.min((bounds[1] - bounds[0]) as usize));
        row[..kept].copy_from_slice(&values[start..start + kept]);
        row[kept..].fill(T::default());
    }
}

fn compare<T: Element + Copy + From<u8>>(
    criterion: &mut Criterion,
    name: &str,
    [rows, width]: [usize; 2],
    length: Length,
) {
    let mut random = fastrand::Rng::with_seed(0);
    let splits = splits(rows, &mut random, length);
    let values: Vec<T> = (0..splits[rows]).map(|_| random.u8(1..).into()).collect();
    let (mut expected, mut out) =
        (vec![T::default(); rows * width], vec![T::default(); rows * width]);
    plain_loop(&values, &splits, width, &mut expected);

    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Bytes(size_of_val(&out[..]) as u64)).sample_size(30);
    group.bench_function("memcpy", |bencher| {
        bencher.iter(|| black_box(&mut out).copy_from_slice(&expected))
    });
    group.bench_function("plain loop", |bencher| {
        bencher.iter(|| plain_loop(&values, &splits, black_box(width), black_box(&mut out)))
    });
    let padding = Padding::new(T::default()).with_shape(shape![_, (width as u64)]);
    for kernels in Isa::ALL.iter().filter_map(|&isa| Kernels::new().with_isa(isa).ok()) {
        let pad = |out: &mut [T]| {
            let rows = kernels.validate_splits(&[black_box(&splits)]).unwrap();
            kernels.ragged_to_dense_into(&values, &rows, &padding, out).unwrap();
        };
        out.fill(1.into());
        pad(&mut out);
        assert!(out == expected);
        group.bench_function(kernels.isa().to_string(), |bencher| {
            bencher.iter(|| pad(black_box(&mut out)))
        });
    }
}

fn workloads(criterion: &mut Criterion) {
    compare::<f32>(criterion, "events", [1 << 20, 8], poisson::<3>);
    compare::<i64>(criterion, "ids", [16_384, 16], geometric_4);
    compare::<i32>(criterion, "tokens", [256, 512], lognormal_5);
}

criterion_group!(benches, workloads);
criterion_main!(benches);
