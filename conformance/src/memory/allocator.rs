//! The allocator of every buffer that a kernel gets, in any language.
//!
//! A buffer lies against a guard page, which notes any access, and has canaries on its other side,
//! which show a write. So a case is run once with the guard on each side. A buffer lives for as long
//! as the kernel keeps it, and after the call each is inspected.

use std::borrow::Cow;

use jagcheck_types::{AnyTensor, DType, with_element};

use crate::memory::arena::{Arena, MAX_SPARE_CAPACITY};
use crate::memory::buffer::{Backing, Buffer, GuardedBuffer, Stray, fill};
use crate::memory::guards::PAGE_BYTES;
use crate::memory::signals::Precedence;
use crate::memory::view::View;
use crate::memory::violation::{Breach, Label, Violation, item_bytes};
use crate::model::finding::Finding;
use crate::model::layout::Layout;

/// An unmasked tile reaches many items past a tensor, and must not land in other memory.
const WIDE_GUARD_BYTES: usize = 64 << 20;
/// An int32 offset that wraps lands up to 2^31 elements of 8 bytes before its tensor.
const FAR_GUARD_BYTES: usize = 16 << 30;

/// It is also room for any misalignment.
const CANARY_BYTES: usize = 256;
/// Where canaries are all that there is.
const DEVICE_CANARY_BYTES: usize = 64 << 10;

/// PyTorch's for a new tensor, which is more than NumPy's.
const OUTPUT_ALIGNMENT: usize = 64;
/// The most that an input is later aligned to.
const FAR_ALIGNMENT: usize = 16;

/// Past this many live buffers in one call, more get only canaries.
const MAX_GUARDED: usize = 256;

/// The rest of a larger allocation is zero, since it is newly mapped.
const MAX_POISONED_BYTES: usize = 4 * MAX_SPARE_CAPACITY;

/// What lies next to each buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    /// A guard page after it, and canaries before.
    GuardAfter,
    /// A guard page before it, and canaries after.
    GuardBefore,
    /// Canaries on both sides, and a start that is this many bytes, or a multiple, off a cache line.
    Misaligned(u8),
    /// Wide canaries on both sides, to be copied to a device with it and back.
    Canaries,
}

/// What a kernel may do with a tensor, whose elements are given in row-major order.
#[derive(Clone, Copy, Debug)]
pub enum Access<'a> {
    /// It must stay as it is, and so must the canaries in any gaps of its layout.
    Read(&'a [u8], Layout),
    /// It starts as poison.
    Write,
    /// It is updated in place.
    ReadWrite(&'a [u8]),
}

/// Allocates the buffers of one call, and finds out afterwards whether the kernel stayed inside them.
#[derive(Debug)]
pub struct GuardedAllocator {
    fence: Fence,
    poison: u8,
    guard_bytes: usize,
    allocations: Vec<Allocation>,
    /// How many there have been.
    count: usize,
    /// The bytes that the kernel has asked for.
    requested: usize,
    /// What was found in buffers that the kernel has already dropped.
    found: Option<Violation>,
    /// With this many allocations, those that were dropped are inspected. It keeps the cost linear.
    next_sweep: usize,
    lacked_guards: bool,
    precedence: Option<Precedence>,
}

#[derive(Debug)]
struct Allocation {
    buffer: Buffer,
    label: Label,
    number: usize,
    /// Each run of bytes that it was given, after its place.
    original: Vec<(usize, Vec<u8>)>,
    is_read_only: bool,
}

impl GuardedAllocator {
    /// Outputs and allocations start as bytes of `poison`. Until it is settled, the touch of a guard
    /// is noted even if a runtime has installed a handler of its own.
    pub fn new(fence: Fence, poison: u8) -> Self {
        let (guard_bytes, precedence) = (WIDE_GUARD_BYTES, Some(Precedence::take()));
        Self { guard_bytes, precedence, ..Self::for_slices(fence, poison) }
    }

    /// For quick calls with hundreds of buffers. Its guards take little address space, and it leaves
    /// the signal handlers as they are, which saves four system calls.
    pub(crate) fn for_slices(fence: Fence, poison: u8) -> Self {
        let (allocations, count, requested, found, next_sweep, lacked_guards, precedence) =
            Default::default();
        let guard_bytes = PAGE_BYTES;
        Self {
            fence,
            poison,
            guard_bytes,
            allocations,
            count,
            requested,
            found,
            next_sweep,
            lacked_guards,
            precedence,
        }
    }

    /// A copy of a tensor of numbers, which the kernel must not change. It lies right against its
    /// guard, and so may have no more alignment than a slice has. `None` if there is no room for it.
    pub fn input(&mut self, name: &str, tensor: &AnyTensor, layout: Layout) -> Option<View> {
        let (dtype, shape) = (tensor.dtype(), tensor.shape());
        let buffer = self.tensor(
            name.to_owned().into(),
            dtype,
            shape,
            Access::Read(tensor.as_bytes()?, layout),
        )?;
        Some(View { buffer, dtype, shape: shape.into(), strides: layout.strides(shape) })
    }

    /// As [`Self::input`], but contiguous, and after a `gap` of so many items. That takes address space
    /// and no memory. The middle of it is [watched](Self::is_gap_touched).
    pub(crate) fn input_after_gap(
        &mut self,
        name: &str,
        tensor: &AnyTensor,
        gap: usize,
    ) -> Option<View> {
        let (dtype, elements, mut shape) =
            (tensor.dtype(), tensor.as_bytes()?, tensor.shape().to_vec());
        let start = gap.checked_mul(elements.len().checked_div(*shape.first()?)?)?;
        shape[0] += gap;
        let run = start..start.checked_add(elements.len())?;
        let buffer = self.buffer(run.end, FAR_ALIGNMENT, self.nan(dtype.is_float8()), true)?;
        buffer.lock().bytes()[run.clone()].copy_from_slice(elements);
        // A kernel may well read page 0 in place of one that is masked.
        buffer.lock().watch(start / 4..start - start / 4);
        buffer.set_runs(vec![run]);
        let label = Label {
            name: name.to_owned().into(),
            item_bytes: item_bytes(dtype),
            shape: Some(shape.clone()),
        };
        self.add(buffer.clone(), label, vec![(start, elements.into())], true);
        Some(View { buffer, dtype, strides: Layout::Contiguous.strides(&shape), shape })
    }

    pub(crate) fn is_gap_touched(&self) -> bool {
        self.buffers().any(|buffer| buffer.lock().is_watch_touched())
    }

    pub(crate) fn requested_bytes(&self) -> usize {
        self.requested
    }

    /// Gives each input its first contents again, for a call that has to start anew.
    pub fn restore_inputs(&mut self) {
        for Allocation { buffer, original, .. } in &self.allocations {
            for (start, run) in original {
                buffer.lock().bytes()[*start..][..run.len()].copy_from_slice(run);
            }
        }
    }

    /// A contiguous tensor of poison, aligned as a framework's are. `None` if there is no room for it.
    pub fn output(&mut self, name: &str, dtype: DType, shape: &[usize]) -> Option<View> {
        let buffer = self.tensor(name.to_owned().into(), dtype, shape, Access::Write)?;
        buffer.align(OUTPUT_ALIGNMENT);
        Some(View {
            buffer,
            dtype,
            shape: shape.into(),
            strides: Layout::Contiguous.strides(shape),
        })
    }

    /// A tensor of numbers, aligned to its element. `None` if there is no room for it.
    pub(crate) fn tensor(
        &mut self,
        name: Cow<'static, str>,
        dtype: DType,
        shape: &[usize],
        access: Access,
    ) -> Option<Buffer> {
        let layout = if let Access::Read(_, layout) = access { layout } else { Layout::Contiguous };
        let (is_contiguous, is_far) = (layout == Layout::Contiguous, layout == Layout::Far);
        let span = if is_contiguous { shape.iter().product() } else { layout.strides(shape).span };
        // A stray read of an index must not send the kernel far off, where no guard would stop it.
        let is_index = matches!(
            (access, dtype),
            (Access::Read(..), DType::Int32 | DType::Int64 | DType::Bool)
        );
        let canary = if is_index { [0; 2] } else { self.nan(dtype.is_float8()) };
        // A far tensor would be too large to move later.
        let alignment =
            if is_far { FAR_ALIGNMENT } else { with_element!(dtype, T => align_of::<T>()) };
        let item_bytes = item_bytes(dtype);
        let buffer = self.buffer(span.checked_mul(item_bytes)?, alignment, canary, is_far)?;
        let original = self.store(&buffer, (dtype, shape), access, canary);
        let label = Label { name, item_bytes, shape: is_contiguous.then(|| shape.into()) };
        self.add(buffer.clone(), label, original, matches!(access, Access::Read(..)));
        Some(buffer)
    }

    /// Memory that the kernel has asked for, which holds poison unless it must be zero.
    /// The alignment is a power of two, up to 256. `None` if there is no room for it.
    pub fn allocate(
        &mut self,
        name: &str,
        [count, item_bytes]: [usize; 2],
        alignment: usize,
        is_zeroed: bool,
    ) -> Option<Buffer> {
        // A kernel may allocate in a loop.
        if self.allocations.len() >= self.next_sweep {
            for dropped in self.allocations.extract_if(.., |it| !it.buffer.is_shared()) {
                self.found = self.found.take().or(dropped.inspect());
            }
            let live = self.allocations.len();
            self.next_sweep = if live < MAX_GUARDED { 0 } else { 2 * live };
        }
        let length = count.checked_mul(item_bytes)?;
        self.requested = self.requested.saturating_add(length);
        // A mapping can be had where the kernel's own allocator would have refused.
        if length > MAX_POISONED_BYTES && !can_allocate(length) {
            return None;
        }
        let buffer = self.buffer(length, alignment, self.nan(false), false)?;
        if !(is_zeroed && buffer.lock().is_on_heap()) {
            let byte = if is_zeroed { 0 } else { self.poison };
            buffer.lock().bytes()[..length.min(MAX_POISONED_BYTES)].fill(byte);
        }
        let label = Label { name: name.to_owned().into(), item_bytes, shape: None };
        self.add(buffer.clone(), label, Vec::new(), false);
        Some(buffer)
    }

    /// The byte that outputs and allocations start as.
    pub fn poison(&self) -> u8 {
        self.poison
    }

    /// The same, where only 0 and 1 are valid in a bool.
    pub(crate) fn poison_in(&self, dtype: DType) -> u8 {
        if dtype == DType::Bool { self.poison % 2 } else { self.poison }
    }

    /// Whether the process had no guard pages left for some buffer.
    pub fn has_lacked_guards(&self) -> bool {
        self.lacked_guards
    }

    /// Ends the call, and reports the first trap that was sprung.
    pub fn settle(&mut self) -> Option<Finding> {
        self.take_violation().as_ref().map(Violation::finding)
    }

    pub(crate) fn take_violation(&mut self) -> Option<Violation> {
        let all =
            self.allocations.drain(..).filter_map(Allocation::inspect).chain(self.found.take());
        let first = all.min_by_key(Violation::symptom);
        self.precedence = None;
        first
    }

    pub(crate) fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.allocations.iter().map(|allocation| &allocation.buffer)
    }

    /// NaN in FP8, or else in every other float dtype. It differs between buffers, so that a copy of one shows.
    fn nan(&self, is_float8: bool) -> [u8; 2] {
        let number = self.allocations.len();
        match is_float8 {
            // Only these two bytes are NaN in both kinds of FP8.
            true => [1, 2].map(|bit| if number & bit == 0 { 0xff } else { 0x7f }),
            false => [0xf1 + (number % 14) as u8, 0xff],
        }
    }

    fn add(
        &mut self,
        buffer: Buffer,
        label: Label,
        original: Vec<(usize, Vec<u8>)>,
        is_read_only: bool,
    ) {
        self.allocations.push(Allocation {
            buffer,
            label,
            number: self.count,
            original,
            is_read_only,
        });
        self.count += 1;
    }

    fn buffer(
        &mut self,
        length: usize,
        alignment: usize,
        canary: [u8; 2],
        is_far: bool,
    ) -> Option<Buffer> {
        let is_guarded = self.fence != Fence::Canaries && self.allocations.len() < MAX_GUARDED;
        let margin = if self.fence == Fence::Canaries { DEVICE_CANARY_BYTES } else { CANARY_BYTES };
        let capacity = length.checked_add(3 * margin)?;
        let arena = match is_far {
            true => Some(Arena::new(capacity, FAR_GUARD_BYTES)?),
            false => is_guarded.then(|| Arena::reused(capacity, self.guard_bytes)).flatten(),
        };
        self.lacked_guards |= is_guarded && arena.is_none();
        let (start, backing) = match arena {
            Some(arena) => {
                let start = match self.fence {
                    Fence::GuardAfter => arena.capacity() - length.next_multiple_of(alignment),
                    Fence::GuardBefore => 0,
                    // Each buffer gets another offset, so they are not aligned with each other either.
                    Fence::Misaligned(offset) => {
                        margin
                            + (usize::from(offset) * (1 + self.count) % 64)
                                .next_multiple_of(alignment)
                    }
                    Fence::Canaries => margin,
                };
                (start, Backing::Guarded(arena))
            }
            None => {
                // Zeros that are never touched cost no memory, but `vec!` cannot report a refusal.
                let bytes = can_allocate(capacity).then(|| vec![0; capacity])?;
                (margin + bytes.as_ptr().align_offset(CANARY_BYTES), Backing::Heap(bytes))
            }
        };
        Some(Buffer::new(GuardedBuffer::new(backing, start..start + length, margin, canary)))
    }

    /// Gives a new tensor its contents. Returns the runs of bytes that it was given.
    fn store(
        &self,
        buffer: &Buffer,
        (dtype, shape): (DType, &[usize]),
        access: Access,
        canary: [u8; 2],
    ) -> Vec<(usize, Vec<u8>)> {
        let (mut guarded, size) = (buffer.lock(), item_bytes(dtype));
        let bytes = guarded.bytes();
        match access {
            Access::Write => bytes.fill(self.poison_in(dtype)),
            Access::ReadWrite(elements) | Access::Read(elements, Layout::Contiguous) => {
                bytes.copy_from_slice(elements)
            }
            Access::Read(elements, Layout::Far) => {
                // The gaps are too wide to fill, or to copy to a device.
                let margin = if self.fence == Fence::Canaries { DEVICE_CANARY_BYTES } else { 0 };
                let (starts, mut runs) =
                    ((0_usize..).step_by(Layout::Far.strides(shape).steps[0] * size), Vec::new());
                for (start, item) in starts.zip(elements.chunks(elements.len() / shape[0])) {
                    let run = start.saturating_sub(margin)
                        ..(start + item.len() + margin).min(bytes.len());
                    fill(&mut bytes[run.clone()], canary);
                    bytes[start..][..item.len()].copy_from_slice(item);
                    runs.push(run);
                }
                buffer.set_runs(runs.clone());
                return runs.into_iter().map(|run| (run.start, bytes[run].to_vec())).collect();
            }
            Access::Read(elements, layout) => {
                fill(bytes, canary);
                for (place, element) in
                    layout.strides(shape).places(shape).into_iter().zip(elements.chunks(size))
                {
                    bytes[place * size..][..size].copy_from_slice(element);
                }
            }
        }
        if matches!(access, Access::Write) { Vec::new() } else { vec![(0, bytes.to_vec())] }
    }
}

impl Allocation {
    fn inspect(self) -> Option<Violation> {
        let mut buffer = self.buffer.lock();
        let (breach, offset) = match buffer.take_stray() {
            Some(Stray { offset, is_write: true }) => (Breach::WroteOutside, offset),
            Some(Stray { offset, is_write: false }) => (Breach::ReadOutside, offset),
            None if self.is_read_only => {
                let bytes = buffer.bytes();
                let (start, run) =
                    self.original.iter().find(|(start, run)| !bytes[*start..].starts_with(run))?;
                let changed = run.iter().zip(&bytes[*start..]).position(|(old, new)| old != new)?;
                (Breach::WroteToInput, (start + changed) as isize)
            }
            None => return None,
        };
        let Self { label, number, original, .. } = self;
        let original = original.into_iter().next().map(|(_, bytes)| bytes);
        Some(Violation { label, breach, offset, length: buffer.bytes().len(), number, original })
    }
}

fn can_allocate(bytes: usize) -> bool {
    std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok()
}
