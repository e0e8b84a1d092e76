//! Tensor descriptors. An access through one becomes an access through a tile of pointers and a mask.

use crate::error::{Fault, Result, malformed};
use crate::ir::tree::Operation;
use crate::ir::types::{Axis, Element, Shape};
use crate::ops::convert::word_of;
use crate::ops::dot::{BELOW_TF32, to_tf32};
use crate::ops::function::{Flow, Function};
use crate::tile::bytes::from_word;
use crate::tile::lanes::Tile;
use crate::tile::lanewise::{map, zip};

/// The tensor memory accelerator needs this of the base, of each stride, and of a block's start.
const ALIGNMENT: i64 = 16;
const MOST_RANK: usize = 5;
const PAD_WITH_NAN: i64 = 2;

/// Sizes and strides count elements.
pub struct Descriptor<'a> {
    pub base: i64,
    pub pads_with_nan: bool,
    pub rounds_to_tf32: bool,
    pub shape: &'a [i64],
    pub strides: &'a [i64],
}

impl<'a> Descriptor<'a> {
    /// As a tile of 16 integers, so that it can go wherever a value does.
    pub fn pack(&self, width: usize) -> Result<Tile> {
        let Self { base, pads_with_nan, rounds_to_tf32, shape, strides } = *self;
        if !(1..=MOST_RANK).contains(&shape.len()) || strides.len() != shape.len() {
            return Err(malformed("a descriptor must have from 1 to 5 sizes, each with a stride"));
        }
        require_aligned("base", base)?;
        for stride in &strides[..strides.len() - 1] {
            require_aligned("stride", stride.wrapping_mul(width as i64))?;
        }
        let head = [base, pads_with_nan.into(), rounds_to_tf32.into(), shape.len() as i64];
        let fields = [&head, shape, strides].concat();
        Ok(Tile::from_fn(15, |at| fields.get(at).copied().unwrap_or(0)))
    }

    fn unpack(tile: &'a Tile) -> Result<Self> {
        match tile.values::<i64>()? {
            &[base, pads, rounds, rank @ 1..=5, ref rest @ ..] if rest.len() == 12 => {
                let (shape, strides) = rest[..2 * rank as usize].split_at(rank as usize);
                Ok(Self {
                    base,
                    pads_with_nan: pads == 1,
                    rounds_to_tf32: rounds == 1,
                    shape,
                    strides,
                })
            }
            _ => Err(malformed("a descriptor was never made")),
        }
    }
}

pub fn make(operation: &Operation) -> Result<Function> {
    let (width, pads_with_nan) =
        (width_of(operation.result()?.element)?, operation.integer("padding") == Ok(PAD_WITH_NAN));
    operation.operand(0)?;
    let make = move |operands: &[&Tile]| {
        let fields = operands.iter().map(|it| it.first()).collect::<Result<Vec<i64>>>()?;
        let (shape, strides) = fields[1..].split_at(fields.len() / 2);
        Descriptor { base: fields[0], pads_with_nan, rounds_to_tf32: false, shape, strides }
            .pack(width)
    };
    Ok(Function::variadic(make).flowing(Flow::Whole))
}

/// The functions that give the pointers and the mask of a block. Each takes the descriptor, and then
/// where the block starts on each axis. For a gather or a scatter, the first of those is a tile of rows.
pub fn block(descriptor: Element, shape: &Shape, starts: &[&Shape]) -> Result<[Function; 2]> {
    let width = width_of(descriptor)? as i64;
    // A block may lack leading axes of size 1.
    let mut axes: Vec<_> =
        shape.axes().rev().chain(std::iter::repeat(Axis::default())).take(starts.len()).collect();
    axes.reverse();
    if axes.is_empty()
        || axes
            .iter()
            .zip(starts)
            .any(|(axis, start)| start.rank() > 0 && start.bits() != axis.bits)
    {
        return Err(malformed("the indices of a block do not fit it"));
    }
    let axes: Vec<_> = axes.into_iter().zip(starts.iter().map(|start| start.rank() > 0)).collect();
    let of_mask = axes.clone();
    let pointers = move |operands: &[&Tile]| {
        let descriptor = Descriptor::unpack(operands[0])?;
        require_aligned("block", operands[axes.len()].first::<i64>()?.wrapping_mul(width))?;
        let mut pointers = Tile::uniform(descriptor.base);
        for ((&axis, start), stride) in axes.iter().zip(&operands[1..]).zip(descriptor.strides) {
            let offsets = map(&positions(axis, start)?, |it: i64| {
                it.wrapping_mul(stride.wrapping_mul(width))
            })?;
            pointers = zip(&pointers, &offsets, i64::wrapping_add)?;
        }
        Ok(pointers)
    };
    let mask = move |operands: &[&Tile]| {
        let mut mask = Tile::uniform(true);
        for ((&axis, start), &size) in
            of_mask.iter().zip(&operands[1..]).zip(Descriptor::unpack(operands[0])?.shape)
        {
            let is_inside = map(&positions(axis, start)?, |it: i64| (0..size).contains(&it))?;
            mask = zip(&mask, &is_inside, |a: bool, b: bool| a & b)?;
        }
        Ok(mask)
    };
    Ok([
        Function::variadic(pointers).flowing(Flow::Whole),
        Function::variadic(mask).flowing(Flow::Whole),
    ])
}

/// From the descriptor to what a load gives outside the tensor.
pub fn padding(element: Element) -> Result<Function> {
    let nan = if let Element::Float(format) = element { word_of(f64::NAN, format)? } else { 0 };
    let padding = move |[descriptor]: [&Tile; 1]| {
        Ok(from_word(if Descriptor::unpack(descriptor)?.pads_with_nan { nan } else { 0 }, element))
    };
    Ok(Function::new(padding).flowing(Flow::Whole))
}

/// From the descriptor and a block that was loaded through it, to the result.
pub fn rounding() -> Function {
    let nearest = |value: f32| {
        let to_even = BELOW_TF32 / 2 + (value.to_bits() >> BELOW_TF32.count_ones() & 1);
        if value.is_finite() { to_tf32(f32::from_bits(value.to_bits() + to_even)) } else { value }
    };
    Function::new(move |[descriptor, block]| match Descriptor::unpack(descriptor)?.rounds_to_tf32 {
        true => map(block, nearest),
        false => Ok(block.clone()),
    })
}

fn positions((axis, is_listed): (Axis, bool), start: &Tile) -> Result<Tile> {
    if is_listed {
        return Ok(start.move_bits(|bit| bit + axis.shift));
    }
    let start: i64 = start.first()?;
    Ok(Tile::from_fn(axis.mask(), |at| start.wrapping_add(at as i64)))
}

fn width_of(descriptor: Element) -> Result<usize> {
    match descriptor {
        Element::Descriptor { width, .. } => Ok(width),
        _ => Err(malformed("an op lacks its descriptor")),
    }
}

fn require_aligned(what: &str, bytes: i64) -> Result<()> {
    match bytes.rem_euclid(ALIGNMENT) {
        0 => Ok(()),
        off => Err(Fault::StrayAccess.with(format!(
            "a misaligned access: a descriptor's {what} is {off} bytes past a multiple of {ALIGNMENT}"
        ))),
    }
}
