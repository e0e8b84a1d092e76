//! The JSON forms of tensors, shapes, ragged variants and nests, as `serde` implementations.
//!
//! They are written for `serde_json` alone: elements are read from their source text, so that
//! 64-bit integers and `-0` arrive exactly.

mod element;
mod nest;
mod shape;
mod tensor;

pub use element::JsonElement;
