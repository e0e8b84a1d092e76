//! A dense tensor as TensorFlow's `TensorProto`.

use std::fmt::Display;

use jagcheck_types::{
    AnyTensor, ByteString, Complex, DType, Element, Error, Result, bf16, f16, with_element,
};
use prost::Message;

use crate::cells::{byte_size, tabulate};

const DTYPE_NUMBERS: [(DType, i32); 16] = [
    (DType::Float32, 1),
    (DType::Float64, 2),
    (DType::Int32, 3),
    (DType::UInt8, 4),
    (DType::Int16, 5),
    (DType::Int8, 6),
    (DType::String, 7),
    (DType::Complex64, 8),
    (DType::Int64, 9),
    (DType::Bool, 10),
    (DType::BFloat16, 14),
    (DType::UInt16, 17),
    (DType::Complex128, 18),
    (DType::Float16, 19),
    (DType::UInt32, 22),
    (DType::UInt64, 23),
];

#[derive(Message)]
pub struct ShapeProto {
    #[prost(message, repeated, tag = "2")]
    dims: Vec<DimProto>,
    #[prost(bool, tag = "3")]
    unknown_rank: bool,
}

#[derive(Message)]
struct DimProto {
    #[prost(int64, tag = "1")]
    size: i64,
}

impl ShapeProto {
    pub fn new(sizes: &[usize]) -> Self {
        let dims = sizes.iter().map(|&size| DimProto { size: size as i64 }).collect();
        Self { dims, unknown_rank: false }
    }

    /// An absent shape is a scalar's.
    pub fn sizes(shape: Option<&Self>) -> Result<Vec<usize>> {
        let Some(shape) = shape else { return Ok(Vec::new()) };
        let sizes = shape.dims.iter().map(|dim| usize::try_from(dim.size).ok());
        let sizes = sizes.collect::<Option<_>>().filter(|_| !shape.unknown_rank);
        sizes.ok_or_else(|| malformed("a shape is not fully known"))
    }
}

#[derive(Message)]
pub struct TensorProto {
    #[prost(int32, tag = "1")]
    dtype: i32,
    #[prost(message, optional, tag = "2")]
    shape: Option<ShapeProto>,
    #[prost(bytes, tag = "4")]
    raw: Vec<u8>,
    #[prost(float, repeated, tag = "5")]
    floats: Vec<f32>,
    #[prost(double, repeated, tag = "6")]
    doubles: Vec<f64>,
    #[prost(int32, repeated, tag = "7")]
    ints: Vec<i32>,
    #[prost(bytes, repeated, tag = "8")]
    strings: Vec<Vec<u8>>,
    #[prost(float, repeated, tag = "9")]
    float_pairs: Vec<f32>,
    #[prost(int64, repeated, tag = "10")]
    int64s: Vec<i64>,
    #[prost(bool, repeated, tag = "11")]
    bools: Vec<bool>,
    #[prost(double, repeated, tag = "12")]
    double_pairs: Vec<f64>,
    #[prost(int32, repeated, tag = "13")]
    half_bits: Vec<i32>,
    #[prost(uint32, repeated, tag = "16")]
    uint32s: Vec<u32>,
    #[prost(uint64, repeated, tag = "17")]
    uint64s: Vec<u64>,
}

impl TensorProto {
    /// Writes the elements into the typed list of their dtype.
    pub fn new(tensor: &AnyTensor) -> Result<Self> {
        fn list<T: Element, U>(tensor: &AnyTensor, convert: fn(T) -> U) -> Result<Vec<U>> {
            Ok(tensor.view::<T>()?.data().iter().cloned().map(convert).collect())
        }
        let dtype = tensor.dtype();
        let unsupported = Error::UnsupportedDType { operation: "encode", dtype };
        let number = DTYPE_NUMBERS.iter().find(|it| it.0 == dtype).ok_or(unsupported.clone())?.1;
        let shape = Some(ShapeProto::new(tensor.shape()));
        let mut proto = Self { dtype: number, shape, ..Self::default() };
        match dtype {
            DType::Float32 => proto.floats = list(tensor, |x| x)?,
            DType::Float64 => proto.doubles = list(tensor, |x| x)?,
            DType::Int8 => proto.ints = list::<i8, _>(tensor, i32::from)?,
            DType::Int16 => proto.ints = list::<i16, _>(tensor, i32::from)?,
            DType::Int32 => proto.ints = list(tensor, |x| x)?,
            DType::UInt8 => proto.ints = list::<u8, _>(tensor, i32::from)?,
            DType::UInt16 => proto.ints = list::<u16, _>(tensor, i32::from)?,
            DType::Int64 => proto.int64s = list(tensor, |x| x)?,
            DType::UInt32 => proto.uint32s = list(tensor, |x| x)?,
            DType::UInt64 => proto.uint64s = list(tensor, |x| x)?,
            DType::Bool => proto.bools = list(tensor, |x| x)?,
            DType::String => proto.strings = list(tensor, |x: ByteString| x.to_vec())?,
            DType::Float16 => proto.half_bits = list(tensor, |x: f16| x.to_bits().into())?,
            DType::BFloat16 => proto.half_bits = list(tensor, |x: bf16| x.to_bits().into())?,
            DType::Complex64 => proto.float_pairs = list(tensor, parts)?.into_flattened(),
            DType::Complex128 => proto.double_pairs = list(tensor, parts)?.into_flattened(),
            _ => return Err(unsupported),
        }
        Ok(proto)
    }

    pub fn rank(&self) -> usize {
        self.shape.as_ref().map_or(0, |shape| shape.dims.len())
    }

    /// What [`Self::read`] would allocate, which a short list can make far more than it holds.
    pub fn byte_size(&self) -> Result<u128> {
        let shape = ShapeProto::sizes(self.shape.as_ref())?;
        with_element!(self.element_type()?, T => byte_size::<T>(&shape))
    }

    pub fn read(&self) -> Result<AnyTensor> {
        let half_bits = self.half_bits.iter().map(|&bits| u16::try_from(bits).ok());
        match self.element_type()? {
            DType::Float32 => self.expand(converted::<_, f32>(&self.floats)),
            DType::Float64 => self.expand(converted::<_, f64>(&self.doubles)),
            DType::Int8 => self.expand(converted::<_, i8>(&self.ints)),
            DType::Int16 => self.expand(converted::<_, i16>(&self.ints)),
            DType::Int32 => self.expand(converted::<_, i32>(&self.ints)),
            DType::UInt8 => self.expand(converted::<_, u8>(&self.ints)),
            DType::UInt16 => self.expand(converted::<_, u16>(&self.ints)),
            DType::Int64 => self.expand(converted::<_, i64>(&self.int64s)),
            DType::UInt32 => self.expand(converted::<_, u32>(&self.uint32s)),
            DType::UInt64 => self.expand(converted::<_, u64>(&self.uint64s)),
            DType::Bool => self.expand(converted::<_, bool>(&self.bools)),
            DType::String => self.expand(self.strings.iter().map(|x| ByteString::from_bytes(x))),
            DType::Float16 => self.expand(half_bits.map(|bits| bits.map(f16::from_bits))),
            DType::BFloat16 => self.expand(half_bits.map(|bits| bits.map(bf16::from_bits))),
            DType::Complex64 => self.expand(self.float_pairs.chunks(2).map(complex)),
            DType::Complex128 => self.expand(self.double_pairs.chunks(2).map(complex)),
            dtype => Err(Error::UnsupportedDType { operation: "decode", dtype }),
        }
    }

    fn element_type(&self) -> Result<DType> {
        let known = DTYPE_NUMBERS.iter().find(|it| it.1 == self.dtype).map(|it| it.0);
        known.ok_or_else(|| malformed(format!("dtype {} is not supported", self.dtype)))
    }

    /// Raw bytes win over the typed list. A short list repeats its last value, or is all zeros.
    fn expand<T: Element>(&self, typed: impl Iterator<Item = Option<T>>) -> Result<AnyTensor> {
        let shape = ShapeProto::sizes(self.shape.as_ref())?;
        let count = shape.iter().product();
        let given: Option<Vec<T>> = if self.raw.is_empty() {
            typed.collect()
        } else {
            self.raw_elements::<T>(count)?.into_iter().map(T::from_bytes).collect()
        };
        let given = given.ok_or_else(|| malformed(format!("a value is not {}", T::DTYPE)))?;
        if given.len() > count {
            return Err(malformed(format!("{} values are too many for {shape:?}", given.len())));
        }
        let last = given.last().cloned().unwrap_or_default();
        let mut given = given.into_iter();
        Ok(tabulate(&shape, |_| given.next().unwrap_or_else(|| last.clone()))?.into())
    }

    fn raw_elements<T: Element>(&self, count: usize) -> Result<Vec<&[u8]>> {
        if T::DTYPE == DType::String {
            split_blobs(&self.raw, count)
        } else if Some(self.raw.len()) == count.checked_mul(size_of::<T>()) {
            Ok(self.raw.chunks(size_of::<T>()).collect())
        } else {
            Err(malformed(format!("{} raw bytes are not {count} of {}", self.raw.len(), T::DTYPE)))
        }
    }
}

fn converted<T: Copy, U: TryFrom<T>>(list: &[T]) -> impl Iterator<Item = Option<U>> {
    list.iter().map(|&value| U::try_from(value).ok())
}

fn parts<F>(number: Complex<F>) -> [F; 2] {
    [number.re, number.im]
}

fn complex<F: Copy>(pair: &[F]) -> Option<Complex<F>> {
    Some(Complex::new(pair[0], *pair.get(1)?))
}

/// Every blob's length as a varint, then every blob.
pub fn join_blobs(blobs: &[Vec<u8>]) -> Vec<u8> {
    let mut lengths = Vec::new();
    for blob in blobs {
        prost::encoding::encode_varint(blob.len() as u64, &mut lengths);
    }
    [lengths, blobs.concat()].concat()
}

pub fn split_blobs(mut bytes: &[u8], count: usize) -> Result<Vec<&[u8]>> {
    let lengths = (0..count).map(|_| prost::encoding::decode_varint(&mut bytes));
    let lengths: Vec<u64> = lengths.collect::<Result<_, _>>().map_err(malformed)?;
    let blobs = lengths.into_iter().map(|length| bytes.split_off(..length as usize));
    let blobs = blobs.collect::<Option<_>>().filter(|_| bytes.is_empty());
    blobs.ok_or_else(|| malformed("the lengths of the elements do not add up to their bytes"))
}

pub fn malformed(reason: impl Display) -> Error {
    Error::MalformedEncoding { reason: reason.to_string() }
}
