use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use num_complex::Complex;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::dtype::{ByteString, Element};

/// An element with a JSON form that keeps every bit.
pub trait JsonElement: Element {
    /// Reads the element from the text of one JSON value, if it is one.
    fn from_json(text: &str) -> Option<Self>;

    /// The value to serialize.
    fn to_json(&self) -> impl Serialize;
}

macro_rules! parsed_as_rust_does {
    ($($element:ty),*) => {$(
        impl JsonElement for $element {
            fn from_json(text: &str) -> Option<Self> {
                text.parse().ok()
            }

            fn to_json(&self) -> impl Serialize {
                self
            }
        }
    )*};
}

parsed_as_rust_does!(bool, i8, i16, i32, i64, u8, u16, u32, u64);

#[derive(Serialize)]
#[serde(untagged)]
enum Float {
    Number(f64),
    Word(&'static str),
    Bits(String),
}

macro_rules! floats {
    ($($float:ty: $bits:ty, nan $nan:literal, $widen:expr, $narrow:expr;)*) => {$(
        impl JsonElement for $float {
            fn from_json(text: &str) -> Option<Self> {
                match text {
                    r#""nan""# => Some(Self::from_bits($nan)),
                    r#""inf""# => Some(f64::INFINITY).map($narrow),
                    r#""-inf""# => Some(f64::NEG_INFINITY).map($narrow),
                    _ => match text.strip_prefix("\"0x").and_then(|rest| rest.strip_suffix('"')) {
                        Some(digits) => <$bits>::from_str_radix(digits, 16).ok().map(Self::from_bits),
                        None => text.parse::<f64>().ok().map($narrow),
                    },
                }
            }

            fn to_json(&self) -> impl Serialize {
                let widen: fn(Self) -> f64 = $widen;
                match widen(*self) {
                    number if number.is_finite() => Float::Number(number),
                    f64::INFINITY => Float::Word("inf"),
                    f64::NEG_INFINITY => Float::Word("-inf"),
                    _ if self.to_bits() == $nan => Float::Word("nan"),
                    _ => Float::Bits(format!("{:#x}", self.to_bits())),
                }
            }
        }
    )*};
}

floats! {
    F8E4M3: u8, nan 0x7f, |it| it.to_f64(), F8E4M3::from_f64;
    F8E5M2: u8, nan 0x7e, |it| it.to_f64(), narrow_to_e5m2;
    f16: u16, nan 0x7e00, f64::from, |wide| f16::from_f32(round_to_odd(wide));
    bf16: u16, nan 0x7fc0, f64::from, |wide| bf16::from_f32(round_to_odd(wide));
    f32: u32, nan 0x7fc0_0000, f64::from, |wide| wide as f32;
    f64: u64, nan 0x7ff8_0000_0000_0000, f64::from, |wide| wide;
}

/// The library would make an infinity the largest finite number.
fn narrow_to_e5m2(wide: f64) -> F8E5M2 {
    F8E5M2::from_bits(F8E5M2::from_f64(wide).to_bits() + u8::from(wide.is_infinite()))
}

/// Narrows so that a second rounding, to 16 bits, gives what rounding once would have.
fn round_to_odd(wide: f64) -> f32 {
    let nearest = wide as f32;
    if f64::from(nearest) == wide {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > wide.abs());
    f32::from_bits(toward_zero | 1)
}

impl<F: JsonElement> JsonElement for Complex<F>
where
    Self: Element,
{
    fn from_json(text: &str) -> Option<Self> {
        let [re, im]: [&RawValue; 2] = serde_json::from_str(text).ok()?;
        Some(Self::new(F::from_json(re.get())?, F::from_json(im.get())?))
    }

    fn to_json(&self) -> impl Serialize {
        (self.re.to_json(), self.im.to_json())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Text {
    Utf8(String),
    Bytes {
        #[serde(with = "hex")]
        hex: Vec<u8>,
    },
}

impl JsonElement for ByteString {
    fn from_json(text: &str) -> Option<Self> {
        Some(match serde_json::from_str(text).ok()? {
            Text::Utf8(text) => text.as_str().into(),
            Text::Bytes { hex } => hex.as_slice().into(),
        })
    }

    fn to_json(&self) -> impl Serialize {
        String::from_utf8(self.to_vec())
            .map_or_else(|invalid| Text::Bytes { hex: invalid.into_bytes() }, Text::Utf8)
    }
}

/// Serializes as a JSON list without building one.
pub(super) struct Elements<'a, T>(pub &'a [T]);

impl<T: JsonElement> Serialize for Elements<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(T::to_json))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip<T: JsonElement>(value: &T) -> T {
        T::from_json(&serde_json::to_string(&value.to_json()).unwrap()).unwrap()
    }

    #[test]
    fn every_16_bit_float_survives() {
        for bits in 0..=u16::MAX {
            assert_eq!(round_trip(&f16::from_bits(bits)).to_bits(), bits);
            assert_eq!(round_trip(&bf16::from_bits(bits)).to_bits(), bits);
        }
    }

    #[test]
    fn every_8_bit_float_survives() {
        for bits in 0..=u8::MAX {
            assert_eq!(round_trip(&F8E4M3::from_bits(bits)).to_bits(), bits);
            assert_eq!(round_trip(&F8E5M2::from_bits(bits)).to_bits(), bits);
        }
    }

    #[test]
    fn a_number_just_past_a_tie_rounds_up() {
        assert_eq!(f16::from_json("1.00048828125"), Some(f16::ONE));
        assert_eq!(f16::from_json("1.00048828125001"), Some(f16::from_bits(0x3c01)));
        assert_eq!(bf16::from_json("-1.00390625000001"), Some(bf16::from_bits(0xbf81)));
        assert_eq!(f16::from_json("1e300"), Some(f16::INFINITY));
    }

    #[test]
    fn integers_are_exact_or_refused() {
        assert_eq!(u64::from_json("18446744073709551615"), Some(u64::MAX));
        assert_eq!(i8::from_json("128"), None);
        assert_eq!(i32::from_json("1.5"), None);
    }

    #[test]
    fn negative_zero_keeps_its_sign() {
        assert!(f32::from_json("-0").unwrap().is_sign_negative());
    }

    #[test]
    fn strings_need_not_be_text() {
        for bytes in [&b"\xff\x00"[..], "é\"\n".as_bytes(), b""] {
            assert_eq!(&*round_trip(&ByteString::from(bytes)), bytes);
        }
    }
}
