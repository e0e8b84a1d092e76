//! Buffers with traps around them, for a kernel in another language.
//!
//! Unlike those of [`Memory`](crate::Memory), each lives for as long as the kernel keeps it, can
//! have any layout, and is named in a finding.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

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

/// PyTorch's for a new tensor, which is more than NumPy's.
const OUTPUT_ALIGNMENT: usize = 64;
/// The most that an input is later aligned to.
const FAR_ALIGNMENT: usize = 16;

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
struct Owned {
    fenced: Mutex<Fenced>,
    /// If most of it is never used, the parts that are. See [`Buffer::runs`].
    runs: OnceLock<Vec<Range<usize>>>,
}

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
    /// It lies right against its guard, and so may have no more alignment than a slice has.
    ///
    /// `None` if there is no room for it.
    pub fn input(&mut self, name: &str, tensor: &AnyTensor, layout: Layout) -> Option<View> {
        let (shape, bytes) = (tensor.shape(), tensor.as_bytes()?);
        // A stray read of an index must not send the kernel far off, where no guard would stop it.
        let is_index = matches!(tensor.dtype(), DType::Int32 | DType::Int64 | DType::Bool);
        let canary = if is_index { [0; 2] } else { self.nan() };
        let view = self.tensor(name, (tensor.dtype(), shape), layout, canary)?;
        let (mut fenced, size) = (lock(&view.buffer.0.fenced), item_bytes(tensor.dtype()));
        let (buffer, loan) = (fenced.bytes(), self.loans.last_mut()?);
        if layout == Layout::Far {
            let item = bytes.len() / shape[0];
            let starts = (0usize..).step_by(view.strides.steps[0] * size);
            // The gaps are too wide to fill, or to copy to a device.
            let margin = if self.fence == Fence::Canaries { DEVICE_CANARY_BYTES } else { 0 };
            let mut runs = Vec::new();
            for (start, elements) in starts.zip(bytes.chunks(item)) {
                let run = start.saturating_sub(margin)..(start + item + margin).min(buffer.len());
                fill(&mut buffer[run.clone()], canary);
                buffer[start..][..item].copy_from_slice(elements);
                loan.original.push((run.start, buffer[run.clone()].to_vec()));
                runs.push(run);
            }
            view.buffer.0.runs.get_or_init(|| runs);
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
        view.buffer.align(OUTPUT_ALIGNMENT);
        lock(&view.buffer.0.fenced).bytes().fill(poison);
        Some(view)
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
        if self.loans.len() >= self.next_sweep {
            for loan in self.loans.extract_if(.., |it| Arc::strong_count(&it.buffer.0) == 1) {
                self.found = self.found.take().or(loan.inspect());
            }
            self.next_sweep = if self.loans.len() < MAX_GUARDED { 0 } else { 2 * self.loans.len() };
        }
        let length = count.checked_mul(item_bytes)?;
        // A mapping can be had where the kernel's own allocator would have refused.
        if length > MAX_POISONED_BYTES && !can_allocate(length) {
            return None;
        }
        let buffer = self.lend(name, [length, item_bytes, alignment], self.nan(), false)?;
        let mut fenced = lock(&buffer.0.fenced);
        if !(is_zeroed && fenced.is_on_heap()) {
            let byte = if is_zeroed { 0 } else { self.poison };
            fenced.bytes()[..length.min(MAX_POISONED_BYTES)].fill(byte);
        }
        drop(fenced);
        Some(buffer)
    }

    /// The byte that outputs and allocations start as.
    pub fn poison(&self) -> u8 {
        self.poison
    }

    /// Holds accesses of `width` bytes to the exact bounds of each buffer, which a guard page
    /// cannot do if padding lies before it.
    pub fn observe(&self, addresses: &[usize], width: usize, is_write: bool) {
        let Some((&least, &most)) = addresses.iter().min().zip(addresses.iter().max()) else {
            return;
        };
        for loan in &self.loans {
            let mut fenced = lock(&loan.buffer.0.fenced);
            let whole = fenced.addresses_with_canaries();
            if least < whole.end && most >= whole.start {
                fenced.observe(addresses, width, is_write);
            }
        }
    }

    /// Whether a guard page has been touched so far, or a stray access observed.
    pub fn has_touched_guard(&self) -> bool {
        self.loans.iter().any(|loan| lock(&loan.buffer.0.fenced).has_touched_guard())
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
        let is_far = layout == Layout::Far;
        // A far tensor would be too large to move later.
        let alignment = if is_far { FAR_ALIGNMENT } else { 1 };
        let buffer = self.lend(name, [length, size, alignment], canary, is_far)?;
        self.loans.last_mut()?.shape = (layout == Layout::Contiguous).then(|| shape.into());
        Some(View { buffer, dtype, shape: shape.into(), strides })
    }

    fn lend(
        &mut self,
        name: &str,
        [length, item_bytes, alignment]: [usize; 3],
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
            Some(arena) if self.fence == Fence::Canaries => (margin, Ground::Guarded(arena)),
            Some(arena) => {
                (arena.capacity() - length.next_multiple_of(alignment), Ground::Guarded(arena))
            }
            None => {
                // Zeros that are never touched cost no memory, but `vec!` cannot report a refusal.
                let bytes = can_allocate(capacity).then(|| vec![0; capacity])?;
                (margin + bytes.as_ptr().align_offset(CANARY_BYTES), Ground::Heap(bytes))
            }
        };
        let fenced = Fenced::new(ground, start..start + length, margin, canary);
        let buffer = Buffer(Arc::new(Owned { fenced: fenced.into(), runs: OnceLock::new() }));
        let (name, shape, original) = (name.into(), None, Vec::new());
        self.loans.push(Loan { buffer: buffer.clone(), name, item_bytes, shape, original });
        Some(buffer)
    }
}

impl Buffer {
    /// Where it lies.
    pub fn addresses(&self) -> Range<usize> {
        lock(&self.0.fenced).addresses()
    }

    /// Where it lies, with the canaries around it.
    pub fn addresses_with_canaries(&self) -> Range<usize> {
        lock(&self.0.fenced).addresses_with_canaries()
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
        lock(&self.0.fenced).align(alignment);
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let Some(mut arena) = lock(&self.fenced).take_arena() else { return };
        arena.take_touch();
        let mut spare = lock(&SPARE);
        if spare.len() < MAX_SPARE_ARENAS && arena.capacity() <= MAX_SPARE_CAPACITY {
            spare.push(arena);
        }
    }
}

impl Loan {
    fn inspect(self) -> Option<Finding> {
        let mut fenced = lock(&self.buffer.0.fenced);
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

fn can_allocate(bytes: usize) -> bool {
    std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok()
}

fn spare_arena(capacity: usize) -> Option<Arena> {
    let mut spare = lock(&SPARE);
    let fitting = (0..spare.len()).filter(|&at| spare[at].capacity() >= capacity);
    let least = fitting.min_by_key(|&at| spare[at].capacity());
    least.map(|at| spare.swap_remove(at)).or_else(|| Arena::new(capacity, GUARD_BYTES))
}
