//! What a run found: as data, as text, as JSON and JUnit, and as saved cases.

pub mod coverage;
pub mod dues;
pub mod failure;
pub mod failure_text;
mod html;
pub mod identity;
pub mod junit;
pub mod ledger;
pub mod merge;
pub mod part;
mod read;
mod roster;
pub mod save;
pub mod scrutiny;
pub mod summary;
pub mod text;
pub mod wording;
