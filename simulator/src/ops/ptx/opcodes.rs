//! What each instruction of PTX computes. An approximate one is as precise as its exact twin.

use std::cmp::Ordering;

use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};

/// From the bits of its sources to those of its destination.
pub type Opcode = Box<dyn Fn([u32; 3]) -> u32 + Send + Sync>;

/// With how many sources it takes.
type Computing<T> = (usize, fn([T; 3]) -> T);

pub fn decode(opcode: &str, sources: usize) -> Option<Opcode> {
    let (taken, compute): (_, Opcode) = match Vec::from_iter(opcode.split('.'))[..] {
        ["setp", relation, kind] => (2, comparison(relation, kind)?),
        ["cvt", ..] | ["mov" | "selp", _] | [_, "b32" | "u32" | "s32"] => {
            of_words(opcode).map(|(taken, compute)| (taken, Box::new(compute) as _))?
        }
        [name, ref modifiers @ .., "f32"] => {
            let is_known = |it: &&str| matches!(*it, "rn" | "approx" | "full" | "ftz");
            let (taken, compute) = of_floats(name).filter(|_| modifiers.iter().all(is_known))?;
            let flushes = modifiers.contains(&"ftz");
            let flush = move |it: f32| if flushes && it.is_subnormal() { 0.0 * it } else { it };
            (taken, Box::new(move |words| flush(compute(words.map(float).map(flush))).to_bits()))
        }
        _ => return None,
    };
    (taken == sources).then_some(compute)
}

fn of_floats(name: &str) -> Option<Computing<f32>> {
    Some(match name {
        "add" => (2, |[a, b, _]| a + b),
        "sub" => (2, |[a, b, _]| a - b),
        "mul" => (2, |[a, b, _]| a * b),
        "div" => (2, |[a, b, _]| a / b),
        "fma" => (3, |[a, b, c]| a.mul_add(b, c)),
        "min" => (2, |[a, b, _]| a.min(b)),
        "max" => (2, |[a, b, _]| a.max(b)),
        "neg" => (1, |[a, ..]| -a),
        "abs" => (1, |[a, ..]| a.abs()),
        "rcp" => (1, |[a, ..]| a.recip()),
        "sqrt" => (1, |[a, ..]| a.sqrt()),
        "rsqrt" => (1, |[a, ..]| f64::from(a).sqrt().recip() as f32),
        "ex2" => (1, |[a, ..]| a.exp2()),
        "lg2" => (1, |[a, ..]| a.log2()),
        "sin" => (1, |[a, ..]| a.sin()),
        "cos" => (1, |[a, ..]| a.cos()),
        "tanh" => (1, |[a, ..]| a.tanh()),
        _ => return None,
    })
}

fn of_words(opcode: &str) -> Option<Computing<u32>> {
    Some(match opcode.split_once('.')? {
        ("mov", "b32" | "u32" | "s32" | "f32") => (1, |[a, ..]| a),
        ("selp", "b32" | "u32" | "s32" | "f32") => (3, |[a, b, c]| if c != 0 { a } else { b }),
        ("add", _) => (2, |[a, b, _]| a.wrapping_add(b)),
        ("sub", _) => (2, |[a, b, _]| a.wrapping_sub(b)),
        ("and", _) => (2, |[a, b, _]| a & b),
        ("or", _) => (2, |[a, b, _]| a | b),
        ("xor", _) => (2, |[a, b, _]| a ^ b),
        ("not", _) => (1, |[a, ..]| !a),
        // Here a shift past the width is defined.
        ("shl", _) => (2, |[a, b, _]| a.unbounded_shl(b)),
        ("shr", "s32") => (2, |[a, b, _]| (a as i32).unbounded_shr(b) as u32),
        ("shr", _) => (2, |[a, b, _]| a.unbounded_shr(b)),
        ("cvt", "u32.u16" | "u16.u32") => (1, |[a, ..]| a & 0xffff),
        ("cvt", "rni.s32.f32") => (1, |[a, ..]| float(a).round_ties_even() as i32 as u32),
        ("cvt", "rn.f16.f32") => (1, |[a, ..]| f16::from_f32(float(a)).to_bits().into()),
        ("cvt", "rn.bf16.f32") => (1, |[a, ..]| bf16::from_f32(float(a)).to_bits().into()),
        ("cvt", "f32.f16") => (1, |[a, ..]| f16::from_bits(a as u16).to_f32().to_bits()),
        ("cvt", "f32.bf16") => (1, |[a, ..]| a << 16),
        ("cvt", "rn.satfinite.e4m3x2.f32") => (2, |it| pair(it, |x| F8E4M3::from_f32(x).to_bits())),
        ("cvt", "rn.satfinite.e5m2x2.f32") => (2, |it| pair(it, |x| F8E5M2::from_f32(x).to_bits())),
        _ => return None,
    })
}

fn comparison(relation: &str, kind: &str) -> Option<Opcode> {
    let order: fn(u32, u32) -> Option<Ordering> = match kind {
        "f32" => |a, b| float(a).partial_cmp(&float(b)),
        "s32" => |a, b| (a as i32).partial_cmp(&(b as i32)),
        "u32" | "b32" => |a, b| a.partial_cmp(&b),
        _ => return None,
    };
    let holds: fn(Ordering) -> bool = match relation.trim_end_matches('u') {
        "eq" => Ordering::is_eq,
        "ne" => Ordering::is_ne,
        "lt" => Ordering::is_lt,
        "le" => Ordering::is_le,
        "gt" => Ordering::is_gt,
        "ge" => Ordering::is_ge,
        _ => return None,
    };
    let if_unordered = relation.ends_with('u');
    Some(Box::new(move |[a, b, _]| order(a, b).map_or(if_unordered, holds).into()))
}

/// The first source gives the high byte.
fn pair([high, low, _]: [u32; 3], narrow: fn(f32) -> u8) -> u32 {
    u16::from_be_bytes([high, low].map(float).map(narrow)).into()
}

fn float(word: u32) -> f32 {
    f32::from_bits(word)
}
