//! How a dtype is read by the kernels, which are compiled only for each type of accumulator.

use jagcheck_types::DType::{self, *};
use jagcheck_types::Reduction;

/// The type of number that a kernel computes with.
#[derive(Clone, Copy)]
pub struct Accumulator {
    /// How its kernels' names end.
    pub name: &'static str,
    pub bytes: usize,
}

/// As in `cuda/arithmetic/operands.cuh`.
#[derive(Clone, Copy)]
#[repr(u64)]
enum Kind {
    Plain,
    Byte,
    Short,
    Float16,
    BFloat16,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Format {
    kind: Kind,
    flipped: u64,
}

/// A float or an integer, as the kernels see it.
#[derive(Clone, Copy)]
pub struct Lane {
    pub accumulator: Accumulator,
    pub bytes: usize,
    dtype: DType,
    kind: Kind,
}

impl Lane {
    /// `dtype` must be that of a float or an integer.
    pub fn of(dtype: DType) -> Self {
        let (kind, bytes, name) = match dtype {
            Int8 | UInt8 => (Kind::Byte, 1, "u32"),
            Int16 | UInt16 => (Kind::Short, 2, "u32"),
            Int32 | UInt32 => (Kind::Plain, 4, "u32"),
            Int64 | UInt64 => (Kind::Plain, 8, "u64"),
            Float16 => (Kind::Float16, 2, "f32"),
            BFloat16 => (Kind::BFloat16, 2, "f32"),
            Float32 => (Kind::Plain, 4, "f32"),
            Float64 => (Kind::Plain, 8, "f64"),
            _ => unreachable!("{dtype} was refused"),
        };
        Self { accumulator: Accumulator { name, bytes: bytes.max(4) }, bytes, dtype, kind }
    }

    /// The kernels know only the maximum of floats and of unsigned integers. Flipping the sign bit
    /// orders signed integers as unsigned ones, and negating reverses the order.
    pub fn format(self, reduction: Option<Reduction>) -> Format {
        let sign = 1 << (8 * self.bytes - 1);
        let (to_unsigned, negation) = match self.dtype {
            Int8 | Int16 | Int32 | Int64 => (sign, u64::MAX),
            UInt8 | UInt16 | UInt32 | UInt64 => (0, u64::MAX),
            _ => (0, sign),
        };
        let flipped = match reduction {
            Some(Reduction::Max) => to_unsigned,
            Some(Reduction::Min) => to_unsigned ^ negation,
            _ => 0,
        };
        Format { kind: self.kind, flipped }
    }
}
