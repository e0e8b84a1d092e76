//! The kernel that adds any number of buffers in the specified order.

use std::iter::zip;

use crate::kernels::Kernels;
use crate::shape::PerAxis;
use crate::simd::{Kernel, LINE_BYTES, Lanes, Simd, prefetch_far_past};

/// Each term gives this much in its turn. With so little, all are read from memory at once.
const BLOCK_BYTES: usize = 256;

type Block = [u8; BLOCK_BYTES];

/// Fills `out` with the sum of `terms`, of which there is at least one, each as long as `out`.
pub fn sum(kernels: &Kernels, lanes: Lanes, terms: &[&[u8]], out: &mut [u8]) {
    if let [only] = terms {
        return out.copy_from_slice(only);
    }
    let merges = &later_rounds(terms.len() / 2);
    let (blocks, tail) = out.as_chunks_mut();
    let share = blocks.len().div_ceil(kernels.task_count(size_of_val(blocks))).max(1);
    kernels.threads.run(blocks.chunks_mut(share).enumerate(), |(task, out)| {
        let terms: PerAxis<_> = terms.iter().map(|it| &it.as_chunks().0[task * share..]).collect();
        kernels.simd.run(Sum { lanes, terms: &terms, merges, out });
    });
    if !tail.is_empty() {
        let mut padded = vec![[[0; BLOCK_BYTES]]; terms.len() + 1];
        let (out, ends) = padded.split_first_mut().expect("one more than the terms");
        for ([end], term) in zip(&mut *ends, terms) {
            end[..tail.len()].copy_from_slice(&term[term.len() - tail.len()..]);
        }
        let terms: PerAxis<_> = ends.iter().map(|it| &it[..]).collect();
        kernels.simd.run(Sum { lanes, terms: &terms, merges, out });
        tail.copy_from_slice(&out[0][..tail.len()]);
    }
}

/// Which partial sum is added into which, in order. A round adds each into its neighbour on the
/// left, and one that is left over into the first. So the survivors stand twice as far apart.
fn later_rounds(mut count: usize) -> PerAxis<[usize; 2]> {
    let (mut merges, mut spacing) = (PerAxis::new(), 1);
    while count > 1 {
        merges.extend((1..count).step_by(2).map(|right| [(right - 1) * spacing, right * spacing]));
        if count % 2 == 1 {
            merges.push([0, (count - 1) * spacing]);
        }
        (count, spacing) = (count / 2, spacing * 2);
    }
    merges
}

struct Sum<'a> {
    lanes: Lanes,
    terms: &'a [&'a [Block]],
    merges: &'a [[usize; 2]],
    out: &'a mut [Block],
}

impl Kernel for Sum<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        // Each arm compiles the loops for one constant lane type.
        match self.lanes {
            Lanes::I8 => self.in_blocks(simd, Lanes::I8),
            Lanes::I16 => self.in_blocks(simd, Lanes::I16),
            Lanes::I32 => self.in_blocks(simd, Lanes::I32),
            Lanes::I64 => self.in_blocks(simd, Lanes::I64),
            Lanes::F16 => self.in_blocks(simd, Lanes::F16),
            Lanes::BF16 => self.in_blocks(simd, Lanes::BF16),
            Lanes::F32 => self.in_blocks(simd, Lanes::F32),
            Lanes::F64 => self.in_blocks(simd, Lanes::F64),
        }
    }
}

impl Sum<'_> {
    #[inline(always)]
    fn in_blocks<S: Simd>(self, simd: S, lanes: Lanes) {
        if let &[a, b] = self.terms {
            let [a, b] = [a, b].map(|it| it.as_flattened().chunks_exact(S::BYTES));
            for (out, (a, b)) in
                zip(self.out.as_flattened_mut().chunks_exact_mut(S::BYTES), zip(a, b))
            {
                S::store(simd.add(lanes, S::load(a), S::load(b)), out);
            }
            return;
        }
        let (pairs, leftover) = self.terms.as_chunks::<2>();
        let mut partials = vec![[0; BLOCK_BYTES]; pairs.len()];
        for (block, out) in self.out.iter_mut().enumerate() {
            for (partial, [a, b]) in zip(&mut partials, pairs) {
                let (a, b) = (&a[block], &b[block]);
                a.chunks_exact(LINE_BYTES).for_each(prefetch_far_past);
                b.chunks_exact(LINE_BYTES).for_each(prefetch_far_past);
                *partial = add(simd, lanes, a, b);
            }
            if let [last] = leftover {
                partials[0] = add(simd, lanes, &partials[0], &last[block]);
            }
            for &[left, right] in self.merges {
                partials[left] = add(simd, lanes, &partials[left], &partials[right]);
            }
            *out = partials[0];
        }
    }
}

#[inline(always)]
fn add<S: Simd>(simd: S, lanes: Lanes, a: &Block, b: &Block) -> Block {
    let mut sum = [0; BLOCK_BYTES];
    for at in (0..BLOCK_BYTES / S::BYTES).map(|vector| vector * S::BYTES) {
        S::store(simd.add(lanes, S::load(&a[at..]), S::load(&b[at..])), &mut sum[at..]);
    }
    sum
}
