//! The bit layout of each dtype, so that one piece of code can make and recognize special values.

use jagcheck_types::{AnyTensor, DType, with_element};

/// A number is one lane, or two if complex. Bools count as integers; strings have no lanes.
#[derive(Clone, Copy)]
pub struct BitLayout {
    pub lane_bytes: usize,
    /// `None` for integers.
    pub mantissa_bits: Option<u32>,
}

impl BitLayout {
    pub fn of(dtype: DType) -> Self {
        let (lane_bytes, mantissa_bits) = match dtype {
            DType::Float16 => (2, Some(10)),
            DType::BFloat16 => (2, Some(7)),
            DType::Float32 | DType::Complex64 => (4, Some(23)),
            DType::Float64 | DType::Complex128 => (8, Some(52)),
            _ => (with_element!(dtype, T => size_of::<T>()).min(8), None),
        };
        Self { lane_bytes, mantissa_bits }
    }

    pub fn lanes(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        let read = |lane: &[u8]| lane.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        bytes.chunks_exact(self.lane_bytes).map(read)
    }

    pub fn sign(self) -> u64 {
        1 << (8 * self.lane_bytes - 1)
    }

    /// The bits of the smallest normal float, which are also one step of the exponent.
    pub fn min_normal(self) -> u64 {
        1 << self.mantissa_bits.unwrap_or(0)
    }

    pub fn infinity(self) -> u64 {
        self.sign() - self.min_normal()
    }

    pub fn one(self) -> u64 {
        self.sign() / 2 - self.min_normal()
    }

    pub fn is_nan(self, lane: u64) -> bool {
        self.mantissa_bits.is_some() && lane & !self.sign() > self.infinity()
    }

    /// The values at which arithmetic, conversion or a test for zero goes wrong.
    pub fn special_lanes(self) -> Vec<u64> {
        let (sign, infinity, min_normal, one) =
            (self.sign(), self.infinity(), self.min_normal(), self.one());
        let Some(mantissa_bits) = self.mantissa_bits else {
            return vec![
                0,
                1,
                u64::MAX,
                sign,
                sign - 1,
                (1 << 53) + 1,
                (1 << 24) + 1,
                1 << 31,
                1 << 32,
            ];
        };
        let half_a_step_of_one = one - u64::from(mantissa_bits + 1) * min_normal;
        let small = [0, 1, min_normal - 1, min_normal, half_a_step_of_one, one, one + 1];
        let large = [infinity - 1, infinity, infinity + 1, infinity + min_normal / 2, sign - 1];
        small.into_iter().chain(large).flat_map(|magnitude| [magnitude, magnitude | sign]).collect()
    }

    /// The bits of a small whole number, or of the float just below it.
    pub fn whole(self, number: u64) -> u64 {
        let Some(mantissa_bits) = self.mantissa_bits.filter(|_| number > 0) else { return number };
        let exponent = number.ilog2();
        let significand = (u128::from(number) << mantissa_bits >> exponent) as u64;
        self.one() + (u64::from(exponent) << mantissa_bits) + significand - self.min_normal()
    }
}

/// Whether the dtype is an integer with a sign.
pub fn is_signed(dtype: DType) -> bool {
    matches!(dtype, DType::Int8 | DType::Int16 | DType::Int32 | DType::Int64)
}

/// `None` for a dtype that is no integer.
pub fn highest_integer(dtype: DType) -> Option<i128> {
    let sign = i128::from(BitLayout::of(dtype).sign());
    match dtype {
        DType::UInt8 | DType::UInt16 | DType::UInt32 | DType::UInt64 => Some(2 * sign - 1),
        _ => is_signed(dtype).then_some(sign - 1),
    }
}

/// The elements of a tensor of any integer dtype.
pub fn read_integers(tensor: &AnyTensor) -> Option<Vec<i128>> {
    let (layout, highest) = (BitLayout::of(tensor.dtype()), highest_integer(tensor.dtype())?);
    let signed = |lane| if lane > highest { lane - 2 * (highest + 1) } else { lane };
    Some(layout.lanes(tensor.as_bytes()?).map(i128::from).map(signed).collect())
}
