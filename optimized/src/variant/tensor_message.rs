//! Reading one dense `TensorProto`, in two steps: checking it, and later expanding it.

use jagcheck_types::{DType, Element, Result, Tensor};

use super::protobuf::{Reader, Wire, malformed, wrong_wire_type};
use super::schema::{self, LAYOUTS, Layout, Scalar, extend};
use crate::memory;
use crate::shape::{PerAxis, Sizes};

/// The fields that every `TensorProto` has, whatever its dtype.
#[derive(Default)]
pub struct Header<'a> {
    pub dtype_number: i32,
    pub content: &'a [u8],
    dims: PerAxis<i64>,
    unknown_rank: bool,
}

impl<'a> Header<'a> {
    /// Takes in a field, if it is one of these. A second shape adds to the first.
    pub fn absorb(&mut self, field: u32, wire: Wire<'a>) -> Result<()> {
        match field {
            schema::DTYPE => self.dtype_number = wire.varint()? as i32,
            schema::CONTENT => self.content = wire.delimited()?.bytes,
            schema::SHAPE => {
                let mut shape = wire.delimited()?;
                while let Some((field, wire)) = shape.field()? {
                    match field {
                        schema::DIM => self.dims.push(read_size(wire.delimited()?)?),
                        schema::UNKNOWN_RANK => self.unknown_rank = wire.varint()? != 0,
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn sizes(&self) -> Result<Sizes> {
        if self.unknown_rank || self.dims.iter().any(|size| size.is_negative()) {
            return Err(malformed("a shape is not fully known"));
        }
        Ok(self.dims.iter().map(|&size| size as usize).collect())
    }
}

fn read_size(mut dim: Reader) -> Result<i64> {
    let mut size = 0;
    while let Some((field, wire)) = dim.field()? {
        if field == schema::SIZE {
            size = wire.varint()? as i64;
        }
    }
    Ok(size)
}

pub struct TensorMessage<'a> {
    pub header: Header<'a>,
    message: Reader<'a>,
}

impl<'a> TensorMessage<'a> {
    /// Checks every typed list, as a protobuf library would, even those of other dtypes.
    pub fn read(message: Reader<'a>) -> Result<Self> {
        let (mut header, mut fields) = (Header::default(), message);
        while let Some((field, wire)) = fields.field()? {
            header.absorb(field, wire)?;
            if let Some(list) = LAYOUTS.iter().find(|layout| layout.field == field) {
                visit_list(list.scalar, wire, |_| Ok(()))?;
            }
        }
        Ok(Self { header, message })
    }

    pub fn layout(&self) -> Result<Layout> {
        let number = self.header.dtype_number;
        let layout = LAYOUTS.iter().find(|layout| layout.number == number).copied();
        layout.ok_or_else(|| malformed(format!("dtype {number} is not supported")))
    }

    /// The tensor, whose dtype is `T` and whose size has been checked against the limits.
    pub fn expand<T: Element>(&self) -> Result<Tensor<T>> {
        let shape = self.header.sizes()?;
        let count = shape.iter().product();
        let mut packed = Vec::new();
        let (content, is_raw) = (self.header.content, !self.header.content.is_empty());
        let mut data = memory::zeroed::<T>(count)?;
        let given = match (T::DTYPE, is_raw) {
            (DType::String, true) => {
                store(Reader::new(content).blobs(count)?.into_iter(), &mut data)
            }
            (DType::String, false) => store(self.read_list(0, &mut packed)?.into_iter(), &mut data),
            (_, true) => store(content.chunks(size_of::<T>()), &mut data),
            (_, false) => {
                self.read_list(size_of::<T>(), &mut packed)?;
                store(packed.chunks(size_of::<T>()), &mut data)
            }
        }?;
        if is_raw && given < count {
            return Err(malformed(format!("raw bytes hold {given} elements, not {count}")));
        }
        if let ([.., last], rest) = data.split_at_mut(given) {
            rest.fill(last.clone());
        }
        Tensor::new(&shape, data)
    }

    /// Appends the typed list's numbers to `packed`, `width` bytes each, and returns its strings.
    fn read_list(&self, width: usize, packed: &mut Vec<u8>) -> Result<Vec<&'a [u8]>> {
        let (layout, mut fields, mut strings) = (self.layout()?, self.message, Vec::new());
        let out_of_range = || malformed(format!("a value is not {}", layout.dtype));
        while let Some((field, wire)) = fields.field()? {
            if field == layout.field {
                visit_list(layout.scalar, wire, |item| {
                    match item {
                        Item::Bytes(bytes) if layout.scalar == Scalar::Bytes => strings.push(bytes),
                        Item::Bytes(bytes) => packed.extend_from_slice(bytes),
                        Item::Varint(bits) => {
                            let bits =
                                narrow(layout.scalar, bits, width).ok_or_else(out_of_range)?;
                            packed.extend_from_slice(&bits.to_le_bytes()[..width]);
                        }
                    }
                    Ok(())
                })?;
            }
        }
        Ok(strings)
    }
}

/// Reads elements into the start of `data`, and counts them.
fn store<'a, T: Element>(
    elements: impl ExactSizeIterator<Item = &'a [u8]>,
    data: &mut [T],
) -> Result<usize> {
    let given = elements.len();
    if given > data.len() {
        return Err(malformed(format!("{given} values are too many for {} cells", data.len())));
    }
    for (cell, bytes) in data.iter_mut().zip(elements) {
        let invalid = || malformed(format!("a value is not {}", T::DTYPE));
        *cell = T::from_bytes(bytes).ok_or_else(invalid)?;
    }
    Ok(given)
}

/// The bits of the element that a varint stands for, if it is in range.
fn narrow(scalar: Scalar, varint: u64, width: usize) -> Option<u64> {
    match scalar {
        Scalar::Bool => Some(varint.min(1)),
        Scalar::Int32 { signed } => {
            Some(extend(varint, 4, true)).filter(|&bits| extend(bits, width, signed) == bits)
        }
        _ => Some(varint),
    }
}

enum Item<'a> {
    Varint(u64),
    /// One string, or any number of floats.
    Bytes(&'a [u8]),
}

/// Visits what one occurrence of a repeated field holds, whether or not it is packed.
fn visit_list<'a>(
    scalar: Scalar,
    wire: Wire<'a>,
    mut visit: impl FnMut(Item<'a>) -> Result<()>,
) -> Result<()> {
    let fixed_width = match scalar {
        Scalar::Fixed32 => Some(4),
        Scalar::Fixed64 => Some(8),
        Scalar::Bytes => return visit(Item::Bytes(wire.delimited()?.bytes)),
        _ => None,
    };
    match (fixed_width, wire) {
        (Some(width), Wire::Fixed(bytes)) if bytes.len() == width => visit(Item::Bytes(bytes)),
        (Some(width), Wire::Delimited(list)) => match list.bytes.len() % width {
            0 => visit(Item::Bytes(list.bytes)),
            _ => Err(malformed("a packed list ends inside a float")),
        },
        (None, Wire::Varint(bits)) => visit(Item::Varint(bits)),
        (None, Wire::Delimited(mut list)) => {
            while !list.bytes.is_empty() {
                visit(Item::Varint(list.varint()?))?;
            }
            Ok(())
        }
        _ => Err(wrong_wire_type()),
    }
}
