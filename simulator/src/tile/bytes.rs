//! Tiles as the bytes that memory holds. Every pattern of bits comes back as it was, even a NaN's.

use std::borrow::Cow;
use std::sync::LazyLock;

use float8::{F8E4M3, F8E5M2};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::error::Result;
use crate::ir::types::{Element, Format};
use crate::tile::lanes::{Lane, Tile};
use crate::tile::lanewise::{fold, map, map_into};

const F32_MANTISSA_BITS: u32 = 23;

/// `bytes` has one element for each setting of `varies`.
pub fn decode(bytes: &[u8], element: Element, varies: u32) -> Tile {
    fn each<const N: usize, T: Lane>(
        bytes: &[u8],
        varies: u32,
        read: impl Fn([u8; N]) -> T,
    ) -> Tile {
        Tile::build(varies, |values| map_into(values, bytes.as_chunks().0, read))
    }
    match element {
        Element::Integer(1) => each(bytes, varies, |[byte]| byte & 1 == 1),
        Element::Integer(8) => each(bytes, varies, |it| i64::from(i8::from_le_bytes(it))),
        Element::Integer(16) => each(bytes, varies, |it| i64::from(i16::from_le_bytes(it))),
        Element::Integer(32) => each(bytes, varies, |it| i64::from(i32::from_le_bytes(it))),
        Element::Float(format @ (Format::E4M3 | Format::E5M2)) => {
            let table = if format == Format::E4M3 { &*E4M3_VALUES } else { &*E5M2_VALUES };
            each(bytes, varies, |[byte]| table[usize::from(byte)])
        }
        Element::Float(Format::F16) => Tile::build(varies, |values| {
            let aligned = bytemuck::try_cast_slice::<_, f16>(bytes).map(Cow::Borrowed);
            let halves = aligned.unwrap_or_else(|_| bytemuck::pod_collect_to_vec(bytes).into());
            halves.convert_to_f32_slice(values);
            if has_nan(values) {
                for (value, half) in values.iter_mut().zip(&*halves).filter(|it| it.0.is_nan()) {
                    *value = widened_nan(half.to_bits().into(), 16, 10);
                }
            }
        }),
        Element::Float(Format::BF16) => {
            each(bytes, varies, |it| f32::from_bits(u32::from(u16::from_le_bytes(it)) << 16))
        }
        Element::Float(Format::F32) => each(bytes, varies, f32::from_le_bytes),
        Element::Float(Format::F64) => each(bytes, varies, f64::from_le_bytes),
        _ => each(bytes, varies, i64::from_le_bytes),
    }
}

/// Its values must be ones that the element can have.
pub fn encode(tile: &Tile, element: Element) -> Result<Vec<u8>> {
    fn each<const N: usize, T: Lane>(tile: &Tile, write: impl Fn(T) -> [u8; N]) -> Result<Vec<u8>> {
        let values = tile.values()?;
        let mut bytes = vec![0; N * values.len()];
        map_into(bytes.as_chunks_mut().0, values, write);
        Ok(bytes)
    }
    match element {
        Element::Integer(1) => each(tile, |it: bool| [u8::from(it)]),
        Element::Integer(8) => each(tile, |it: i64| (it as i8).to_le_bytes()),
        Element::Integer(16) => each(tile, |it: i64| (it as i16).to_le_bytes()),
        Element::Integer(32) => each(tile, |it: i64| (it as i32).to_le_bytes()),
        Element::Float(Format::E4M3) => each(tile, |it| [F8E4M3::from_f32(it).to_bits()]),
        // It is the upper half of a float16.
        Element::Float(Format::E5M2) => {
            Ok(encode(tile, Element::Float(Format::F16))?.into_iter().skip(1).step_by(2).collect())
        }
        Element::Float(Format::F16) => {
            let values = tile.values()?;
            let mut halves = vec![f16::ZERO; values.len()];
            halves.convert_from_f32_slice(values);
            if has_nan(values) {
                for (half, &value) in halves.iter_mut().zip(values).filter(|it| it.1.is_nan()) {
                    *half = narrowed_nan(value);
                }
            }
            Ok(bytemuck::cast_slice(&halves).into())
        }
        Element::Float(Format::BF16) => {
            each(tile, |it: f32| ((it.to_bits() >> 16) as u16).to_le_bytes())
        }
        Element::Float(Format::F32) => each(tile, f32::to_le_bytes),
        Element::Float(Format::F64) => each(tile, f64::to_le_bytes),
        _ => each(tile, i64::to_le_bytes),
    }
}

/// A uniform tile from the low bytes of a word.
pub fn from_word(word: u64, element: Element) -> Tile {
    decode(&word.to_le_bytes()[..element.width()], element, 0)
}

/// Each value as the nearest of a format. As on a GPU, FP8 saturates, and the others overflow.
pub fn round(tile: Tile, format: Format) -> Result<Tile> {
    match format {
        Format::E4M3 => map(&tile, |it| E4M3_VALUES[usize::from(F8E4M3::from_f32(it).to_bits())]),
        Format::E5M2 => map(&tile, |it| E5M2_VALUES[usize::from(F8E5M2::from_f32(it).to_bits())]),
        Format::F16 => {
            let values = tile.values()?;
            let mut halves = vec![f16::ZERO; values.len()];
            halves.convert_from_f32_slice(values);
            Ok(Tile::build(tile.varies, |rounded| halves.convert_to_f32_slice(rounded)))
        }
        Format::BF16 => map(&tile, |it| bf16::from_f32(it).to_f32()),
        Format::F32 | Format::F64 => Ok(tile),
    }
}

static E4M3_VALUES: LazyLock<[f32; 256]> =
    LazyLock::new(|| byte_values(|byte| F8E4M3::from_bits(byte).to_f32(), 3));
static E5M2_VALUES: LazyLock<[f32; 256]> =
    LazyLock::new(|| byte_values(|byte| F8E5M2::from_bits(byte).to_f32(), 2));

fn byte_values(value_of: impl Fn(u8) -> f32, mantissa_bits: u32) -> [f32; 256] {
    std::array::from_fn(|byte| match value_of(byte as u8) {
        value if value.is_nan() => widened_nan(byte as u32, 8, mantissa_bits),
        value => value,
    })
}

fn has_nan(values: &[f32]) -> bool {
    fold(values, false, |any, value| any | value.is_nan())
}

/// The libraries would make it quiet, or drop its sign and payload.
fn widened_nan(word: u32, bits: u32, mantissa_bits: u32) -> f32 {
    let payload = (word % (1 << mantissa_bits)) << (F32_MANTISSA_BITS - mantissa_bits);
    f32::from_bits(word >> (bits - 1) << 31 | f32::INFINITY.to_bits() | payload)
}

fn narrowed_nan(nan: f32) -> f16 {
    let payload = (nan.to_bits() % (1 << F32_MANTISSA_BITS)) >> (F32_MANTISSA_BITS - 10);
    f16::from_bits((nan.to_bits() >> 31 << 15 | payload) as u16 | f16::INFINITY.to_bits())
}
