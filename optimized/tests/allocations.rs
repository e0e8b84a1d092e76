//! Shapes of the usual ranks never touch the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use jagcheck_optimized::split_v::split_v_shape;
use jagcheck_optimized::{Limits, Slice, shape};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: by the caller's promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: by the caller's promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static COUNTING: Counting = Counting;

fn allocations<R>(work: impl FnOnce() -> R) -> usize {
    let before = ALLOCATIONS.get();
    black_box(work());
    ALLOCATIONS.get() - before
}

#[test]
fn the_lattice_allocates_nothing_up_to_rank_8() {
    let (a, b) = (&shape!["n", "n", "m", _, 1, 2, 3, 4], &shape![2, "k", "k", "m", 1, _, 3, 4]);
    let (half, clash) = (&shape!["n", _, 1, 2], &shape![2, 3, 1, 1, 1, 2, 3, 4]);
    let count = allocations(|| {
        let backwards = Slice { step: Some(-1), ..Slice::default() };
        (
            (shape::merge(a, b).unwrap(), shape::merge_skipping(a, b, &[0]).unwrap()),
            (shape::join(a, b), shape::broadcast(a, half), shape::concat(half, half)),
            (shape::refines(a, b), shape::compatible(a, clash), shape::broadcastable(a, clash)),
            (shape::info(a), shape::index(a, 0), shape::slice(a, backwards), shape::diff(a, b)),
        )
    });
    assert_eq!(count, 0);
}

#[test]
fn split_inference_allocates_only_the_list_of_pieces() {
    let (input, sizes) = (shape!["n", _, 1, 2, 3, 4, 5, 100], [1; 100]);
    let infer = || split_v_shape(&input, Some(&sizes), Some(-1), 100, &Limits::DEFAULT).unwrap();
    assert_eq!(allocations(infer), 1);
}
