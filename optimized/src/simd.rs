//! The few vector operations that the kernels need, once per instruction set.
//!
//! Each set is a type whose constructor checks the processor, so holding a value of it proves
//! that its instructions are safe to run. Kernels are safe code, generic over [`Simd`].

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg_attr(not(target_arch = "x86_64"), path = "simd/no_bf16_dot.rs")]
mod bf16_dot;
mod dispatch;
mod floats;
mod isa;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod prefetch;
mod scalar;
mod stream;
mod vector;

pub(crate) use self::bf16_dot::Bf16Dot;
pub(crate) use self::dispatch::Supported;
pub use self::dispatch::UnsupportedIsa;
pub(crate) use self::floats::{Floats, LaneBytes, MAX_LANES, fill_from, padded};
pub use self::isa::Isa;
pub(crate) use self::prefetch::{
    Fetcher, LEAD_BYTES, LINE_BYTES, prefetch_all, prefetch_far_past, prefetch_past,
};
pub(crate) use self::scalar::Scalar;
pub(crate) use self::stream::Stream;
pub(crate) use self::vector::{Kernel, Lanes, MAX_VECTOR_BYTES, Simd};
