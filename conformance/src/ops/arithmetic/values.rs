//! The one tensor of a reduction, a softmax or a scan.

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{AnyTensor, DType};

use crate::ops::arithmetic::operands::{Axis, lengths_of, offsets_of};
use crate::ops::arithmetic::real_rows::RealRows;
use crate::spec::bits::{highest_integer, is_signed, read_integers};
use crate::spec::generate::extents::{Extent, items};
use crate::spec::generate::source::Source;
use crate::spec::tables::all_lists;
use crate::spec::tensors::{counting, from_lanes};

pub const AXES: &[&[Axis]] = &[&[Axis::Items(0), Axis::Inner]];

/// The rows, the longest row and the inner size.
pub const LONG_SIZES: usize = 3;

/// What an op does with its values, which decides their family.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Sum,
    Max,
    Min,
    Softmax,
}

/// Values of a float or integer dtype, and their offsets.
pub fn draw(source: &mut Source, dtype: DType, purpose: Use) -> (AnyTensor, Vec<i64>) {
    // An exponential costs about as much as 8 terms.
    let cost = if purpose == Use::Softmax { 8 } else { 2 };
    if let Some(RealRows { lengths, values, .. }) = RealRows::draw(source, dtype, cost) {
        return (values, offsets_of(&lengths));
    }
    let has_inner_axes = source.long_size_at(2).is_some() || source.one_in(2);
    let extents = [Extent::ROWS, Extent::LENGTH.summed(), Extent::INNER, Extent::LENGTH];
    let [rows, longest, width, typical] =
        source.extents(extents, |[rows, longest, width, typical]| {
            cost * items(rows, longest, typical) * if has_inner_axes { width } else { 1 }
        });
    let lengths = source.row_lengths(rows, longest, typical);
    let inner = match (has_inner_axes, (2..width).find(|factor| width % factor == 0)) {
        (false, _) => vec![],
        (true, factor) if source.one_in(4) => {
            vec![factor.unwrap_or(1), width / factor.unwrap_or(1)]
        }
        (true, _) => vec![width],
    };
    (in_rows(source, (dtype, purpose), (&lengths, longest), &inner), offsets_of(&lengths))
}

/// Values for rows of these lengths, none of which is above `longest`.
pub fn in_rows(
    source: &mut Source,
    (dtype, purpose): (DType, Use),
    (lengths, longest): (&[usize], usize),
    inner: &[usize],
) -> AnyTensor {
    let (shape, width) = ([&[lengths.iter().sum()], inner].concat(), inner.iter().product());
    if Format::of(dtype).is_none() {
        integers(source, dtype, &shape, (purpose == Use::Sum).then_some(longest))
    } else {
        let mut numbers = match purpose {
            Use::Sum => source.terms(dtype, lengths, width, longest),
            Use::Max | Use::Min if source.one_in(3) && !source.last_item_counts() => {
                source.terms(dtype, lengths, width, 1)
            }
            _ => source.scores(dtype, lengths, width, f64::MAX),
        };
        if purpose != Use::Sum && source.one_in(4) && !source.last_item_counts() {
            source.mask(&mut numbers, f64::NEG_INFINITY);
        }
        if purpose == Use::Min {
            numbers.elements().for_each(|number| *number = -*number);
        }
        let [values] = source.float_tensors(dtype, [(numbers, shape)]);
        values
    }
}

/// Unless the target takes corner cases, no sum of `summed` of them overflows.
fn integers(
    source: &mut Source,
    dtype: DType,
    shape: &[usize],
    summed: Option<usize>,
) -> AnyTensor {
    let may_wrap = source.capabilities().corner_cases && source.one_in(2);
    let Some(count) = summed.filter(|_| !may_wrap) else { return source.tensor(dtype, shape) };
    let (highest, count) = (highest_integer(dtype).unwrap_or(1) as u64, count as u64);
    let largest = (highest / count).min(source.pick(&[9, u64::MAX]));
    let (is_mixed, mut bulk) = (is_signed(dtype) && source.one_in(2), source.bulk());
    from_lanes(dtype, shape, &mut || match largest {
        0 => u64::from(bulk.u64(..2 * count) < highest),
        _ if is_mixed && bulk.bool() => bulk.u64(1..=largest).wrapping_neg(),
        _ => bulk.u64(1..=largest),
    })
}

/// Whether some order of adding up a row's integers leaves their dtype.
pub fn can_overflow(values: &AnyTensor, offsets: &[i64]) -> bool {
    let Some((integers, highest)) = read_integers(values).zip(highest_integer(values.dtype()))
    else {
        return false;
    };
    let width = values.shape().iter().skip(1).product::<usize>();
    let mut items = integers.chunks(width.max(1));
    lengths_of(offsets).any(|length| {
        let mut sums = vec![0; width.min(integers.len())];
        for item in items.by_ref().take(length.max(0) as usize) {
            sums.iter_mut().zip(item).for_each(|(sum, it)| *sum += it.abs());
        }
        sums.iter().any(|&sum| sum > highest)
    })
}

/// Every way to have one to three rows of up to two items, with and without an inner axis.
pub fn all_small() -> impl Iterator<Item = (AnyTensor, Vec<i64>)> {
    all_lists(&[0, 1, 2], 1..=3).into_iter().flat_map(|lengths| {
        let count = lengths.iter().sum();
        let shapes = [vec![count], vec![count, 2]];
        shapes.map(|shape| (counting(DType::Float32, &shape, 1), offsets_of(&lengths)))
    })
}
