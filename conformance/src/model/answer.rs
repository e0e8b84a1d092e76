//! What a target says about a case.

use jagcheck_types::{AnyTensor, Error, ErrorKind, Nest, RaggedVariant, Shape, ShapeInfo};
use serde::{Deserialize, Serialize};

use crate::model::finding::Finding;

/// A result, a refusal, or no answer. An operation's `Result` converts into it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Answer {
    /// The result.
    Ok(Value),
    /// The input is invalid.
    Error {
        /// The broad cause, if the target tells causes apart.
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<ErrorKind>,
        /// For people; never compared.
        #[serde(skip_serializing_if = "String::is_empty")]
        message: String,
    },
    /// The target does not cover this case, for this reason. It is counted, but not judged.
    Unsupported(String),
    /// The target does not have this op at all, so it gets no more cases of it.
    Unimplemented,
    /// The target broke down, or saw itself go wrong.
    Failed(Finding),
}

/// An answer as a line of JSON has it.
#[cfg(feature = "cli")]
#[derive(Serialize)]
pub(crate) struct AnswerLine {
    pub id: serde_json::Value,
    #[serde(flatten)]
    pub answer: Answer,
}

/// The `error` of a line of JSON.
#[derive(Deserialize)]
#[serde(expecting = "an object, perhaps with kind and message")]
pub(crate) struct ErrorForm {
    /// Other programs have their own names for kinds, which are not compared.
    #[serde(default)]
    pub kind: serde_json::Value,
    pub message: Option<String>,
}

impl From<ErrorForm> for Answer {
    fn from(ErrorForm { kind, message }: ErrorForm) -> Self {
        Self::Error {
            kind: serde_json::from_value(kind).ok(),
            message: message.unwrap_or_default(),
        }
    }
}

impl<V: Into<Value>> From<Result<V, Error>> for Answer {
    fn from(result: Result<V, Error>) -> Self {
        match result {
            Ok(value) => Self::Ok(value.into()),
            Err(error) => Self::Error { kind: Some(error.kind()), message: error.to_string() },
        }
    }
}

macro_rules! values {
    ($($(#[$doc:meta])* $variant:ident($content:ty),)*) => {
        /// The result of any operation.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        #[non_exhaustive]
        pub enum Value {
            $($(#[$doc])* $variant($content),)*
            /// Several of one kind.
            List(Vec<Value>),
        }

        $(
            impl From<$content> for Value {
                fn from(content: $content) -> Self {
                    Self::$variant(content)
                }
            }

            impl TryFrom<Value> for $content {
                type Error = Value;

                fn try_from(value: Value) -> Result<Self, Value> {
                    if let Value::$variant(content) = value { Ok(content) } else { Err(value) }
                }
            }
        )*
    };
}

values! {
    /// The answer to a question about shapes.
    Bool(bool),
    /// An axis.
    Axis(usize),
    /// The answer of `shape_info`.
    Info(Info),
    /// A serialized variant.
    Bytes(Bytes),
    /// A partial shape.
    Shape(Shape),
    /// A dense tensor.
    Tensor(AnyTensor),
    /// A ragged tensor.
    Ragged(RaggedVariant),
    /// Tensors in containers.
    Nest(Nest<AnyTensor>),
}

impl Value {
    /// About how many bytes its tensors take.
    pub(crate) fn bytes(&self) -> usize {
        let tensor = match self {
            Self::Tensor(tensor) => tensor,
            Self::Ragged(ragged) => &ragged.values,
            _ => return 0,
        };
        tensor.as_bytes().map_or(16 * tensor.shape().iter().product::<usize>(), <[u8]>::len)
    }
}

impl<V: Into<Value>> From<Vec<V>> for Value {
    fn from(items: Vec<V>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<V: TryFrom<Value, Error = Value>> TryFrom<Value> for Vec<V> {
    type Error = Value;

    fn try_from(value: Value) -> Result<Self, Value> {
        let Value::List(items) = value else { return Err(value) };
        items.into_iter().map(V::try_from).collect()
    }
}

/// Bytes, which JSON holds as hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bytes(#[serde(with = "hex")] pub Vec<u8>);

/// A [`ShapeInfo`] with the text of its shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Info {
    pub(crate) level: u8,
    pub(crate) rank: Option<usize>,
    pub(crate) num_elements: Option<u64>,
    pub(crate) partial_size: Option<u64>,
    text: String,
}

impl Info {
    /// Pairs a summary with how the shape prints.
    pub fn new(info: ShapeInfo, text: String) -> Self {
        let ShapeInfo { level, rank, num_elements, partial_size } = info;
        Self { level, rank, num_elements, partial_size, text }
    }
}
