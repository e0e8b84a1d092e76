//! Keeping the memory of freed results for later ones, which then cost no page faults and no clearing.
//!
//! Every byte of a block has a value: a zero from the system, or part of an earlier result. So Rust
//! may borrow it as it is.

#![allow(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard};

use jagcheck::embed::lock;
use jagcheck_optimized::zeroed;
use pyo3::prelude::*;

use super::handler::{Allocator, Installed};

/// Clearing less than this is quicker than changing NumPy's handler.
const MIN_BYTES: usize = 32 << 10;
const DEFAULT_LIMIT: usize = 128 << 20;
const MAX_IDLE_BLOCKS: usize = 64;

/// A cache line, so that no vector of a result spans two.
const ALIGNMENT: usize = 64;

/// Its data starts at its first aligned address.
type Block = Vec<u8>;

struct Blocks {
    /// By the address of their data.
    in_use: BTreeMap<usize, Block>,
    /// The last was freed last.
    idle: VecDeque<Block>,
    limit: usize,
}

/// It is locked only with the GIL and around no Python code, so never at a fork.
fn blocks() -> MutexGuard<'static, Blocks> {
    static BLOCKS: Mutex<Blocks> =
        Mutex::new(Blocks { in_use: BTreeMap::new(), idle: VecDeque::new(), limit: DEFAULT_LIMIT });
    lock(&BLOCKS)
}

impl Blocks {
    /// The latest that fits, as it is the likeliest to be in a cache. It wastes a third at most.
    fn take_idle(&mut self, bytes: usize) -> Option<Block> {
        let fits = |block: &Block| (bytes..=bytes + bytes / 2).contains(&(block.len() - ALIGNMENT));
        self.idle.remove(self.idle.iter().rposition(fits)?)
    }

    fn trim(&mut self) {
        while self.idle.len() > MAX_IDLE_BLOCKS
            || self.idle.iter().map(Vec::len).sum::<usize>() > self.limit
        {
            self.idle.pop_front();
        }
    }
}

/// Has NumPy use recycled memory, if that suits this size and the program has no handler of its own.
pub fn install(py: Python<'_>, bytes: usize) -> PyResult<Option<Installed<'_>>> {
    if bytes < MIN_BYTES {
        return Ok(None);
    }
    Ok(Some(Installed::new::<Recycled>(py)?).filter(Installed::replaces_the_default))
}

/// Frees what is over the new limit, and gives the old one.
pub fn set_limit(bytes: usize) -> usize {
    let mut blocks = blocks();
    let old = std::mem::replace(&mut blocks.limit, bytes);
    blocks.trim();
    old
}

/// A forked child would keep a copy of each page that its parent then reuses.
pub fn free_idle() {
    blocks().idle.clear();
}

struct Recycled;

// SAFETY: a block has room for its size after the aligned address, and `in_use` alone holds it.
unsafe impl Allocator for Recycled {
    fn allocate(bytes: usize, is_zeroed: bool) -> Option<usize> {
        let room = bytes.checked_add(ALIGNMENT).filter(|&it| isize::try_from(it).is_ok())?;
        let mut blocks = blocks();
        let mut block = match blocks.take_idle(bytes) {
            Some(mut block) if is_zeroed => {
                block[..room].fill(0);
                block
            }
            Some(block) => block,
            None => zeroed(room).ok()?,
        };
        let address = block.as_mut_ptr().expose_provenance().next_multiple_of(ALIGNMENT);
        blocks.in_use.insert(address, block);
        Some(address)
    }

    fn size_of(address: usize) -> Option<usize> {
        blocks().in_use.get(&address).map(|block| block.len() - ALIGNMENT)
    }

    fn free(address: usize) {
        let mut blocks = blocks();
        if let Some(block) = blocks.in_use.remove(&address).filter(|it| it.len() <= blocks.limit) {
            blocks.idle.push_back(block);
            blocks.trim();
        }
    }
}
