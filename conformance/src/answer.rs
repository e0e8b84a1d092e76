//! What a target says about a case.

use jagcheck_types::{AnyTensor, Error, ErrorKind, Nest, RaggedVariant, Shape, ShapeInfo};
use serde::{Deserialize, Serialize};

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
