//! How a report refers to a target.

use std::ffi::OsString;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Debug, Serialize, Deserialize)]
pub struct Identity {
    #[serde(skip)]
    pub name: String,
    /// The command that runs a saved case on it, but for the file. Empty if there is none.
    #[serde(serialize_with = "as_words", deserialize_with = "from_words")]
    pub replay: Vec<OsString>,
    pub is_isolated: bool,
    /// It is checked from a test in another language.
    pub is_embedded: bool,
}

fn as_words<S: Serializer>(words: &[OsString], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(words.iter().map(|word| word.to_string_lossy()))
}

fn from_words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<OsString>, D::Error> {
    Ok(Vec::<String>::deserialize(deserializer)?.into_iter().map(Into::into).collect())
}
