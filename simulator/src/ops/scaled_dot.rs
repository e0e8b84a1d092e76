//! `tl.dot_scaled`, as a GPU without microscaling runs it: each operand is widened to 16 bits and
//! scaled, and then they are multiplied.

use crate::error::{Error, Result};
use crate::ir::tree::Operation;
use crate::ir::types::{Axis, Element, Format, Shape};
use crate::ops::dot::{Sizes, in_f32};
use crate::ops::function::{Flow, Function};
use crate::tile::bytes::round;
use crate::tile::lanes::{Tile, Values};
use crate::tile::lanewise::{interleave, map, zip};

const E2M1: i64 = 4;
const FP16: i64 = 6;

/// How one side is stored.
struct Side {
    /// With one value to a lane.
    shape: Shape,
    /// The axis along which a byte holds two values.
    packed: Option<Axis>,
    /// Which operand is its scale, and where each bit of that one's index goes in its own.
    scale: Option<(usize, Vec<u32>)>,
}

pub fn decode(operation: &Operation) -> Result<Function> {
    let [.., has_left_scale, has_right_scale] = operation.integers("operandSegmentSizes")?[..]
    else {
        return Err(operation.malformed("no sizes for its operands"));
    };
    let left = Side::of(operation, 0, (has_left_scale == 1).then_some(3))?;
    let right = Side::of(operation, 1, (has_right_scale == 1).then_some(3 + has_left_scale))?;
    let sizes = Sizes::of(operation, [&left.shape, &right.shape])?;
    let types = [operation.integer("a_elem_type")?, operation.integer("b_elem_type")?];
    let format = if types.contains(&FP16) { Format::F16 } else { Format::BF16 };
    let multiply = move |operands: &[&Tile]| {
        let (a, b) = (
            left.widen(operands[0], operands, format)?,
            right.widen(operands[1], operands, format)?,
        );
        in_f32([&a, &b, operands[2]], sizes)
    };
    Ok(Function::variadic(multiply).flowing(Flow::Whole))
}

impl Side {
    fn of(operation: &Operation, side: usize, scale_at: Option<usize>) -> Result<Self> {
        let (stored, names) = (
            operation.operand(side)?,
            [["a_elem_type", "lhs_k_pack"], ["b_elem_type", "rhs_k_pack"]][side],
        );
        let (mut shape, is_packed) = (stored.shape.clone(), operation.integer(names[0])? == E2M1);
        if !is_packed && !matches!(stored.element, Element::Float(_)) {
            return Err(Error::Unsupported("tl.dot_scaled in this format".into()));
        }
        operation.require(shape.rank() >= 2)?;
        let (deep, free) = (shape.rank() - 1 - side, shape.rank() - 2 + side);
        let packed_axis = if operation.attribute(names[1]) == Some("false") { free } else { deep };
        shape.0[packed_axis] += u32::from(is_packed);
        let packed = is_packed.then_some(shape.axis(packed_axis)?);
        let Some(at) = scale_at else { return Ok(Self { shape, packed, scale: None }) };
        // A scale's axes are the batch, the free axis, and then groups along the depth.
        let scale = &operation.operand(at)?.shape;
        let (deep, free, groups) =
            (shape.axis(deep)?, shape.axis(free)?, scale.0.last().copied().unwrap_or(0));
        operation
            .require(groups <= deep.bits && scale.bits() - groups == shape.bits() - deep.bits)?;
        let of_depth = deep.shift + deep.bits - groups..deep.shift + deep.bits;
        let places = of_depth
            .chain(free.shift..free.shift + free.bits)
            .chain(deep.bits + free.bits..shape.bits());
        Ok(Self { scale: Some((at, places.collect())), shape, packed })
    }

    fn widen(&self, stored: &Tile, operands: &[&Tile], format: Format) -> Result<Tile> {
        let values = match self.packed {
            Some(Axis { shift, .. }) => {
                let bytes = stored.move_bits(|bit| bit + u32::from(bit >= shift));
                interleave(
                    shift,
                    &map(&bytes, from_e2m1)?,
                    &map(&bytes, |it: i64| from_e2m1(it >> 4))?,
                )?
            }
            None => stored.clone(),
        };
        let Some((at, places)) = &self.scale else { return Ok(values) };
        let mut scales = operands[*at].move_bits(|bit| places[bit as usize]);
        if matches!(scales.values, Values::Integer(_)) {
            scales = map(&scales, from_e8m0)?;
        }
        round(zip(&values, &scales, |value: f32, scale: f32| value * scale)?, format)
    }
}

fn from_e2m1(nibble: i64) -> f32 {
    let magnitude = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][nibble as usize & 7];
    if nibble & 8 == 0 { magnitude } else { -magnitude }
}

fn from_e8m0(byte: i64) -> f32 {
    match byte as u8 {
        u8::MAX => f32::NAN,
        exponent => libm::ldexpf(1.0, i32::from(exponent) - 127),
    }
}
