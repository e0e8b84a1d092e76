//! What a run found: as data, as text, as JSON and JUnit, and as saved cases.

mod abridge;
pub mod builder;
pub mod failure;
mod html;
pub mod junit;
pub mod lines;
pub mod merge;
pub mod part;
mod read;
pub mod save;
pub mod summary;
pub mod text;
