//! Telling whether a wrong cell comes of a tie, as in an argmax or in the gradient of a maximum.

use std::collections::BTreeSet;

use fastrand::Rng;
use jagcheck_reference::arithmetic::Format;

use crate::op::tensors::numbers_of;
use crate::rowwise::row_reference::{Row, RowReference};
use crate::rowwise::shake::{Rounding, distance};

/// Moving the inputs by this many gaps breaks only an exact tie, and by this many a near one too.
const EXACT_GAPS: f64 = 1.0 / 1024.0;
const NEAR_GAPS: f64 = 3.0;
/// Each is also run the other way, so that a tie of two always falls both ways.
const PATTERNS: u64 = 3;

/// Whether slight moves of the inputs make a cell of the reference jump to the kernel's `own` answer.
pub fn is_tied(reference: &RowReference, row: &Row, [result, at]: [usize; 2], own: f64) -> bool {
    let answers = |gaps: f64| -> Vec<f64> {
        let answer = |(pattern, sign): (u64, f64)| {
            let (mut rng, mut position) = (Rng::with_seed(pattern), 0.0_f64);
            let inputs = reference.shaken(row, || {
                position += 1.0;
                // The first pattern rises, and so favours the last of equal numbers or the first.
                sign * gaps
                    * if pattern == 0 { position.ln() / 16.0 } else { 2.0 * rng.f64() - 1.0 }
            });
            let results = reference.run(row.number, &inputs, Rounding::default()).ok()??;
            Some(numbers_of(&results[result])[at])
        };
        (0..PATTERNS)
            .flat_map(|pattern| [(pattern, 1.0), (pattern, -1.0)])
            .filter_map(answer)
            .collect()
    };
    let (real, exact) = (numbers_of(&row.results[result])[at], answers(EXACT_GAPS));
    if Format::of(reference.results[result].1.dtype_in(reference.batch)).is_none() {
        // Of many that tie, the kernel's choice may not come up.
        let others: BTreeSet<_> =
            exact.iter().filter(|&&it| it != real).map(|it| it.to_bits()).collect();
        return others.len() > 1 || exact.contains(&own) || answers(NEAR_GAPS).contains(&own);
    }
    let error = distance(real, own);
    error.is_finite()
        && (exact.iter().any(|&it| it.is_finite() && distance(real, it) >= error / 2.0) || {
            // A cell that is only sensitive moves in every run.
            let near = answers(NEAR_GAPS);
            let still = near.iter().filter(|&&it| distance(real, it) < error / 16.0).count();
            near.iter().any(|&it| distance(own, it) < error / 8.0) && 2 * still >= near.len()
        })
}
