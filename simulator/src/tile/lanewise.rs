//! Applying a function to each lane. The loops are compiled for AVX2 too, which changes no result.

use multiversion::multiversion;

use crate::error::Result;
use crate::tile::lanes::{Lane, Tile, with_values};
use crate::tile::layout::{SHORTEST_RUN_BITS, places, run_bits};

pub fn map<A: Lane, R: Lane>(a: &Tile, function: impl Fn(A) -> R) -> Result<Tile> {
    Ok(match a.values()? {
        &[value] => Tile::uniform(function(value)),
        values => Tile::build(a.varies, |results| map_into(results, values, function)),
    })
}

pub fn zip<A: Lane, B: Lane, R: Lane>(
    a: &Tile,
    b: &Tile,
    function: impl Fn(A, B) -> R,
) -> Result<Tile> {
    let varies = a.varies | b.varies;
    if varies == 0 {
        return Ok(Tile::uniform(function(a.first()?, b.first()?)));
    }
    let [a, b] = Runs::of(a, b);
    let (a, b) = (a.typed()?, b.typed()?);
    Ok(Tile::build(varies, |results| zip_into(results, a, b, function)))
}

pub fn zip3<A: Lane, B: Lane>(
    [a, b, c]: [&Tile; 3],
    function: impl Fn(A, B, B) -> B,
) -> Result<Tile> {
    let varies = a.varies | b.varies | c.varies;
    let [a, b, c] = [a, b, c].map(|tile| tile.expand(varies));
    let (a, b, c) = (a.values()?, b.values()?, c.values()?);
    Ok(Tile::build(varies, |results| zip3_into(results, a, b, c, function)))
}

pub fn select(condition: &Tile, then: &Tile, otherwise: &Tile) -> Result<Tile> {
    fn typed<T: Lane>(_: &[T], operands: [&Tile; 3]) -> Result<Tile> {
        zip3(operands, |condition, then: T, otherwise| if condition { then } else { otherwise })
    }
    match uniform_value(condition.values()?) {
        Some(true) => Ok(then.clone()),
        Some(false) => Ok(otherwise.clone()),
        None => with_values!(then, values => typed(values, [condition, then, otherwise])),
    }
}

/// `clear` where a bit of the index is 0, and `set` where it is 1.
pub fn interleave(bit: u32, clear: &Tile, set: &Tile) -> Result<Tile> {
    select(&Tile::from_fn(1 << bit, |at| at == 1), set, clear)
}

/// The value of all these bools, unless they differ.
pub fn uniform_value(mask: &[bool]) -> Option<bool> {
    (mask[1..] == mask[..mask.len() - 1]).then_some(mask[0])
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub fn map_into<A: Copy, R, F: Fn(A) -> R>(results: &mut [R], values: &[A], function: F) {
    for (result, &value) in results.iter_mut().zip(values) {
        *result = function(value);
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub fn fold<A: Copy, R, F: Fn(R, A) -> R>(values: &[A], mut folded: R, function: F) -> R {
    for &value in values {
        folded = function(folded, value);
    }
    folded
}

/// An operand, cut into runs along each of which it either has one value or is contiguous.
struct Runs {
    tile: Tile,
    starts: smallvec::SmallVec<[u32; 64]>,
    is_constant: bool,
}

#[derive(Clone, Copy)]
struct TypedRuns<'a, T> {
    values: &'a [T],
    starts: &'a [u32],
    is_constant: bool,
}

impl Runs {
    /// The runs are as long as both allow.
    fn of(a: &Tile, b: &Tile) -> [Self; 2] {
        let varies = a.varies | b.varies;
        let [of_a, of_b] = [a, b].map(|tile| tile.steps(varies));
        let run = run_bits(&of_a, of_a[0]).min(run_bits(&of_b, of_b[0]));
        if run < SHORTEST_RUN_BITS.min(of_a.len()) {
            return Self::of(&a.expand(varies), &b.expand(varies));
        }
        [(a, of_a), (b, of_b)].map(|(tile, steps)| Self {
            tile: tile.clone(),
            starts: places(&steps[run..]),
            is_constant: steps[0] == 0,
        })
    }

    fn typed<T: Lane>(&self) -> Result<TypedRuns<'_, T>> {
        let Self { tile, starts, is_constant } = self;
        Ok(TypedRuns { values: tile.values()?, starts, is_constant: *is_constant })
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn zip_into<A: Copy, B: Copy, R, F: Fn(A, B) -> R>(
    results: &mut [R],
    a: TypedRuns<'_, A>,
    b: TypedRuns<'_, B>,
    function: F,
) {
    let runs = results.chunks_exact_mut(results.len() / a.starts.len());
    for ((run, &a_start), &b_start) in runs.zip(a.starts).zip(b.starts) {
        let (left, right) = (&a.values[a_start as usize..], &b.values[b_start as usize..]);
        let (first_left, first_right) = (left[0], right[0]);
        if a.is_constant {
            for (result, &right) in run.iter_mut().zip(right) {
                *result = function(first_left, right);
            }
        } else if b.is_constant {
            for (result, &left) in run.iter_mut().zip(left) {
                *result = function(left, first_right);
            }
        } else {
            for ((result, &left), &right) in run.iter_mut().zip(left).zip(right) {
                *result = function(left, right);
            }
        }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn zip3_into<A: Copy, B: Copy, F: Fn(A, B, B) -> B>(
    results: &mut [B],
    a: &[A],
    b: &[B],
    c: &[B],
    function: F,
) {
    for (((result, &a), &b), &c) in results.iter_mut().zip(a).zip(b).zip(c) {
        *result = function(a, b, c);
    }
}
