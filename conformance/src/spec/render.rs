//! Values as people write them: nested lists on one line.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use jagcheck_types::json::JsonElement;
use jagcheck_types::{AnyTensor, Nest, RaggedVariant, with_view};
use serde_json::value::RawValue;

use crate::model::answer::{Answer, Value};
use crate::model::call::Call;
use crate::model::json::parse_deep;
use crate::spec::row_layout::RowLayout;

/// An empty tensor can still have 2^60 rows, so text has to stop somewhere.
const MAX_BYTES: usize = 1 << 20;

/// Text that refuses to grow past [`MAX_BYTES`].
#[derive(Default)]
struct Text(String);

impl Write for Text {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        self.0.push_str(more);
        if self.0.len() > MAX_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

impl Text {
    fn of(write: impl FnOnce(&mut Self) -> fmt::Result) -> String {
        let mut text = Self::default();
        if write(&mut text).is_err() {
            text.0.push('…');
        }
        text.0
    }

    fn list<T>(
        &mut self,
        [open, close]: [char; 2],
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> fmt::Result,
    ) -> fmt::Result {
        self.write_char(open)?;
        for (position, item) in items.into_iter().enumerate() {
            self.write_str(if position > 0 { ", " } else { "" })?;
            write(self, item)?;
        }
        self.write_char(close)
    }

    /// Block `block` of those that have the shape `inner`.
    fn cells(&mut self, tensor: &AnyTensor, inner: &[usize], block: usize) -> fmt::Result {
        match inner.split_first() {
            None => self.write_str(&element_text(tensor, block)),
            Some((&size, rest)) => {
                self.list(SQUARE, 0..size, |text, at| text.cells(tensor, rest, block * size + at))
            }
        }
    }

    /// The items of one row, where `splits` are the levels below it.
    fn items(
        &mut self,
        values: &AnyTensor,
        splits: &[Vec<i64>],
        items: std::ops::Range<i64>,
    ) -> fmt::Result {
        self.list(SQUARE, items, |text, item| match splits.split_first() {
            Some((level, below)) => {
                text.items(values, below, level[item as usize]..level[item as usize + 1])
            }
            None => text.cells(values, &values.shape()[1..], item as usize),
        })
    }

    fn tensor(&mut self, tensor: &AnyTensor) -> fmt::Result {
        write!(self, "{} ", tensor.dtype())?;
        // The lists do not show the sizes inside an empty one.
        if tensor.shape().iter().rev().skip(1).any(|&size| size == 0) {
            return write!(self, "empty, of shape {:?}", tensor.shape());
        }
        self.cells(tensor, tensor.shape(), 0)
    }

    fn ragged(&mut self, ragged: &RaggedVariant) -> fmt::Result {
        match RowLayout::of_variant(ragged) {
            Some(layout) => {
                write!(self, "{} {}", ragged.values.dtype(), rows(&layout, &ragged.values))?
            }
            None => self.tensor(&ragged.values)?,
        }
        match ragged.splits.ragged_rank() {
            0 => Ok(()),
            _ => write!(
                self,
                " with {} splits {:?}",
                ragged.splits.index_type(),
                ragged.splits.to_vecs()
            ),
        }
    }

    fn nest(&mut self, nest: &Nest<AnyTensor>) -> fmt::Result {
        match nest {
            Nest::Leaf(tensor) => self.tensor(tensor),
            Nest::List(items) => self.list(SQUARE, items, Self::nest),
            Nest::Tuple(items) => self.list(['(', ')'], items, Self::nest),
            Nest::Dict(entries) => self.list(['{', '}'], entries, |text, (key, value)| {
                write!(text, "{key:?}: ")?;
                text.nest(value)
            }),
        }
    }

    fn value(&mut self, value: &Value) -> fmt::Result {
        match value {
            Value::Tensor(tensor) => self.tensor(tensor),
            Value::Ragged(ragged) => self.ragged(ragged),
            Value::Nest(nest) => self.nest(nest),
            Value::List(items) => self.list(SQUARE, items, Self::value),
            other => self.write_str(&serde_json::to_string(other).map_err(|_| fmt::Error)?),
        }
    }
}

const SQUARE: [char; 2] = ['[', ']'];

pub fn element_text(tensor: &AnyTensor, position: usize) -> String {
    let json = with_view!(tensor, view => serde_json::to_string(&view.data()[position].to_json()));
    json.unwrap_or_default()
}

pub fn rows(layout: &RowLayout, values: &AnyTensor) -> String {
    Text::of(|text| text.items(values, &layout.splits(), 0..layout.count_at(0) as i64))
}

pub fn value(value: &Value) -> String {
    Text::of(|text| text.value(value))
}

pub fn answer(answer: &Answer) -> String {
    match answer {
        Answer::Ok(result) => value(result),
        Answer::Error { kind, message } => {
            let kind = kind.map(|kind| format!(" ({kind:?})")).unwrap_or_default();
            let first_line = message.lines().next().map(|line| format!(" {line:?}"));
            format!("an error{kind}{}", first_line.unwrap_or_default())
        }
        Answer::Unsupported(reason) => format!("unsupported {reason:?}"),
        Answer::Unimplemented => "unimplemented".into(),
        Answer::Failed(finding) => finding.symptom.to_string(),
    }
}

/// Each argument by name, told apart by its JSON form so that ops need no code for this.
pub fn arguments(call: &Call) -> Vec<(String, String)> {
    fn read<T: serde::de::DeserializeOwned + Into<Value>>(json: &str) -> Option<Value> {
        parse_deep::<T>(json)
            .map(Into::into)
            .or_else(|_| parse_deep::<Vec<T>>(json).map(Into::into))
            .ok()
    }
    if let Some(lines) = call.0.lines() {
        return lines;
    }
    let json = call.0.to_json();
    let whole = |_| BTreeMap::from([("input".to_owned(), &*json)]);
    let fields: BTreeMap<String, &RawValue> = parse_deep(json.get()).unwrap_or_else(whole);
    let shown = fields.into_iter().map(|(name, json)| {
        let typed =
            read::<Nest<AnyTensor>>(json.get()).or_else(|| read::<RaggedVariant>(json.get()));
        (name, typed.map_or_else(|| json.get().into(), |it| value(&it)))
    });
    call.0.sketch().map(|rows| ("as lists".into(), rows)).into_iter().chain(shown).collect()
}
