//! Which memory the calls in progress read and write, so that none writes what another uses.
//!
//! The numpy crate's borrow flags would not do: they need a typed array, and they miss Arrow's
//! buffers and arrays that reach the same memory through different objects.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use jagcheck::embed::lock;
use smallvec::SmallVec;

use crate::error::{Raised, Result};

type Extent = Range<usize>;

struct Claims {
    count: u64,
    read: BTreeMap<u64, SmallVec<[Extent; 1]>>,
    written: BTreeMap<u64, Extent>,
}

/// It is locked only with the GIL and around no Python code, so never at a fork.
fn claims() -> MutexGuard<'static, Claims> {
    static CLAIMS: Mutex<Claims> =
        Mutex::new(Claims { count: 0, read: BTreeMap::new(), written: BTreeMap::new() });
    lock(&CLAIMS)
}

impl Claims {
    fn check_readable(&self, extent: &Extent) -> Result<()> {
        match self.written.values().any(|written| overlap(written, extent)) {
            true => Err(Raised::value("an input overlaps the out of a call that is still running")),
            false => Ok(()),
        }
    }

    fn next_id(&mut self) -> u64 {
        self.count += 1;
        self.count
    }
}

/// The right to some addresses, until it is dropped.
pub struct Claim(u64);

impl Claim {
    pub fn reading(extents: impl IntoIterator<Item = Extent>) -> Result<Self> {
        let extents: SmallVec<_> = extents.into_iter().collect();
        let mut claims = claims();
        extents.iter().try_for_each(|extent| claims.check_readable(extent))?;
        let id = claims.next_id();
        claims.read.insert(id, extents);
        Ok(Self(id))
    }

    pub fn writing(extent: Extent) -> Result<Self> {
        let mut claims = claims();
        if claims.written.values().any(|written| overlap(written, &extent)) {
            return Err(Raised::value("out overlaps the out of a call that is still running"));
        } else if claims.read.values().flatten().any(|read| overlap(read, &extent)) {
            return Err(Raised::value(
                "out overlaps an input of this call, or of one that is still running",
            ));
        }
        let id = claims.next_id();
        claims.written.insert(id, extent);
        Ok(Self(id))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut claims = claims();
        if claims.read.remove(&self.0).is_none() {
            claims.written.remove(&self.0);
        }
    }
}

/// For a read that ends before any other call can start.
pub fn check_readable(extent: &Extent) -> Result<()> {
    claims().check_readable(extent)
}

pub fn overlap(a: &Extent, b: &Extent) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// A forked child has none of its parent's other threads, whose claims would otherwise last for ever.
pub fn forget_all() {
    let mut claims = claims();
    claims.read.clear();
    claims.written.clear();
}
