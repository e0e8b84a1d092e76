//! Sums, softmax, products and attention over rows.

use std::hint::black_box;
use std::iter::zip;

use fastrand::Rng;
use jagcheck_optimized::{AttentionOptions, Isa, Kernels, Reduction, Result, Tensor};

use crate::lengths::{Length, lognormal_5, poisson, splits};
use crate::peak::peak;
use crate::{Entry, Judge, Target, every_kernels};

pub fn hold(judge: &mut dyn Judge) {
    let columns: [(_, _, Length, _); _] = [
        ("events", 1 << 18, |random| 1 + poisson::<3>(random), 1),
        ("scores", 2048, |random| lognormal_5(random).min(900), 1),
        ("embeddings", 512, |random| random.usize(1..=200), 128),
    ];
    for (name, rows, length, width) in columns {
        along_rows(judge, name, &draw_offsets(rows, length), width);
    }
    matmul(judge, "matmul experts", &draw_offsets(16, |random| random.usize(..=512)), 512);
    matmul(judge, "matmul short", &draw_offsets(2048, |random| random.usize(1..=16)), 64);
    let prompts = draw_offsets(16, |random| random.usize(16..=512));
    attention(judge, "attention prompts", &prompts, [8, 64]);
    attention(
        judge,
        "attention short",
        &draw_offsets(1024, |random| random.usize(1..=32)),
        [4, 32],
    );
}

fn along_rows(judge: &mut dyn Judge, name: &str, offsets: &[i64], width: usize) {
    let [sum, softmax] = ["sum", "softmax"].map(|op| format!("{op} of {name}"));
    if !judge.wants(&sum) && !judge.wants(&softmax) {
        return;
    }
    let values = &uniform(&[items(offsets), width], 1);
    let read = || {
        black_box(black_box(values.data()).iter().fold(0, |all, it| all | it.to_bits()));
    };
    contest(
        judge,
        &sum,
        (offsets.len() - 1) * width,
        Some(("read".into(), Box::new(read))),
        |it, out| it.row_reduce_into(values, offsets, Reduction::Sum, out),
    );
    let copy = std::cell::RefCell::new(values.data().to_vec());
    let memcpy = || black_box(&mut *copy.borrow_mut()).copy_from_slice(values.data());
    contest(
        judge,
        &softmax,
        values.data().len(),
        Some(("memcpy".into(), Box::new(memcpy))),
        |it, out| it.row_softmax_into(values, offsets, out),
    );
}

fn matmul(judge: &mut dyn Judge, name: &str, offsets: &[i64], size: usize) {
    if judge.wants(name) {
        let values = &uniform(&[items(offsets), size], 1);
        let weights = &uniform(&[offsets.len() - 1, size, size], 2);
        contest(judge, name, values.data().len(), peak(items(offsets) * size * size), |it, out| {
            it.row_matmul_into(values, offsets, weights, out)
        });
    }
}

fn attention(judge: &mut dyn Judge, name: &str, offsets: &[i64], [heads, size]: [usize; 2]) {
    if judge.wants(name) {
        let [q, k, v] = &[1, 2, 3].map(|seed| uniform(&[items(offsets), heads, size], seed));
        let options = AttentionOptions::new((size as f64).sqrt().recip()).with_causal(true);
        // Only the pairs that the mask lets through count, and the exponentials do not.
        let lengths = offsets.array_windows().map(|[start, end]| (end - start) as usize);
        let pairs: usize = lengths.map(|length| length * (length + 1) / 2).sum();
        contest(judge, name, q.data().len(), peak(pairs * heads * 2 * size), |it, out| {
            it.attention_into(q, k, v, offsets, offsets, options, out)
        });
    }
}

/// The harness judges the kernels' accuracy. Here they need only agree with the portable one.
fn contest(
    judge: &mut dyn Judge,
    name: &str,
    count: usize,
    baseline: Option<Entry>,
    kernel: impl Fn(Kernels, &mut [f32]) -> Result<()>,
) {
    if !judge.wants(name) {
        return;
    }
    let (kernel, portable) = (&kernel, Kernels::new().with_isa(Isa::Scalar).unwrap());
    let mut target = Target::new(count, |out| kernel(portable, out).unwrap());
    target.agree = |a, b| zip(a, b).all(|(a, b)| (a - b).abs() < 1e-4 * (1.0 + b.abs()));
    let ours =
        every_kernels().map(|(name, it)| target.entry(&name, move |out| kernel(it, out).unwrap()));
    judge.time(name, baseline.into_iter().chain(ours).collect());
}

fn draw_offsets(rows: usize, length: Length) -> Vec<i64> {
    splits(rows, &mut Rng::with_seed(0), length)
}

fn items(offsets: &[i64]) -> usize {
    offsets[offsets.len() - 1] as usize
}

/// Values from -1 to 1.
fn uniform(shape: &[usize], seed: u64) -> Tensor<f32> {
    let mut random = Rng::with_seed(seed);
    let data = (0..shape.iter().product()).map(|_| 2.0 * random.f32() - 1.0);
    Tensor::new(shape, data.collect()).unwrap()
}
