//! The workloads of the benchmarks. Each is a contest between our kernels and their baselines.

mod arithmetic;
mod frame;
mod lengths;
mod peak;
mod ragged_to_dense;
mod shape;
mod split_v;
mod tensor_pool;
mod variant;

use std::cell::RefCell;
use std::hint::black_box;

use jagcheck_optimized::{Element, Isa, Kernels};

pub use self::lengths::*;

/// A name, and one run of the work. The first of a contest is its baseline.
pub type Entry<'a> = (String, Box<dyn Fn() + 'a>);

/// Something that times contests.
pub trait Judge {
    /// Whether a contest is worth setting up.
    fn wants(&self, contest: &str) -> bool;

    /// Times each entry.
    fn time(&mut self, contest: &str, entries: Vec<Entry>);
}

/// Holds every contest that `judge` wants.
pub fn hold_all(judge: &mut dyn Judge) {
    ragged_to_dense::hold(judge);
    split_v::hold(judge);
    variant::hold(judge);
    frame::hold(judge);
    arithmetic::hold(judge);
    shape::hold(judge);
    tensor_pool::hold(judge);
}

/// Each instruction set on one thread, widest first, and then the widest on two.
fn every_kernels() -> impl Iterator<Item = (String, Kernels)> {
    let supported = Isa::ALL.iter().rev().filter_map(|&isa| Kernels::new().with_isa(isa).ok());
    let threaded = ("2 threads".into(), Kernels::new().with_threads(2));
    supported.map(|kernels| (kernels.isa().to_string(), kernels)).chain([threaded])
}

/// Values that are never 0 or 1, which pad.
fn noise<T: From<u8>>(count: usize) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(0);
    (0..count).map(|_| random.u8(2..).into()).collect()
}

/// The one buffer that a contest's entries write to, so that they meet the same caches.
struct Target<T> {
    expected: Vec<T>,
    out: RefCell<Vec<T>>,
    agree: fn(&[T], &[T]) -> bool,
}

impl<T: Element + Copy> Target<T> {
    fn new(count: usize, write: impl FnOnce(&mut [T])) -> Self {
        let mut expected = vec![T::default(); count];
        write(&mut expected);
        Self { out: expected.clone().into(), expected, agree: |a, b| a == b }
    }

    fn memcpy(&self) -> Entry<'_> {
        self.entry("memcpy", |out| out.copy_from_slice(&self.expected))
    }

    /// Checks that `write` gives the right result.
    fn entry<'a>(&'a self, name: &str, write: impl Fn(&mut [T]) + 'a) -> Entry<'a> {
        let run = move || write(black_box(&mut self.out.borrow_mut()));
        self.out.borrow_mut().reverse();
        run();
        assert!((self.agree)(&self.out.borrow(), &self.expected), "{name} is wrong");
        (name.into(), Box::new(run))
    }
}
