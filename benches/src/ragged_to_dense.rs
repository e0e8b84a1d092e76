//! Padding and its inverse, validation included, beside a copy of the output and a plain loop.

use std::hint::black_box;

use fastrand::Rng;
use jagcheck_optimized::PartitionType::{self, *};
use jagcheck_optimized::{Element, Kernels, Padding, RowPartition, Side, Sides, TensorView};

use crate::lengths::{Length, geometric_4, lognormal_5, poisson, splits};
use crate::{Judge, Target, every_kernels, noise};

#[derive(Clone, Copy)]
struct Workload {
    rows: usize,
    /// The lengths of each level's rows, and the size to which they are padded.
    levels: &'static [(Length, usize)],
    cell: usize,
    encoding: PartitionType,
    /// One period of the padding.
    default: &'static [u8],
    sides: Sides,
}

const fn workload(rows: usize, levels: &'static [(Length, usize)]) -> Workload {
    Workload { rows, levels, cell: 1, encoding: RowSplits, default: &[0], sides: Sides::RIGHT }
}

const TINY: Workload = workload(8, &[(|it| it.usize(0..=16), 16)]);
const TOKENS: Workload = workload(256, &[(lognormal_5, 512)]);
const IDS: Workload = workload(16_384, &[(geometric_4, 16)]);
const EVENTS: Workload = workload(1 << 20, &[(poisson::<3>, 8)]);
const EMBEDDINGS: Workload =
    Workload { cell: 128, ..workload(512, &[(|it| it.usize(1..=200), 200)]) };
const DOCUMENTS: Workload =
    workload(512, &[(|it| it.usize(1..=32), 32), (|it| it.usize(1..=48), 48)]);

pub fn hold(judge: &mut dyn Judge) {
    for (scale, suffix) in [(1, ""), (10, " x10")] {
        let scaled = |it: Workload| Workload { rows: it.rows * scale, ..it };
        let named = |name: &str| format!("{name}{suffix}");
        contest::<i32>(judge, &named("tiny"), scaled(TINY));
        contest::<i32>(judge, &named("tokens"), scaled(TOKENS));
        contest::<i64>(judge, &named("ids"), scaled(IDS));
        contest::<f32>(judge, &named("events"), scaled(EVENTS));
        contest::<f32>(judge, &named("embeddings"), scaled(EMBEDDINGS));
        contest::<i32>(judge, &named("documents"), scaled(DOCUMENTS));
    }
    for encoding in [RowLengths, RowStarts, RowLimits, ValueRowIds] {
        contest::<i64>(judge, &format!("cliff: ids as {encoding}"), Workload { encoding, ..IDS });
        contest::<i32>(
            judge,
            &format!("cliff: tokens as {encoding}"),
            Workload { encoding, ..TOKENS },
        );
    }
    contest::<u8>(judge, "cliff: ids of 1 byte", IDS);
    contest::<u16>(judge, "cliff: ids of 2 bytes", IDS);
    contest::<i32>(judge, "cliff: ids 13 wide", workload(16_384, &[(geometric_4, 13)]));
    contest::<i32>(judge, "cliff: 101 wide", workload(4096, &[(|it| it.usize(..=101), 101)]));
    contest::<i64>(judge, "cliff: ids padded with 1", Workload { default: &[1], ..IDS });
    contest::<i32>(judge, "cliff: tokens padded with 1", Workload { default: &[1], ..TOKENS });
    contest::<f32>(
        judge,
        "cliff: a vector default",
        Workload { cell: 3, default: &[0, 1, 1], ..IDS },
    );
    contest::<i64>(judge, "cliff: ids on the left", Workload { sides: Sides::LEFT, ..IDS });
    contest::<i32>(judge, "cliff: tokens on the left", Workload { sides: Sides::LEFT, ..TOKENS });
    let giant: &[(Length, _)] = &[(|it| usize::from(it.u8(..64) == 0) << 16, 1 << 16)];
    contest::<f32>(judge, "cliff: a giant row", workload(64, giant));
}

fn contest<T: Element + Copy + From<u8>>(judge: &mut dyn Judge, name: &str, workload: Workload) {
    let names = ["pad", "unpad"].map(|op| format!("{op} {name}"));
    if !names.iter().any(|name| judge.wants(name)) {
        return;
    }
    let Workload { rows, levels, cell, encoding, default, sides } = workload;
    let (mut random, mut count, mut all_splits) = (Rng::with_seed(0), rows, Vec::new());
    for &(length, _) in levels {
        all_splits.push(splits(count, &mut random, length));
        count = all_splits[all_splits.len() - 1][count] as usize;
    }
    let sizes: Vec<_> = levels.iter().map(|&(_, size)| size).collect();
    let (values_shape, dense_shape) = ([count, cell], [&[rows], &sizes[..], &[cell]].concat());
    let (values, default) =
        (noise::<T>(count * cell), default.iter().map(|&it| it.into()).collect::<Vec<T>>());
    let values = TensorView::new(&values_shape, &values).unwrap();
    let padding =
        &Padding::from_tensor(&default).with_shape(dense_shape[..].into()).with_sides(sides);

    let (row_count, encoded) =
        ([rows as i64], all_splits.iter().map(|it| encode(it, encoding)).collect::<Vec<_>>());
    let first = (encoding == ValueRowIds).then(|| RowPartition::new(FirstDimSize, &row_count));
    let partitions: Vec<_> =
        first.into_iter().chain(encoded.iter().map(|it| RowPartition::new(encoding, it))).collect();
    let validate = |kernels: Kernels| kernels.validate(black_box(&partitions), count).unwrap();
    let plain = Plain { values: values.data(), sizes: &sizes, cell, default: &default, sides };
    let plain_loop = |out: &mut [T]| match encoding {
        RowSplits => plain.pad(&all_splits, 0, 0..rows, out),
        _ => plain.pad(&[decode(&encoded[0], encoding, rows, count)], 0, 0..rows, out),
    };

    let dense = Target::new(dense_shape.iter().product(), plain_loop);
    if judge.wants(&names[0]) {
        let mut entries = vec![dense.memcpy(), dense.entry("plain loop", plain_loop)];
        entries.extend(every_kernels().map(|(name, kernels)| {
            dense.entry(&name, move |out| {
                kernels.ragged_to_dense_into(values, &validate(kernels), padding, out).unwrap()
            })
        }));
        let allocating =
            || Kernels::new().ragged_to_dense(values, &validate(Kernels::new()), padding);
        entries.push(("allocating".into(), Box::new(move || drop(black_box(allocating())))));
        let allocating_loop = || {
            let mut out = vec![T::default(); dense.expected.len()];
            plain_loop(black_box(&mut out));
        };
        entries.push(("allocating loop".into(), Box::new(allocating_loop)));
        judge.time(&names[0], entries);
    }
    if judge.wants(&names[1]) && encoding == RowSplits {
        let from = TensorView::new(&dense_shape, &dense.expected).unwrap();
        let unpad = |kernels: Kernels, out: &mut [T]| {
            kernels.dense_to_ragged_into(from, &validate(kernels), sides, out).unwrap()
        };
        let flat = Target::new(count * cell, |out| unpad(Kernels::new(), out));
        let kernels = Kernels::new();
        let mut entries = vec![dense.entry("pad", move |out| {
            kernels.ragged_to_dense_into(values, &validate(kernels), padding, out).unwrap()
        })];
        entries.extend(
            every_kernels()
                .map(|(name, kernels)| flat.entry(&name, move |out| unpad(kernels, out))),
        );
        judge.time(&names[1], entries);
    }
}

/// What a careful programmer writes first. It does not validate the rows.
struct Plain<'a, T> {
    values: &'a [T],
    sizes: &'a [usize],
    cell: usize,
    default: &'a [T],
    sides: Sides,
}

impl<T: Copy> Plain<'_, T> {
    fn pad(&self, splits: &[Vec<i64>], level: usize, rows: std::ops::Range<usize>, out: &mut [T]) {
        let size = self.sizes[level];
        let row_elements = self.sizes[level..].iter().product::<usize>() * self.cell;
        let (own, absent) = out.split_at_mut(rows.len() * row_elements);
        for (bounds, row) in
            splits[level][rows.start..].windows(2).zip(own.chunks_exact_mut(row_elements))
        {
            let (start, end) = (bounds[0] as usize, bounds[1] as usize);
            let kept = size.min(end - start);
            if level + 1 < splits.len() {
                self.pad(splits, level + 1, start..start + kept, row);
            } else if self.sides.pad == Side::Right {
                let (to, gap) = row.split_at_mut(kept * self.cell);
                to.copy_from_slice(&self.values[start * self.cell..][..to.len()]);
                self.fill(gap);
            } else {
                let (gap, to) = row.split_at_mut((size - kept) * self.cell);
                self.fill(gap);
                to.copy_from_slice(&self.values[(end - kept) * self.cell..end * self.cell]);
            }
        }
        self.fill(absent);
    }

    fn fill(&self, gap: &mut [T]) {
        match *self.default {
            [only] => gap.fill(only),
            _ => gap
                .chunks_exact_mut(self.default.len())
                .for_each(|it| it.copy_from_slice(self.default)),
        }
    }
}

fn encode(splits: &[i64], encoding: PartitionType) -> Vec<i64> {
    let lengths = splits.windows(2).map(|pair| pair[1] - pair[0]);
    match encoding {
        RowLengths => lengths.collect(),
        RowStarts => splits[..splits.len() - 1].into(),
        RowLimits => splits[1..].into(),
        ValueRowIds => {
            lengths.zip(0..).flat_map(|(length, row)| vec![row; length as usize]).collect()
        }
        _ => splits.into(),
    }
}

fn decode(indices: &[i64], encoding: PartitionType, rows: usize, values: usize) -> Vec<i64> {
    let mut splits = vec![0; rows + 1];
    match encoding {
        RowStarts => splits = [indices, &[values as i64]].concat(),
        ValueRowIds => indices.iter().for_each(|&row| splits[row as usize + 1] += 1),
        _ => splits[1..].copy_from_slice(indices),
    }
    if matches!(encoding, RowLengths | ValueRowIds) {
        (0..rows).for_each(|row| splits[row + 1] += splits[row]);
    }
    splits
}
