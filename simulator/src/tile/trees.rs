//! The commonest reductions and scans of `f32`, in place. They have the trees of `run::fold`, and so
//! its very results, without a pass through the body's instructions at each level.

use multiversion::multiversion;

use crate::error::Result;
use crate::ir::types::Axis;
use crate::tile::lanes::Tile;

#[derive(Clone, Copy)]
pub enum Combiner {
    Sum,
    Maximum,
}

impl Combiner {
    pub fn reduce(self, tile: &Tile, axis: Axis) -> Result<Tile> {
        let whole = tile.expand(tile.varies | axis.mask());
        let (values, inner) = (whole.values()?, inner_count(tile, axis));
        let reduced = Tile::build(tile.varies & !axis.mask(), |results| match self {
            Self::Sum => reduce(values, inner, results, |a, b| a + b),
            Self::Maximum => reduce(values, inner, results, f32::max),
        });
        Ok(reduced.remove_bits(axis.shift, axis.bits))
    }

    pub fn scan(self, tile: &Tile, axis: Axis, is_reversed: bool) -> Result<Tile> {
        let whole = tile.expand(tile.varies | axis.mask());
        let (values, inner) = (whole.values()?, inner_count(tile, axis));
        Ok(Tile::build(whole.varies, |results| {
            results.copy_from_slice(values);
            for run in (0..axis.bits).map(|bit| inner << bit) {
                match self {
                    Self::Sum => extend_scans(results, inner, run, is_reversed, |a, b| a + b),
                    Self::Maximum => extend_scans(results, inner, run, is_reversed, f32::max),
                }
            }
        }))
    }
}

/// How many values lie between two that are neighbours along the axis.
fn inner_count(tile: &Tile, axis: Axis) -> usize {
    1 << (tile.varies % (1 << axis.shift)).count_ones()
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn reduce<F: Fn(f32, f32) -> f32>(values: &[f32], inner: usize, results: &mut [f32], combine: F) {
    let length = values.len() / results.len() * inner;
    let mut scratch = Vec::with_capacity(length);
    for (values, results) in values.chunks_exact(length).zip(results.chunks_exact_mut(inner)) {
        scratch.clear();
        scratch.extend_from_slice(values);
        let mut rest = &mut scratch[..];
        while rest.len() > inner {
            let (first, second) = rest.split_at_mut(rest.len() / 2);
            first.iter_mut().zip(second).for_each(|(a, b)| *a = combine(*a, *b));
            rest = first;
        }
        results.copy_from_slice(rest);
    }
}

/// From scans of runs of `run` values to scans of runs twice as long.
#[multiversion(targets("x86_64+avx2+fma"))]
fn extend_scans<F: Fn(f32, f32) -> f32>(
    values: &mut [f32],
    inner: usize,
    run: usize,
    is_reversed: bool,
    combine: F,
) {
    for pair in values.chunks_exact_mut(2 * run) {
        let (low, high) = pair.split_at_mut(run);
        let (last, rest) =
            if is_reversed { (&high[..inner], low) } else { (&low[run - inner..], high) };
        if let &[last] = last {
            rest.iter_mut().for_each(|it| *it = combine(last, *it));
            continue;
        }
        for slice in rest.chunks_exact_mut(inner) {
            slice.iter_mut().zip(last).for_each(|(it, &last)| *it = combine(last, *it));
        }
    }
}
