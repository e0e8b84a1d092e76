//! Arithmetic on integers.

use std::borrow::Cow;

use crate::error::Result;
use crate::ir::tree::Operation;
use crate::ops::function::{Flow, Function, Hazard};
use crate::tile::lanes::{Tile, Values};
use crate::tile::lanewise::{fold, map, zip};

pub fn decode(operation: &Operation, bits: u32) -> Result<Option<Function>> {
    let shift = Hazard::Shift(bits.into());
    Ok(Some(match operation.name.trim_start_matches("arith.") {
        "andi" if bits == 1 => logic(|a, b| a & b).flowing(Flow::Decided(false)),
        "ori" if bits == 1 => logic(|a, b| a | b).flowing(Flow::Decided(true)),
        "xori" if bits == 1 => logic(|a, b| a ^ b),
        "andi" => binary(bits, |a, b| a & b),
        "ori" => binary(bits, |a, b| a | b),
        "xori" => binary(bits, |a, b| a ^ b),
        "addi" => overflowing(bits, false, i64::wrapping_add),
        "subi" => overflowing(bits, false, i64::wrapping_sub),
        "muli" => overflowing(bits, true, i64::wrapping_mul),
        "maxsi" => binary(bits, i64::max).comparing(),
        "minsi" => binary(bits, i64::min).comparing(),
        // Extending the sign keeps the order of unsigned integers too.
        "maxui" => rare(bits, |a, b, _| (a as u64).max(b as u64) as i64),
        "minui" => rare(bits, |a, b, _| (a as u64).min(b as u64) as i64),
        "divsi" => division(bits, |a, b, _| a.wrapping_div(b)),
        "remsi" => division(bits, |a, b, _| a.wrapping_rem(b)),
        "divui" => division(bits, |a, b, bits| (unsigned(a, bits) / unsigned(b, bits)) as i64),
        "remui" => division(bits, |a, b, bits| (unsigned(a, bits) % unsigned(b, bits)) as i64),
        "shli" => binary(bits, move |a, b| signed(a << (b & 63), bits)).risking(shift),
        "shrsi" => binary(bits, |a, b| a >> (b & 63)).risking(shift),
        "shrui" => binary(bits, move |a, b| signed((unsigned(a, bits) >> (b & 63)) as i64, bits))
            .risking(shift),
        "tt.mulhiui" => rare(bits, high_product),
        "math.absi" => Function::new(move |[a]| wrap(map(&*widen(a)?, i64::wrapping_abs)?, bits)),
        "cmpi" => comparison(operation)?.comparing(),
        _ => return Ok(None),
    }))
}

/// The low bits, with their sign extended.
pub fn signed(value: i64, bits: u32) -> i64 {
    let sign = 1_i64 << (bits - 1);
    (unsigned(value, bits) as i64 ^ sign).wrapping_sub(sign)
}

pub fn unsigned(value: i64, bits: u32) -> u64 {
    value as u64 & u64::MAX >> (64 - bits)
}

pub fn high_product(a: i64, b: i64, bits: u32) -> i64 {
    ((u128::from(unsigned(a, bits)) * u128::from(unsigned(b, bits))) >> bits) as i64
}

/// Bools become integers of one bit, which are 0 or -1.
pub fn widen(tile: &Tile) -> Result<Cow<'_, Tile>> {
    match tile.values {
        Values::Bool(_) => map(tile, |it: bool| -i64::from(it)).map(Cow::Owned),
        _ => Ok(Cow::Borrowed(tile)),
    }
}

pub fn wrap(exact: Tile, bits: u32) -> Result<Tile> {
    match bits {
        1 => map(&exact, |it: i64| it & 1 == 1),
        _ if fits(&exact, bits)? => Ok(exact),
        _ => map(&exact, |it| signed(it, bits)),
    }
}

pub fn fits(exact: &Tile, bits: u32) -> Result<bool> {
    let magnitudes = fold(exact.values()?, 0, |all, it: i64| all | (it ^ it << 1));
    Ok((magnitudes as u64).unbounded_shr(bits) == 0)
}

fn logic(function: impl Fn(bool, bool) -> bool + Copy + Send + Sync + 'static) -> Function {
    Function::new(move |[a, b]| zip(a, b, function))
}

/// `function` must give a result of this width.
fn binary(
    bits: u32,
    function: impl Fn(i64, i64) -> i64 + Copy + Send + Sync + 'static,
) -> Function {
    Function::new(move |[a, b]| {
        let result = zip(&*widen(a)?, &*widen(b)?, function)?;
        if bits == 1 { wrap(result, bits) } else { Ok(result) }
    })
}

fn overflowing(
    bits: u32,
    is_product: bool,
    exact: impl Fn(i64, i64) -> i64 + Copy + Send + Sync + 'static,
) -> Function {
    let hazard =
        if bits == 1 || bits == 64 { Hazard::None } else { Hazard::Overflow { bits, is_product } };
    binary(bits, exact).flowing(Flow::Offset).risking(hazard)
}

/// These share one loop, since none of them would gain from its own.
fn rare(bits: u32, function: fn(i64, i64, u32) -> i64) -> Function {
    binary(bits, move |a, b| signed(function(a, b, bits), bits))
}

fn division(bits: u32, function: fn(i64, i64, u32) -> i64) -> Function {
    let total = move |a, b| if b == 0 { -1 } else { signed(function(a, b, bits), bits) };
    binary(bits, total).risking(Hazard::Division).comparing()
}

fn comparison(operation: &Operation) -> Result<Function> {
    // They are eq, ne, and then lt, le, gt and ge, first with a sign and then without.
    let predicate = operation.integer("predicate")?;
    operation.require((0..10).contains(&predicate))?;
    if predicate < 2 {
        let is_negated = predicate == 1;
        let equal = move |a: i64, b: i64| (a == b) != is_negated;
        return Ok(Function::new(move |[a, b]| zip(&*widen(a)?, &*widen(b)?, equal)));
    }
    let relation = (predicate - 2) % 4;
    let (is_swapped, is_negated) = (matches!(relation, 1 | 2), relation % 2 == 1);
    let bias = if predicate >= 6 { i64::MIN } else { 0 };
    Ok(Function::new(move |[a, b]| {
        let (a, b) = if is_swapped { (b, a) } else { (a, b) };
        zip(&*widen(a)?, &*widen(b)?, |a: i64, b: i64| (a ^ bias < b ^ bias) != is_negated)
    }))
}
