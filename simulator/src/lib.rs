//! Runs Triton's IR on a CPU as a GPU would, and watches every access.
//!
//! [`Kernel::parse`] reads a module of TTIR in MLIR's generic form, and [`Launch::run`] runs it on
//! the caller's memory. Each module uses only those before it:
//!
//! | Module | Holds |
//! |---|---|
//! | `ir` | The parser, and the syntax tree that it gives |
//! | `tile` | The value of a tensor, and the loops over its lanes |
//! | `ops` | What each op computes, if it touches no memory |
//! | `kernel` | The tree as one list of instructions |
//! | `memory` | Storages, pointers, and accesses within bounds |
//! | `observers` | Races, false promises, undefined values, offsets that wrap, and coverage |
//! | `run` | One program, and the scheduler of a grid of them |

#![deny(unsafe_code)]

mod error;
mod ir;
mod kernel;
mod memory;
mod observers;
mod ops;
mod run;
mod tile;

pub use crate::error::{Error, Fault, Result};
pub use crate::ir::location::Frame;
pub use crate::kernel::instruction::Kernel;
pub use crate::memory::storage::Storage;
pub use crate::observers::coverage::Point;
pub use crate::observers::trace::Trace;
pub use crate::run::host::Host;
pub use crate::run::launch::{Argument, Descriptor, Launch, Pointer};
