//! The softmax of rows so short that a vector holds several.
//!
//! A *pack* is a vector that starts with a row and holds as many whole rows as fit. Each value has a
//! *mark*: its position in its row in the high four bits, and the number of values after it in the
//! low four. The marks keep the rows of a pack apart, and a row's bits depend on nothing around it.

use std::hint::black_box;
use std::ops::Range;

use super::exp::exp;
use super::fold::{Highest, Operator, Sum};
use crate::arithmetic::number::Float;
use crate::reach::WindowsMut;
use crate::simd::{Floats, Kernel, LaneBytes, MAX_LANES, Simd};

/// Each step of a pack waits for the one before, so this many take turns.
const PACKS: usize = 4;

const POSITION_SHIFT: u32 = 4;

/// The marks of a row of each length, and zeros after them.
static MARKS: [LaneBytes; MAX_LANES + 1] = {
    let (mut marks, mut length) = ([[0; _]; _], 0);
    while length <= MAX_LANES {
        let mut position = 0;
        while position < length {
            marks[length][position] =
                ((position << POSITION_SHIFT) + (length - 1 - position)) as u8;
            position += 1;
        }
        length += 1;
    }
    marks
};

/// Whether rows of these numbers of single floats are quicker in packs.
pub fn are_short(rows: usize, items: usize, lanes: usize) -> bool {
    items / lanes <= rows / 2 + rows / 8
}

/// Writes the softmax of each row that fits a vector. It lists the others, and scribbles on them.
pub struct Packs<'a, F> {
    pub bounds: &'a [usize],
    pub values: &'a [F],
    pub out: &'a mut [F],
    pub marks: &'a mut Vec<u8>,
    pub long_rows: &'a mut Vec<Range<usize>>,
}

impl<F: Float> Kernel for Packs<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (Self { bounds, values, out, marks, long_rows }, lanes) = (self, F::Vector::<S>::LANES);
        // A value of a long row keeps the mark 0, as if it were a row of its own.
        marks.clear();
        marks.resize(values.len() + MAX_LANES + 1, 0);
        let (marks, out) = (marks.as_mut_slice(), &mut out[..values.len()]);
        let (mut rows, mut places) = (bounds.array_windows(), WindowsMut::new(marks));
        // The inner loop makes no call, so that it keeps everything in registers.
        while let Some(&[start, end]) = rows.find(|&&[start, end]| {
            let (Some(own), Some(place)) = (MARKS[..=lanes].get(end - start), places.at(start))
            else {
                return true;
            };
            *place = *own;
            false
        }) {
            long_rows.push(start..end);
        }

        let mut next = 0;
        while next < values.len() {
            let (mut starts, mut own_marks) = ([0; PACKS], [[0; MAX_LANES]; PACKS]);
            let mut packs = [F::Vector::<S>::splat(simd, F::ZERO); PACKS];
            for pack in 0..PACKS {
                let marks: &[u8; MAX_LANES + 1] = marks[next..].first_chunk().expect("spare marks");
                own_marks[pack].copy_from_slice(&marks[..MAX_LANES]);
                (starts[pack], packs[pack]) = (next, Floats::load_up_to(simd, &values[next..]));
                // The row that does not fit starts the next pack, which overwrites it.
                next = values.len().min(next + lanes - usize::from(marks[lanes] >> POSITION_SHIFT));
            }
            // Left alone, the compiler moves the work on each pack down to its store.
            let shares = black_box(softmax::<F, S>(simd, packs, &own_marks));
            for pack in 0..PACKS {
                shares[pack].store_up_to(&mut out[starts[pack]..]);
            }
        }
    }
}

#[inline(always)]
fn softmax<F: Float, S: Simd>(
    simd: S,
    mut packs: [F::Vector<S>; PACKS],
    marks: &[LaneBytes; PACKS],
) -> [F::Vector<S>; PACKS] {
    let maxima = fold_rows::<Highest, S, _>(simd, packs, marks);
    for pack in 0..PACKS {
        let maximum = maxima[pack].at_least(Floats::splat(simd, F::LOWEST_FINITE));
        packs[pack] = exp::<F, S>(simd, packs[pack] - maximum);
    }
    let totals = fold_rows::<Sum, S, _>(simd, packs, marks);
    for pack in 0..PACKS {
        // Only a row of -inf has a total below 1.
        packs[pack] = packs[pack] / totals[pack].at_least(Floats::splat(simd, F::ONE));
    }
    packs
}

/// Gives each lane the fold of its row: a running fold, and then the last of that.
#[inline(always)]
fn fold_rows<O: Operator, S: Copy, V: Floats<S>>(
    simd: S,
    mut packs: [V; PACKS],
    marks: &[LaneBytes; PACKS],
) -> [V; PACKS] {
    for round in 0..V::LANES.ilog2() {
        let distance = 1_u8 << round;
        for pack in 0..PACKS {
            let (own, back) = (packs[pack], &[distance.wrapping_neg(); MAX_LANES]);
            let folded = O::lanewise(own, own.rotated(simd, back));
            packs[pack] = folded.where_marked(simd, &marks[pack], distance << POSITION_SHIFT, own);
        }
    }
    for pack in 0..PACKS {
        packs[pack] = packs[pack].rotated(simd, &marks[pack]);
    }
    packs
}
