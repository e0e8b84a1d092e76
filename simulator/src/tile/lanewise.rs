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
    if [a, b].iter().all(|tile| tile.varies == varies || tile.varies == 0) {
        let runs = [a, b].map(|tile| Runs { is_constant: tile.varies == 0, steps: &[] });
        let (a, b) = (a.values()?, b.values()?);
        return Ok(Tile::build(varies, |results| zip_into(results, a, b, runs, function)));
    }
    // The runs are as long as both allow.
    let (of_a, of_b) = (a.steps(varies), b.steps(varies));
    let run = run_bits(&of_a).min(run_bits(&of_b));
    if run < SHORTEST_RUN_BITS.min(of_a.len()) {
        return zip(&a.expand(varies), &b.expand(varies), function);
    }
    let runs =
        [&of_a, &of_b].map(|steps| Runs { is_constant: steps[0] == 0, steps: &steps[run..] });
    let (a, b) = (a.values()?, b.values()?);
    Ok(Tile::build(varies, |results| zip_into(results, a, b, runs, function)))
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
    fn typed<T: Lane>(
        _: &[T],
        operands @ [condition, then, otherwise]: [&Tile; 3],
    ) -> Result<Tile> {
        if let &[otherwise] = otherwise.values::<T>()? {
            return zip(
                condition,
                then,
                |condition, then| if condition { then } else { otherwise },
            );
        }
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
fn uniform_value(mask: &[bool]) -> Option<bool> {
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

/// How many of the first `count` places pass a test. It takes them in groups, which vectorizes.
#[inline(always)]
pub fn count_passing(count: usize, passes: impl Fn(usize) -> bool) -> usize {
    const GROUP: usize = 16;
    let mut passed = 0;
    while passed + GROUP <= count && (passed..passed + GROUP).fold(true, |all, at| all & passes(at))
    {
        passed += GROUP;
    }
    passed + (passed..count).take_while(|&at| passes(at)).count()
}

/// How an operand is cut into runs, along each of which it has one value or else is contiguous.
#[derive(Clone, Copy)]
struct Runs<'a> {
    is_constant: bool,
    /// From one run to another.
    steps: &'a [u32],
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn zip_into<A: Copy, B: Copy, R, F: Fn(A, B) -> R>(
    results: &mut [R],
    all_left: &[A],
    all_right: &[B],
    runs: [Runs<'_>; 2],
    function: F,
) {
    let [a, b] = runs;
    let runs = results.chunks_exact_mut(results.len() >> a.steps.len());
    for ((run, a_start), b_start) in runs.zip(places(a.steps)).zip(places(b.steps)) {
        let (left, right) = (&all_left[a_start..], &all_right[b_start..]);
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
