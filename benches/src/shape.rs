//! The lattice and SplitV inference at rank 4, beside cloning a shape.

use std::hint::black_box;

use jagcheck_optimized::split_v::split_v_shape;
use jagcheck_optimized::{Limits, shape};

use crate::{Entry, Judge};

pub fn hold(judge: &mut dyn Judge) {
    fn entry<'a, R>(name: &str, work: impl Fn() -> R + 'a) -> Entry<'a> {
        (name.into(), Box::new(move || drop(black_box(work()))))
    }
    let (a, b) = (shape!["batch", _, 1, 64], shape![_, 12, 1, 64]);
    let a = || black_box(&a);
    let entries = vec![
        entry("clone", || a().clone()),
        entry("merge", || shape::merge(a(), &b)),
        entry("join", || shape::join(a(), &b)),
        entry("broadcast", || shape::broadcast(a(), &b)),
        entry("split in 3", || split_v_shape(a(), Some(&[8, -1, 8]), Some(3), 3, &Limits::DEFAULT)),
    ];
    if judge.wants("shape") {
        judge.time("shape", entries);
    }
}
