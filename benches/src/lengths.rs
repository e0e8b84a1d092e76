//! The row lengths of the benchmarks' workloads.

use fastrand::Rng;

/// Draws the length of one row.
pub type Length = fn(&mut Rng) -> usize;

/// The row splits of `rows` rows.
pub fn splits(rows: usize, random: &mut Rng, length: Length) -> Vec<i64> {
    let mut splits = vec![0];
    (0..rows).for_each(|row| splits.push(splits[row] + length(random) as i64));
    splits
}

/// As counts of events are.
pub fn poisson<const MEAN: u8>(random: &mut Rng) -> usize {
    let floor = (-f64::from(MEAN)).exp();
    let products =
        std::iter::successors(Some(random.f64()), |product| Some(product * random.f64()));
    products.take_while(|&product| product > floor).count()
}

/// As lists of ids are: from 1, with mean 4.
pub fn geometric_4(random: &mut Rng) -> usize {
    1 + std::iter::repeat_with(|| random.f64()).take_while(|&draw| draw > 0.25).count()
}

/// As texts are: the logarithm has mean 5 and deviation 0.7.
pub fn lognormal_5(random: &mut Rng) -> usize {
    let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
    (5.0 + 0.7 * normal).exp() as usize
}
