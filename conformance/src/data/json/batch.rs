//! Reading lines of JSON into a batch of rows.

use jagcheck_types::{ByteString, Limits};
use jiter::{Jiter, JiterError, Peek};

use crate::data::json::items::{Item, Items};
use crate::data::json::text::Text;
use crate::spec::ragged::Ragged;
use crate::spec::row_layout::RowLayout;

/// What is wrong with a line.
pub enum Fault {
    Syntax(JiterError),
    /// A value, and what is wrong with it there.
    Value(String, &'static str),
}

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

pub fn parser(text: &[u8]) -> Jiter<'_> {
    Jiter::new(text).with_allow_inf_nan()
}

pub struct Batch {
    /// There is a level for the deepest list so far.
    levels: Vec<Vec<usize>>,
    items: Items,
    /// Once an item is not null, the depth is settled.
    has_had_item: bool,
    pub has_had_column: bool,
    is_line_repaired: bool,
}

impl Batch {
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
    pub fn push(&mut self, line: &Text, name: Option<&str>) -> Result<(), Fault> {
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
    ) -> Result<(), Fault> {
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
            (Peek::Array, _) => return Err(Fault::Value("lists".into(), "nested past the limit")),
            (Peek::Object, Some(path)) => return self.read_field(json, path, depth),
            (_, Some(_)) => "where an object belongs",
            _ if is_row => "where a list belongs",
            (Peek::Object, None) => {
                "where an item belongs; name one of its fields, as in outer.field"
            }
            _ => {
                self.has_had_item = true;
                let item = item(json, peek)?;
                if let (Some(Item::Text(text)), true) = (&item, self.is_line_repaired)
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
    ) -> Result<(), Fault> {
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
    fn read_field(&mut self, json: &mut Jiter, path: &str, depth: usize) -> Result<(), Fault> {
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
            None => _ = self.items.push(Item::Null),
        }
    }
}

fn item(json: &mut Jiter, peek: Peek) -> Result<Option<Item>, JiterError> {
    Ok(match peek {
        Peek::True | Peek::False => Some(Item::Bool(json.known_bool(peek)?)),
        Peek::String => Some(Item::Text(ByteString::from(json.known_str()?))),
        _ => str::from_utf8(json.known_number_bytes(peek)?).ok().and_then(Item::number),
    })
}

fn refusal(json: &Jiter, start: usize, problem: &'static str) -> Fault {
    Fault::Value(format!("{:.40}", String::from_utf8_lossy(json.slice_to_current(start))), problem)
}
