//! Values as people write them: nested lists.

use std::collections::BTreeMap;
use std::ops::Range;

use jagcheck_types::json::JsonElement;
use jagcheck_types::{AnyTensor, Nest, RaggedVariant, with_view};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::memory::slices::NamedTensors;
use crate::model::answer::{Answer, Value};
use crate::model::call::Call;
use crate::model::json::{self, Object, parse_deep};
use crate::model::shown::{Piece, Shown};
use crate::op::ragged::RowLayout;

/// An empty tensor can still have 2^60 rows, so the lists have to stop somewhere.
const MAX_ITEMS: usize = 1 << 18;

const SQUARE: [char; 2] = ['[', ']'];
const CURLY: [char; 2] = ['{', '}'];

impl Shown {
    /// A tensor, or any other [`Value`].
    pub fn value(value: impl Into<Value>) -> Self {
        Builder::build(|builder| builder.value("", &value.into()))
    }

    /// Flat values in their rows. The layout must be valid for them.
    pub fn rows(layout: &RowLayout, values: &AnyTensor) -> Self {
        Builder::build(|builder| builder.rows("", layout, values))
    }

    /// Offsets, or any other whole numbers.
    pub fn indices(indices: &[i64]) -> Self {
        Builder::build(|builder| vec![builder.indices("", indices)])
    }

    /// Each field of an input by name, with its tensors recognized by their JSON.
    pub fn fields(input: &impl Serialize) -> Vec<(String, Self)> {
        let json = json::raw(input);
        let whole = |_| BTreeMap::from([("input".to_owned(), &*json)]);
        let fields: BTreeMap<String, &RawValue> = parse_deep(json.get()).unwrap_or_else(whole);
        let shown = |json| Builder::build(|builder| builder.json("", json));
        fields.into_iter().map(|(name, json)| (name, shown(json))).collect()
    }

    /// The fields of an input, after the nested lists that they stand for, if they are valid.
    pub(crate) fn fields_after_lists(
        input: &impl Serialize,
        lists: Option<Self>,
    ) -> Vec<(String, Self)> {
        let lists = lists.map(|lists| ("as lists".into(), Self { buffers: Vec::new(), ..lists }));
        lists.into_iter().chain(Self::fields(input)).collect()
    }

    pub(crate) fn answer(answer: &Answer) -> Self {
        Self::text(match answer {
            Answer::Ok(value) => return Self::value(value.clone()),
            Answer::Error { kind, message } => {
                let kind = kind.map(|kind| format!(" ({kind:?})")).unwrap_or_default();
                let first_line = message.lines().next().map(|line| format!(" {line:?}"));
                format!("an error{kind}{}", first_line.unwrap_or_default())
            }
            Answer::Unsupported(reason) => format!("unsupported {reason:?}"),
            Answer::Unimplemented => "unimplemented".into(),
            Answer::Failed(finding) => finding.symptom.to_string(),
        })
    }
}

/// What a report calls each tensor of a call, and of its answer if it has one.
pub fn named_tensors(call: &Call, answer: Option<&Answer>) -> NamedTensors {
    let named = |(name, shown): (String, Shown)| {
        shown.buffers.into_iter().map(move |(path, tensor)| (format!("{name}{path}"), tensor))
    };
    let result = answer.map(|answer| {
        let is_whole = matches!(answer, Answer::Ok(Value::Tensor(_)));
        (if is_whole { "the result" } else { "result" }.into(), Shown::answer(answer))
    });
    NamedTensors {
        arguments: call.0.describe().into_iter().flat_map(named).collect(),
        results: result.into_iter().flat_map(named).collect(),
    }
}

pub fn element_text(tensor: &AnyTensor, position: usize) -> String {
    let json = with_view!(tensor, view => serde_json::to_string(&view.data()[position].to_json()));
    json.unwrap_or_default()
}

/// Each `path` leads from the whole argument to the part at hand.
struct Builder {
    items_left: usize,
    buffers: Vec<(String, AnyTensor)>,
}

fn words(text: impl ToString) -> Piece {
    Piece::Words(text.to_string())
}

impl Builder {
    fn build(pieces: impl FnOnce(&mut Self) -> Vec<Piece>) -> Shown {
        let mut builder = Self { items_left: MAX_ITEMS, buffers: Vec::new() };
        Shown { pieces: pieces(&mut builder), buffers: builder.buffers }
    }

    fn list<T>(
        &mut self,
        brackets: [char; 2],
        all: impl IntoIterator<Item = T>,
        mut show: impl FnMut(&mut Self, T) -> Vec<Piece>,
    ) -> Piece {
        let mut items = Vec::new();
        for item in all {
            if self.items_left == 0 {
                items.push(vec![words('…')]);
                break;
            }
            self.items_left -= 1;
            items.push(show(self, item));
        }
        Piece::List { brackets, items }
    }

    /// Block number `block` of those that have the shape `inner`.
    fn cells(&mut self, tensor: &AnyTensor, inner: &[usize], block: usize) -> Piece {
        let Some((&size, rest)) = inner.split_first() else {
            return Piece::Words(element_text(tensor, block));
        };
        self.list(SQUARE, 0..size, |builder, at| {
            vec![builder.cells(tensor, rest, block * size + at)]
        })
    }

    /// The items of one row, where `splits` are the levels below it.
    fn items(&mut self, values: &AnyTensor, splits: &[Vec<i64>], items: Range<i64>) -> Piece {
        self.list(SQUARE, items.map(|item| item as usize), |builder, item| {
            vec![match splits.split_first() {
                Some((level, below)) => builder.items(values, below, level[item]..level[item + 1]),
                None => builder.cells(values, &values.shape()[1..], item),
            }]
        })
    }

    fn rows(&mut self, path: &str, layout: &RowLayout, values: &AnyTensor) -> Vec<Piece> {
        self.buffers.push((path.into(), values.clone()));
        let rows = self.items(values, &layout.splits(), 0..layout.count_at(0) as i64);
        vec![words(values.dtype()), rows]
    }

    fn indices(&mut self, path: &str, indices: &[i64]) -> Piece {
        self.buffers.push((path.into(), indices.to_vec().into()));
        self.list(SQUARE, indices, |_, index| vec![words(index)])
    }

    fn tensor(&mut self, path: &str, tensor: &AnyTensor) -> Vec<Piece> {
        self.buffers.push((path.into(), tensor.clone()));
        // The lists do not show the sizes inside an empty one.
        let cells = match tensor.shape().iter().rev().skip(1).any(|&size| size == 0) {
            true => words(format!("empty, of shape {:?}", tensor.shape())),
            false => self.cells(tensor, tensor.shape(), 0),
        };
        vec![words(tensor.dtype()), cells]
    }

    fn ragged(&mut self, path: &str, ragged: &RaggedVariant) -> Vec<Piece> {
        let (RaggedVariant { values, splits }, values_path) = (ragged, format!("{path}.values"));
        let mut pieces = match RowLayout::of_variant(ragged) {
            Some(layout) => self.rows(&values_path, &layout, values),
            None => self.tensor(&values_path, values),
        };
        if splits.ragged_rank() > 0 {
            pieces.push(words(format!("with {} splits", splits.index_type())));
            pieces.push(self.list(
                SQUARE,
                splits.to_vecs().iter().zip(0..),
                |builder, (level, at)| {
                    vec![builder.indices(&format!("{path}.splits[{at}]"), level)]
                },
            ));
        }
        pieces
    }

    /// A path into a deep nest would be as long as the nest, so all its leaves have that of the whole.
    fn nest(&mut self, path: &str, nest: &Nest<AnyTensor>) -> Vec<Piece> {
        let item = |builder: &mut Self, item| builder.nest(path, item);
        vec![match nest {
            Nest::Leaf(tensor) => return self.tensor(path, tensor),
            Nest::List(items) => self.list(SQUARE, items, item),
            Nest::Tuple(items) => self.list(['(', ')'], items, item),
            Nest::Dict(entries) => self.list(CURLY, entries, |builder, (key, value)| {
                entry(key, builder.nest(path, value))
            }),
        }]
    }

    fn value(&mut self, path: &str, value: &Value) -> Vec<Piece> {
        match value {
            Value::Tensor(tensor) => self.tensor(path, tensor),
            Value::Ragged(ragged) => self.ragged(path, ragged),
            Value::Nest(nest) => self.nest(path, nest),
            Value::List(items) => {
                let item =
                    |builder: &mut Self, (item, at)| builder.value(&format!("{path}[{at}]"), item);
                vec![self.list(SQUARE, items.iter().zip(0_usize..), item)]
            }
            other => self.json(path, &json::raw(other)),
        }
    }

    fn json(&mut self, path: &str, json: &RawValue) -> Vec<Piece> {
        let text = json.get();
        if let Ok(nest) = parse_deep(text) {
            self.nest(path, &nest)
        } else if let Ok(ragged) = parse_deep(text) {
            self.ragged(path, &ragged)
        } else if let Ok(indices) = parse_deep::<Vec<i64>>(text) {
            vec![self.indices(path, &indices)]
        } else if let Ok(items) = parse_deep::<Vec<&RawValue>>(text) {
            let item =
                |builder: &mut Self, (item, at)| builder.json(&format!("{path}[{at}]"), item);
            vec![self.list(SQUARE, items.into_iter().zip(0_usize..), item)]
        } else if let Ok(Object(fields)) = parse_deep(text) {
            vec![self.list(CURLY, &fields, |builder, (key, value)| {
                entry(key, builder.json(&format!("{path}.{key}"), value))
            })]
        } else {
            vec![words(text)]
        }
    }
}

fn entry(key: &str, mut value: Vec<Piece>) -> Vec<Piece> {
    value.insert(0, words(format!("{key:?}:")));
    value
}
