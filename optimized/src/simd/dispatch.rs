//! Choosing an instruction set at run time.

use std::fmt;

use super::isa::Isa;
#[cfg(target_arch = "aarch64")]
use super::neon::Neon;
use super::scalar::Scalar;
use super::vector::{Kernel, Simd};
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512::Avx512};

/// This processor does not have the instruction set that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnsupportedIsa(Isa);

impl fmt::Display for UnsupportedIsa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Isa::Neon => "needs a 64-bit Arm processor",
            Isa::Avx512 => "needs an x86-64 processor with AVX-512 F and BW",
            _ => "needs an x86-64 processor with AVX2, FMA and F16C",
        })
    }
}

impl std::error::Error for UnsupportedIsa {}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum Supported {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
}

impl Supported {
    pub fn new(isa: Isa) -> Result<Self, UnsupportedIsa> {
        let supported = match isa {
            Isa::Scalar => Some(Self::Scalar),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Avx2::new().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Avx512::new().map(Self::Avx512),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => Neon::new().map(Self::Neon),
            _ => None,
        };
        supported.ok_or(UnsupportedIsa(isa))
    }

    pub fn widest() -> Self {
        Isa::ALL.iter().rev().find_map(|&isa| Self::new(isa).ok()).unwrap_or(Self::Scalar)
    }

    pub fn isa(self) -> Isa {
        struct Name;

        impl Kernel for Name {
            type Output = Isa;

            fn run<S: Simd>(self, _: S) -> Isa {
                S::ISA
            }
        }

        self.run(Name)
    }

    /// How many `F` a vector holds. It is a power of two, and says so to spare callers a division.
    #[inline]
    pub fn lanes<F>(self) -> usize {
        1 << (self.vector_bytes() / size_of::<F>()).trailing_zeros()
    }

    #[inline]
    pub fn vector_bytes(self) -> usize {
        match self {
            Self::Scalar => Scalar::BYTES,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => Avx2::BYTES,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => Avx512::BYTES,
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => Neon::BYTES,
        }
    }

    pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self {
            Self::Scalar => Scalar.run(kernel),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.run(kernel),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => simd.run(kernel),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => simd.run(kernel),
        }
    }
}
