//! The elements of tensors.

use jagcheck_types::{AnyTensor, ByteString, DType};

use super::Source;
use crate::format::Format;
use crate::tensors::{self, counting, from_lanes, shaped};

impl Source<'_> {
    pub fn dtype(&mut self) -> DType {
        self.pick(DType::ALL)
    }

    pub fn numeric_dtype(&mut self) -> DType {
        self.pick(&DType::ALL[1..DType::ALL.len() - 1])
    }

    pub fn dtype_other_than(&mut self, dtype: DType) -> DType {
        let others: Vec<_> = DType::ALL.iter().copied().filter(|&other| other != dtype).collect();
        self.pick(&others)
    }

    /// The sizes of a few short axes.
    pub fn short_axes(&mut self, most: usize) -> Vec<usize> {
        let rank = self.within(0..=if self.is_crowded() { most.min(1) } else { most });
        let mut sizes: Vec<usize> = (0..rank).map(|_| self.short(3)).collect();
        // Axes of size 1 cost nothing, and take the rank past what fits on the stack.
        if !self.is_crowded() && self.one_in(32) {
            let at = self.within(0..=rank);
            sizes.splice(at..at, vec![1; self.within(4..=9)]);
        }
        sizes
    }

    pub fn tensor(&mut self, dtype: DType, shape: &[usize]) -> AnyTensor {
        let (style, mut bulk, format) = (self.below(6), self.bulk(), Format::of(dtype));
        if dtype == DType::String && style > 1 {
            return shaped(shape, (0..shape.iter().product()).map(|_| string(&mut bulk)).collect());
        }
        match style {
            0 => counting(dtype, shape, bulk.u64(1..100)),
            1 => from_lanes(dtype, shape, &mut || bulk.u64(..)),
            2 | 3 => from_lanes(dtype, shape, &mut || everyday(format, &mut bulk)),
            4 => from_lanes(dtype, shape, &mut || special(format, &mut bulk)),
            _ => from_lanes(dtype, shape, &mut || match bulk.u8(..4) {
                0 => special(format, &mut bulk),
                _ => everyday(format, &mut bulk),
            }),
        }
    }

    /// Padding. Zero, and one value throughout, are what users give and kernels special-case.
    pub fn filler(&mut self, dtype: DType, shape: &[usize]) -> AnyTensor {
        match self.below(6) {
            0 => tensors::zeros(dtype, shape),
            1 => from_lanes(dtype, shape, &mut || u64::MAX),
            _ => self.tensor(dtype, shape),
        }
    }
}

/// Floats of similar size with every mantissa bit in use, so that sums round and order matters.
fn everyday(format: Format, bulk: &mut fastrand::Rng) -> u64 {
    if format.mantissa_bits.is_none() {
        return bulk.u64(..) >> bulk.u32(..64);
    }
    let near_one = format.one() - 3 * format.min_normal() + bulk.u64(..8 * format.min_normal());
    near_one | if bulk.bool() { format.sign() } else { 0 }
}

fn special(format: Format, bulk: &mut fastrand::Rng) -> u64 {
    let (sign, infinity, min_normal) = (format.sign(), format.infinity(), format.min_normal());
    let Some(mantissa_bits) = format.mantissa_bits else {
        let integers =
            [0, 1, u64::MAX, sign, sign - 1, (1 << 53) + 1, (1 << 24) + 1, 1 << 31, 1 << 32];
        return integers[bulk.usize(..integers.len())];
    };
    let half_a_step_of_one = format.one() - u64::from(mantissa_bits + 1) * min_normal;
    let magnitudes = [
        0,
        0,
        1,
        bulk.u64(1..min_normal),
        min_normal - 1,
        min_normal,
        format.one(),
        format.one() + 1,
        half_a_step_of_one,
        infinity - 1,
        infinity,
        infinity + 1,
        infinity + bulk.u64(1..min_normal),
    ];
    magnitudes[bulk.usize(..magnitudes.len())] | if bulk.bool() { sign } else { 0 }
}

fn string(bulk: &mut fastrand::Rng) -> ByteString {
    match bulk.u8(..16) {
        0 | 1 => ByteString::default(),
        2 => b"\xff\0 not text"[..].into(),
        3 => "\"é\\\n😀".into(),
        // Long enough for a length of two bytes on the wire.
        4 => "long ".repeat(bulk.usize(25..28)).as_str().into(),
        _ => bulk.u16(..).to_string().as_str().into(),
    }
}
