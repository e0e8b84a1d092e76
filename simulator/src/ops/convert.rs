//! Constants, and conversions between types.

use crate::error::{Error, Result};
use crate::ir::tree::Operation;
use crate::ir::types::{Element, Format};
use crate::ops::function::{Flow, Function};
use crate::ops::integer::{signed, unsigned, widen, wrap};
use crate::tile::bytes::{self, encode, from_word, round};
use crate::tile::lanes::{Tile, Values};
use crate::tile::lanewise::{map, zip};

const TOWARD_ZERO: i64 = 0;

pub fn decode(operation: &Operation, from: Element, to: Element) -> Option<Function> {
    use Element::{Float, Integer};
    Some(match (operation.name.trim_start_matches("arith."), from, to) {
        ("extsi" | "trunci", Integer(_), Integer(bits)) => {
            Function::new(move |[a]| wrap(widen(a)?.into_owned(), bits)).flowing(Flow::Offset)
        }
        ("extui", Integer(bits), Integer(2..)) => {
            Function::new(move |[a]| map(&*widen(a)?, |it| unsigned(it, bits) as i64))
        }
        ("sitofp", Integer(_), Float(format)) => from_integer(format, i128::from),
        ("uitofp", Integer(bits), Float(format)) => {
            from_integer(format, move |it| unsigned(it, bits).into())
        }
        ("fptosi", Float(_), Integer(bits)) => Function::new(move |[a]| to_integer(a, bits, true)),
        ("fptoui", Float(_), Integer(bits)) => Function::new(move |[a]| to_integer(a, bits, false)),
        ("tt.fp_to_fp", Float(_), Float(format))
            if operation.integer("rounding") == Ok(TOWARD_ZERO) =>
        {
            Function::new(move |[a]| toward_zero(a, format))
        }
        ("extf" | "truncf" | "tt.fp_to_fp", Float(_), Float(format)) => {
            Function::new(move |[a]| to_format(a, format))
        }
        ("bitcast" | "tt.bitcast", Integer(_) | Float(_), Integer(_) | Float(_)) => {
            bitcast(from, to)?
        }
        _ => return None,
    })
}

/// The lanes of `ub.poison`, which Triton gives a variable before its first value, are 0.
pub fn constant(operation: &Operation) -> Result<Function> {
    let element = operation.result()?.element;
    let value = operation.attribute("value").filter(|_| operation.name == "arith.constant");
    let text = value.unwrap_or("0").trim_start_matches("dense<");
    let text = text.split(['>', ' ']).next().unwrap_or_default();
    let word = match (text.strip_prefix("0x"), element) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok(),
        (None, Element::Float(format)) => text.parse().ok().and_then(|it| word_of(it, format).ok()),
        (None, _) => {
            text.parse::<bool>().map(u64::from).or(text.parse::<i128>().map(|it| it as u64)).ok()
        }
    };
    let word = word.ok_or_else(|| Error::Unsupported(format!("the constant {text:.40}")))?;
    Ok(Function::new(move |[]| Ok(from_word(word, element))))
}

pub fn bitcast(from: Element, to: Element) -> Option<Function> {
    (from.width() == to.width()).then(|| Function::new(move |[a]| reinterpret(a, from, to)))
}

/// The nearest of a format, from a tile of any floats.
pub fn to_format(tile: &Tile, format: Format) -> Result<Tile> {
    match (&tile.values, format) {
        (_, Format::F64) => to_f64(tile),
        (Values::F64(_), Format::F32) => map(tile, |it: f64| it as f32),
        (Values::F64(_), _) => round(map(tile, rounded_to_odd)?, format),
        _ => round(tile.clone(), format),
    }
}

/// From floats or signed integers.
pub fn to_f64(tile: &Tile) -> Result<Tile> {
    match tile.values {
        Values::F64(_) => Ok(tile.clone()),
        Values::F32(_) => map(tile, |it: f32| f64::from(it)),
        _ => map(&*widen(tile)?, |it: i64| it as f64),
    }
}

/// As on a GPU, it saturates, and NaN gives 0.
pub fn to_integer(tile: &Tile, bits: u32, is_signed: bool) -> Result<Tile> {
    // A GPU converts to no fewer than 16 bits, and then drops the high ones.
    let count = 1_i128 << bits.max(16);
    let (least, most) = if is_signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) };
    let saturated = |it: f64| signed((it as i128).clamp(least, most) as i64, bits);
    wrap(map(&to_f64(tile)?, saturated)?, bits)
}

/// The bits of the nearest value of a format.
pub fn word_of(value: f64, format: Format) -> Result<u64> {
    let bytes = encode(&to_format(&Tile::uniform(value), format)?, Element::Float(format))?;
    Ok(bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
}

fn reinterpret(tile: &Tile, from: Element, to: Element) -> Result<Tile> {
    Ok(bytes::decode(&encode(tile, from)?, to, tile.varies))
}

fn from_integer(format: Format, exact: impl Fn(i64) -> i128 + Send + Sync + 'static) -> Function {
    Function::new(move |[a]| match format {
        Format::F32 => map(&*widen(a)?, |it| exact(it) as f32),
        _ => to_format(&map(&*widen(a)?, |it| exact(it) as f64)?, format),
    })
}

/// An inexact result gets an odd last bit, so that rounding it again rounds as if only once.
fn rounded_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(truncated | 1)
}

fn toward_zero(tile: &Tile, format: Format) -> Result<Tile> {
    let (float, nearest) = (Element::Float(format), to_format(tile, format)?);
    let word = Element::Integer(8 * float.width() as u32);
    let is_past = zip(&to_f64(&nearest)?, &to_f64(tile)?, |a: f64, b: f64| a.abs() > b.abs())?;
    let step_back = |word: i64, is_past: bool| word.wrapping_sub(is_past.into());
    reinterpret(&zip(&reinterpret(&nearest, float, word)?, &is_past, step_back)?, word, float)
}
