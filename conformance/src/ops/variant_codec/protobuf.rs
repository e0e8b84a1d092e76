//! Drawing the bytes of variants: in every spelling that a decoder has to take, and in some that it
//! must not.

use jagcheck_types::{AnyTensor, DType, Indices, RaggedVariant};
use prost::encoding::{WireType, encode_key, encode_varint};

use crate::op::generate::source::Source;
use crate::op::tensors::{self, BitLayout};

/// A choice that writers of the format are free to make.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// What `tf.io.serialize_tensor` writes.
    Usual,
    /// Elements in outer field 15, and raw bytes in inner field 4.
    Alternative,
    /// A typed list stops where its last value starts to repeat.
    Short,
    /// One field per number.
    Unpacked,
    /// Fields in reverse order, with some that a reader does not know.
    Scrambled,
}

impl Dialect {
    pub const ALL: [Self; 5] =
        [Self::Usual, Self::Alternative, Self::Short, Self::Unpacked, Self::Scrambled];

    /// Those that the format's description spells out. The rest follow from protobuf's own rules.
    pub fn ordinary(dtype: DType) -> &'static [Self] {
        if dtype == DType::String { &[Self::Usual, Self::Short] } else { &Self::ALL[..3] }
    }
}

/// A variant tensor, with all that a writer can get wrong.
pub struct Encoding {
    pub dtype: u64,
    pub shape: Vec<i64>,
    pub type_name: &'static str,
    pub elements: Vec<Vec<Field>>,
}

/// A tensor of an element, and the shape that is claimed for it.
#[derive(Clone)]
pub struct Field {
    pub tensor: AnyTensor,
    pub shape: Vec<i64>,
}

impl From<AnyTensor> for Field {
    fn from(tensor: AnyTensor) -> Self {
        Self { shape: tensor.shape().iter().map(|&size| size as i64).collect(), tensor }
    }
}

impl Encoding {
    pub fn of_scalar(variant: RaggedVariant) -> Self {
        Self { shape: Vec::new(), ..Self::of_rows(vec![variant]) }
    }

    pub fn of_rows(rows: Vec<RaggedVariant>) -> Self {
        let fields = |RaggedVariant { values, splits }| {
            let splits = splits.levels().map(|level| match level {
                Indices::Int32(level) => AnyTensor::from(level.to_vec()),
                Indices::Int64(level) => AnyTensor::from(level.to_vec()),
            });
            splits.chain([values]).map(Field::from).collect()
        };
        let shape = vec![rows.len() as i64];
        Self {
            dtype: 21,
            shape,
            type_name: RaggedVariant::TYPE_NAME,
            elements: rows.into_iter().map(fields).collect(),
        }
    }

    /// Each message is written in the next `dialect()`.
    pub fn write(&self, dialect: &mut dyn FnMut() -> Dialect) -> Vec<u8> {
        let own = dialect();
        let elements = self.elements.iter().map(|fields| {
            let tensors =
                fields.iter().flat_map(|field| bytes(3, &tensor(field, dialect()))).collect();
            message(vec![bytes(1, self.type_name.as_bytes()), tensors], own)
        });
        let elements: Vec<_> = elements.collect();
        let content = match own {
            Dialect::Alternative => elements.iter().flat_map(|it| bytes(15, it)).collect(),
            _ => bytes(4, &lengths_then_blobs(&elements)),
        };
        message(vec![number(1, self.dtype), shape(&self.shape), content], own)
    }
}

fn tensor(field: &Field, dialect: Dialect) -> Vec<u8> {
    let (dtype, tag, wire_type) = typed_list(field.tensor.dtype());
    let mut elements: Vec<&[u8]> = tensors::elements(&field.tensor).collect();
    while dialect == Dialect::Short && matches!(elements[..], [.., a, b] if a == b) {
        elements.pop();
    }
    if dialect == Dialect::Short && matches!(elements[..], [only] if only.iter().all(|&it| it == 0))
    {
        elements.clear();
    }
    let format = BitLayout::of(field.tensor.dtype());
    let is_signed = matches!(field.tensor.dtype(), DType::Int8 | DType::Int16 | DType::Int32);
    let mut list = Vec::new();
    for lane in elements
        .iter()
        .flat_map(|it| format.lanes(it))
        .filter(|_| wire_type != WireType::LengthDelimited)
    {
        if dialect == Dialect::Unpacked {
            encode_key(tag, wire_type, &mut list);
        }
        match wire_type {
            WireType::Varint if is_signed => {
                encode_varint((lane ^ format.sign()).wrapping_sub(format.sign()), &mut list)
            }
            WireType::Varint => encode_varint(lane, &mut list),
            _ => list.extend(&lane.to_le_bytes()[..format.lane_bytes]),
        }
    }
    let content = match (dialect, field.tensor.as_bytes()) {
        (Dialect::Alternative, Some(raw)) => bytes(4, raw),
        (Dialect::Alternative, None) => bytes(4, &lengths_then_blobs(&elements)),
        (_, None) => elements.iter().flat_map(|string| bytes(tag, string)).collect(),
        (Dialect::Unpacked, _) => list,
        _ => bytes(tag, &list),
    };
    message(vec![number(1, dtype), shape(&field.shape), content], dialect)
}

/// TensorFlow's number for a dtype, and the field and wire type of its elements.
fn typed_list(dtype: DType) -> (u64, u32, WireType) {
    use WireType::{LengthDelimited, SixtyFourBit, ThirtyTwoBit, Varint};
    match dtype {
        DType::Float32 => (1, 5, ThirtyTwoBit),
        DType::Float64 => (2, 6, SixtyFourBit),
        DType::Int32 => (3, 7, Varint),
        DType::UInt8 => (4, 7, Varint),
        DType::Int16 => (5, 7, Varint),
        DType::Int8 => (6, 7, Varint),
        DType::Complex64 => (8, 9, ThirtyTwoBit),
        DType::Int64 => (9, 10, Varint),
        DType::Bool => (10, 11, Varint),
        DType::BFloat16 => (14, 13, Varint),
        DType::UInt16 => (17, 7, Varint),
        DType::Complex128 => (18, 12, SixtyFourBit),
        DType::Float16 => (19, 13, Varint),
        DType::UInt32 => (22, 16, Varint),
        DType::UInt64 => (23, 17, Varint),
        _ => (7, 8, LengthDelimited),
    }
}

fn message(mut fields: Vec<Vec<u8>>, dialect: Dialect) -> Vec<u8> {
    if dialect == Dialect::Scrambled {
        // Field 31 as a 32-bit number, as a 64-bit one, and as a group that holds a field 1.
        let fixed =
            [&[0xfd, 1][..], &[7; 4], &[0xf9, 1], &[7; 8], &[0xfb, 1, 8, 7, 0xfc, 1]].concat();
        fields.extend([number(30, 300), bytes(99, b"new"), fixed]);
        fields.reverse();
    }
    fields.concat()
}

fn shape(sizes: &[i64]) -> Vec<u8> {
    bytes(2, &sizes.iter().flat_map(|&size| bytes(2, &number(1, size as u64))).collect::<Vec<_>>())
}

fn lengths_then_blobs(blobs: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut out = Vec::new();
    blobs.iter().for_each(|blob| encode_varint(blob.as_ref().len() as u64, &mut out));
    blobs.iter().for_each(|blob| out.extend(blob.as_ref()));
    out
}

fn number(tag: u32, value: u64) -> Vec<u8> {
    let mut out = Vec::new();
    prost::encoding::uint64::encode(tag, &value, &mut out);
    out
}

fn bytes(tag: u32, content: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    prost::encoding::bytes::encode(tag, &content.to_vec(), &mut out);
    out
}

/// A serialized variant in any mix of dialects, which is sometimes invalid.
pub fn encoded_variant(source: &mut Source) -> Vec<u8> {
    let mut encoding = if source.one_in(3) {
        Encoding::of_rows(source.variant_rows())
    } else {
        Encoding::of_scalar(source.any_variant())
    };
    let flaw = source.flaw(12);
    let (element, mut bulk) = (source.position(encoding.elements.len()), source.bulk());
    let fields = encoding.elements.get_mut(element);
    match (flaw, fields) {
        (Some(0), _) => encoding.dtype = source.pick(&[0, 1, 20]),
        (Some(1), _) => {
            encoding.type_name = source.pick(&["", "RaggedTensorVarian", "tensorflow::TensorList"])
        }
        (Some(2), _) => {
            encoding.shape = source.pick(&[&[][..], &[0], &[2], &[1, 1], &[-1], &[1 << 44]]).into()
        }
        (Some(3), Some(fields)) => fields.truncate(source.below(fields.len())),
        (Some(flaw @ 4..8), Some(fields)) => {
            let at = source.position(fields.len());
            let field = &mut fields[at];
            match (flaw, field.shape.first_mut()) {
                (4, _) => {
                    *field = tensors::counting(source.dtype(), field.tensor.shape(), 0).into()
                }
                (5, _) | (_, None) => field.shape.push(1),
                (6, Some(size)) => *size += source.pick(&[-1, 1, 3]),
                (_, Some(size)) => *size = source.pick(&[-1, 1 << 44, i64::MAX]),
            }
        }
        _ => {}
    }
    let has_corners = source.capabilities.corner_cases;
    let dialects = if has_corners { &Dialect::ALL[..] } else { Dialect::ordinary(DType::Int32) };
    let (usual, is_mixed) = (source.pick(dialects), has_corners && source.one_in(4));
    let mut bytes = encoding.write(&mut || {
        if is_mixed { Dialect::ALL[bulk.usize(..Dialect::ALL.len())] } else { usual }
    });
    let at = bulk.usize(..bytes.len());
    match flaw {
        Some(8) => bytes.truncate(at),
        Some(9) => bytes.push(bulk.u8(..)),
        Some(10 | 11) => bytes[at] ^= 1 << bulk.u8(..8),
        _ => {}
    }
    bytes
}
