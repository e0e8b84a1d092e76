//! Floating-point formats: what each holds, and what rounding to it can lose.

use std::f64::consts::LN_2;

use jagcheck_types::{AnyTensor, DType, Element, F8E4M3, F8E5M2, Tensor, bf16, f16};
use ndarray::{Array, Dimension, IntoDimension};

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    /// The gap between 1 and the next number.
    pub epsilon: f64,
    /// Smaller numbers are subnormal, and a kernel may flush them to 0.
    pub least_normal: f64,
    /// The largest finite number.
    pub largest: f64,
}

impl Format {
    /// Stands for a rounding that does not happen.
    pub(super) const EXACT: Self = Self { epsilon: 0.0, least_normal: 0.0, largest: f64::MAX };

    /// The operands of a tensor core's float32 product.
    pub const TF32: Self = Self { epsilon: 1.0 / 1024.0, ..Self::FLOAT32 };

    pub(super) const FLOAT32: Self = Self {
        epsilon: f32::EPSILON as f64,
        least_normal: f32::MIN_POSITIVE as f64,
        largest: f32::MAX as f64,
    };

    /// The format of a dtype, if it is a real float.
    pub fn of(dtype: DType) -> Option<Self> {
        let [epsilon, least_normal, largest] = match dtype {
            DType::Float8E4M3Fn => [1.0 / 8.0, 1.0 / 64.0, 448.0],
            DType::Float8E5M2 => [1.0 / 4.0, 1.0 / 16_384.0, 57_344.0],
            DType::Float16 => [f16::EPSILON, f16::MIN_POSITIVE, f16::MAX].map(f16::to_f64_const),
            DType::BFloat16 => [bf16::EPSILON, bf16::MIN_POSITIVE, bf16::MAX].map(f64::from),
            DType::Float32 => return Some(Self::FLOAT32),
            DType::Float64 => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
            _ => return None,
        };
        Some(Self { epsilon, least_normal, largest })
    }

    /// The nearest number of this format, with ties to even. The `half` crate rounds twice.
    pub fn round(self, number: f64) -> f64 {
        if !number.is_finite() || self.holds(number) {
            return number;
        }
        let gap = self.gap_at(number);
        let rounded = (number / gap).round_ties_even() * gap;
        if rounded.abs() > self.largest { f64::INFINITY.copysign(number) } else { rounded }
    }

    /// The distance between this format's numbers, around a finite number.
    pub fn gap_at(self, number: f64) -> f64 {
        let power_of_two = f64::from_bits(number.to_bits() & f64::INFINITY.to_bits());
        power_of_two.max(self.least_normal) * self.epsilon
    }

    /// Whether it has fewer bits than float32.
    pub fn is_narrow(self) -> bool {
        self.epsilon > Self::FLOAT32.epsilon
    }

    /// The mean square of a rounding's relative error, over numbers whose logarithms are spread evenly.
    pub fn relative_variance(self) -> f64 {
        self.epsilon.powi(2) / (32.0 * LN_2)
    }

    /// The mean square of the error in rounding numbers of about this size, or in flushing them.
    pub fn variance_at(self, number: f64) -> f64 {
        let share = if number.abs() < self.least_normal { 1.0 } else { self.relative_variance() };
        share * number.powi(2)
    }

    /// Whether the number is 0, or a normal number of this format.
    pub(super) fn holds(self, number: f64) -> bool {
        let spare_bits = (self.epsilon / f64::EPSILON) as u64;
        let in_range = number == 0.0 || (self.least_normal..=self.largest).contains(&number.abs());
        in_range && number.to_bits() & spare_bits.saturating_sub(1) == 0
    }

    /// Every whole number up to this one is in the format.
    pub fn largest_whole(self) -> f64 {
        2.0 / self.epsilon
    }

    /// The most that flushing takes from a number whose size is between `least` and `most`.
    pub(super) fn underflow(self, least: f64, most: f64) -> f64 {
        if least < self.least_normal { most.min(self.least_normal) } else { 0.0 }
    }
}

/// The elements of a tensor of floats. Any other tensor has none.
pub fn read_floats(tensor: &AnyTensor) -> Vec<f64> {
    fn widen<T: Element + Copy>(tensor: &AnyTensor, widen: impl Fn(T) -> f64) -> Vec<f64> {
        tensor.view::<T>().map_or(Vec::new(), |it| it.data().iter().map(|&x| widen(x)).collect())
    }
    match tensor.dtype() {
        DType::Float8E4M3Fn => widen(tensor, |x: F8E4M3| x.to_f64()),
        DType::Float8E5M2 => widen(tensor, |x: F8E5M2| x.to_f64()),
        DType::Float16 => widen::<f16>(tensor, f64::from),
        DType::BFloat16 => widen::<bf16>(tensor, f64::from),
        DType::Float32 => widen::<f32>(tensor, f64::from),
        _ => widen::<f64>(tensor, f64::from),
    }
}

/// [`read_floats`] as something that takes an index.
pub(super) fn float_array<D: Dimension>(
    tensor: &AnyTensor,
    shape: impl IntoDimension<Dim = D>,
) -> Array<f64, D> {
    Array::from_shape_vec(shape, read_floats(tensor)).expect("a tensor fits its shape")
}

/// The tensor of the floats nearest to `numbers`. `float8_e4m3fn` has no infinity, and saturates.
///
/// # Panics
/// If the dtype is no float, or the numbers do not fill the shape.
pub fn write_floats(
    dtype: DType,
    shape: &[usize],
    numbers: impl Iterator<Item = f64>,
) -> AnyTensor {
    fn collect<T: Element>(shape: &[usize], elements: impl Iterator<Item = T>) -> AnyTensor {
        Tensor::new(shape, elements.collect()).expect("the numbers fill the shape").into()
    }
    let format = Format::of(dtype).expect("the dtype is a float");
    let rounded = numbers.map(|number| format.round(number));
    match dtype {
        DType::Float8E4M3Fn => collect(shape, rounded.map(F8E4M3::from_f64)),
        // It is the upper half of a float16. The library's own conversion would lose an infinity.
        DType::Float8E5M2 => {
            collect(shape, rounded.map(|it| F8E5M2::from_bits(f16::from_f64(it).to_be_bytes()[0])))
        }
        DType::Float16 => collect(shape, rounded.map(f16::from_f64)),
        DType::BFloat16 => collect(shape, rounded.map(bf16::from_f64)),
        DType::Float32 => collect(shape, rounded.map(|number| number as f32)),
        _ => collect(shape, rounded),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_with_the_conversions_from_float32() {
        let [half, brain] = [DType::Float16, DType::BFloat16].map(|it| Format::of(it).unwrap());
        // Every tie of both formats is a multiple of 2^12 in these bits.
        let ties = (0..1_u32 << 20).map(|high_bits| high_bits << 12);
        let near_ties = ties.flat_map(|bits| [bits, bits + 1, bits + 0xfff]).map(f32::from_bits);
        for number in near_ties.filter(|number| !number.is_nan()) {
            assert_eq!(half.round(number.into()), f16::from_f32(number).to_f64(), "{number:e}");
            assert_eq!(brain.round(number.into()), bf16::from_f32(number).to_f64(), "{number:e}");
        }
    }

    #[test]
    fn rounding_to_8_bits_agrees_with_the_library_and_keeps_each_of_their_numbers() {
        let library: [fn(f64) -> f64; 2] =
            [|it| F8E4M3::from_f64(it).to_f64(), |it| F8E5M2::from_f64(it).to_f64()];
        for (&dtype, round) in DType::FLOAT8.iter().zip(library) {
            let halves = (0..=u16::MAX).map(|bits| f16::from_bits(bits).to_f64());
            let held: Vec<_> =
                halves.filter(|it| it.abs() <= Format::of(dtype).unwrap().largest).collect();
            let stored = read_floats(&write_floats(dtype, &[held.len()], held.iter().copied()));
            assert_eq!(stored, Vec::from_iter(held.into_iter().map(round)));
        }
        let beyond = |dtype| read_floats(&write_floats(dtype, &[], [-1e9].into_iter()))[0];
        assert_eq!([DType::Float8E4M3Fn, DType::Float8E5M2].map(beyond), [-448.0, -f64::INFINITY]);
    }

    #[test]
    fn a_number_just_past_a_tie_is_rounded_once() {
        let half = Format::of(DType::Float16).unwrap();
        assert_eq!(half.round(2049.0), 2048.0);
        assert_eq!(half.round(2049.0_f64.next_up()), 2050.0);
    }
}
