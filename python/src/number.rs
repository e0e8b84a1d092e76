//! Turning one type of number into another without changing it.
//!
//! NumPy would wrap 300 into uint8, and cut 0.5 short. Here only a float may change, by rounding to
//! a float that is still finite.

use std::fmt;

use jagcheck_optimized::{Complex, DType, bf16, f16, with_element};

#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// Larger values saturate.
    Whole(i128),
    Float {
        real: f64,
        imaginary: f64,
    },
}

impl Number {
    pub fn real(real: f64) -> Self {
        Self::Float { real, imaginary: 0.0 }
    }

    #[inline]
    fn whole(self) -> Option<i128> {
        match self {
            Self::Whole(whole) => Some(whole),
            Self::Float { real, imaginary } => {
                (imaginary == 0.0 && real.fract() == 0.0).then_some(real as i128)
            }
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => write!(f, "{whole}"),
            Self::Float { real, imaginary: 0.0 } => write!(f, "{real:?}"),
            Self::Float { real, imaginary } => write!(f, "({real:?}{imaginary:+?}j)"),
        }
    }
}

/// A type of number, as its bytes in the machine's order.
trait Scalar {
    fn read(bytes: &[u8]) -> Number;
    /// Whether the type holds it. If not, `out` may be anything.
    fn write(number: Number, out: &mut [u8]) -> bool;
}

impl Scalar for bool {
    #[inline]
    fn read(bytes: &[u8]) -> Number {
        Number::Whole((bytes[0] != 0).into())
    }

    #[inline]
    fn write(number: Number, out: &mut [u8]) -> bool {
        u8::write(number, out) && out[0] <= 1
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Scalar for $integer {
            #[inline]
            fn read(bytes: &[u8]) -> Number {
                Number::Whole(bytemuck::pod_read_unaligned::<Self>(bytes).into())
            }

            #[inline]
            fn write(number: Number, out: &mut [u8]) -> bool {
                let whole = number.whole().unwrap_or(i128::MAX);
                out.copy_from_slice(&(whole as Self).to_ne_bytes());
                Self::try_from(whole).is_ok()
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! floats {
    ($($float:ty: $round:expr),*) => {$(
        impl Scalar for $float {
            #[inline]
            fn read(bytes: &[u8]) -> Number {
                Number::real(bytemuck::pod_read_unaligned::<Self>(bytes).into())
            }

            #[inline]
            fn write(number: Number, out: &mut [u8]) -> bool {
                rounds_faithfully(number, |given| {
                    let held: Self = $round(given);
                    out.copy_from_slice(&held.to_ne_bytes());
                    held.into()
                })
            }
        }
    )*};
}
floats!(f16: f16::from_f64, bf16: bf16::from_f64, f32: |it| it as f32, f64: std::convert::identity);

#[inline]
fn rounds_faithfully(number: Number, round: impl FnOnce(f64) -> f64) -> bool {
    match number {
        // Conversions of 128 bits are slow, and float64 has all of these.
        Number::Whole(whole) if whole.unsigned_abs() <= 1 << 53 => {
            round(whole as i64 as f64) == whole as i64 as f64
        }
        Number::Whole(whole) => whole != i128::MAX && round(whole as f64) as i128 == whole,
        Number::Float { real, imaginary } => {
            (imaginary == 0.0) & (round(real).is_finite() == real.is_finite())
        }
    }
}

impl<T: Scalar> Scalar for Complex<T> {
    fn read(bytes: &[u8]) -> Number {
        let (real, imaginary) = bytes.split_at(size_of::<T>());
        match (T::read(real), T::read(imaginary)) {
            (Number::Float { real, .. }, Number::Float { real: imaginary, .. }) => {
                Number::Float { real, imaginary }
            }
            _ => unreachable!("the parts are floats"),
        }
    }

    fn write(number: Number, out: &mut [u8]) -> bool {
        let (first, second) = out.split_at_mut(size_of::<T>());
        let (real, imaginary) = match number {
            Number::Whole(_) => (number, 0.0),
            Number::Float { real, imaginary } => (Number::real(real), imaginary),
        };
        T::write(real, first) && T::write(Number::real(imaginary), second)
    }
}

/// [`with_element`], for a dtype that is not `string`.
macro_rules! with_scalar {
    ($dtype:expr, $alias:ident => $body:expr) => {
        with_element!(@arms $dtype, $alias, $body;
            Bool bool, Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32,
            UInt64 u64, Float16 f16, BFloat16 bf16, Float32 f32, Float64 f64,
            Complex64 Complex<f32>, Complex128 Complex<f64>)
    };
}

/// Writes a number as the bytes of a dtype, and says whether that holds it.
pub type Write = fn(Number, &mut [u8]) -> bool;

pub fn writer(dtype: DType) -> Write {
    with_scalar!(dtype, T => T::write)
}

/// A way to copy elements, which may change their dtype.
#[derive(Clone, Copy)]
pub struct Conversion {
    from_bytes: usize,
    to_bytes: usize,
    convert: fn(&[u8], &mut [u8]) -> Result<(), Number>,
}

impl Conversion {
    pub fn none(item_bytes: usize) -> Self {
        let convert = |from: &[u8], to: &mut [u8]| {
            to.copy_from_slice(from);
            Ok(())
        };
        Self { from_bytes: item_bytes, to_bytes: item_bytes, convert }
    }

    pub fn between(from: DType, to: DType) -> Self {
        with_scalar!(from, F => with_scalar!(to, T => Self {
            from_bytes: size_of::<F>(),
            to_bytes: size_of::<T>(),
            convert: convert::<F, T>,
        }))
    }

    /// Writes the elements in `from` to `out`, from element `first` on, and returns how many they
    /// are. The error is one that does not fit.
    pub fn write(&self, from: &[u8], out: &mut [u8], first: usize) -> Result<usize, Number> {
        let count = from.len() / self.from_bytes.max(1);
        (self.convert)(from, &mut out[first * self.to_bytes..][..count * self.to_bytes])?;
        Ok(count)
    }
}

fn convert<F: Scalar, T: Scalar>(from: &[u8], to: &mut [u8]) -> Result<(), Number> {
    let numbers = from.chunks_exact(size_of::<F>()).map(F::read);
    // A loop with no early exit is vectorized.
    let places = numbers.clone().zip(to.chunks_exact_mut(size_of::<T>()));
    match places.fold(true, |all_fit, (number, place)| all_fit & T::write(number, place)) {
        true => Ok(()),
        false => Err(first_misfit(&mut { numbers }, T::write, &mut to[..size_of::<T>()])),
    }
}

#[cold]
fn first_misfit(
    mut numbers: &mut dyn Iterator<Item = Number>,
    write: Write,
    place: &mut [u8],
) -> Number {
    // Another library's thread may have changed it since.
    (&mut numbers).find(|&number| !write(number, place)).unwrap_or(Number::real(f64::NAN))
}
