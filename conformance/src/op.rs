//! What an op is, and the kit with which ops draw, simplify, classify and compare their inputs.

pub mod admit;
pub mod classify;
pub mod compare;
pub mod entry;
pub mod generate;
pub mod huge;
pub mod interface;
pub mod laws;
pub mod ragged;
pub mod registry;
pub mod render;
pub mod simplify;
pub mod tensors;
pub mod truth;
