//! Arithmetic on floats. Each op rounds to its own type, and none is fused with another.
//!
//! An op on a narrow type is done in `f32` and then rounded. For the basic ops that gives the
//! nearest value, since `f32` has more than twice their digits.

use crate::error::Result;
use crate::ir::tree::Operation;
use crate::ir::types::Format;
use crate::ops::function::Function;
use crate::tile::bytes::round;
use crate::tile::lanes::Lane;
use crate::tile::lanewise::{map, zip, zip3};

/// A function of `$operands` that evaluates `$body` with `$float` as the type of their lanes.
macro_rules! in_format {
    ($format:expr, |$operands:pat_param, $float:ident| $body:expr) => {{
        let format = $format;
        if format == Format::F64 {
            type $float = f64;
            Function::new(move |$operands| $body)
        } else {
            type $float = f32;
            Function::new(move |$operands| round($body?, format))
        }
    }};
}

pub fn decode(operation: &Operation, format: Format) -> Result<Option<Function>> {
    // For a result that is a value of the format already, or is no float.
    let unrounded = if format == Format::F64 { format } else { Format::F32 };
    Ok(Some(match operation.name.trim_start_matches("arith.") {
        "addf" => in_format!(format, |[a, b], F| zip(a, b, |a: F, b: F| a + b)),
        "subf" => in_format!(format, |[a, b], F| zip(a, b, |a: F, b: F| a - b)),
        "mulf" => in_format!(format, |[a, b], F| zip(a, b, |a: F, b: F| a * b)),
        "divf" | "tt.precise_divf" | "tt.approx_divf" => {
            in_format!(format, |[a, b], F| zip(a, b, |a: F, b: F| a / b))
        }
        "math.fma" => in_format!(format, |[a, b, c], F| zip3([a, b, c], F::mul_add)),
        "math.sqrt" | "tt.precise_sqrt" => in_format!(format, |[a], F| map(a, F::sqrt)),
        "math.exp" => in_format!(format, |[a], F| map(a, |a| unless_masked(a, F::exp))),
        "math.exp2" => in_format!(format, |[a], F| map(a, |a| unless_masked(a, F::exp2))),
        "negf" => in_format!(unrounded, |[a], F| map(a, |a: F| -a)),
        "math.absf" => in_format!(unrounded, |[a], F| map(a, F::abs)),
        "maxnumf" => in_format!(unrounded, |[a, b], F| zip(a, b, F::max)),
        "minnumf" => in_format!(unrounded, |[a, b], F| zip(a, b, F::min)),
        "maximumf" => in_format!(unrounded, |[a, b], F| {
            zip(a, b, |a: F, b: F| if a.is_nan() || a > b { a } else { b })
        }),
        "minimumf" => in_format!(unrounded, |[a, b], F| {
            zip(a, b, |a: F, b: F| if a.is_nan() || a < b { a } else { b })
        }),
        "tt.clampf" => {
            let keeps_nan = operation.integer("propagateNan")? != 0;
            in_format!(unrounded, |[a, low, high], F| zip3([a, low, high], |a: F, low: F, high| {
                if keeps_nan && a.is_nan() { a } else { a.max(low).min(high) }
            }))
        }
        "cmpf" => {
            let relations = relations(operation)?;
            in_format!(unrounded, |[a, b], F| zip(a, b, |a: F, b: F| compare(a, b, relations)))
        }
        _ => return Ok(None),
    }))
}

/// An exponential. Masked lanes underflow in any format, for which the library takes a slow path.
fn unless_masked<F: Lane + From<f32>>(exponent: F, power: impl Fn(F) -> F) -> F {
    if exponent < (-1100.0).into() { F::default() } else { power(exponent) }
}

/// Whether its predicate holds where a is less than b, equal, greater, or unordered.
fn relations(operation: &Operation) -> Result<[bool; 4]> {
    // They are false; oeq, ogt, oge, olt, ole, one and ord; the same for unordered; and true.
    const RELATIONS: [&str; 16] = [
        "", "=", ">", ">=", "<", "<=", "<>", "<=>", "=?", ">?", ">=?", "<?", "<=?", "<>?", "?",
        "<=>?",
    ];
    let relations = RELATIONS.get(operation.integer("predicate")? as usize);
    let relations = relations.ok_or_else(|| operation.malformed("an unknown predicate"))?;
    Ok(['<', '=', '>', '?'].map(|relation| relations.contains(relation)))
}

fn compare<F: Lane>(a: F, b: F, [less, equal, greater, unordered]: [bool; 4]) -> bool {
    let is_ordered = (a <= b) | (a > b);
    (less & (a < b)) | (equal & (a == b)) | (greater & (a > b)) | (unordered & !is_ordered)
}
