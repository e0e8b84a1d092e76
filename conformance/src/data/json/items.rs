//! The items of a column of JSON, and the narrowest dtype that holds them all exactly.

use jagcheck_types::{AnyTensor, ByteString, DType, Element};

/// In order of preference.
const DTYPES: [DType; 6] =
    [DType::Int32, DType::Int64, DType::UInt64, DType::Float64, DType::Bool, DType::String];

pub enum Item {
    Null,
    Bool(bool),
    Signed(i64),
    /// Past the largest int64.
    Unsigned(u64),
    Float(f64),
    Text(ByteString),
}

impl Item {
    /// `None` if no dtype holds this number.
    pub fn number(text: &str) -> Option<Self> {
        if let Ok(whole) = text.parse() {
            return Some(if text == "-0" { Self::Float(-0.0) } else { Self::Signed(whole) });
        } else if let Ok(whole) = text.parse() {
            return Some(Self::Unsigned(whole));
        }
        let float: f64 = text.parse().ok()?;
        let is_faithful = match text.bytes().all(|it| it == b'-' || it.is_ascii_digit()) {
            true => format!("{float:.0}") == text,
            false => !float.is_infinite() || text.ends_with("Infinity"),
        };
        is_faithful.then_some(Self::Float(float))
    }

    /// A bit for each of [`DTYPES`] that holds it.
    fn dtypes(&self) -> u8 {
        let bits = |holds: [bool; 4]| holds.iter().rfold(0, |bits, &it| bits << 1 | u8::from(it));
        let is_exact = |whole: u64| {
            whole.leading_zeros() + whole.trailing_zeros() >= 64 - f64::MANTISSA_DIGITS
        };
        match *self {
            Self::Null => u8::MAX,
            Self::Signed(it) => {
                bits([i32::try_from(it).is_ok(), true, it >= 0, is_exact(it.unsigned_abs())])
            }
            Self::Unsigned(it) => bits([false, false, true, is_exact(it)]),
            Self::Float(_) => 1 << 3,
            Self::Bool(_) => 1 << 4,
            Self::Text(_) => 1 << 5,
        }
    }
}

#[derive(Default)]
pub struct Items {
    batch: Vec<Item>,
    /// A bit for each of [`DTYPES`] that some item, of any batch, does not fit.
    ruled_out: u8,
}

impl Items {
    /// It returns `false` if no dtype holds this item and the earlier ones.
    pub fn push(&mut self, item: Item) -> bool {
        self.ruled_out |= !item.dtypes();
        self.batch.push(item);
        self.ruled_out != u8::MAX
    }

    /// Those since the last call, and how many of them are null.
    pub fn take(&mut self) -> (AnyTensor, usize) {
        fn all<T: Element>(items: Vec<Item>, read: impl Fn(Item) -> Option<T>) -> AnyTensor {
            items.into_iter().map(|it| read(it).unwrap_or_default()).collect::<Vec<_>>().into()
        }
        let items = std::mem::take(&mut self.batch);
        let nulls = items.iter().filter(|it| matches!(it, Item::Null)).count();
        let signed = |item| if let Item::Signed(whole) = item { Some(whole) } else { None };
        let values = match DTYPES[self.ruled_out.trailing_ones() as usize] {
            DType::Int32 => all(items, |it| Some(signed(it)? as i32)),
            DType::Int64 => all(items, signed),
            DType::UInt64 => all(items, |item| match item {
                Item::Unsigned(whole) => Some(whole),
                other => Some(signed(other)? as u64),
            }),
            DType::Float64 => all(items, |item| match item {
                Item::Float(float) => Some(float),
                Item::Unsigned(whole) => Some(whole as f64),
                other => Some(signed(other)? as f64),
            }),
            DType::Bool => all(items, |it| Some(matches!(it, Item::Bool(true)))),
            _ => all(items, |item| if let Item::Text(text) = item { Some(text) } else { None }),
        };
        (values, nulls)
    }
}
