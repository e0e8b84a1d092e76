//! Plain data and its JSON: cases, answers, findings, input classes and capabilities.

pub mod answer;
pub mod call;
pub mod caller;
pub mod capabilities;
pub mod case;
pub mod classes;
pub mod error;
pub mod escape;
pub mod finding;
pub mod json;
pub mod layout;
pub mod shard;
pub mod shown;
