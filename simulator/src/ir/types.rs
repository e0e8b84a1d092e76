//! The types of values.

use smallvec::SmallVec;

use crate::error::{Result, malformed};
use crate::ir::cursor::Cursor;

/// Triton's own limit on a tensor is 2^20 lanes.
pub const MOST_BITS: u32 = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    pub shape: Shape,
    pub element: Element,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// Of so many bits. It is the op that says whether it has a sign.
    Integer(u32),
    Float(Format),
    /// To elements of so many bytes.
    Pointer(usize),
    Descriptor {
        width: usize,
        is_unsigned: bool,
    },
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    E4M3,
    E5M2,
    F16,
    BF16,
    F32,
    F64,
}

/// The base-2 logarithm of each size, since all are powers of two. A lane's row-major index is thus
/// a string of bits, of which each axis has a run, and the last axis the lowest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape(pub SmallVec<[u32; 4]>);

impl Shape {
    pub fn rank(&self) -> usize {
        self.0.len()
    }

    /// How many bits an index has.
    pub fn bits(&self) -> u32 {
        self.0.iter().sum()
    }

    /// The mask of all those bits.
    pub fn mask(&self) -> u32 {
        (1 << self.bits()) - 1
    }

    /// The bits of an index that belong to an axis.
    pub fn axis(&self, axis: usize) -> Result<Axis> {
        let bits =
            *self.0.get(axis).ok_or_else(|| malformed(format!("there is no axis {axis}")))?;
        Ok(Axis { shift: self.0[axis + 1..].iter().sum(), bits })
    }

    pub fn axes(&self) -> impl DoubleEndedIterator<Item = Axis> {
        (0..self.rank()).flat_map(|axis| self.axis(axis))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Axis {
    pub shift: u32,
    pub bits: u32,
}

impl Axis {
    pub fn size(self) -> usize {
        1 << self.bits
    }

    pub fn mask(self) -> u32 {
        ((1 << self.bits) - 1) << self.shift
    }

    /// Where a lane is along it.
    pub fn position(self, lane: usize) -> usize {
        (lane >> self.shift) % self.size()
    }
}

impl Element {
    /// Its bytes in memory.
    pub fn width(self) -> usize {
        match self {
            Self::Integer(bits) => bits.div_ceil(8) as usize,
            Self::Float(Format::E4M3 | Format::E5M2) => 1,
            Self::Float(Format::F16 | Format::BF16) => 2,
            Self::Float(Format::F32) => 4,
            Self::Float(Format::F64)
            | Self::Pointer(_)
            | Self::Descriptor { .. }
            | Self::Unknown => 8,
        }
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Pointer(_) | Self::Descriptor { .. })
    }

    fn named(name: &str) -> Self {
        match name.trim_start_matches(['s', 'u']) {
            "i1" => Self::Integer(1),
            "i8" => Self::Integer(8),
            "i16" => Self::Integer(16),
            "i32" => Self::Integer(32),
            "i64" | "index" => Self::Integer(64),
            "f8E4M3FN" => Self::Float(Format::E4M3),
            "f8E5M2" => Self::Float(Format::E5M2),
            "f16" => Self::Float(Format::F16),
            "bf16" => Self::Float(Format::BF16),
            "f32" => Self::Float(Format::F32),
            "f64" => Self::Float(Format::F64),
            _ => Self::Unknown,
        }
    }
}

impl Type {
    pub fn scalar(element: Element) -> Self {
        Self { shape: Shape::default(), element }
    }

    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let inner = |cursor: &mut Cursor| {
            let shape = parse_shape(cursor)?;
            let element = cursor.nested(Self::parse)?.element;
            // An address space may follow.
            if cursor.eat(",") {
                cursor.balanced()?;
            }
            cursor.expect(">").map(|()| Self { shape, element })
        };
        if cursor.eat("tensor<") {
            inner(cursor)
        } else if cursor.eat("!tt.ptr<") {
            Ok(Self::scalar(Element::Pointer(inner(cursor)?.element.width())))
        } else if cursor.eat("!tt.tensordesc<") {
            let is_unsigned = cursor.peek().split('>').next().is_some_and(|it| it.contains("xui"));
            let width = inner(cursor)?.element.width();
            Ok(Self::scalar(Element::Descriptor { width, is_unsigned }))
        } else {
            cursor.eat("!");
            let element = Element::named(cursor.word()?);
            if cursor.eat("<") {
                cursor.list(">", Cursor::balanced)?;
            }
            Ok(Self::scalar(element))
        }
    }
}

fn parse_shape(cursor: &mut Cursor) -> Result<Shape> {
    let mut shape = Shape::default();
    while cursor.peek().starts_with(|first: char| first.is_ascii_digit()) {
        let size = cursor.number()?;
        shape.0.push(size.trailing_zeros());
        if !size.is_power_of_two() || shape.bits() > MOST_BITS || shape.rank() > 32 {
            return Err(cursor.expected("sizes that are powers of two, with up to 2^20 lanes"));
        }
        cursor.expect("x")?;
    }
    Ok(shape)
}
