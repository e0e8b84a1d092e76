//! The product of matrices. Each cell adds its terms in order, and products are not rounded.

use half::bf16;
use multiversion::multiversion;

use crate::error::{Error, Result};
use crate::ir::tree::Operation;
use crate::ir::types::{Element, Format, Shape};
use crate::ops::function::{Flow, Function, Hazard};
use crate::ops::integer::wrap;
use crate::tile::bytes::round;
use crate::tile::lanes::{Lane, Tile};
use crate::tile::lanewise::map;

/// The bits of a float32 that a tensor core does not read.
pub const BELOW_TF32: u32 = (1 << 13) - 1;

/// In bits.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub batch: u32,
    pub rows: u32,
    pub columns: u32,
    pub depth: u32,
}

pub fn decode(operation: &Operation) -> Result<Function> {
    let (left, result) = (operation.operand(0)?, operation.result()?);
    let sizes = Sizes::of(operation, [&left.shape, &operation.operand(1)?.shape])?;
    let precision = if left.element == Element::Float(Format::F32) {
        operation.integer("inputPrecision")?
    } else {
        2
    };
    let function = match (result.element, precision) {
        (Element::Integer(bits), _) => Function::new(move |operands| {
            wrap(
                multiply(operands, sizes, |a: i64, b, sum| a.wrapping_mul(b).wrapping_add(sum))?,
                bits,
            )
        }),
        (Element::Float(Format::F64), _) => {
            Function::new(move |it| multiply(it, sizes, f64::mul_add))
        }
        (Element::Float(_), 0) => cutting(sizes, to_tf32).risking(Hazard::Tf32),
        (Element::Float(_), 3) => cutting(sizes, to_two_bfloat16s),
        // tf32x3 and bf16x6 are about as precise as ieee.
        (Element::Float(format), 1 | 2 | 4) => {
            Function::new(move |it| round(in_f32(it, sizes)?, format))
        }
        _ => return Err(Error::Unsupported("a tl.dot of this type or precision".into())),
    };
    let Sizes { rows, columns, depth, .. } = sizes;
    Ok(function.flowing(Flow::Product { rows, columns, depth }))
}

pub fn to_tf32(value: f32) -> f32 {
    f32::from_bits(value.to_bits() & !BELOW_TF32)
}

pub fn in_f32(operands: [&Tile; 3], sizes: Sizes) -> Result<Tile> {
    multiply(operands, sizes, f32::mul_add)
}

impl Sizes {
    /// The third operand and the result are the op's own.
    pub fn of(operation: &Operation, [left, right]: [&Shape; 2]) -> Result<Self> {
        let sums = &operation.result()?.shape;
        let (Some((outer, &[rows, columns])), Some(&depth)) =
            (sums.0.split_last_chunk(), left.0.last())
        else {
            return Err(operation.malformed("an operand that is no matrix"));
        };
        let has_shape = |shape: &Shape, last: [u32; 2]| shape.0[..] == [outer, &last].concat();
        operation.require(has_shape(left, [rows, depth]) && has_shape(right, [depth, columns]))?;
        operation.require(operation.operand(2)?.shape == *sums)?;
        Ok(Self { batch: outer.iter().sum(), rows, columns, depth })
    }
}

fn cutting(sizes: Sizes, cut: impl Fn(f32) -> f32 + Copy + Send + Sync + 'static) -> Function {
    Function::new(move |[a, b, sums]| in_f32([&map(a, cut)?, &map(b, cut)?, sums], sizes))
}

fn to_two_bfloat16s(value: f32) -> f32 {
    let high = bf16::from_f32(value).to_f32();
    if high.is_finite() { high + bf16::from_f32(value - high).to_f32() } else { value }
}

fn multiply<T: Lane>(
    [a, b, sums]: [&Tile; 3],
    Sizes { batch, rows, columns, depth }: Sizes,
    add_product: impl Fn(T, T, T) -> T + Copy,
) -> Result<Tile> {
    let [a_bits, b_bits, sum_bits] = [rows + depth, depth + columns, rows + columns];
    let all = |bits: u32| (1 << (batch + bits)) - 1;
    let (a, b, sums) = (a.expand(all(a_bits)), b.expand(all(b_bits)), sums.expand(all(sum_bits)));
    let (a, b, before) = (a.values()?, b.values()?, sums.values()?);
    Ok(Tile::build(all(sum_bits), |sums| {
        let factors = a.chunks_exact(1 << a_bits).zip(b.chunks_exact(1 << b_bits));
        let operands = factors.zip(before.chunks_exact(1 << sum_bits));
        for (sums, ((a, b), before)) in sums.chunks_exact_mut(1 << sum_bits).zip(operands) {
            let (operands, width) = ([a, b, before], 1 << columns);
            // Four rows of sixteen sums fill half of AVX2's registers.
            match (rows, columns) {
                (2.., 4..) => accumulate::<T, _, 4, 16>(sums, operands, width, add_product),
                (_, 3..) => accumulate::<T, _, 1, 8>(sums, operands, width, add_product),
                _ => accumulate::<T, _, 1, 1>(sums, operands, width, add_product),
            }
        }
    }))
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn accumulate<T: Lane, F: Fn(T, T, T) -> T, const ROWS: usize, const COLUMNS: usize>(
    sums: &mut [T],
    operands: [&[T]; 3],
    columns: usize,
    add_product: F,
) {
    let [a, b, before] = operands;
    let (depth, blocks) = (b.len() / columns, columns / COLUMNS);
    let [b, before] = [b, before].map(|matrix| matrix.as_chunks::<COLUMNS>().0);
    let sums = sums.as_chunks_mut::<COLUMNS>().0.chunks_exact_mut(ROWS * blocks);
    for ((sums, before), a) in
        sums.zip(before.chunks_exact(ROWS * blocks)).zip(a.chunks_exact(ROWS * depth))
    {
        let a: [&[T]; ROWS] = std::array::from_fn(|row| &a[row * depth..][..depth]);
        for block in 0..blocks {
            let mut held: [_; ROWS] = std::array::from_fn(|row| before[row * blocks + block]);
            for term in 0..depth {
                let right = &b[term * blocks + block];
                for row in 0..ROWS {
                    for column in 0..COLUMNS {
                        held[row][column] =
                            add_product(a[row][term], right[column], held[row][column]);
                    }
                }
            }
            for row in 0..ROWS {
                sums[row * blocks + block] = held[row];
            }
        }
    }
}
