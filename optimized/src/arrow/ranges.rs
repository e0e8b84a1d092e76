//! Sets of positions, as ascending ranges that do not overlap.

use std::ops::Range;

use arrow_buffer::NullBuffer;
use arrow_buffer::bit_iterator::BitSliceIterator;

pub type Ranges = Vec<Range<usize>>;

/// Adds a range that follows the others, joining it to the last if they touch.
pub fn append(ranges: &mut Ranges, range: Range<usize>) {
    match ranges.last_mut() {
        _ if range.is_empty() => {}
        Some(last) if last.end == range.start => last.end = range.end,
        _ => ranges.push(range),
    }
}

/// Visits all of `range` in order, in parts that are wholly valid (`true`) or wholly null.
pub fn for_each_stretch(
    nulls: Option<&NullBuffer>,
    range: Range<usize>,
    mut visit: impl FnMut(Range<usize>, bool),
) {
    let Some(nulls) = nulls else { return visit(range, true) };
    let mut done = range.start;
    let valid = BitSliceIterator::new(nulls.validity(), nulls.offset() + done, range.len());
    for (start, end) in valid.map(|(start, end)| (range.start + start, range.start + end)) {
        if done < start {
            visit(done..start, false);
        }
        visit(start..end, true);
        done = end;
    }
    if done < range.end {
        visit(done..range.end, false);
    }
}

/// The parts of `range` that are in none of `holes`.
pub fn outside(holes: &[Range<usize>], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let later = &holes[holes.partition_point(|hole| hole.end <= range.start)..];
    let within = &later[..later.partition_point(|hole| hole.start < range.end)];
    let starts = [range.start].into_iter().chain(within.iter().map(|hole| hole.end));
    let ends = within.iter().map(|hole| hole.start).chain([range.end]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|part| !part.is_empty())
}
