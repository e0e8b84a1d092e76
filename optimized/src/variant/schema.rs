//! Where TensorFlow's messages keep what a ragged variant needs.

use jagcheck_types::DType;

// Fields of `TensorProto`.
pub const DTYPE: u32 = 1;
pub const SHAPE: u32 = 2;
pub const CONTENT: u32 = 4;
pub const VARIANTS: u32 = 15;
// Fields of `TensorShapeProto`, and of its `Dim`.
pub const DIM: u32 = 2;
pub const UNKNOWN_RANK: u32 = 3;
pub const SIZE: u32 = 1;
// Fields of `VariantTensorDataProto`.
pub const TYPE_NAME: u32 = 1;
pub const TENSORS: u32 = 3;

pub const VARIANT_DTYPE: i32 = 21;

/// How a typed list stores each number.
#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    Fixed32,
    Fixed64,
    /// A varint whose low 32 bits count. They hold an element that may be narrower, or unsigned.
    Int32 {
        signed: bool,
    },
    UInt32,
    Varint64,
    Bool,
    Bytes,
}

/// How a `TensorProto` holds one dtype.
#[derive(Clone, Copy)]
pub struct Layout {
    pub dtype: DType,
    pub number: i32,
    pub field: u32,
    pub scalar: Scalar,
}

pub const LAYOUTS: [Layout; 16] = {
    const fn layout(dtype: DType, number: i32, field: u32, scalar: Scalar) -> Layout {
        Layout { dtype, number, field, scalar }
    }
    [
        layout(DType::Bool, 10, 11, Scalar::Bool),
        layout(DType::Int8, 6, 7, Scalar::Int32 { signed: true }),
        layout(DType::Int16, 5, 7, Scalar::Int32 { signed: true }),
        layout(DType::Int32, 3, 7, Scalar::Int32 { signed: true }),
        layout(DType::Int64, 9, 10, Scalar::Varint64),
        layout(DType::UInt8, 4, 7, Scalar::Int32 { signed: false }),
        layout(DType::UInt16, 17, 7, Scalar::Int32 { signed: false }),
        layout(DType::UInt32, 22, 16, Scalar::UInt32),
        layout(DType::UInt64, 23, 17, Scalar::Varint64),
        layout(DType::Float16, 19, 13, Scalar::Int32 { signed: false }),
        layout(DType::BFloat16, 14, 13, Scalar::Int32 { signed: false }),
        layout(DType::Float32, 1, 5, Scalar::Fixed32),
        layout(DType::Float64, 2, 6, Scalar::Fixed64),
        layout(DType::Complex64, 8, 9, Scalar::Fixed32),
        layout(DType::Complex128, 18, 12, Scalar::Fixed64),
        layout(DType::String, 7, 8, Scalar::Bytes),
    ]
};

/// Widens the low `width` bytes of `bits`.
pub fn extend(bits: u64, width: usize, signed: bool) -> u64 {
    let unused = 64 - 8 * width;
    if signed { ((bits << unused) as i64 >> unused) as u64 } else { bits << unused >> unused }
}
