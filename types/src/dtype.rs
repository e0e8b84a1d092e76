use std::fmt;
use std::sync::Arc;

use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use num_complex::Complex;

/// A type that tensors can hold. There is exactly one for each [`DType`].
///
/// ```
/// use jagcheck_types::{DType, Element};
///
/// assert_eq!(i16::DTYPE, DType::Int16);
/// assert_eq!(i16::as_bytes(&[1, -1]), Some(&[1, 0, 255, 255][..]));
/// ```
pub trait Element:
    Sealed + Clone + Default + fmt::Debug + PartialEq + Send + Sync + 'static
{
    /// The name of this type at run time.
    const DTYPE: DType;

    /// The little-endian bytes of `values`, or `None` for strings, which have no fixed width.
    fn as_bytes(values: &[Self]) -> Option<&[u8]>;

    /// Reads one element from its little-endian bytes, if they are one.
    fn from_bytes(bytes: &[u8]) -> Option<Self>;
}

/// Kernels rely on knowing every element type, so other crates cannot add one.
pub trait Sealed {}

macro_rules! dtypes {
    ($($variant:ident $name:literal $(: $fixed_width:ty)?,)*) => {
        /// The element type of a tensor. It parses from and prints as NumPy's name.
        ///
        /// ```
        /// use jagcheck_types::DType;
        ///
        /// assert_eq!("bfloat16".parse(), Ok(DType::BFloat16));
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl DType {
            pub(crate) const WITH_FLOAT8: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        $($(
            impl Sealed for $fixed_width {}

            impl Element for $fixed_width {
                const DTYPE: DType = DType::$variant;

                fn as_bytes(values: &[Self]) -> Option<&[u8]> {
                    Some(bytemuck::cast_slice(values))
                }

                fn from_bytes(bytes: &[u8]) -> Option<Self> {
                    bytemuck::checked::try_pod_read_unaligned(bytes).ok()
                }
            }
        )?)*
    };
}

dtypes! {
    Bool "bool": bool,
    Int8 "int8": i8,
    Int16 "int16": i16,
    Int32 "int32": i32,
    Int64 "int64": i64,
    UInt8 "uint8": u8,
    UInt16 "uint16": u16,
    UInt32 "uint32": u32,
    UInt64 "uint64": u64,
    Float16 "float16": f16,
    BFloat16 "bfloat16": bf16,
    Float32 "float32": f32,
    Float64 "float64": f64,
    Complex64 "complex64": Complex<f32>,
    Complex128 "complex128": Complex<f64>,
    String "string",
    Float8E4M3Fn "float8_e4m3fn": F8E4M3,
    Float8E5M2 "float8_e5m2": F8E5M2,
}

impl DType {
    /// Every dtype but [`Self::FLOAT8`].
    pub const ALL: &[Self] = Self::WITH_FLOAT8.split_at(Self::WITH_FLOAT8.len() - 2).0;

    /// The floats of 8 bits. No built-in op computes in them, and no target gets them unasked.
    pub const FLOAT8: &[Self] = &[Self::Float8E4M3Fn, Self::Float8E5M2];

    /// Whether it is one of [`Self::FLOAT8`].
    pub fn is_float8(self) -> bool {
        Self::FLOAT8.contains(&self)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Evaluates an expression with a type alias bound to the [`Element`] of a [`DType`].
///
/// ```
/// use jagcheck_types::{DType, with_element};
///
/// assert_eq!(with_element!(DType::Complex64, T => size_of::<T>()), 8);
/// ```
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $alias:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $alias, $body;
            Bool bool, Int8 i8, Int16 i16, Int32 i32, Int64 i64,
            UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64,
            Float16 $crate::f16, BFloat16 $crate::bf16, Float32 f32, Float64 f64,
            Complex64 $crate::Complex<f32>, Complex128 $crate::Complex<f64>,
            String $crate::ByteString, Float8E4M3Fn $crate::F8E4M3, Float8E5M2 $crate::F8E5M2)
    };
    (@arms $dtype:expr, $alias:ident, $body:expr; $($variant:ident $element:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $alias = $element;
                $body
            })*
            #[allow(unreachable_patterns)]
            _ => unreachable!("every dtype has an arm"),
        }
    };
}

/// An element of dtype `string`: any bytes, shared between clones.
///
/// ```
/// use jagcheck_types::ByteString;
///
/// assert_eq!(&*ByteString::from("hi"), b"hi");
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ByteString(Arc<[u8]>);

impl Sealed for ByteString {}

impl Element for ByteString {
    const DTYPE: DType = DType::String;

    fn as_bytes(_: &[Self]) -> Option<&[u8]> {
        None
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(bytes.into())
    }
}

impl std::ops::Deref for ByteString {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for ByteString {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl From<&str> for ByteString {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl fmt::Debug for ByteString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.escape_ascii())
    }
}
