//! What a run found: as data, as text, as JSON and JUnit, and as saved cases.

pub mod failure;
pub mod failure_text;
pub mod junit;
pub mod ledger;
pub mod save;
pub mod scrutiny;
pub mod summary;
pub mod text;
pub mod wording;
