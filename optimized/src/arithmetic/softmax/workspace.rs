//! The ways to take the softmax of a block, and the scratch memory that they share.

use std::mem::take;
use std::ops::Range;

use crate::arithmetic::blocks::Block;
use crate::arithmetic::number::{Float, Stored};
use crate::arithmetic::passes::Rows;
use crate::arithmetic::passes::exp::{Exp, reciprocal_of_total};
use crate::arithmetic::passes::exponentials::Exponentials;
use crate::arithmetic::passes::fold::{Highest, Sum, fold};
use crate::arithmetic::passes::packs::Packs;
use crate::arithmetic::passes::spread::{Minus, Times, spread};
use crate::arithmetic::passes::staggered::Staggered;
use crate::arithmetic::room::Room;
use crate::simd::{Fetcher, LEAD_BYTES, MAX_LANES, Supported};

pub struct Workspace<F> {
    simd: Supported,
    maxima: Room<F>,
    totals: Room<F>,
    weights: Room<F>,
    marks: Vec<u8>,
    long_rows: Vec<Range<usize>>,
}

impl<F: Float> Workspace<F> {
    pub fn new(simd: Supported) -> Self {
        let (maxima, totals, weights, marks, long_rows) = Default::default();
        Self { simd, maxima, totals, weights, marks, long_rows }
    }

    /// For rows of single floats, of which most are short.
    pub fn in_packs(&mut self, bounds: &[usize], values: &[F], out: &mut [F]) {
        let mut long_rows = take(&mut self.long_rows);
        let marks = &mut self.marks;
        self.simd.run(Packs { bounds, values, out, marks, long_rows: &mut long_rows });
        for row in long_rows.drain(..) {
            let alone = Rows { bounds: &[0, row.len()], width: 1 };
            self.whole(alone, &values[row.clone()], &mut out[row]);
        }
        self.long_rows = long_rows;
    }

    pub fn whole<T: Stored<Wide = F>>(&mut self, rows: Rows, values: &[T], out: &mut [T]) {
        if rows.width == 1 {
            let longest = rows.bounds.array_windows().map(|[start, end]| end - start).max();
            let weights = self.weights.take(longest.unwrap_or(0) + MAX_LANES);
            return self.simd.run(Staggered { bounds: rows.bounds, values, weights, out });
        }
        // A finite start keeps -inf from being subtracted from itself.
        let maxima = self.maxima.filled(rows.columns(), F::LOWEST_FINITE);
        let totals = self.totals.filled(rows.columns(), F::ZERO);
        let (simd, weights) = (self.simd, self.weights.take(values.len()));
        fold::<Highest, _>(simd, rows, values, maxima);
        weigh(simd, rows, values, maxima, weights, totals, out);
        totals.iter_mut().for_each(|total| *total = reciprocal_of_total(*total));
        spread::<Times, _, _, _>(simd, rows, weights, totals, out);
    }

    /// For one long row. Its exponentials are computed twice, to keep the scratch to one piece.
    pub fn in_pieces<T: Stored<Wide = F>>(&mut self, row: Block, values: &[T], mut out: &mut [T]) {
        let (simd, width) = (self.simd, row.rows.width);
        let maxima = self.maxima.filled(width, F::LOWEST_FINITE);
        row.for_each_piece(|rows, piece| {
            fold::<Highest, _>(simd, rows, &values[piece], maxima);
        });
        let (totals, unused) = self.totals.filled(2 * width, F::ZERO).split_at_mut(width);
        row.for_each_piece(|rows, piece| {
            let (weights, values) = (self.weights.take(piece.len()), &values[piece]);
            weigh(simd, rows, values, maxima, weights, totals, values);
        });
        totals.iter_mut().for_each(|total| *total = reciprocal_of_total(*total));
        row.for_each_piece(|rows, piece| {
            let (weights, values) = (self.weights.take(piece.len()), &values[piece]);
            let out = out.split_off_mut(..values.len()).expect("an element for each value");
            weigh(simd, rows, values, maxima, weights, unused, out);
            spread::<Times, _, _, _>(simd, rows, weights, totals, out);
        });
    }
}

/// Writes the exponentials, adds them to `totals`, and meanwhile fetches `upcoming`.
fn weigh<F: Float, T: Stored<Wide = F>>(
    simd: Supported,
    rows: Rows,
    values: &[T],
    maxima: &[F],
    weights: &mut [F],
    totals: &mut [F],
    upcoming: &[T],
) {
    // Narrow items would waste most lanes, so their exponentials get a pass of their own.
    if rows.width > 1 && rows.width * size_of::<F>() < 2 * simd.vector_bytes() {
        spread::<Minus, _, _, _>(simd, rows, values, maxima, weights);
        simd.run(Exp(weights));
        return fold::<Sum, _>(simd, rows, weights, totals);
    }
    let fetchers = [values.as_ptr().wrapping_byte_add(2 * LEAD_BYTES), upcoming.as_ptr()]
        .map(|first| Fetcher::paced(first, simd.lanes::<F>() * size_of::<T>()));
    simd.run(Exponentials { rows, values, maxima, weights, totals, fetchers });
}
