//! The CUDA kernels over rows, at the sizes where a GPU cuts its work, and through all of their API.

#![cfg(feature = "cuda")]

use std::iter::zip;

use jagcheck_optimized::cuda::{Gpu, IndexInput, Input};
use jagcheck_optimized::{Error, PartitionType, Reduction, f16};

fn offsets_of(lengths: &[usize]) -> Vec<i64> {
    let ends = lengths.iter().scan(0, |end, &length| {
        *end += length as i64;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

/// Each column of each row, as the positions of its cells.
fn columns_of(offsets: &[i64], width: usize) -> impl Iterator<Item = Vec<usize>> {
    offsets.array_windows().flat_map(move |&[start, end]| {
        let items = start as usize..end as usize;
        (0..width).map(move |column| items.clone().map(|item| item * width + column).collect())
    })
}

/// The values are whole numbers, so that any order gives the same sums.
fn check(gpu: &Gpu, lengths: &[usize], width: usize) {
    let offsets = offsets_of(lengths);
    let (shape, mut random) = ([lengths.iter().sum(), width], fastrand::Rng::with_seed(0));
    let data: Vec<_> = (0..shape[0] * width).map(|_| f32::from(random.i8(-3..=4))).collect();
    let (values, rows) = (|| Input::new(&shape, &data).unwrap(), IndexInput::new(&offsets));
    let [sums, minima, running, weights] = [
        gpu.row_reduce(values(), rows, Reduction::Sum),
        gpu.row_reduce(values(), rows, Reduction::Min),
        gpu.row_cumsum(values(), rows),
        gpu.row_softmax(values(), rows),
    ]
    .map(|result| gpu.download(&result.unwrap()).unwrap().into_data());

    for (position, cells) in columns_of(&offsets, width).enumerate() {
        let place = (position / width, position % width, width);
        let exp = |cell: usize| f64::from(data[cell]).exp();
        let (mut sum, exp_sum) = (0.0, cells.iter().map(|&cell| exp(cell)).sum::<f64>());
        // The bound on any sum of as many terms, and a little for the exponentials.
        let bound = (cells.len() + 16) as f64 * f64::from(f32::EPSILON);
        for &cell in &cells {
            sum += data[cell];
            assert_eq!(running[cell], sum, "{place:?}");
            assert!(
                (f64::from(weights[cell]) * exp_sum / exp(cell) - 1.0).abs() < bound,
                "{place:?}"
            );
        }
        let least = cells.iter().map(|&cell| data[cell]).fold(f32::INFINITY, f32::min);
        assert_eq!([sums[position], minima[position]], [sum, least], "{place:?}");
    }
}

#[test]
fn a_giant_row_lies_among_short_and_empty_ones() {
    let gpu = Gpu::emulated().with_poison(0xff);
    for (giant, width) in [(1_100_000, 1), (70_000, 3), (5000, 50), (700, 300)] {
        let empty = vec![0; 9000 / width];
        check(&gpu, &[&[2, 0, 5][..], &empty, &[giant, 1], &[3; 1500], &empty].concat(), width);
    }
}

#[test]
fn a_seam_may_fall_on_any_slot() {
    for blocks in 1..=48 {
        let gpu = Gpu::emulated().with_poison(0xff).with_least_blocks(blocks);
        check(&gpu, &[0, 3, 0, 0, 1, 21, 2, 0, 7, 0], 1 + blocks % 3);
    }
}

#[test]
fn a_band_may_have_any_width() {
    let (gpu, offsets) = (Gpu::emulated().with_poison(0xff), offsets_of(&[20, 0, 400, 2]));
    for width in 1..=33 {
        check(&gpu, &[20, 0, 400, 2], width);
        // Only narrower dtypes have bands of more than 16 columns.
        let data: Vec<_> = (0..422 * width).map(|cell| (cell % 251) as u8).collect();
        let values = Input::new(&[422, width], &data).unwrap();
        let sums = gpu.row_reduce(values, IndexInput::new(&offsets), Reduction::Sum).unwrap();
        let sum = |cells: Vec<usize>| cells.iter().fold(0, |sum, &it| data[it].wrapping_add(sum));
        let expected: Vec<_> = columns_of(&offsets, width).map(sum).collect();
        assert_eq!(gpu.download(&sums).unwrap().data(), expected);
    }
}

#[test]
fn validated_partitions_of_any_type_serve_as_offsets() {
    use PartitionType::*;
    let (gpu, outer) = (Gpu::emulated(), IndexInput::new(&[0, 1, 3]));
    let kinds = [RowSplits, RowStarts, RowLimits, RowLengths, ValueRowIds];
    for (kind, indices) in
        zip(kinds, [&[0, 2, 2, 3][..], &[0, 2, 2], &[2, 2, 3], &[2, 0, 1], &[0, 0, 2]])
    {
        let levels = [(RowSplits, outer), (kind, IndexInput::new(indices))];
        let (rows, mut sums) = (gpu.validate(&levels, 3).unwrap(), [9; 3]);
        gpu.row_reduce_into(&[1, 2, 4], &rows, Reduction::Sum, &mut sums).unwrap();
        assert_eq!(sums, [3, 0, 4], "{kind:?}");
    }
}

#[test]
fn a_refused_call_leaves_its_buffer_alone() {
    let (gpu, mut out) = (Gpu::emulated(), [9; 2]);
    let rows = gpu.validate_splits(&[IndexInput::new(&[0, 3])]).unwrap();
    let too_few = gpu.row_cumsum_into(&[1, 2], &rows, &mut out).unwrap_err();
    assert_eq!(too_few, gpu.row_cumsum(&[1, 2], IndexInput::new(&[0, 3])).unwrap_err());
    let too_small = gpu.row_cumsum_into(&[1, 2, 3], &rows, &mut out).unwrap_err();
    assert_eq!(too_small, Error::ElementCount { argument: "out", expected: 3, actual: 2 });
    assert_eq!(out, [9; 2]);
}

#[test]
fn infinity_makes_nan_of_a_softmax_however_its_row_is_cut() {
    let values = [0.0, 1.0, f32::INFINITY, 2.0, 3.0, f32::NEG_INFINITY, 7.0].map(f16::from_f32);
    for blocks in 1..=9 {
        let (gpu, mut out) = (Gpu::emulated().with_least_blocks(blocks), [f16::MAX; 7]);
        gpu.row_softmax_into(&values, IndexInput::new(&[0, 5, 7]), &mut out).unwrap();
        assert!(
            out[..5].iter().all(|it| it.is_nan()) && out[5..] == [f16::ZERO, f16::ONE],
            "{out:?}"
        );
    }
}
