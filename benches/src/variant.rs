//! Adding ragged tensors that each have their own copy of the splits.

use fastrand::Rng;
use jagcheck_optimized::{Indices, RaggedView};

use crate::lengths::{poisson, splits};
use crate::{Judge, Target, every_kernels, noise};

pub fn hold(judge: &mut dyn Judge) {
    for (name, rows, count) in
        [("add 2", 1 << 17, 2), ("add 8", 1 << 17, 8), ("add 2 x10", 10 << 17, 2)]
    {
        if judge.wants(name) {
            contest(judge, name, rows, count);
        }
    }
}

fn contest(judge: &mut dyn Judge, name: &str, rows: usize, count: usize) {
    let all_splits = vec![splits(rows, &mut Rng::with_seed(0), poisson::<8>); count];
    let terms = vec![noise::<f32>(all_splits[0][rows] as usize); count];
    let levels: Vec<_> = all_splits.iter().map(|it| [Indices::Int64(it)]).collect();
    let inputs =
        terms.iter().zip(&levels).map(|(it, splits)| RaggedView { values: it.into(), splits });
    let inputs = &inputs.collect::<Vec<_>>();
    // The values are small whole numbers, so the order of the sum does not matter.
    let plain_loop = |out: &mut [f32]| {
        assert!(all_splits[1..].iter().all(|it| *it == all_splits[0]));
        out.iter_mut().zip(terms[0].iter().zip(&terms[1])).for_each(|(to, (a, b))| *to = a + b);
        terms[2..].iter().for_each(|term| out.iter_mut().zip(term).for_each(|(to, it)| *to += it));
    };
    let target = Target::new(terms[0].len(), plain_loop);
    let mut entries = vec![target.memcpy(), target.entry("plain loop", plain_loop)];
    entries.extend(
        every_kernels()
            .map(|(name, it)| target.entry(&name, move |out| it.add_into(inputs, out).unwrap())),
    );
    judge.time(name, entries);
}
