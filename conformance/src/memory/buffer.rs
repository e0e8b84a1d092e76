//! One buffer, with guard pages or canaries on either side.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use crate::memory::arena::Arena;
use crate::memory::panics::lock;

/// Memory that stays valid while any clone of this lives.
#[derive(Clone, Debug)]
pub struct Buffer(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    guarded: Mutex<GuardedBuffer>,
    /// If most of it is never used, the parts that are. See [`Buffer::runs`].
    runs: OnceLock<Vec<Range<usize>>>,
}

impl Buffer {
    pub(crate) fn new(guarded: GuardedBuffer) -> Self {
        Self(Arc::new(Shared { guarded: guarded.into(), runs: OnceLock::new() }))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, GuardedBuffer> {
        lock(&self.0.guarded)
    }

    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Says that only these of its bytes are used.
    pub(crate) fn set_runs(&self, runs: Vec<Range<usize>>) {
        self.0.runs.get_or_init(|| runs);
    }

    /// Where it lies.
    pub fn addresses(&self) -> Range<usize> {
        self.lock().addresses()
    }

    /// Where it lies, with the canaries around it.
    pub fn addresses_with_canaries(&self) -> Range<usize> {
        self.lock().addresses_with_canaries()
    }

    /// The addresses that a copy of it needs: its canaries, and all else but the gaps between far
    /// items. The runs do not overlap.
    pub fn runs(&self) -> Vec<Range<usize>> {
        let (own, whole) = (self.addresses(), self.addresses_with_canaries());
        let Some(runs) = self.0.runs.get() else { return vec![whole] };
        let items = runs.iter().map(|run| own.start + run.start..own.start + run.end);
        items.chain([whole.start..own.start, own.end..whole.end]).collect()
    }

    /// Moves it, with its contents, to a multiple of a power of two of up to 256. Its earlier
    /// addresses are then wrong.
    pub fn align(&self, alignment: usize) {
        self.lock().align(alignment);
    }
}

#[derive(Debug)]
pub enum Backing {
    Guarded(Arena),
    /// It has room for canaries only.
    Heap(Vec<u8>),
}

#[derive(Debug)]
pub struct GuardedBuffer {
    backing: Backing,
    /// Where the backing starts.
    base: usize,
    /// Where the buffer lies in the backing, alone and with its canaries.
    buffer: Range<usize>,
    whole: Range<usize>,
    /// The bytes at even and odd distances from the buffer's start.
    canary: [u8; 2],
    margin: usize,
}

/// An access outside a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Stray {
    /// In bytes, from the buffer's start.
    pub offset: isize,
    pub is_write: bool,
}

impl Backing {
    pub fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::Guarded(arena) => arena.bytes(),
            Self::Heap(bytes) => bytes,
        }
    }
}

impl GuardedBuffer {
    /// Lays up to `margin` bytes of canaries on each side of `buffer`. The margin is even.
    pub fn new(mut backing: Backing, buffer: Range<usize>, margin: usize, canary: [u8; 2]) -> Self {
        let base = backing.bytes().as_mut_ptr().expose_provenance();
        let mut guarded = Self { base, backing, buffer, whole: 0..0, canary, margin };
        guarded.lay_canaries();
        guarded
    }

    /// Moves the buffer down to a multiple of `alignment`. Canaries take the place that it leaves.
    pub fn align(&mut self, alignment: usize) {
        let shift = self.addresses().start % alignment;
        if shift > 0 {
            let start = self.buffer.start - shift;
            self.backing.bytes().copy_within(self.buffer.clone(), start);
            self.buffer = start..self.buffer.end - shift;
            self.lay_canaries();
        }
    }

    fn lay_canaries(&mut self) {
        let Self { backing, buffer, whole, canary, margin, .. } = self;
        let bytes = backing.bytes();
        *whole = buffer.start.saturating_sub(*margin)..(buffer.end + *margin).min(bytes.len());
        for side in [whole.start..buffer.start, buffer.end..whole.end] {
            let phase = side.start.abs_diff(buffer.start);
            fill(&mut bytes[side], [canary[phase % 2], canary[1 - phase % 2]]);
        }
    }

    /// Whether it held only zeros when it was made.
    pub fn is_on_heap(&self) -> bool {
        matches!(self.backing, Backing::Heap(_))
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.backing.bytes()[self.buffer.clone()]
    }

    /// Notes any touch of these of its bytes, as far as they are whole pages.
    pub fn watch(&mut self, bytes: Range<usize>) {
        let start = self.addresses().start;
        if let Backing::Guarded(arena) = &mut self.backing {
            arena.watch(start + bytes.start..start + bytes.end);
        }
    }

    pub fn is_watch_touched(&self) -> bool {
        matches!(&self.backing, Backing::Guarded(arena) if arena.is_watch_touched())
    }

    pub fn addresses(&self) -> Range<usize> {
        self.base + self.buffer.start..self.base + self.buffer.end
    }

    pub fn addresses_with_canaries(&self) -> Range<usize> {
        self.base + self.whole.start..self.base + self.whole.end
    }

    /// An access to a guard, or else the spoiled canary nearest the buffer. The guards are closed again.
    pub fn take_stray(&mut self) -> Option<Stray> {
        let Self { backing, base, buffer, whole, canary, .. } = self;
        if let Backing::Guarded(arena) = backing
            && let Some(touch) = arena.take_touch()
        {
            let offset = touch.address.wrapping_sub(*base + buffer.start) as isize;
            return Some(Stray { offset, is_write: touch.is_write });
        }
        let bytes = backing.bytes();
        let is_spoiled = |&at: &usize| bytes[at] != canary[at.abs_diff(buffer.start) % 2];
        // One comparison of a side with itself, shifted, is much quicker than a walk along it.
        let is_whole = |side: &Range<usize>| {
            let canaries = &bytes[side.clone()];
            !side.clone().take(2).any(|at| is_spoiled(&at))
                && (side.len() <= 2 || canaries[2..] == canaries[..side.len() - 2])
        };
        let [after, before] = [buffer.end..whole.end, whole.start..buffer.start]
            .map(|side| if is_whole(&side) { 0..0 } else { side });
        let spoiled = after.chain(before.rev()).find(is_spoiled)?;
        Some(Stray { offset: spoiled as isize - buffer.start as isize, is_write: true })
    }
}

impl Drop for GuardedBuffer {
    fn drop(&mut self) {
        if let Backing::Guarded(arena) =
            std::mem::replace(&mut self.backing, Backing::Heap(Vec::new()))
        {
            arena.recycle();
        }
    }
}

/// Repeats two bytes, by copies that double.
pub fn fill(bytes: &mut [u8], pair: [u8; 2]) {
    let mut filled = bytes.len().min(2);
    bytes[..filled].copy_from_slice(&pair[..filled]);
    while filled < bytes.len() {
        let more = filled.min(bytes.len() - filled);
        bytes.copy_within(..more, filled);
        filled += more;
    }
}
