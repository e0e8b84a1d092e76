//! CUDA's libdevice, and the ops that have the same names. A function of floats is evaluated in
//! `f64` and then rounded, so it is at least as accurate as a GPU's.

use std::f64::consts::{PI, SQRT_2};

use crate::error::Result;
use crate::ir::types::{Element, Format};
use crate::ops::convert::{bitcast, to_f64, to_format, to_integer};
use crate::ops::function::Function;
use crate::ops::integer::{high_product, signed, unsigned, wrap};
use crate::tile::lanes::{Lane, Tile};

/// Operands that a function lacks are 0.
type Operands<T> = [T; 4];

pub fn decode(symbol: &str, from: Element, to: Element) -> Option<Function> {
    let name = plain_name(symbol, from);
    match (from, to) {
        _ if name.contains("_as_") => bitcast(from, to),
        (Element::Integer(bits), Element::Integer(result_bits)) => {
            let function = of_integers(name.trim_end_matches("ll"))?;
            Some(Function::variadic(move |operands| {
                wrap(each_lane(operands, |lane| function(lane, bits))?, result_bits)
            }))
        }
        (Element::Float(_) | Element::Integer(_), _) => {
            let (function, is_signed) = (of_floats(name)?, !name.contains("2u"));
            Some(Function::variadic(move |operands| {
                let wide = operands.iter().map(|it| to_f64(it)).collect::<Result<Vec<_>>>()?;
                let result = each_lane(&Vec::from_iter(&wide), function)?;
                match to {
                    Element::Float(format) => to_format(&result, format),
                    _ => to_integer(&result, 8 * to.width() as u32, is_signed),
                }
            }))
        }
        _ => None,
    }
}

/// Without its dialect, and what only says how precise it is or for which type.
fn plain_name(symbol: &str, from: Element) -> &str {
    let Some(name) = symbol.strip_prefix("__nv_") else {
        return symbol.strip_prefix("math.").unwrap_or(symbol);
    };
    let name = name.trim_start_matches("fast_");
    name.strip_suffix('f').filter(|_| from == Element::Float(Format::F32)).unwrap_or(name)
}

fn each_lane<T: Lane>(operands: &[&Tile], function: impl Fn(Operands<T>) -> T) -> Result<Tile> {
    let varies = operands.iter().fold(0, |varies, operand| varies | operand.varies);
    let expanded: Vec<_> = operands.iter().map(|operand| operand.expand(varies)).collect();
    let values = expanded.iter().map(|it| it.values()).collect::<Result<Vec<&[T]>>>()?;
    let lane =
        |at| std::array::from_fn(|operand| values.get(operand).map_or(T::default(), |it| it[at]));
    Ok(Tile::from_fn(varies, |at| function(lane(at))))
}

fn of_floats(name: &str) -> Option<fn(Operands<f64>) -> f64> {
    let to_integer = ["2int", "2uint", "2ll", "2ull"].iter().any(|it| name.contains(it));
    Some(match name {
        "acos" => |[x, ..]| x.acos(),
        "acosh" => |[x, ..]| libm::acosh(x),
        "asin" => |[x, ..]| x.asin(),
        "asinh" => |[x, ..]| libm::asinh(x),
        "atan" => |[x, ..]| x.atan(),
        "atan2" => |[y, x, ..]| y.atan2(x),
        "atanh" => |[x, ..]| libm::atanh(x),
        "cos" => |[x, ..]| x.cos(),
        "cosh" => |[x, ..]| x.cosh(),
        "cospi" => |[x, ..]| sin_pi(x % 2.0 + 0.5),
        "sin" => |[x, ..]| x.sin(),
        "sinh" => |[x, ..]| x.sinh(),
        "sinpi" => |[x, ..]| sin_pi(x),
        "tan" => |[x, ..]| x.tan(),
        "tanh" => |[x, ..]| x.tanh(),

        "exp" => |[x, ..]| x.exp(),
        "exp2" => |[x, ..]| x.exp2(),
        "exp10" => |[x, ..]| libm::exp10(x),
        "expm1" => |[x, ..]| x.exp_m1(),
        "log" => |[x, ..]| x.ln(),
        "log2" => |[x, ..]| x.log2(),
        "log10" => |[x, ..]| x.log10(),
        "log1p" => |[x, ..]| x.ln_1p(),
        "pow" | "powi" => |[x, y, ..]| x.powf(y),
        "sqrt" | "fsqrt_rn" | "dsqrt_rn" => |[x, ..]| x.sqrt(),
        "rsqrt" | "frsqrt_rn" => |[x, ..]| x.sqrt().recip(),
        "cbrt" => |[x, ..]| x.cbrt(),
        "rcbrt" => |[x, ..]| x.cbrt().recip(),
        "hypot" | "norm3d" | "norm4d" => |all| all.into_iter().fold(0.0, libm::hypot),
        "rhypot" | "rnorm3d" | "rnorm4d" => |all| all.into_iter().fold(0.0, libm::hypot).recip(),

        "erf" => |[x, ..]| libm::erf(x),
        "erfc" => |[x, ..]| libm::erfc(x),
        "erfcx" => |[x, ..]| if x.is_nan() { x } else { puruspe::erfcx(x) },
        "erfinv" => |[x, ..]| inverse_erfc(1.0 - x.abs()).copysign(x),
        "erfcinv" => |[x, ..]| inverse_erfc(x),
        "normcdf" => |[x, ..]| libm::erfc(-x / SQRT_2) / 2.0,
        "normcdfinv" => |[x, ..]| -SQRT_2 * inverse_erfc(2.0 * x),
        "lgamma" => |[x, ..]| libm::lgamma(x),
        "tgamma" => |[x, ..]| libm::tgamma(x),
        "j0" => |[x, ..]| libm::j0(x),
        "j1" => |[x, ..]| libm::j1(x),
        "y0" => |[x, ..]| libm::y0(x),
        "y1" => |[x, ..]| libm::y1(x),
        "cyl_bessel_i0" => |[x, ..]| puruspe::In(0, x),
        "cyl_bessel_i1" => |[x, ..]| puruspe::In(1, x),

        "fadd_rn" | "dadd_rn" => |[x, y, ..]| x + y,
        "fsub_rn" | "dsub_rn" => |[x, y, ..]| x - y,
        "fmul_rn" | "dmul_rn" => |[x, y, ..]| x * y,
        "fdiv_rn" | "ddiv_rn" | "fdivide" => |[x, y, ..]| x / y,
        "frcp_rn" | "drcp_rn" => |[x, ..]| x.recip(),
        "fma" | "fma_rn" | "fmaf_rn" => |[x, y, z, _]| x.mul_add(y, z),
        "fmod" | "arith.remf" => |[x, y, ..]| x % y,
        "remainder" => |[x, y, ..]| libm::remainder(x, y),
        "fdim" => |[x, y, ..]| libm::fdim(x, y),
        "fabs" => |[x, ..]| x.abs(),
        "copysign" => |[x, y, ..]| x.copysign(y),
        "saturate" => |[x, ..]| if x.is_nan() { 0.0 } else { x.clamp(0.0, 1.0) },
        "ldexp" | "scalbn" => |[x, exponent, ..]| libm::ldexp(x, exponent as i32),
        "ilogb" => |[x, ..]| libm::ilogb(x).into(),

        "floor" => |[x, ..]| x.floor(),
        "ceil" => |[x, ..]| x.ceil(),
        "trunc" => |[x, ..]| x.trunc(),
        "round" | "llround" => |[x, ..]| x.round(),
        "rint" | "nearbyint" | "llrint" => |[x, ..]| x.round_ties_even(),
        _ if to_integer && name.ends_with("_rd") => of_floats("floor")?,
        _ if to_integer && name.ends_with("_ru") => of_floats("ceil")?,
        _ if to_integer && name.ends_with("_rz") => of_floats("trunc")?,
        _ if to_integer && name.ends_with("_rn") => of_floats("rint")?,
        "double2float_rn" | "int2float_rn" | "int2double_rn" | "ll2double_rn" => |[x, ..]| x,

        "isnan" | "isnand" => |[x, ..]| x.is_nan().into(),
        "isinf" | "isinfd" => |[x, ..]| x.is_infinite().into(),
        "finite" | "isfinited" => |[x, ..]| x.is_finite().into(),
        "signbit" | "signbitd" => |[x, ..]| x.is_sign_negative().into(),
        _ => return None,
    })
}

/// The function also takes their width.
fn of_integers(name: &str) -> Option<fn(Operands<i64>, u32) -> i64> {
    Some(match name {
        "abs" | "llabs" => |[x, ..], _| x.wrapping_abs(),
        "clz" => |[x, ..], bits| (unsigned(x, bits).leading_zeros() + bits - 64).into(),
        "popc" => |[x, ..], bits| unsigned(x, bits).count_ones().into(),
        "ffs" => |[x, ..], _| if x == 0 { 0 } else { (x.trailing_zeros() + 1).into() },
        "brev" => |[x, ..], bits| x.reverse_bits() >> (64 - bits),
        "mulhi" | "mul64hi" => |[x, y, ..], bits| ((i128::from(x) * i128::from(y)) >> bits) as i64,
        "umulhi" | "umul64hi" => |[x, y, ..], bits| high_product(x, y, bits),
        "mul24" => |[x, y, ..], _| signed(x, 24) * signed(y, 24),
        "byte_perm" => |[x, y, selectors, _], _| {
            let bytes = (y << 32 | unsigned(x, 32) as i64).to_le_bytes();
            let selected = [0, 4, 8, 12].map(|shift| bytes[(selectors >> shift & 7) as usize]);
            i32::from_le_bytes(selected).into()
        },
        _ => return None,
    })
}

/// It is exactly 0 at each integer.
fn sin_pi(x: f64) -> f64 {
    let whole = x.round();
    ((x - whole) * PI).sin() * if whole % 2.0 == 0.0 { 1.0 } else { -1.0 }
}

/// The library gives finite values at the ends of the domain, and outside it.
fn inverse_erfc(x: f64) -> f64 {
    match x {
        0.0 => f64::INFINITY,
        1.0 => 0.0,
        2.0 => f64::NEG_INFINITY,
        0.0..2.0 => puruspe::inverfc(x),
        _ => f64::NAN,
    }
}
