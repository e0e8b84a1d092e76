//! Making and cutting tensors of any dtype, and the bit layouts of their special values.

use std::ops::Range;

use jagcheck_reference::arithmetic::{Format, read_floats, write_floats};
use jagcheck_types::{AnyTensor, ByteString, DType, Element, Tensor, with_element, with_view};
use serde_json::value::RawValue;

pub fn count(tensor: &AnyTensor) -> usize {
    tensor.shape().iter().product()
}

/// The bytes of each element.
pub fn elements(tensor: &AnyTensor) -> Box<dyn Iterator<Item = &[u8]> + '_> {
    match tensor.as_bytes() {
        Some(bytes) => Box::new(bytes.chunks(with_element!(tensor.dtype(), T => size_of::<T>()))),
        None => {
            let strings = tensor.view::<ByteString>().into_iter().flat_map(|view| view.data());
            Box::new(strings.map(|string| &**string))
        }
    }
}

/// A tensor whose lanes are the low bits of `lane()`. For strings, each is their decimal text.
pub fn from_lanes(dtype: DType, shape: &[usize], lane: &mut dyn FnMut() -> u64) -> AnyTensor {
    fn element<T: Element>(lane_bytes: usize, lane: &mut dyn FnMut() -> u64) -> Option<T> {
        let bits = match T::DTYPE {
            DType::String => return T::from_bytes(lane().to_string().as_bytes()),
            DType::Bool => u128::from(lane() % 2),
            DType::Complex64 | DType::Complex128 => {
                let [re, im] =
                    [lane(), lane()].map(|part| u128::from(part) % (1 << (8 * lane_bytes)));
                re | im << (8 * lane_bytes)
            }
            _ => lane().into(),
        };
        T::from_bytes(&bits.to_le_bytes()[..size_of::<T>()])
    }
    let (lane_bytes, count) = (BitLayout::of(dtype).lane_bytes, shape.iter().product());
    with_element!(dtype, T => {
        shaped(shape, (0..count).map(|_| element::<T>(lane_bytes, lane).unwrap_or_default()).collect())
    })
}

/// A tensor of numbers, if `bytes` are the little-endian elements of one of this shape.
pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Option<AnyTensor> {
    with_element!(Some(dtype).filter(|&dtype| dtype != DType::String)?, T => {
        let data = bytes.chunks(size_of::<T>()).map(T::from_bytes).collect::<Option<_>>()?;
        Some(Tensor::new(shape, data).ok()?.into())
    })
}

/// The tensor that `json` is, if it is one.
pub fn from_json(json: &RawValue) -> Option<AnyTensor> {
    // Serde would also read a struct from a list of its fields.
    serde_json::from_str(Some(json.get()).filter(|text| text.starts_with('{'))?).ok()
}

/// `first`, `first + 1`, and so on: values that show where they came from.
pub fn counting(dtype: DType, shape: &[usize], first: u64) -> AnyTensor {
    let (format, mut numbers) = (BitLayout::of(dtype), first..);
    from_lanes(dtype, shape, &mut || format.whole(numbers.next().unwrap_or_default()))
}

pub fn zeros(dtype: DType, shape: &[usize]) -> AnyTensor {
    with_element!(dtype, T => shaped(shape, vec![T::default(); shape.iter().product()]))
}

pub fn shaped<T: Element>(shape: &[usize], data: Vec<T>) -> AnyTensor {
    Tensor::new(shape, data).expect("the harness counts the elements it makes").into()
}

/// The elements at these flat positions; zeros for positions past the end.
pub fn gather(
    tensor: &AnyTensor,
    shape: &[usize],
    positions: &mut dyn Iterator<Item = usize>,
) -> AnyTensor {
    with_view!(tensor, view => {
        shaped(shape, positions.map(|at| view.data().get(at).cloned().unwrap_or_default()).collect())
    })
}

/// A tensor full of the scalar `filler`, but for some runs of `tensor`, each with where it is to start.
pub fn scatter(
    tensor: &AnyTensor,
    shape: &[usize],
    runs: &mut dyn Iterator<Item = (Range<usize>, usize)>,
    filler: &AnyTensor,
) -> AnyTensor {
    with_element!(tensor.dtype(), T => {
        let [data, filler] = [tensor, filler].map(|it| it.view::<T>().expect("one dtype").data());
        let mut all = vec![T::clone(&filler[0]); shape.iter().product()];
        runs.for_each(|(run, start)| all[start..][..run.len()].clone_from_slice(&data[run]));
        shaped(shape, all)
    })
}

/// `tensor`, with these runs of its elements as in `other`, which is alike in dtype and shape.
pub fn patched(
    tensor: &AnyTensor,
    other: &AnyTensor,
    runs: &mut dyn Iterator<Item = Range<usize>>,
) -> AnyTensor {
    with_element!(tensor.dtype(), T => {
        let [data, other] = [tensor, other].map(|it| it.view::<T>().expect("one dtype").data());
        let mut all = data.to_vec();
        runs.for_each(|run| all[run.clone()].clone_from_slice(&other[run]));
        shaped(tensor.shape(), all)
    })
}

/// Each element as a tensor of its own.
pub fn scalars(tensor: &AnyTensor) -> impl Iterator<Item = AnyTensor> {
    (0..count(tensor)).map(|at| gather(tensor, &[], &mut (at..=at)))
}

/// The same elements in another shape, cut off or followed by zeros as it needs.
pub fn reshaped(tensor: &AnyTensor, shape: &[usize]) -> AnyTensor {
    gather(tensor, shape, &mut (0..shape.iter().product()))
}

/// The tensor without these indices of `axis`.
pub fn without(tensor: &AnyTensor, axis: usize, removed: Range<usize>) -> AnyTensor {
    take(tensor, axis, &[0..removed.start, removed.end..tensor.shape()[axis]])
}

/// These runs of the indices of `axis`, one after another.
pub fn take(tensor: &AnyTensor, axis: usize, runs: &[Range<usize>]) -> AnyTensor {
    let mut shape = tensor.shape().to_vec();
    shape[axis] = runs.iter().map(Range::len).sum();
    if count(tensor) == 0 {
        return zeros(tensor.dtype(), &shape);
    }
    let inner = shape[axis + 1..].iter().product::<usize>();
    with_view!(tensor, view => {
        let mut data = Vec::with_capacity(shape.iter().product());
        for block in view.data().chunks(tensor.shape()[axis] * inner) {
            runs.iter().for_each(|it| data.extend_from_slice(&block[it.start * inner..it.end * inner]));
        }
        shaped(&shape, data)
    })
}

/// The tensor with the indices of `axis` in the opposite order.
pub fn reversed(tensor: &AnyTensor, axis: usize) -> AnyTensor {
    let runs: Vec<_> = (0..tensor.shape()[axis]).rev().map(|index| index..index + 1).collect();
    take(tensor, axis, &runs)
}

/// The tensor with only these indices of `axis`.
pub fn only(tensor: &AnyTensor, axis: usize, kept: Range<usize>) -> AnyTensor {
    let mut shape = tensor.shape().to_vec();
    let (size, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    shape[axis] = kept.len();
    let (run, total) = (kept.len() * inner, shape.iter().product());
    gather(
        tensor,
        &shape,
        &mut (0..total).map(|at| (at / run * size + kept.start) * inner + at % run),
    )
}

pub fn unravel(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = shape.to_vec();
    for size in index.iter_mut().rev() {
        (position, *size) = (position / *size, position % *size);
    }
    index
}

/// The elements of a tensor of floats, integers or bools.
pub fn numbers_of(tensor: &AnyTensor) -> Vec<f64> {
    match (read_integers(tensor), tensor.view::<bool>()) {
        (Some(integers), _) => integers.into_iter().map(|it| it as f64).collect(),
        (_, Ok(bools)) => bools.data().iter().map(|&it| f64::from(it)).collect(),
        _ => read_floats(tensor),
    }
}

pub fn tensor_of(
    dtype: DType,
    shape: &[usize],
    numbers: impl IntoIterator<Item = f64>,
) -> AnyTensor {
    let mut numbers = numbers.into_iter();
    match Format::of(dtype) {
        Some(_) => write_floats(dtype, shape, numbers),
        None => from_lanes(dtype, shape, &mut || numbers.next().unwrap_or(0.0) as i128 as u64),
    }
}

/// Other numbers, in the dtype and the shape of `tensor`.
pub fn like(tensor: &AnyTensor, numbers: impl IntoIterator<Item = f64>) -> AnyTensor {
    tensor_of(tensor.dtype(), tensor.shape(), numbers)
}

/// The number of elements in one item along the first axis.
pub fn item_size(tensor: &AnyTensor) -> usize {
    count(tensor).checked_div(*tensor.shape().first().unwrap_or(&0)).unwrap_or(0)
}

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
