//! A step of a full pool, whose cost should not depend on the size of the tensors.

use std::cell::RefCell;
use std::hint::black_box;

use jagcheck_optimized::tensor_pool::{Philox, TensorPool};
use jagcheck_optimized::{AnyTensor, Limits, Nest, PoolOptions};

use crate::{Entry, Judge};

pub fn hold(judge: &mut dyn Judge) {
    let entry = |bytes: usize| -> Entry {
        let leaf = || Nest::Leaf(AnyTensor::from(vec![1_u8; bytes]));
        let sample = Nest::dict([("image", leaf()), ("label", leaf())]);
        let pool =
            TensorPool::new(PoolOptions::default(), Philox::new([1, 2], [3, 4]), Limits::DEFAULT);
        let pool = RefCell::new(pool.unwrap());
        (
            format!("{bytes} bytes"),
            Box::new(move || drop(black_box(pool.borrow_mut().query(&sample)))),
        )
    };
    if judge.wants("pool") {
        judge.time("pool", vec![entry(4), entry(16 << 20)]);
    }
}
