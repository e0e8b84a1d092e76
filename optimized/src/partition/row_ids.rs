//! Finding the rows in sorted `VALUE_ROWIDS`.

use std::ops::Range;

/// From this mean length, searching for each row's end beats visiting every id.
const LONG_ROW: usize = 32;

/// Fills `window` with the splits of the rows from `first_row`, which hold `items`.
pub fn splits<I: Copy + Into<i64>>(
    ids: &[I],
    items: Range<usize>,
    first_row: usize,
    window: &mut [i64],
) {
    let (start, ids) = (items.start as i64, &ids[items]);
    if ids.len() >= LONG_ROW * window.len() {
        for (split, row) in window.iter_mut().zip(first_row as i64..) {
            *split = start + ids.partition_point(|&id| id.into() < row) as i64;
        }
        return;
    }
    // Mark where each row's last item ends, then carry those ends across the empty rows.
    window.fill(start);
    let ends = &mut window[1..];
    for (&id, end) in ids.iter().zip(start + 1..) {
        ends[id.into() as usize - first_row] = end;
    }
    let mut latest = start;
    for end in ends {
        latest = latest.max(*end);
        *end = latest;
    }
}

pub fn longest_run<I: PartialEq>(ids: &[I]) -> usize {
    // The ids are sorted, so a run longer than the best so far shows at that distance.
    let mut longest = 0;
    for (position, id) in ids.iter().enumerate() {
        if ids[position - longest] == *id {
            longest += 1;
        }
    }
    longest
}
