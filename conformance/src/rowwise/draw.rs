//! Drawing the values of a batch, and the conditions of its call.

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{AnyTensor, DType};

use crate::model::layout::Layout;
use crate::op::generate::numbers::Numbers;
use crate::op::generate::source::{Source, Values};
use crate::op::tensors::{
    from_lanes, highest_integer, is_signed, item_size, like, numbers_of, read_integers, tensor_of,
};
use crate::rowwise::batch::{Batch, lengths_of};
use crate::rowwise::goal::{Goal, Probe};
use crate::rowwise::launch_schedule::LaunchSchedule;
use crate::rowwise::role::Role;
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;
use crate::rowwise::stored::broadcast;

/// Enough for e to a score to leave float32, while the square of twice it still fits float16.
const SCORE_REACH: f64 = 120.0;
const LARGEST_WHOLE: f64 = 9.0;

/// `has_scores` says whether it may hold numbers that are large, or that outweigh their row.
pub fn values(source: &mut Source, role: &Role, batch: &Batch, has_scores: bool) -> AnyTensor {
    let (dtype, shape) = (role.dtype_in(batch), role.shape_in(batch));
    let (count, mut bulk) = (shape.iter().product(), source.bulk());
    if let Some(below) = &role.below {
        let (last, style) = (below.size_in(batch).max(1) - 1, source.below(4));
        let index = |_| match style {
            0 => last * bulk.usize(..2),
            1 => bulk.usize(..=last.min(2)),
            _ => bulk.usize(..=last),
        };
        let indices = tensor_of(dtype, &shape, (0..count).map(index).map(|it| it as f64));
        return role.with_valid_indices(batch, &indices);
    }
    let Some(format) = Format::of(dtype) else {
        let [low, high] = integer_range(dtype, role.within);
        return tensor_of(dtype, &shape, (0..count).map(|_| bulk.i64(low..=high.max(low)) as f64));
    };
    let (style, width) = (source.below(8), shape.iter().skip(1).product());
    let lengths = role.ragged_axis().filter(|_| has_scores).map(|axis| batch.lengths_on(axis));
    let mut numbers = match (source.values, style, lengths.as_deref()) {
        (Values::Swamped, _, Some(lengths)) => source.swamped(lengths, width, SCORE_REACH),
        // Whatever weighs the items should weigh them alike.
        (Values::Swamped, _, None) => Numbers::new(&[count], 1, || 0.125),
        (Values::LastItemCounts, _, Some(lengths))
        | (Values::Any | Values::Sound, 2..4, Some(lengths)) => {
            source.scores(dtype, lengths, width, SCORE_REACH)
        }
        (Values::Any | Values::Sound, 0..2, _) => source.wholes(dtype, &[count], 1, LARGEST_WHOLE),
        _ => source.fractions(&[count], 1),
    };
    let Some([low, high]) = role.within else {
        return tensor_of(dtype, &shape, numbers.elements().map(|it| *it));
    };
    // A gate near its top carries a state from block to block.
    let shares = [[0.0, 1.0], [0.0, 1.0], [0.98, 1.0], [0.0, 0.02]];
    // Near an end, 16 bits have too few numbers for their roundings to be independent.
    let share = if source.values == Values::Random { shares[0] } else { source.pick(&shares) };
    let inside = |number: &mut f64| {
        let number = format.round(match (low.is_finite(), high.is_finite()) {
            (true, true) => low + (high - low) * (share[0] + (share[1] - share[0]) * bulk.f64()),
            (true, false) => low + number.abs(),
            (false, true) => high - number.abs(),
            (false, false) => *number,
        });
        // Rounding can carry a number past an end.
        let number = number.clamp(-format.largest, format.largest);
        number + format.gap_at(number) * (f64::from(number < low) - f64::from(number > high))
    };
    tensor_of(dtype, &shape, numbers.elements().map(inside))
}

/// Puts the [further values](Role::also) of each role among its usual ones, in some cases.
pub fn further_values(
    source: &mut Source,
    signature: &Signature,
    goal: Option<&Goal>,
    batch: &mut Batch,
) {
    let arguments: Vec<_> =
        signature.arguments.iter().filter(|(_, role)| !role.also.is_empty()).collect();
    let (fills_rows, one_in) = match goal {
        Some(Goal::Probe(Probe::Also { fills_rows })) => (*fills_rows, 2),
        None if !arguments.is_empty() && !batch.is_random && source.one_in(2) => {
            (source.one_in(4), source.pick(&[2, 2, 8]))
        }
        _ => return,
    };
    let mut bulk = source.bulk();
    for (name, role) in arguments {
        let tensor = batch.tensor(name);
        let (mut numbers, also) = (numbers_of(tensor), role.also_in(tensor.dtype()));
        // The first row is filled in every tensor, so that their further values meet.
        let parts = match fills_rows && !role.is_shared() {
            true => role.parts_in(batch),
            false => (0..numbers.len()).map(|at| at..at + 1).collect(),
        };
        for (at, part) in parts.into_iter().enumerate() {
            if bulk.usize(..one_in) == 0 || (fills_rows && at == 0) {
                numbers[part].fill(also[bulk.usize(..also.len())]);
            }
        }
        batch.tensors.insert(name.clone(), like(tensor, numbers));
    }
    batch.is_random = false;
}

/// It has ordinary numbers, if the plan has asked for strange arguments.
pub fn upstream(source: &mut Source, role: &Role, batch: &Batch) -> AnyTensor {
    if matches!(source.values, Values::Large | Values::Swamped) {
        source.values = Values::Random;
    }
    values(source, role, batch, false)
}

fn integer_range(dtype: DType, within: Option<[f64; 2]>) -> [i64; 2] {
    let highest = highest_integer(dtype).unwrap_or(1).min(1 << 53) as f64;
    let lowest = if is_signed(dtype) { -highest } else { 0.0 };
    let [low, high] = within.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
    let low = if low.is_finite() { low } else { (high - LARGEST_WHOLE).min(-LARGEST_WHOLE) };
    let high = if high.is_finite() { high } else { (low + LARGEST_WHOLE).max(LARGEST_WHOLE) };
    [low.ceil().max(lowest) as i64, high.floor().min(highest) as i64]
}

/// What an op does with its values, which decides their family.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Sum,
    Max,
    Min,
    Softmax,
}

/// The one tensor of a reduction, a softmax or a scan.
pub fn values_for(source: &mut Source, purpose: Use, batch: &Batch) -> AnyTensor {
    let (dtype, lengths, inner) = (batch.dtype, &batch.lengths["n"], &batch.inner[..]);
    let longest = batch.longest().max(1);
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
        let is_free = matches!(source.values, Values::Any | Values::Sound);
        if purpose != Use::Sum && source.one_in(4) && is_free {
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
    let width = item_size(values);
    let mut items = integers.chunks(width.max(1));
    lengths_of(offsets).any(|length| {
        let mut sums = vec![0; width.min(integers.len())];
        for item in items.by_ref().take(length.max(0) as usize) {
            sums.iter_mut().zip(item).for_each(|(sum, integer)| *sum += integer.abs());
        }
        sums.iter().any(|&sum| sum > highest)
    })
}

/// Gives some tensors another layout, the packed ones spare rows, and the call a repeat, as far as the
/// scope allows.
pub fn conditions(
    source: &mut Source,
    (signature, scope): (&Signature, &Scope),
    goal: Option<&Goal>,
    batch: &mut Batch,
) {
    let (probe, is_aimed) = (goal.and_then(Goal::probe), goal.is_some());
    // The first case should fail only if the kernel is wrong on the plainest input.
    if source.turn == Some(0) {
        return;
    }
    if scope.has_schedules {
        batch.schedule = LaunchSchedule::of_turn(source.turn.unwrap_or_default());
    }
    let is_strided = source.one_in(2);
    for (position, (name, _)) in signature.inputs().into_iter().enumerate() {
        let (tensor, is_upstream) = (batch.tensor(&name), position >= signature.arguments.len());
        let layout = match probe {
            Some(probe) => probe.layout(position).filter(|it| it.suits(tensor.shape())),
            None if !is_strided || source.one_in(4) => None,
            None => any_layout(source, tensor.shape(), is_upstream, scope),
        };
        if let Some(layout) =
            layout.filter(|&it| scope.allows_layout(signature, position, it, tensor.shape()))
        {
            batch.tensors.insert(name.clone(), broadcast(layout, tensor));
            batch.is_random &= !matches!(layout, Layout::Broadcast(_));
            batch.layouts.insert(name, layout);
        }
    }
    if scope.has_spare_rows && probe.map_or(source.one_in(2), |it| it == Probe::SpareRows) {
        batch.spare_rows = source.pick(&[1, 2, 5, 70]);
    }
    // A repeat doubles the time, and tensors with far strides or pages are too large to have twice.
    let is_far = batch.is_far() || batch.layouts.values().any(|&it| it == Layout::Far);
    let may_repeat = !scope.repeats.is_empty() && !is_far;
    batch.repeat = match probe {
        Some(Probe::Repeat(repeat)) => Some(repeat),
        None if may_repeat && !is_aimed && source.one_in(8) => Some(source.pick(&scope.repeats)),
        _ => None,
    };
}

fn any_layout(
    source: &mut Source,
    shape: &[usize],
    is_upstream: bool,
    scope: &Scope,
) -> Option<Layout> {
    let rank = shape.len();
    let mut all =
        vec![Layout::Sliced, Layout::Stepped, Layout::Broadcast(Some(source.below(rank)))];
    all.extend([Layout::Transposed(source.below(rank.saturating_sub(1))); 2]);
    all.extend([Layout::Broadcast(None); 2].into_iter().filter(|_| is_upstream));
    all.extend([Layout::Far; 4].into_iter().filter(|_| scope.has_far_strides));
    // A broadcast makes items equal, which would undo values that were chosen to show a fault.
    let may_broadcast = source.values == Values::Any;
    all.retain(|it| it.suits(shape) && (may_broadcast || !matches!(it, Layout::Broadcast(_))));
    (!all.is_empty()).then(|| source.pick(&all))
}
