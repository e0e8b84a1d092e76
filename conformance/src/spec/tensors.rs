//! Making and cutting tensors of any dtype, for generators, shrinkers and laws.

use std::ops::Range;

use jagcheck_types::{AnyTensor, ByteString, DType, Element, Tensor, with_element, with_view};
use serde_json::value::RawValue;

use crate::model::layout::Layout;
use crate::spec::bits::BitLayout;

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

/// As [`gather`], with the scalar `filler` where there is no position.
pub fn gather_or(
    tensor: &AnyTensor,
    shape: &[usize],
    positions: &mut dyn Iterator<Item = Option<usize>>,
    filler: &AnyTensor,
) -> AnyTensor {
    with_element!(tensor.dtype(), T => {
        let [data, filler] = [tensor, filler].map(|it| it.view::<T>().expect("one dtype").data());
        shaped(shape, positions.map(|at| at.map_or(&filler[0], |at| &data[at])).cloned().collect())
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

/// The tensor with the axis after `axis` and that one in each other's place.
pub fn transposed(tensor: &AnyTensor, axis: usize) -> AnyTensor {
    let mut shape = tensor.shape().to_vec();
    shape.swap(axis, axis + 1);
    let places = Layout::Transposed(axis).strides(&shape).places(&shape);
    gather(tensor, &shape, &mut places.into_iter())
}

/// The tensor with the indices of `axis` in the opposite order.
pub fn reversed(tensor: &AnyTensor, axis: usize) -> AnyTensor {
    let shape = tensor.shape();
    let (size, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let mirror = |at: usize| {
        let index = at / inner % size;
        at - index * inner + (size - 1 - index) * inner
    };
    gather(tensor, shape, &mut (0..count(tensor)).map(mirror))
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
