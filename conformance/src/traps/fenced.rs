//! One buffer, with guard pages or canaries on either side.

use std::ops::Range;

use crate::traps::arena::Arena;

#[derive(Debug)]
pub enum Ground {
    Guarded(Arena),
    /// It has room for canaries only.
    Heap(Vec<u8>),
}

#[derive(Debug)]
pub struct Fenced {
    ground: Ground,
    /// Where the ground starts.
    base: usize,
    /// Where the buffer lies in the ground, alone and with its canaries.
    buffer: Range<usize>,
    whole: Range<usize>,
    /// The bytes at even and odd distances from the buffer's start.
    canary: [u8; 2],
}

/// An access outside a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Stray {
    /// In bytes, from the buffer's start.
    pub offset: isize,
    pub is_write: bool,
}

impl Ground {
    pub fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::Guarded(arena) => arena.bytes(),
            Self::Heap(bytes) => bytes,
        }
    }
}

impl Fenced {
    /// Lays up to `margin` bytes of canaries on each side of `buffer`. The margin is even.
    pub fn new(mut ground: Ground, buffer: Range<usize>, margin: usize, canary: [u8; 2]) -> Self {
        let bytes = ground.bytes();
        let whole = buffer.start.saturating_sub(margin)..(buffer.end + margin).min(bytes.len());
        for side in [whole.start..buffer.start, buffer.end..whole.end] {
            let phase = side.start.abs_diff(buffer.start);
            fill(&mut bytes[side], [canary[phase % 2], canary[1 - phase % 2]]);
        }
        Self { base: bytes.as_mut_ptr().expose_provenance(), ground, buffer, whole, canary }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.ground.bytes()[self.buffer.clone()]
    }

    pub fn addresses(&self) -> Range<usize> {
        self.base + self.buffer.start..self.base + self.buffer.end
    }

    pub fn addresses_with_canaries(&self) -> Range<usize> {
        self.base + self.whole.start..self.base + self.whole.end
    }

    pub fn has_touched_guard(&self) -> bool {
        matches!(&self.ground, Ground::Guarded(arena) if arena.is_touched())
    }

    /// An access to a guard, which is closed again, or else the spoiled canary nearest the buffer.
    pub fn take_stray(&mut self) -> Option<Stray> {
        let Self { ground, base, buffer, whole, canary } = self;
        if let Ground::Guarded(arena) = ground
            && let Some(touch) = arena.take_touch()
        {
            let offset = touch.address.wrapping_sub(*base + buffer.start) as isize;
            return Some(Stray { offset, is_write: touch.is_write });
        }
        let bytes = ground.bytes();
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

    /// Its arena, if it has one. The buffer is gone afterwards.
    pub fn take_arena(&mut self) -> Option<Arena> {
        (self.buffer, self.whole) = (0..0, 0..0);
        match std::mem::replace(&mut self.ground, Ground::Heap(Vec::new())) {
            Ground::Guarded(arena) => Some(arena),
            Ground::Heap(_) => None,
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
