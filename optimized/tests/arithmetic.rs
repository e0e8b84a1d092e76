//! What the harness's small cases cannot show of the arithmetic: sizes past the real thresholds,
//! the accuracy of `exp`, and bits that do not depend on the threads.

use std::iter::zip;

use jagcheck_optimized::{AttentionOptions, Element, Isa, Kernels, Reduction, Tensor, bf16, f16};

/// Each instruction set, with its own blocks and with tiny ones.
fn every_setting() -> impl Iterator<Item = Kernels> {
    let available = Isa::ALL.iter().filter_map(|&isa| Kernels::new().with_isa(isa).ok());
    available.flat_map(|it| [it, it.with_threads(3).with_bytes_per_thread(100)])
}

/// Whole numbers from -4 to 4, times `unit`.
fn steps(shape: &[usize], seed: u64, unit: f32) -> Tensor<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let data = (0..shape.iter().product()).map(|_| f32::from(random.i8(-4..=4)) * unit);
    Tensor::new(shape, data.collect()).unwrap()
}

fn converted<T: Element>(tensor: &Tensor<f32>, of: fn(f32) -> T) -> Tensor<T> {
    Tensor::new(tensor.shape(), tensor.data().iter().copied().map(of).collect()).unwrap()
}

fn offsets_of(lengths: &[usize]) -> (Vec<i64>, Vec<std::ops::Range<usize>>, usize) {
    let (mut offsets, mut rows, mut end) = (vec![0], Vec::new(), 0);
    for length in lengths {
        rows.push(end..end + length);
        end += length;
        offsets.push(end as i64);
    }
    (offsets, rows, end)
}

fn assert_close(actual: &[f32], expected: &[f64], tolerance: impl Fn(f64) -> f64) {
    assert_eq!(actual.len(), expected.len());
    for (cell, (&actual, &expected)) in zip(actual, expected).enumerate() {
        let error = (f64::from(actual) - expected).abs();
        assert!(error <= tolerance(expected), "cell {cell} is {actual}, not {expected}");
    }
}

#[test]
fn rows_in_many_blocks_and_rows_in_many_pieces() {
    let short = (0..5000).map(|row| row % 11);
    let (offsets, rows, items) = offsets_of(&short.chain([70_000, 0, 33]).collect::<Vec<_>>());
    for width in [1, 19] {
        let values = steps(&[items, width], 1, 1.0);
        let (mut sums, mut maxima) = (Vec::new(), Vec::new());
        let (mut running, mut shares) = (vec![0.0; items * width], vec![0.0; items * width]);
        for (row, column) in rows.iter().flat_map(|row| (0..width).map(move |it| (row, it))) {
            let cells = row.clone().map(|item| item * width + column);
            let exp = |cell: usize| f64::from(values.data()[cell]).exp();
            let (mut sum, total) = (0.0, cells.clone().map(exp).sum::<f64>());
            for cell in cells.clone() {
                sum += values.data()[cell];
                (running[cell], shares[cell]) = (sum, exp(cell) / total);
            }
            sums.push(sum);
            maxima.push(cells.map(|cell| values.data()[cell]).fold(f32::NEG_INFINITY, f32::max));
        }
        for kernels in every_setting() {
            let reduce = |reduction| kernels.row_reduce(&values, &offsets, reduction).unwrap();
            assert!(reduce(Reduction::Sum).data() == sums, "{kernels:?}");
            assert!(reduce(Reduction::Max).data() == maxima, "{kernels:?}");
            assert!(kernels.row_cumsum(&values, &offsets).unwrap().data() == running);
            // Losing a block of the long row would be off by 1/17 or more.
            let softmax = kernels.row_softmax(&values, &offsets).unwrap();
            assert_close(softmax.data(), &shares, |share| share * 1e-3);
        }
    }
}

/// Rows that share a vector are the likeliest to reach each other.
#[test]
fn a_short_row_has_the_same_softmax_among_any_neighbours() {
    let lengths: Vec<_> =
        (0..400).map(|row| [row % 19, 0, row % 3, 1, 0, 0, 2, 0][row % 8]).collect();
    let (offsets, rows, items) = offsets_of(&lengths);
    let values = steps(&[items], 1, 0.7).into_data();
    for (kernels, poison) in
        every_setting().flat_map(|it| [(it, f32::NAN), (it, f32::NEG_INFINITY)])
    {
        let clean = kernels.row_softmax(&values, &offsets).unwrap().into_data();
        for parity in [0, 1] {
            let (mut values, mut expected) = (values.clone(), clean.clone());
            for row in rows.iter().filter(|row| !row.is_empty()).skip(parity).step_by(2) {
                values[row.clone()].fill(poison);
                expected[row.clone()].fill(if poison.is_nan() { f32::NAN } else { 0.0 });
            }
            let actual = kernels.row_softmax(&values, &offsets).unwrap().into_data();
            assert!(zip(actual, expected).all(|(a, b)| a == b || (a.is_nan() && b.is_nan())));
        }
        for row in &rows {
            let total: f64 = values[row.clone()].iter().map(|&it| f64::from(it).exp()).sum();
            let shares: Vec<_> =
                row.clone().map(|at| f64::from(values[at]).exp() / total).collect();
            assert_close(&clean[row.clone()], &shares, |share| share * 1e-5);
        }
    }
}

#[test]
fn a_column_of_minus_infinity_has_a_softmax_of_zeros() {
    for (kernels, width) in every_setting().flat_map(|it| [1, 2, 40].map(|width| (it, width))) {
        for length in (0..=12).map(|power| 1 << power) {
            let is_masked = |cell: usize| cell.is_multiple_of(width);
            let cells = |masked, other| {
                (0..length * width).map(move |it| if is_masked(it) { masked } else { other })
            };
            let values = Tensor::new(&[length, width], cells(f32::NEG_INFINITY, 3.0).collect());
            let shares = kernels.row_softmax(&values.unwrap(), &[0, length as i64]).unwrap();
            let expected: Vec<_> = cells(0.0, 1.0 / length as f32).map(f64::from).collect();
            assert_close(shares.data(), &expected, |_| 0.0);
        }
    }
}

#[test]
fn equal_scores_get_equal_shares() {
    let values = steps(&[300], 1, 0.37).into_data();
    for kernels in every_setting() {
        let shares = kernels.row_softmax(&values, &[0, 300]).unwrap().into_data();
        let first_like = |value| values.iter().position(|it| it == value).unwrap();
        assert!(zip(&values, &shares).all(|(value, &share)| share == shares[first_like(value)]));
    }
}

#[test]
fn a_pool_of_the_callers_gives_the_same_result() {
    let pool = Box::leak(Box::new(rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap()));
    let kernels = Kernels::new().with_isa(Isa::Scalar).unwrap().with_bytes_per_thread(64);
    let pooled = kernels.with_threads(3).with_pool(pool);
    let (values, offsets) = (steps(&[900], 1, 0.1), Vec::from_iter((0..=900).step_by(9)));
    assert_eq!(pooled.isa(), Isa::Scalar);
    assert_eq!(pooled.row_cumsum(&values, &offsets), kernels.row_cumsum(&values, &offsets));
}

#[test]
fn a_long_row_of_halves_is_rounded_only_once() {
    let (ones, offsets) = (vec![bf16::ONE; 1 << 17], [0, 1 << 17]);
    let counts: Vec<_> = (1..=1 << 17).map(|count| bf16::from_f32(count as f32)).collect();
    for kernels in every_setting() {
        let sum = kernels.row_reduce(&ones, &offsets, Reduction::Sum).unwrap();
        assert_eq!(sum.data(), &counts[counts.len() - 1..]);
        assert!(kernels.row_cumsum(&ones, &offsets).unwrap().data() == counts);
    }
}

/// Every 16-bit float, plus half the gap to the next and a little less or more than that.
#[test]
fn halves_are_rounded_to_the_nearest_and_keep_every_nan() {
    fn check<T: Element + Copy + Into<f32>>(from_bits: fn(u16) -> T, of: fn(f32) -> T) {
        let wide = |bits: u16| -> f32 { from_bits(bits).into() };
        let pairs = (0..=u16::MAX).flat_map(|bits| {
            let gap = wide(bits.wrapping_add(1)) - wide(bits);
            [0.0, 0.49, 0.5, 0.51].map(|share| [from_bits(bits), of(share * gap)])
        });
        let (first, second): (Vec<T>, Vec<T>) = pairs.map(<(T, T)>::from).unzip();
        let values = Tensor::new(&[2, first.len()], [&first[..], &second].concat()).unwrap();
        let agree = |actual: &[T], op: fn(f32, f32) -> f32| {
            zip(actual, zip(&first, &second)).all(|(&actual, (&a, &b))| {
                let [actual, a, b]: [f32; 3] = [actual, a, b].map(Into::into);
                let is_nan = a.is_nan() || b.is_nan() || op(a, b).is_nan();
                if is_nan { actual.is_nan() } else { actual == of(op(a, b)).into() }
            })
        };
        for kernels in every_setting() {
            let reduce = |reduction| kernels.row_reduce(&values, &[0, 2], reduction).unwrap();
            assert!(agree(reduce(Reduction::Sum).data(), |a, b| a + b), "{kernels:?}");
            assert!(agree(reduce(Reduction::Max).data(), f32::max), "{kernels:?}");
            assert!(agree(reduce(Reduction::Min).data(), f32::min), "{kernels:?}");
            let running = kernels.row_cumsum(&values, &[0, 2]).unwrap();
            assert!(agree(&running.data()[first.len()..], |a, b| a + b), "{kernels:?}");
        }
    }
    check(bf16::from_bits, bf16::from_f32);
    check(f16::from_bits, f16::from_f32);
}

#[test]
fn large_products_of_whole_numbers_are_exact() {
    let (offsets, rows, items) = offsets_of(&[3, 0, 530, 7]);
    let (k, m) = (271, 70);
    let (a, b) = (steps(&[items, k], 1, 1.0), steps(&[items, m], 2, 1.0));
    let weights = steps(&[rows.len(), k, m], 3, 1.0);
    let (mut products, mut contracted) = (vec![0.0; items * m], vec![0.0; rows.len() * k * m]);
    for (row, items) in rows.into_iter().enumerate() {
        for (item, cell) in items.flat_map(|item| (0..k * m).map(move |cell| (item, cell))) {
            let (left, column) = (a.data()[item * k + cell / m], item * m + cell % m);
            products[column] += left * weights.data()[row * k * m + cell];
            contracted[row * k * m + cell] += left * b.data()[column];
        }
    }
    let [a16, b16, weights16] = [&a, &b, &weights].map(|it| converted(it, bf16::from_f32));
    let rounded = |sums: &[f32]| Vec::from_iter(sums.iter().copied().map(bf16::from_f32));
    for kernels in every_setting() {
        assert!(kernels.row_matmul(&a, &offsets, &weights).unwrap().data() == products);
        assert!(kernels.row_contract(&a, &b, &offsets).unwrap().data() == contracted);
        let (matmul, contract) = (
            kernels.row_matmul(&a16, &offsets, &weights16),
            kernels.row_contract(&a16, &b16, &offsets),
        );
        assert!(matmul.unwrap().data() == rounded(&products));
        assert!(contract.unwrap().data() == rounded(&contracted));
    }
}

#[test]
fn attention_over_many_blocks_of_keys() {
    attend([40, 3, 0, 37, 2], [6, 2, 5, 9]);
}

#[test]
fn attention_of_few_queries_over_many_blocks_of_keys() {
    for sizes in [[8, 2, 128, 80], [3, 3, 19, 35], [7, 1, 64, 1]] {
        attend([1, 1, 0, 4, 2], sizes);
    }
}

fn attend(query_lengths: [usize; 5], [h, g, d, e]: [usize; 4]) {
    let (q_offsets, q_rows, queries) = offsets_of(&query_lengths);
    let (k_offsets, k_rows, keys) = offsets_of(&[300, 0, 5, 20, 200]);
    let q = steps(&[queries, h, d], 1, 0.5);
    let (k, v) = (steps(&[keys, g, d], 2, 0.5), steps(&[keys, g, e], 3, 1.0));
    let cell = |tensor: &Tensor<f32>, item: usize, head: usize, at: usize| {
        f64::from(tensor.data()[(item * tensor.shape()[1] + head) * tensor.shape()[2] + at])
    };
    for (causal, window) in [(false, None), (true, None), (true, Some(110)), (false, Some(0))] {
        let mut expected = Vec::new();
        for (queries, keys) in zip(&q_rows, &k_rows) {
            for (i, head) in queries.clone().flat_map(|i| (0..h).map(move |head| (i, head))) {
                let (mut sums, mut total) = (vec![0.0; e], f64::MIN_POSITIVE);
                for j in keys.clone() {
                    let back = (keys.end - j) as i64 - (queries.end - i) as i64;
                    if (causal && back < 0) || window.is_some_and(|it| back > it as i64) {
                        continue;
                    }
                    let term = |at| cell(&q, i, head, at) * cell(&k, j, head / (h / g), at);
                    let weight = (-0.5 * (0..d).map(term).sum::<f64>()).exp();
                    (0..e).for_each(|at| sums[at] += weight * cell(&v, j, head / (h / g), at));
                    total += weight;
                }
                expected.extend(sums.iter().map(|sum| sum / total));
            }
        }
        let in_float32 = 4.0 * 300.0 * f64::from(f32::EPSILON);
        let options = AttentionOptions::new(-0.5).with_causal(causal).with_window(window);
        for kernels in every_setting() {
            let actual = kernels.attention(&q, &k, &v, &q_offsets, &k_offsets, options).unwrap();
            assert_close(actual.data(), &expected, |_| in_float32);
            // These inputs are exact in 16 bits, which adds only one rounding.
            let [q, k, v] = [&q, &k, &v].map(|it| converted(it, bf16::from_f32));
            let actual = kernels.attention(&q, &k, &v, &q_offsets, &k_offsets, options).unwrap();
            let actual = Vec::from_iter(actual.data().iter().map(|it| it.to_f32()));
            assert_close(&actual, &expected, |it| in_float32 + (it.abs() + in_float32) / 256.0);
        }
    }
}

/// The softmax of `[0, x]` gives `e^x` over 1, as the ratio of two rounded numbers.
#[test]
fn exp_is_within_its_stated_error() {
    fn check<T: Element + Copy + Into<f64>>(of: fn(f64) -> T, lowest: f64, unit: f64) {
        let points = (0..20_000).map(|step| of(lowest * (f64::from(step) / 20_000.0).powi(3)));
        let values: Vec<T> = points.flat_map(|x| [of(0.0), x]).collect();
        let offsets: Vec<i32> = (0..=20_000).map(|row| 2 * row).collect();
        for kernels in every_setting() {
            let shares = kernels.row_softmax(&values, &offsets).unwrap();
            for (pair, shares) in zip(values.chunks(2), shares.data().chunks(2)) {
                let (x, ratio): (f64, f64) = (pair[1].into(), shares[1].into() / shares[0].into());
                assert!((ratio / x.exp() - 1.0).abs() <= (3.0 - x) * unit, "e^{x} is not {ratio}");
            }
        }
    }
    check(|x| x as f32, -87.0, f32::EPSILON.into());
    check(|x| x, -708.0, f64::EPSILON);
}

#[test]
fn the_threads_change_no_bit() {
    let (offsets, rows, items) = offsets_of(&[5, 290, 0, 1, 44, 9]);
    let (a, heads) = (steps(&[items, 40], 1, 0.1), steps(&[items, 2, 7], 2, 0.1));
    let (flat, weights) = (steps(&[items], 3, 0.1), steps(&[rows.len(), 40, 23], 4, 0.1));
    let (few_offsets, _, few) = offsets_of(&[1, 4, 0, 1, 3, 2]);
    let (few, keys) = (steps(&[few, 1, 32], 5, 0.1), steps(&[items, 1, 32], 6, 0.1));
    let options = AttentionOptions::new(0.3).with_causal(true).with_window(50);
    let [a16, weights16, heads16] = [&a, &weights, &heads].map(|it| converted(it, bf16::from_f32));
    let results = |kernels: Kernels| {
        let halves = [
            kernels.row_matmul(&a16, &offsets, &weights16),
            kernels.row_contract(&a16, &a16, &offsets),
            kernels.attention(&heads16, &heads16, &heads16, &offsets, &offsets, options),
        ];
        let singles = [
            kernels.row_reduce(&flat, &offsets, Reduction::Sum),
            kernels.row_softmax(&flat, &offsets),
            kernels.row_cumsum(&flat, &offsets),
            kernels.row_matmul(&a, &offsets, &weights),
            kernels.row_contract(&a, &a, &offsets),
            kernels.attention(&heads, &heads, &heads, &offsets, &offsets, options),
            kernels.attention(&few, &keys, &keys, &few_offsets, &offsets, options),
        ];
        (halves, singles)
    };
    for kernels in every_setting() {
        let kernels = kernels.with_bytes_per_thread(256);
        let alone = results(kernels.with_threads(1));
        assert!([2, 7].iter().all(|&threads| results(kernels.with_threads(threads)) == alone));
    }
}
