//! Promises of the kernels' own interface, which cases do not reach.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use jagcheck_optimized::{
    ErrorKind, Framing, Indices, Isa, Kernels, Limits, Padding, PartitionType, RaggedVariant,
    RaggedView, RowPartition, Slice, shape,
};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations<R>(work: impl FnOnce() -> R) -> usize {
    let before = ALLOCATIONS.get();
    std::hint::black_box(work());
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
    let infer = || {
        jagcheck_optimized::split_v::split_v_shape(
            &input,
            Some(&sizes),
            Some(-1),
            100,
            &Limits::DEFAULT,
        )
        .unwrap()
    };
    assert_eq!(allocations(infer), 1);
}

#[test]
fn shapes_of_usual_rank_need_no_allocation() {
    let (a, b) = (shape!["n", 2, _, 1, 5, _, "m", 8], shape![3, _, 4, _, 5, "k", "k", 8]);
    let before = ALLOCATIONS.get();
    assert_eq!(shape::merge(&a, &b).unwrap().rank(), Some(8));
    assert_eq!(shape::join(&a, &b).rank(), Some(8));
    assert_eq!(shape::broadcast(&a, &b).unwrap().rank(), Some(8));
    assert_eq!(shape::slice(&a, Slice::default()).unwrap().rank(), Some(8));
    assert!(shape::compatible(&a, &b) && !shape::refines(&a, &b) && shape::info(&a).is_ok());
    assert_eq!(ALLOCATIONS.get(), before);
}

#[test]
fn a_buffer_of_the_wrong_size_is_refused_untouched() {
    let (kernels, values) = (Kernels::new(), [1, 2, 3]);
    let rows = kernels.validate_splits(&[&[0, 1, 3]]).unwrap();
    let dense = kernels.ragged_to_dense(&values, &rows, &Padding::new(0)).unwrap();
    let term = RaggedView { values: (&values).into(), splits: &[Indices::Int32(&[0, 3])] };
    for length in [1, 5] {
        let (mut out, mut head) = (vec![9; length], [9]);
        let results = [
            kernels.ragged_to_dense_into(&values, &rows, &Padding::new(0), &mut out),
            kernels.dense_to_ragged_into(&dense, &rows, jagcheck::Sides::RIGHT, &mut out),
            kernels.frame_into(&values, &Framing::new(2, 1), &mut out),
            kernels.add_into(&[term, term], &mut out),
            kernels.split_v_into(&values, &[1, 2], 0, &mut [&mut head, &mut out]),
            kernels.split_v_into(&values, &[1, 2], 0, &mut [&mut head]),
        ];
        assert!(
            results
                .iter()
                .all(|it| it.as_ref().is_err_and(|it| it.kind() == ErrorKind::ShapeMismatch))
        );
        assert_eq!((out, head), (vec![9; length], [9]));
    }
}

#[test]
fn partitions_refuse_other_values_than_those_they_cover() {
    let rows = Kernels::new().validate_splits(&[&[0, 1, 3]]).unwrap();
    assert_eq!(rows.value_count(), 3);
    let error = Kernels::new().ragged_to_dense(&[1, 2], &rows, &Padding::new(0)).unwrap_err();
    assert_eq!(error.to_string(), "level 0 row splits cover 3 items, but there are 2 below");
}

#[test]
fn row_starts_with_no_rows_cover_no_values() {
    let no_rows = [RowPartition::new::<i64>(PartitionType::RowStarts, &[])];
    assert!(Kernels::new().validate(&no_rows, 0).is_ok());
    assert!(Kernels::new().validate(&no_rows, 1).is_err());
}

#[test]
fn a_result_that_the_allocator_refuses_is_an_error() {
    let mut limits = Limits::DEFAULT;
    limits.output_bytes = usize::MAX;
    let framing = Framing::new(1 << 58, 1).with_pad_end(0_i32);
    let expected = Err(jagcheck::Error::OutOfMemory { bytes: 1 << 60 });
    assert_eq!(Kernels::new().with_limits(limits).frame(&[1], &framing), expected);
    assert_eq!(jagcheck_reference::frame::frame(&[1], &framing, &limits), expected);
}

#[test]
fn sizes_can_multiply_to_the_top_of_int64() {
    let frame = |length| Kernels::new().frame(&[0_u8; 0], &Framing::new(length, 1));
    assert_eq!(frame(i64::MAX as usize).unwrap().shape(), [0, i64::MAX as usize]);
    assert_eq!(frame(1 << 63).unwrap_err().kind(), ErrorKind::TooLarge);

    // Past it, the shape is at fault whatever the limit on bytes.
    let framing = Framing::new(1 << 63, 1).with_pad_end(0_u8);
    let refusal = jagcheck_reference::frame::frame(&[1], &framing, &Limits::DEFAULT);
    assert!(matches!(refusal, Err(jagcheck::Error::TooManyElements { .. })));
}

#[test]
fn zeros_like_shares_the_splits() {
    let input = RaggedVariant::new(vec![1.5], vec![vec![0_i64, 1]]);
    let address = |variant: &RaggedVariant| match variant.splits.levels().next() {
        Some(Indices::Int64(splits)) => splits.as_ptr(),
        other => panic!("{other:?}"),
    };
    assert_eq!(address(&Kernels::new().variant_zeros_like(&input).unwrap()), address(&input));
    assert_eq!(address(&jagcheck_reference::variant::zeros_like(&input).unwrap()), address(&input));
}

#[test]
fn the_widest_instruction_set_is_the_default_and_each_can_be_chosen() {
    let supported: Vec<_> = Isa::ALL
        .iter()
        .filter_map(|&isa| Some((isa, Kernels::new().with_isa(isa).ok()?.isa())))
        .collect();
    assert!(supported.iter().all(|(asked, given)| asked == given));
    assert_eq!(supported.last().unwrap().0, Kernels::new().isa());
    assert!(supported.len() < Isa::ALL.len(), "no processor is both x86 and Arm");
    for (isa, need) in [(Isa::Avx2, "AVX2"), (Isa::Avx512, "AVX-512"), (Isa::Neon, "Arm")] {
        assert!(Kernels::new().with_isa(isa).err().is_none_or(|it| it.to_string().contains(need)));
    }
}
