//! The guarded allocator as a kernel in Rust or C sees it: slices that last for one call.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::RefCell;

use jagcheck_types::{AnyTensor, DType, Element, IndexType, Indices, Result, Splits};

use crate::memory::allocator::{Access, Fence, GuardedAllocator};
use crate::memory::violation::{Violation, item_bytes};
use crate::model::case::Placement;
use crate::model::finding::Finding;
use crate::model::layout::Layout;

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
    allocator: RefCell<GuardedAllocator>,
    /// For each of its buffers, the address of what it is a copy of. A slice does not say which
    /// argument it is, and this helps to find that out.
    sources: RefCell<Vec<usize>>,
    /// The buffers that have no traps.
    heap: RefCell<Vec<Box<dyn Any>>>,
}

/// The tensors of a call, each with what a report calls it.
pub struct NamedTensors {
    pub arguments: Vec<(String, AnyTensor)>,
    pub results: Vec<(String, AnyTensor)>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::new(Placement::Allocated, 0xa5)
    }
}

impl Memory {
    /// Two runs with different poison show a cell that was left unwritten, even if one poison
    /// happens to be the right answer.
    pub(crate) fn new(placement: Placement, poison: u8) -> Self {
        let fence = match placement {
            Placement::GuardBefore => Fence::GuardBefore,
            Placement::Misaligned(offset) => Fence::Misaligned(offset),
            _ => Fence::GuardAfter,
        };
        let allocator = GuardedAllocator::for_slices(fence, poison).into();
        Self { placement, allocator, sources: RefCell::default(), heap: RefCell::default() }
    }

    /// A copy of `data` that the target must not change or read outside of.
    pub fn input<'a, T: Element>(&'a self, data: &'a [T]) -> &'a [T] {
        let access = T::as_bytes(data).map(|bytes| Access::Read(bytes, Layout::Contiguous));
        access.and_then(|access| self.guarded(data.len(), access)).map_or(data, |copy| copy)
    }

    /// `count` elements of poison, every one of which the target must overwrite.
    pub fn output<T: Element>(&self, count: usize) -> &mut [T] {
        self.guarded(count, Access::Write).unwrap_or_else(|| {
            let poison = [self.allocator.borrow().poison_in(T::DTYPE); 16];
            self.unguarded(vec![
                T::from_bytes(&poison[..size_of::<T>().min(16)]).unwrap_or_default();
                count
            ])
        })
    }

    /// A copy of `data` that the target updates in place, and must stay inside of.
    pub fn in_out<T: Element>(&self, data: &[T]) -> &mut [T] {
        let guarded =
            T::as_bytes(data).and_then(|bytes| self.guarded(data.len(), Access::ReadWrite(bytes)));
        guarded.unwrap_or_else(|| self.unguarded(data.to_vec()))
    }

    /// As [`Self::input`], for a partition's indices at the width that a case asks for.
    ///
    /// # Errors
    /// If an index does not fit that width.
    pub fn indices<'a>(&'a self, index_type: IndexType, data: &'a [i64]) -> Result<Indices<'a>> {
        Ok(match Splits::new(index_type, vec![data.to_vec()])?.levels().next() {
            Some(Indices::Int32(narrowed)) => {
                Indices::Int32(self.input(self.unguarded(narrowed.to_vec())))
            }
            _ => Indices::Int64(self.input(data)),
        })
    }

    /// The byte that outputs are filled with, for a target that has buffers of its own too.
    pub fn poison(&self) -> u8 {
        self.allocator.borrow().poison()
    }

    pub(crate) fn placement(&self) -> Placement {
        self.placement
    }

    /// Whether these bytes are exactly one of the buffers with traps around them.
    pub(crate) fn has_lent(&self, address: usize, length: usize) -> bool {
        self.allocator
            .borrow()
            .buffers()
            .any(|buffer| buffer.addresses() == (address..address + length))
    }

    /// Takes back every buffer, and reports the first trap that was sprung.
    pub(crate) fn settle(self, tensors: impl FnOnce() -> NamedTensors) -> Option<Finding> {
        let violation = self.allocator.into_inner().take_violation()?;
        let NamedTensors { arguments, results } = tensors();
        let candidates = match &violation.original {
            Some(bytes) => originals(arguments, bytes, self.sources.into_inner()[violation.number]),
            None => {
                let has_length = |tensor: &AnyTensor| {
                    tensor.as_bytes().map(<[u8]>::len) == Some(violation.length)
                };
                results.into_iter().filter(|(_, tensor)| has_length(tensor)).collect()
            }
        };
        Some(named_after(violation, &candidates).finding())
    }

    /// `None` if the placement has no traps, or there is no room.
    #[expect(clippy::mut_from_ref, reason = "each call lends memory that no other has")]
    fn guarded<T: Element>(&self, count: usize, access: Access) -> Option<&mut [T]> {
        if matches!(self.placement, Placement::Allocated | Placement::Heap)
            || T::DTYPE == DType::String
        {
            return None;
        }
        let (name, source) = match access {
            Access::Write => ("an output", 0),
            Access::Read(bytes, _) | Access::ReadWrite(bytes) => {
                ("an input", bytes.as_ptr().addr())
            }
        };
        let buffer = self.allocator.borrow_mut().tensor(name.into(), T::DTYPE, &[count], access)?;
        self.sources.borrow_mut().push(source);
        let start = std::ptr::with_exposed_provenance_mut(buffer.addresses().start);
        // SAFETY: these are `count` aligned and valid elements, which only this call was given. The
        // allocator keeps them, and does not look at them, until `self` is given up.
        Some(unsafe { std::slice::from_raw_parts_mut(start, count) })
    }

    #[expect(clippy::mut_from_ref, reason = "each call lends memory that no other has")]
    fn unguarded<T: Element>(&self, mut elements: Vec<T>) -> &mut [T] {
        let (start, count) = (elements.as_mut_ptr(), elements.len());
        self.heap.borrow_mut().push(Box::new(elements));
        // SAFETY: only this call was given these elements, which stay put until `self` is given up.
        unsafe { std::slice::from_raw_parts_mut(start, count) }
    }
}

/// The argument that lies at `address`, or else all that hold these bytes.
fn originals(
    mut arguments: Vec<(String, AnyTensor)>,
    bytes: &[u8],
    address: usize,
) -> Vec<(String, AnyTensor)> {
    let holds_them = |tensor: &AnyTensor| tensor.as_bytes() == Some(bytes);
    for (_, tensor) in &mut arguments {
        // Indices are shown as int64, whatever width a kernel gets them at.
        if let Ok(indices) = tensor.view::<i64>()
            && size_of_val(indices.data()) > bytes.len()
        {
            *tensor = indices.data().iter().map(|&index| index as i32).collect::<Vec<_>>().into();
        }
    }
    arguments.retain(|(_, tensor)| holds_them(tensor));
    let is_there = |(_, tensor): &(String, AnyTensor)| {
        !bytes.is_empty() && tensor.as_bytes().is_some_and(|own| own.as_ptr().addr() == address)
    };
    if arguments.iter().any(is_there) {
        arguments.retain(is_there);
    }
    arguments
}

/// With too many candidates to list, the buffer keeps its own name.
fn named_after(mut violation: Violation, candidates: &[(String, AnyTensor)]) -> Violation {
    if let [(_, first), others @ ..] = candidates
        && others.len() < 3
    {
        let names: Vec<_> = candidates.iter().map(|(name, _)| &**name).collect();
        let label = &mut violation.label;
        label.name = names.join(" or ").into();
        if others.iter().all(|(_, other)| other.shape() == first.shape()) {
            (label.item_bytes, label.shape) =
                (item_bytes(first.dtype()), Some(first.shape().into()));
        }
    }
    violation
}
