//! Drawing a valid case of attention.

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{AnyTensor, AttentionOptions, DType};

use crate::ops::arithmetic::operands::{Operands, offsets_of};
use crate::ops::arithmetic::real_rows::RealRows;
use crate::spec::generate::extents::Extent;
use crate::spec::generate::numbers::Numbers;
use crate::spec::generate::source::Source;
use crate::spec::tensors::reshaped;

/// The keys and the queries of the longest row, the rows, d and e.
pub const LONG_SIZES: usize = 5;

/// A kernel may hold a window in an int32, and add a position to it.
pub const MAX_MODEST_WINDOW: usize = 1 << 20;

/// A row with more has too many scores to have as many queries.
const MAX_SELF_ATTENDING: usize = 257;

/// What an element of real values costs one query, with its key and its score.
const REAL_KEY_TERMS: usize = 16;

pub struct Sizes {
    pub queries: Vec<usize>,
    pub keys: Vec<usize>,
    pub heads: usize,
    pub key_heads: usize,
    pub d: usize,
    pub e: usize,
}

pub fn draw(source: &mut Source) -> (Operands, AttentionOptions) {
    let dtype = source.number_dtype(false);
    let real = RealRows::draw(source, dtype, REAL_KEY_TERMS);
    let dtype = real.as_ref().map_or(dtype, |rows| rows.values.dtype());
    let is_aimed = (0..LONG_SIZES).any(|place| source.long_size_at(place).is_some());
    let sizes = match &real {
        Some(rows) => sizes_for(source, rows),
        None if !is_aimed && !source.is_small() && source.one_in(12) => several_tiles(source),
        None => sizes(source),
    };
    let options = options(source, sizes.d, sizes.keys.iter().copied().max().unwrap_or(0));
    let [q, k, v] = tensors(source, dtype, &sizes, options.scale);
    let tensors = vec![q, k, real.map(|rows| reshaped(&rows.values, v.shape())).unwrap_or(v)];
    let offsets = vec![offsets_of(&sizes.queries), offsets_of(&sizes.keys)];
    (Operands { tensors, offsets, index_dtype: source.index_type() }, options)
}

/// The queries, the keys and the values.
pub fn tensors(source: &mut Source, dtype: DType, sizes: &Sizes, scale: f64) -> [AnyTensor; 3] {
    let Sizes { ref queries, ref keys, heads, key_heads, d, e } = *sizes;
    let longest = keys.iter().copied().max().unwrap_or(0);
    let [q, k] = queries_and_keys(source, dtype, sizes, scale);
    let v = source.terms(dtype, keys, key_heads * e, longest.max(1 << 12));
    let (nq, nk) = (queries.iter().sum(), keys.iter().sum());
    let all = [(q, vec![nq, heads, d]), (k, vec![nk, key_heads, d]), (v, vec![nk, key_heads, e])];
    source.float_tensors(dtype, all)
}

/// Real rows are the values. Each has a query for every key if that is affordable, and else fewer.
fn sizes_for(source: &mut Source, rows: &RealRows) -> Sizes {
    let (d, e, heads) = (source.within(1..=4), rows.width(), source.pick(&[1, 1, 2]));
    let terms = rows.lengths.iter().sum::<usize>() * heads * (d + e + 12) / 2;
    let most =
        (4 * rows.budget / terms.max(1)).max(1).min(source.pick(&[usize::MAX, usize::MAX, 1, 4]));
    let queries = rows.lengths.iter().map(|&keys| keys.min(most)).collect();
    Sizes { queries, keys: rows.lengths.clone(), heads, key_heads: 1, d, e }
}

/// A row with more than a tile of both queries and keys, where a kernel decides which tiles a mask
/// lets it skip. All else is small, to pay for it.
fn several_tiles(source: &mut Source) -> Sizes {
    let keys = source.past_a_block(&[32, 64, 64, 128]);
    let queries = if source.one_in(2) { source.within(keys / 2..=keys + 20) } else { keys };
    let (before, [d, e]) = (source.below(4), [(); 2].map(|()| source.within(1..=2)));
    Sizes { queries: vec![before, queries], keys: vec![before, keys], heads: 1, key_heads: 1, d, e }
}

fn sizes(source: &mut Source) -> Sizes {
    // With one list of lengths for both, the aim at the keys is an aim at the queries too.
    let is_self = source.long_size_at(1).is_none()
        && source.long_size_at(0).is_none_or(|keys| keys <= MAX_SELF_ATTENDING)
        && source.below(5) < 2;
    let length = Extent { short: 5, most: [4097; 2], ..Extent::LENGTH };
    let query_length = Extent { most: [1025; 2], ..length };
    let rows = Extent { short: 3, most: [257, 1025], ..Extent::ROWS };
    let head_size = Extent { short: 4, most: [257, 513], ..Extent::INNER };
    let key_length = Extent { is_summed: !is_self, ..length };
    let extents = [key_length, query_length, rows, head_size, head_size, query_length];

    // Heads multiply all the work, so a case with a long size has few.
    let is_long = (0..LONG_SIZES).any(|place| source.long_size_at(place) > Some(72));
    let sharings = [(1, 1), (1, 1), (2, 1), (2, 2), (4, 2), (3, 3), (6, 2), (6, 3), (8, 1)];
    let (heads, key_heads) = source.pick(&sharings[..if is_long { 4 } else { sharings.len() }]);

    let [keys, queries, rows, d, e, typical] =
        source.extents(extents, |[keys, queries, rows, d, e, typical]| {
            let queries = if is_self { keys } else { queries };
            let others = rows.saturating_sub(1) * keys.min(typical) * queries.min(typical);
            // An exponential costs about as much as 12 terms. Masks hide about half the scores.
            (keys * queries + others) * heads * (d + e + 12) / 2
        });
    let key_lengths = source.row_lengths(rows, keys, typical);
    let mut query_lengths = match is_self {
        true => key_lengths.clone(),
        false => source.row_lengths(rows, queries, typical),
    };
    // The longest queries go with the longest keys.
    let longest = |lengths: &[usize]| (0..rows).max_by_key(|&row| lengths[row]);
    if let Some((a, b)) = longest(&key_lengths).zip(longest(&query_lengths)) {
        query_lengths.swap(a, b);
    }
    Sizes { queries: query_lengths, keys: key_lengths, heads, key_heads, d, e }
}

pub fn options(source: &mut Source, d: usize, keys: usize) -> AttentionOptions {
    let usual = 1.0 / (d.max(1) as f64).sqrt();
    let has_corners = source.capabilities().corner_cases;
    let scale = match has_corners && source.one_in(32) {
        true => source.pick(&[0.0, -1.0]),
        false => source.pick(&[usual, usual, 1.0, 0.3, 0.125, 2.0]),
    };
    let window = match source.below(12) {
        4..7 if keys > 32 => Some(source.within(0..=keys)),
        0..7 => None,
        7 | 8 => Some(source.within(0..=4)),
        9 => Some(source.within(0..=keys + 1)),
        10 if keys > 17 => Some(source.block_edge(keys)),
        11 if has_corners && source.one_in(4) => {
            Some(source.pick(&[i64::MAX as usize, 1 << 32, 1 << 31]))
        }
        _ => Some(keys.saturating_sub(source.below(4))),
    };
    AttentionOptions::new(scale).with_causal(source.one_in(2)).with_window(window)
}

/// Either ordinary numbers, or such that one channel gives the scores of a family.
fn queries_and_keys(source: &mut Source, dtype: DType, sizes: &Sizes, scale: f64) -> [Numbers; 2] {
    let Sizes { ref queries, ref keys, heads, key_heads, d, .. } = *sizes;
    let (mut q, mut k) =
        (source.fractions(queries, heads * d), source.fractions(keys, key_heads * d));
    let style = if source.last_item_counts() { 7 } else { source.below(8) };
    if style < 3 || d == 0 {
        return [q, k];
    }
    // Noise in the other channels makes the queries differ. Without it, equal scores are exact.
    let noise = source.pick(&[0.25, 0.0]);
    q.elements().for_each(|number| *number = (*number * noise).clamp(-1.0, 1.0));
    if style == 3 {
        return [q, k];
    }
    // Past this, a bound on the scores could overflow, and the row would not be judged.
    let largest = Format::of(dtype).map_or(0.0, |it| it.largest);
    let scale = if scale == 0.0 { 1.0 } else { scale };
    let reach = largest * scale.abs().min(0.5) / (2.5 * (d + 1) as f64);
    let (mut scores, channel) = (source.scores(dtype, keys, key_heads, reach), source.position(d));
    q.elements().skip(channel).step_by(d).for_each(|number| *number = 1.0);
    let channels = k.elements().skip(channel).step_by(d);
    channels.zip(scores.elements()).for_each(|(number, score)| *number = *score / scale);
    [q, k]
}
