//! Buffers with traps around them.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::RefCell;

use jagcheck_types::{DType, Element, IndexType, Indices, Result, Splits};

use crate::model::case::Placement;
use crate::model::finding::{Finding, Symptom};
use crate::traps::arena::Arena;
use crate::traps::fenced::{Fenced, Ground};
use crate::traps::guards::PAGE_BYTES;

/// Canaries catch stray writes this far from a buffer. It is also room for any misalignment.
const CANARY_BYTES: usize = 256;

/// Lends a target its buffers, and finds out afterwards whether it stayed inside them.
///
/// ```
/// let memory = jagcheck::Memory::default();
/// let out = memory.output::<i32>(3);
/// out.copy_from_slice(memory.input(&[1, 2, 3]));
/// ```
#[derive(Debug)]
pub struct Memory {
    placement: Placement,
    poison: u8,
    loans: RefCell<Vec<Loan>>,
    spare: RefCell<Vec<Arena>>,
    heap: RefCell<Vec<Box<dyn Any>>>,
}

#[derive(Debug)]
struct Loan {
    fenced: Fenced,
    /// What an input held when it was lent.
    original: Option<Vec<u8>>,
}

impl Default for Memory {
    fn default() -> Self {
        let (loans, spare, heap) = Default::default();
        Self { placement: Placement::Allocated, poison: 0xa5, loans, spare, heap }
    }
}

impl Memory {
    /// A copy of `data` that the target must not change or read outside of.
    pub fn input<'a, T: Element>(&'a self, data: &'a [T]) -> &'a [T] {
        let Some(bytes) = T::as_bytes(data) else { return data };
        let Some(place) = self.lend::<T>(bytes.len(), Some(bytes)) else { return data };
        // SAFETY: `lend` gave this call alone an aligned copy of `data`, which lasts until the
        // next use of `&mut self`.
        unsafe { std::slice::from_raw_parts(place, data.len()) }
    }

    /// `count` elements of poison, every one of which the target must overwrite.
    #[expect(clippy::mut_from_ref, reason = "each call lends memory that no other has")]
    pub fn output<T: Element>(&self, count: usize) -> &mut [T] {
        let bytes = count.checked_mul(size_of::<T>()).filter(|_| T::DTYPE != DType::String);
        let place = bytes.and_then(|bytes| self.lend::<T>(bytes, None)).unwrap_or_else(|| {
            let poison = T::from_bytes(&[self.poison_for::<T>(); 16][..size_of::<T>()]);
            self.keep(vec![poison.unwrap_or_default(); count])
        });
        // SAFETY: `place` is `count` aligned and valid elements that only this call was given,
        // and they last until the next use of `&mut self`.
        unsafe { std::slice::from_raw_parts_mut(place, count) }
    }

    /// As [`Self::input`], for a partition's indices at the width that a case asks for.
    ///
    /// # Errors
    /// If an index does not fit that width.
    pub fn indices<'a>(&'a self, index_type: IndexType, data: &'a [i64]) -> Result<Indices<'a>> {
        let narrowed = Splits::new(index_type, vec![data.to_vec()])?;
        let Some(Indices::Int32(narrowed)) = narrowed.levels().next() else {
            return Ok(Indices::Int64(self.input(data)));
        };
        // SAFETY: `keep` owns these elements until the next use of `&mut self`.
        let kept = unsafe { std::slice::from_raw_parts(self.keep(narrowed.to_vec()), data.len()) };
        Ok(Indices::Int32(self.input(kept)))
    }

    pub(crate) fn placement(&self) -> Placement {
        self.placement
    }

    /// The byte that outputs are filled with, for a target that has buffers of its own too.
    pub fn poison(&self) -> u8 {
        self.poison
    }

    /// Whether these bytes are exactly one of the buffers with traps around them.
    pub(crate) fn has_lent(&self, address: usize, length: usize) -> bool {
        let is_it = |it: std::ops::Range<usize>| (it.start, it.len()) == (address, length);
        self.loans.borrow().iter().any(|loan| is_it(loan.fenced.addresses()))
    }

    /// Sets how the next buffers are lent. Two runs with different poison show a cell that was
    /// left unwritten, even if one poison happens to be the right answer.
    pub(crate) fn prepare(&mut self, placement: Placement, poison: u8) {
        (self.placement, self.poison) = (placement, poison);
    }

    /// Takes back every buffer, and reports the first trap that was sprung.
    pub(crate) fn settle(&mut self) -> Option<Finding> {
        self.heap.get_mut().clear();
        let mut finding = None;
        for mut loan in self.loans.get_mut().drain(..) {
            finding = finding.or(loan.inspect());
            self.spare.get_mut().extend(loan.fenced.take_arena());
        }
        finding
    }

    fn poison_for<T: Element>(&self) -> u8 {
        if T::DTYPE == DType::Bool { self.poison % 2 } else { self.poison }
    }

    fn keep<T: Element>(&self, mut elements: Vec<T>) -> *mut T {
        let place = elements.as_mut_ptr();
        self.heap.borrow_mut().push(Box::new(elements));
        place
    }

    /// Places `length` bytes, `original` or poison, if the placement has traps and there is room.
    fn lend<T: Element>(&self, length: usize, original: Option<&[u8]>) -> Option<*mut T> {
        if matches!(self.placement, Placement::Allocated | Placement::Heap) {
            return None;
        }
        let capacity = length.checked_add(3 * CANARY_BYTES)?;
        let mut spare = self.spare.borrow_mut();
        let reusable = spare.iter().rposition(|arena| arena.capacity() >= capacity);
        let arena = reusable
            .map(|at| spare.swap_remove(at))
            .or_else(|| Arena::new(capacity, PAGE_BYTES))?;
        let mut loans = self.loans.borrow_mut();
        let start = match self.placement {
            Placement::GuardAfter => arena.capacity() - length,
            // Each buffer gets another offset, so they are not aligned with each other either.
            Placement::Misaligned(offset) => {
                let offset = usize::from(offset) * (1 + loans.len()) % 64;
                CANARY_BYTES + offset.next_multiple_of(align_of::<T>())
            }
            _ => 0,
        };
        let (ground, canary) = (Ground::Guarded(arena), [!self.poison; 2]);
        let mut fenced = Fenced::new(ground, start..start + length, CANARY_BYTES, canary);
        let buffer = fenced.bytes();
        match original {
            Some(bytes) => buffer.copy_from_slice(bytes),
            None => buffer.fill(self.poison_for::<T>()),
        }
        let place = buffer.as_mut_ptr().cast();
        loans.push(Loan { fenced, original: original.map(<[u8]>::to_vec) });
        Some(place)
    }
}

impl Loan {
    fn inspect(&mut self) -> Option<Finding> {
        let role = if self.original.is_some() { "an input" } else { "an output" };
        if let Some(stray) = self.fenced.take_stray() {
            let side = if stray.offset < 0 { "before the start" } else { "past the end" };
            return Some(Symptom::OutOfBounds.with(format!("it reached {side} of {role}")));
        }
        let is_changed = self.original.as_deref().is_some_and(|it| it != self.fenced.bytes());
        is_changed.then(|| Symptom::InputChanged.with("it wrote to an input"))
    }
}
