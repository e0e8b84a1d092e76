//! The one source of random inputs, for the command line, proptest and libFuzzer alike.
//!
//! A few bytes decide an input's structure; its bulk comes from a seed among them.

pub mod numbers;
pub mod partition;
pub mod ragged;
pub mod shape;
pub mod source;
pub mod values;
