//! A stray access is put down to an argument and an index.

#![allow(unsafe_code)]

use std::process::Command;

use jagcheck::rowwise::{Batch, Role, RowOp};
use jagcheck::{AnyTensor, Check, Kernel, Memory, Symptom};

use crate::cli::{JAGCHECK, outcome_of};

/// What is said of a kernel that adds two tensors, and then does `stray` with its buffers.
fn finding(stray: fn([&[f32]; 2], &[i64], &mut [f32])) -> Option<(Symptom, String)> {
    let role = Role::packed(&["n", "2"]);
    let op = RowOp::new("add", [("a", role.clone()), ("b", role.clone())], [role]).unwrap();
    let kernel = |batch: &Batch, memory: &Memory| {
        let (a, b, offsets) =
            (batch.tensor("a").view()?, batch.tensor("b").view()?, batch.offsets("n"));
        let (terms, sums) =
            ([a.data(), b.data()].map(|it| memory.input(it)), memory.output(a.data().len()));
        sums.iter_mut().enumerate().for_each(|(at, sum)| *sum = terms[0][at] + terms[1][at]);
        // Only a buffer with traps is a copy, and has room around it.
        if terms[0].as_ptr() != a.data().as_ptr() && !sums.is_empty() {
            stray(terms, memory.input(&offsets), sums);
        }
        Ok(vec![AnyTensor::from(jagcheck::Tensor::new(a.shape(), sums.to_vec())?)])
    };
    first_finding(Kernel::new("mine", op, kernel))
}

fn first_finding(mut kernel: Kernel) -> Option<(Symptom, String)> {
    let mut check = Check::default();
    (check.cases, check.fail_fast) = (Some(50), true);
    check.run(&mut [&mut kernel]).unwrap().failures.pop().map(|it| (it.symptom, it.detail))
}

fn beside<T>(buffer: &[T], index: isize) -> *mut T {
    std::ptr::with_exposed_provenance_mut(buffer.as_ptr().wrapping_offset(index).addr())
}

fn read<T: Copy>(buffer: &[T], index: isize) {
    // SAFETY: the tests pass only buffers with traps, whose guards open when they are touched.
    unsafe { beside(buffer, index).read_volatile() };
}

fn write(buffer: &[f32], index: isize) {
    // SAFETY: as in `read`.
    unsafe { beside(buffer, index).write_volatile(7.0) };
}

#[test]
fn each_stray_access_has_its_argument_and_its_index() {
    let detail =
        |stray| finding(stray).filter(|(symptom, _)| *symptom == Symptom::OutOfBounds).unwrap().1;
    // Both arguments shrink to the same numbers, so only their places tell them apart.
    assert_eq!(
        detail(|[_, b], _, _| read(b, b.len() as isize + 1)),
        "it read past the end of b, at index [1, 1] of shape [1, 2]"
    );
    assert_eq!(
        detail(|_, offsets, _| read(offsets, -1)),
        "it read before the start of offsets, at index [-1] of shape [2]"
    );
    assert_eq!(
        detail(|_, _, sums| write(sums, sums.len() as isize)),
        "it wrote past the end of result[0], at index [1, 0] of shape [1, 2]"
    );
    assert_eq!(finding(|_, _, _| {}), None);
}

#[test]
fn a_buffer_that_is_updated_in_place_may_change_but_has_guards() {
    let in_place = |overruns: bool| {
        let op =
            RowOp::new("double", [("x", Role::packed(&["n"]))], [Role::packed(&["n"])]).unwrap();
        first_finding(Kernel::new("mine", op, move |batch: &Batch, memory: &Memory| {
            let x = batch.tensor("x").view::<f32>()?;
            let (probe, doubled) = (&[0_u8], memory.in_out(x.data()));
            let has_traps = memory.input(probe).as_ptr() != probe.as_ptr();
            doubled.iter_mut().for_each(|number| *number *= 2.0);
            if overruns && has_traps && !doubled.is_empty() {
                write(doubled, doubled.len() as isize);
            }
            Ok(vec![doubled.to_vec().into()])
        }))
    };
    assert_eq!(in_place(false), None);
    assert_eq!(in_place(true).unwrap().1, "it wrote past the end of x, at index [1] of shape [1]");
}

#[test]
fn hundreds_of_guarded_buffers_fit_a_small_address_space() {
    // glibc would reserve 64 MB more for each thread.
    let limited = r#"ulimit -v 1500000 && MALLOC_ARENA_MAX=1 exec "$0" "$@""#;
    let flags = "check --backend scalar --jobs 1 --seed 0 --cases 1500 --op variant_add,split_v";
    let mut command = Command::new("sh");
    let outcome = outcome_of(command.args(["-c", limited, JAGCHECK]).args(flags.split(' ')), "");
    assert_eq!(outcome.status, 0, "{}", outcome.err);
}
