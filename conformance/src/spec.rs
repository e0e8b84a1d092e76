//! What an op is, and the kit with which ops draw, simplify, classify and compare their inputs.

pub mod admit;
pub mod arguments;
pub mod bits;
pub mod class_names;
pub mod classify;
pub mod compare;
pub mod entry;
pub mod fit;
pub mod generate;
pub mod huge;
pub mod laws;
pub mod loose;
pub mod op;
pub mod ragged;
pub mod ranges;
pub mod read;
pub mod registry;
pub mod render;
pub mod row_layout;
pub mod simplify;
pub mod structure;
pub mod tables;
pub mod tensors;
pub mod truth;
pub mod unknowns;
pub mod untested;
