//! Reading lines of JSON into a batch of rows.

use jagcheck_types::{AnyTensor, ByteString, DType, Element, Limits};
use jiter::{Jiter, JiterError, Peek};

use crate::data::json::records::Text;
use crate::op::ragged::{Ragged, RowLayout};

/// What is wrong with a line.
pub enum BadRecord {
    Syntax(JiterError),
    /// A value, and what is wrong with it there.
    Value(String, &'static str),
}

impl From<JiterError> for BadRecord {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

pub fn parser(text: &[u8]) -> Jiter<'_> {
    Jiter::new(text).with_allow_inf_nan()
}

pub struct JsonBatch {
    /// There is a level for the deepest list so far.
    levels: Vec<Vec<usize>>,
    items: Items,
    /// Once an item is not null, the depth is settled.
    has_had_item: bool,
    pub has_had_column: bool,
    is_line_repaired: bool,
}

impl JsonBatch {
    pub fn new() -> Self {
        Self {
            levels: vec![Vec::new()],
            items: Items::default(),
            has_had_item: false,
            has_had_column: false,
            is_line_repaired: false,
        }
    }

    /// Adds the row that `line` has in the column `name`, or that it is.
    pub fn push(&mut self, line: &Text, name: Option<&str>) -> Result<(), BadRecord> {
        self.is_line_repaired = line.is_repaired;
        let mut json = parser(line.json.as_bytes());
        let peek = json.peek()?;
        self.read(&mut json, peek, name, 0)?;
        Ok(json.finish()?)
    }

    /// The rows since the last call, and how many of their items are null.
    pub fn take(&mut self) -> (Ragged, usize) {
        let (values, nulls) = self.items.take();
        (
            Ragged {
                layout: RowLayout(self.levels.iter_mut().map(std::mem::take).collect()),
                values,
            },
            nulls,
        )
    }

    /// `path` is what is left of the column's name, and `depth` the number of lists around.
    fn read(
        &mut self,
        json: &mut Jiter,
        peek: Peek,
        path: Option<&str>,
        depth: usize,
    ) -> Result<(), BadRecord> {
        let start = json.current_index();
        self.has_had_column |= path.is_none();
        let is_row = depth < self.levels.len();
        let problem = match (peek, path) {
            (Peek::Null, _) => return Ok(json.known_null().map(|()| self.push_null(depth))?),
            // pandas has NaN for a missing row.
            (Peek::NaN, _) if is_row => {
                return Ok(json.known_skip(peek).map(|()| self.push_null(depth))?);
            }
            (Peek::Array, _) if is_row || !self.has_had_item && depth < Limits::DEFAULT.rank => {
                return self.read_list(json, path, depth);
            }
            (Peek::Array, _) if self.has_had_item => "where earlier rows have an item",
            (Peek::Array, _) => {
                return Err(BadRecord::Value("lists".into(), "nested past the limit"));
            }
            (Peek::Object, Some(path)) => return self.read_field(json, path, depth),
            (_, Some(_)) => "where an object belongs",
            _ if is_row => "where a list belongs",
            (Peek::Object, None) => {
                "where an item belongs; name one of its fields, as in outer.field"
            }
            _ => {
                self.has_had_item = true;
                let item = item(json, peek)?;
                if let (Some(JsonItem::Text(text)), true) = (&item, self.is_line_repaired)
                    && String::from_utf8_lossy(text).contains(char::REPLACEMENT_CHARACTER)
                {
                    return Err(refusal(json, start, "where a string is not valid Unicode"));
                }
                let problem = match item.map(|it| self.items.push(it)) {
                    Some(true) => return Ok(()),
                    Some(false) => {
                        "where its items are of another type, and no dtype holds them all exactly"
                    }
                    None => "where an item belongs, and no dtype holds that number exactly",
                };
                return Err(refusal(json, start, problem));
            }
        };
        json.known_skip(peek)?;
        Err(refusal(json, start, problem))
    }

    fn read_list(
        &mut self,
        json: &mut Jiter,
        path: Option<&str>,
        depth: usize,
    ) -> Result<(), BadRecord> {
        if depth == self.levels.len() {
            self.levels.push(vec![0; self.items.take().1]);
        }
        let (mut next, mut length) = (json.known_array()?, 0);
        while let Some(peek) = next {
            self.read(json, peek, path, depth + 1)?;
            (next, length) = (json.array_step()?, length + 1);
        }
        self.levels[depth].push(length);
        Ok(())
    }

    /// A key may have dots of its own. Of the keys that the path starts with, the longest is meant.
    fn read_field(&mut self, json: &mut Jiter, path: &str, depth: usize) -> Result<(), BadRecord> {
        let rest_after =
            |key: &str| path.strip_prefix(key).filter(|it| it.is_empty() || it.starts_with('.'));
        let (mut next, mut found) = (json.known_object()?.map(rest_after), None);
        while let Some(rest) = next {
            let start = json.current_index();
            json.next_skip()?;
            if let Some(rest) =
                rest.filter(|it| found.is_none_or(|(best, _): (&str, _)| it.len() <= best.len()))
            {
                found = Some((rest, json.slice_to_current(start)));
            }
            next = json.next_key()?.map(rest_after);
        }
        let Some((rest, value)) = found else {
            self.push_null(depth);
            return Ok(());
        };
        let mut json = parser(value);
        let peek = json.peek()?;
        self.read(&mut json, peek, rest.strip_prefix('.'), depth)
    }

    fn push_null(&mut self, depth: usize) {
        match self.levels.get_mut(depth) {
            Some(lengths) => lengths.push(0),
            None => _ = self.items.push(JsonItem::Null),
        }
    }
}

fn item(json: &mut Jiter, peek: Peek) -> Result<Option<JsonItem>, JiterError> {
    Ok(match peek {
        Peek::True | Peek::False => Some(JsonItem::Bool(json.known_bool(peek)?)),
        Peek::String => Some(JsonItem::Text(ByteString::from(json.known_str()?))),
        _ => str::from_utf8(json.known_number_bytes(peek)?).ok().and_then(JsonItem::number),
    })
}

fn refusal(json: &Jiter, start: usize, problem: &'static str) -> BadRecord {
    BadRecord::Value(
        format!("{:.40}", String::from_utf8_lossy(json.slice_to_current(start))),
        problem,
    )
}

/// In order of preference.
const DTYPES: [DType; 6] =
    [DType::Int32, DType::Int64, DType::UInt64, DType::Float64, DType::Bool, DType::String];

pub enum JsonItem {
    Null,
    Bool(bool),
    Signed(i64),
    /// Past the largest int64.
    Unsigned(u64),
    Float(f64),
    Text(ByteString),
}

impl JsonItem {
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
    batch: Vec<JsonItem>,
    /// A bit for each of [`DTYPES`] that some item, of any batch, does not fit.
    ruled_out: u8,
}

impl Items {
    /// It returns `false` if no dtype holds this item and the earlier ones.
    pub fn push(&mut self, item: JsonItem) -> bool {
        self.ruled_out |= !item.dtypes();
        self.batch.push(item);
        self.ruled_out != u8::MAX
    }

    /// Those since the last call, and how many of them are null.
    pub fn take(&mut self) -> (AnyTensor, usize) {
        fn all<T: Element>(
            items: Vec<JsonItem>,
            read: impl Fn(JsonItem) -> Option<T>,
        ) -> AnyTensor {
            items.into_iter().map(|it| read(it).unwrap_or_default()).collect::<Vec<_>>().into()
        }
        let items = std::mem::take(&mut self.batch);
        let nulls = items.iter().filter(|it| matches!(it, JsonItem::Null)).count();
        let signed = |item| if let JsonItem::Signed(whole) = item { Some(whole) } else { None };
        let values = match DTYPES[self.ruled_out.trailing_ones() as usize] {
            DType::Int32 => all(items, |it| Some(signed(it)? as i32)),
            DType::Int64 => all(items, signed),
            DType::UInt64 => all(items, |item| match item {
                JsonItem::Unsigned(whole) => Some(whole),
                other => Some(signed(other)? as u64),
            }),
            DType::Float64 => all(items, |item| match item {
                JsonItem::Float(float) => Some(float),
                JsonItem::Unsigned(whole) => Some(whole as f64),
                other => Some(signed(other)? as f64),
            }),
            DType::Bool => all(items, |it| Some(matches!(it, JsonItem::Bool(true)))),
            _ => all(items, |item| if let JsonItem::Text(text) = item { Some(text) } else { None }),
        };
        (values, nulls)
    }
}
