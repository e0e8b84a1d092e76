//! What a report must say of its run, for the reports of its parts to be joined.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::shard::Shard;
use crate::report::coverage::Coverage;
use crate::report::dues::Dues;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    #[serde(serialize_with = "as_text", deserialize_with = "from_text")]
    pub shard: Shard,
    /// All that decides the cases and their verdicts, by name. The parts of one run have the same.
    pub settings: BTreeMap<String, String>,
    /// `None` if the run was cut short.
    pub dues: Option<Dues>,
    /// What was judged, in a test in another language.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

fn as_text<S: Serializer>(shard: &Shard, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(shard)
}

fn from_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Shard, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
}
