//! Turning rows into columns.

use crate::arithmetic::number::Float;
use crate::simd::{Floats, Kernel, MAX_LANES, Simd};

/// Both sizes of `shape`, which is that of `from`, are whole vectors.
pub struct Transpose<'a, F> {
    pub from: &'a [F],
    pub shape: [usize; 2],
    pub to: &'a mut [F],
}

impl<F: Float> Kernel for Transpose<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (Self { from, shape: [rows, columns], to }, lanes) = (self, F::Vector::<S>::LANES);
        for row in (0..rows / lanes).map(|it| it * lanes) {
            for column in (0..columns / lanes).map(|it| it * lanes) {
                let mut square = [F::Vector::<S>::splat(simd, F::ZERO); MAX_LANES];
                let mut from = &from[row * columns..];
                for vector in &mut square[..lanes] {
                    let own = from.split_off(..columns).expect("whole vectors");
                    *vector = Floats::load(simd, &own[column..]);
                }
                let mut to = &mut to[column * rows..];
                for vector in &transposed(square)[..lanes] {
                    vector.store(&mut to.split_off_mut(..rows).expect("whole vectors")[row..]);
                }
            }
        }
    }
}

/// The first [`Floats::LANES`] of the vectors, with rows and columns exchanged.
#[inline(always)]
fn transposed<S, V: Floats<S>>(mut vectors: [V; MAX_LANES]) -> [V; MAX_LANES] {
    for rounds_left in (0..V::LANES.ilog2()).rev() {
        let (before, half) = (vectors, V::LANES / 2);
        for pair in 0..half {
            (vectors[pair], vectors[half + pair]) =
                before[2 * pair].unzip(before[2 * pair + 1], rounds_left == 0);
        }
    }
    vectors
}
