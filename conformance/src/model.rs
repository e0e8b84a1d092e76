//! Plain data and its JSON: cases, answers, findings, input classes and capabilities.

pub mod answer;
pub mod call;
pub mod capabilities;
pub mod case;
pub mod causes;
pub mod classes;
pub mod error;
pub mod escape;
pub mod examination;
pub mod expected;
pub mod finding;
pub mod json;
pub mod jsonl;
pub mod layout;
pub mod profile;
pub mod ranged;
pub mod secrets;
pub mod shard;
