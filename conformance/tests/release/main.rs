//! What users of each release in `pinned/` rely on still works. See docs/testing.md.

mod command_line;
mod comparison;
mod files;
mod flags;
mod forms;
mod library;
mod program;
mod protocol;
mod release;
mod report;
