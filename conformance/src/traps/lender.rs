//! Buffers with traps around them, for a kernel in another language.
//!
//! Unlike those of [`Memory`](crate::Memory), each lives for as long as the kernel keeps it, can
//! have any layout, and is named in a finding.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use jagcheck_types::{AnyTensor, DType, with_element};

use crate::model::finding::{Finding, Symptom};
use crate::model::layout::{Layout, Strides};
use crate::traps::arena::Arena;
use crate::traps::fenced::{Fenced, Ground, Stray, fill};
use crate::traps::mutex::lock;
use crate::traps::signals::Precedence;

/// An unmasked tile reaches many items past a tensor, and must not land in other memory.
const GUARD_BYTES: usize = 64 << 20;
/// An int32 offset that wraps lands up to 2^31 elements of 8 bytes before its tensor.
const FAR_GUARD_BYTES: usize = 16 << 30;

const CANARY_BYTES: usize = 256;
/// Where canaries are all that there is.
const DEVICE_CANARY_BYTES: usize = 64 << 10;

/// Past this many live buffers in one call, more get only canaries.
const MAX_GUARDED: usize = 256;

/// The rest of a larger allocation is zero, since it is newly mapped.
const MAX_POISONED_BYTES: usize = 4 * MAX_SPARE_CAPACITY;

const MAX_SPARE_ARENAS: usize = 64;
const MAX_SPARE_CAPACITY: usize = 16 << 20;

/// Mapping an arena costs far more than all else that a small case needs.
static SPARE: Mutex<Vec<Arena>> = Mutex::new(Vec::new());

/// What lies next to each buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    /// A guard page after it, and canaries before.
    GuardAfter,
    /// A guard page before it, and canaries after.
    GuardBefore,
    /// Wide canaries on both sides, to be copied to a device with it and back.
    Canaries,
}

/// Memory that stays valid while any clone of this lives.
#[derive(Clone, Debug)]
pub struct Buffer(Arc<Owned>);

#[derive(Debug)]
struct Owned(Mutex<Fenced>);

/// A tensor in a buffer.
#[derive(Clone, Debug)]
pub struct View {
    /// Its memory.
    pub buffer: Buffer,
    /// Its element type.
    pub dtype: DType,
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// Where its elements lie.
    pub strides: Strides,
}

/// Lends the buffers of one call, and finds out afterwards whether the kernel stayed inside them.
#[derive(Debug)]
pub struct Lender {
    fence: Fence,
    poison: u8,
    loans: Vec<Loan>,
    /// What was found in buffers that the kernel has already dropped.
    found: Option<Finding>,
    /// With this many loans, those that were dropped are ended. It keeps the cost linear.
    next_sweep: usize,
    lacked_guards: bool,
    precedence: Option<Precedence>,
}

#[derive(Debug)]
struct Loan {
    buffer: Buffer,
    name: String,
    item_bytes: usize,
    /// Known only of a contiguous tensor.
    shape: Option<Vec<usize>>,
    /// For an input, each run of bytes that it was lent with, and where.
    original: Vec<(usize, Vec<u8>)>,
}

impl Lender {
    /// Outputs and allocations start as bytes of `poison`.
    pub fn new(fence: Fence, poison: u8) -> Self {
        let precedence = Some(Precedence::take());
        Self {
            fence,
            poison,
            loans: Vec::new(),
            found: None,
            next_sweep: 0,
            lacked_guards: false,
            precedence,
        }
    }

    /// A copy of a tensor of numbers, which the kernel must not change. Gaps in it hold canaries.
    ///
    /// `None` if there is no room for it.
    pub fn input(&mut self, name: &str, tensor: &AnyTensor, layout: Layout) -> Option<View> {
        let (shape, bytes) = (tensor.shape(), tensor.as_bytes()?);
        // A stray read of an index must not send the kernel far off, where no guard would stop it.
        let is_index = matches!(tensor.dtype(), DType::Int32 | DType::Int64 | DType::Bool);
        let canary = if is_index { [0; 2] } else { self.nan() };
        let view = self.tensor(name, (tensor.dtype(), shape), layout, canary)?;
        let (mut fenced, size) = (lock(&view.buffer.0.0), item_bytes(tensor.dtype()));
        let (buffer, loan) = (fenced.bytes(), self.loans.last_mut()?);
        if layout == Layout::Far {
            let item = bytes.len() / shape[0];
            let starts = (0..).step_by(view.strides.steps[0] * size);
            loan.original = starts.zip(bytes.chunks(item).map(<[u8]>::to_vec)).collect();
            loan.original.iter().for_each(|(at, run)| buffer[*at..][..item].copy_from_slice(run));
        } else {
            if layout == Layout::Contiguous {
                buffer.copy_from_slice(bytes);
            } else {
                fill(buffer, canary);
                for (place, element) in
                    view.strides.places(shape).into_iter().zip(bytes.chunks(size))
                {
                    buffer[place * size..][..size].copy_from_slice(element);
                }
            }
            loan.original = vec![(0, buffer.to_vec())];
        }
        drop(fenced);
        Some(view)
    }

    /// A contiguous tensor of poison. `None` if there is no room for it.
    pub fn output(&mut self, name: &str, dtype: DType, shape: &[usize]) -> Option<View> {
        let view = self.tensor(name, (dtype, shape), Layout::Contiguous, self.nan())?;
        let poison = if dtype == DType::Bool { self.poison % 2 } else { self.poison };
        lock(&view.buffer.0.0).bytes().fill(poison);
        Some(view)
    }

    /// Memory that the kernel has asked for, which holds poison unless it must be zero.
    /// `None` if there is no room for it.
    pub fn allocate(
        &mut self,
        name: &str,
        [count, item_bytes]: [usize; 2],
        is_zeroed: bool,
    ) -> Option<Buffer> {
        // A kernel may allocate in a loop.
        if self.loans.len() >= self.next_sweep {
            for loan in self.loans.extract_if(.., |it| Arc::strong_count(&it.buffer.0) == 1) {
                self.found = self.found.take().or(loan.inspect());
            }
            self.next_sweep = if self.loans.len() < MAX_GUARDED { 0 } else { 2 * self.loans.len() };
        }
        let length = count.checked_mul(item_bytes)?;
        if length > MAX_POISONED_BYTES {
            // A mapping can be had where the kernel's own allocator would have refused.
            std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(length).ok()?;
        }
        let buffer = self.lend(name, [length, item_bytes], self.nan(), false)?;
        let byte = if is_zeroed { 0 } else { self.poison };
        lock(&buffer.0.0).bytes()[..length.min(MAX_POISONED_BYTES)].fill(byte);
        Some(buffer)
    }

    /// Whether a guard page has been touched so far.
    pub fn has_touched_guard(&self) -> bool {
        self.loans.iter().any(|loan| lock(&loan.buffer.0.0).has_touched_guard())
    }

    /// Whether the process had no guard pages left for some buffer.
    pub fn has_lacked_guards(&self) -> bool {
        self.lacked_guards
    }

    /// Ends every loan, and reports the first trap that was sprung.
    pub fn settle(&mut self) -> Option<Finding> {
        let mut findings: Vec<_> = self.loans.drain(..).filter_map(Loan::inspect).collect();
        findings.extend(self.found.take());
        self.precedence = None;
        findings.into_iter().min_by_key(|it| it.symptom)
    }

    /// A NaN in every float dtype. It differs between buffers, so that a copy of one shows.
    fn nan(&self) -> [u8; 2] {
        [0xf1 + (self.loans.len() % 14) as u8, 0xff]
    }

    fn tensor(
        &mut self,
        name: &str,
        (dtype, shape): (DType, &[usize]),
        layout: Layout,
        canary: [u8; 2],
    ) -> Option<View> {
        let (strides, size) = (layout.strides(shape), item_bytes(dtype));
        let length = strides.span.checked_mul(size)?;
        let buffer = self.lend(name, [length, size], canary, layout == Layout::Far)?;
        self.loans.last_mut()?.shape = (layout == Layout::Contiguous).then(|| shape.into());
        Some(View { buffer, dtype, shape: shape.into(), strides })
    }

    fn lend(
        &mut self,
        name: &str,
        [length, item_bytes]: [usize; 2],
        canary: [u8; 2],
        is_far: bool,
    ) -> Option<Buffer> {
        let is_guarded = self.fence != Fence::Canaries && self.loans.len() < MAX_GUARDED;
        let margin = if self.fence == Fence::Canaries { DEVICE_CANARY_BYTES } else { CANARY_BYTES };
        let capacity = length.checked_add(3 * margin)?;
        let arena = match is_far {
            true => Some(Arena::new(capacity, FAR_GUARD_BYTES)?),
            false => is_guarded.then(|| spare_arena(capacity)).flatten(),
        };
        self.lacked_guards |= is_guarded && arena.is_none();
        let (start, ground) = match arena {
            Some(arena) if self.fence == Fence::GuardBefore => (0, Ground::Guarded(arena)),
            Some(arena) => (arena.capacity() - length, Ground::Guarded(arena)),
            None => {
                let mut bytes = Vec::<u8>::new();
                bytes.try_reserve_exact(capacity).ok()?;
                bytes.resize(capacity, 0);
                (margin + bytes.as_ptr().align_offset(CANARY_BYTES), Ground::Heap(bytes))
            }
        };
        let fenced = Fenced::new(ground, start..start + length, margin, canary);
        let buffer = Buffer(Arc::new(Owned(fenced.into())));
        let (name, shape, original) = (name.into(), None, Vec::new());
        self.loans.push(Loan { buffer: buffer.clone(), name, item_bytes, shape, original });
        Some(buffer)
    }
}

impl Buffer {
    /// Where it lies.
    pub fn addresses(&self) -> Range<usize> {
        lock(&self.0.0).addresses()
    }

    /// Where it lies, with the canaries around it.
    pub fn addresses_with_canaries(&self) -> Range<usize> {
        lock(&self.0.0).addresses_with_canaries()
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let Some(mut arena) = lock(&self.0).take_arena() else { return };
        arena.take_touch();
        let mut spare = lock(&SPARE);
        if spare.len() < MAX_SPARE_ARENAS && arena.capacity() <= MAX_SPARE_CAPACITY {
            spare.push(arena);
        }
    }
}

impl Loan {
    fn inspect(self) -> Option<Finding> {
        let mut fenced = lock(&self.buffer.0.0);
        let length = fenced.bytes().len();
        if let Some(Stray { offset, is_write }) = fenced.take_stray() {
            let (verb, name) = (if is_write { "wrote" } else { "read" }, &self.name);
            let side = if offset < 0 { "before the start" } else { "past the end" };
            let place = self.place(offset, length);
            return Some(Symptom::OutOfBounds.with(format!("it {verb} {side} of {name}, {place}")));
        }
        let bytes = fenced.bytes();
        let (start, run) = self.original.iter().find(|(at, run)| !bytes[*at..].starts_with(run))?;
        let changed = start + run.iter().zip(&bytes[*start..]).position(|(a, b)| a != b)?;
        let place = self.place(changed as isize, length);
        Some(Symptom::InputChanged.with(format!("it wrote to {}, {place}", self.name)))
    }

    fn place(&self, offset: isize, length: usize) -> String {
        let mut element = offset.div_euclid(self.item_bytes as isize);
        let Some(shape) = self.shape.as_ref().filter(|it| !it.is_empty() && !it[1..].contains(&0))
        else {
            let unit = if self.item_bytes == 1 { "byte" } else { "element" };
            return format!("at {unit} {element} of a buffer of {}", length / self.item_bytes);
        };
        let mut index = vec![0; shape.len()];
        for axis in (1..shape.len()).rev() {
            index[axis] = element.rem_euclid(shape[axis] as isize);
            element = element.div_euclid(shape[axis] as isize);
        }
        index[0] = element;
        format!("at index {index:?} of shape {shape:?}")
    }
}

fn item_bytes(dtype: DType) -> usize {
    with_element!(dtype, T => size_of::<T>())
}

fn spare_arena(capacity: usize) -> Option<Arena> {
    let mut spare = lock(&SPARE);
    let fitting = (0..spare.len()).filter(|&at| spare[at].capacity() >= capacity);
    let least = fitting.min_by_key(|&at| spare[at].capacity());
    least.map(|at| spare.swap_remove(at)).or_else(|| Arena::new(capacity, GUARD_BYTES))
}
