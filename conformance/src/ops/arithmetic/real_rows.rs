//! The rows of `--data`, as the tensor that an op of arithmetic runs along.

use std::ops::Range;

use jagcheck_reference::arithmetic::{Format, read_floats, write_floats};
use jagcheck_types::{AnyTensor, DType};

use crate::spec::bits::{highest_integer, is_signed, read_integers};
use crate::spec::generate::extents::Extent;
use crate::spec::generate::source::Source;
use crate::spec::ragged::Ragged;
use crate::spec::tensors::{from_lanes, reshaped, take};

/// About how many terms the reference adds up for a case: with several rows, with one, and in the
/// first cases of a run.
const BATCH_TERMS: usize = 1 << 15;
const ROW_TERMS: usize = 1 << 18;
const WHOLE_TERMS: usize = 1 << 22;

/// Some of the column's innermost rows, in their order.
pub struct RealRows {
    pub lengths: Vec<usize>,
    /// `[n, ...]`, in a dtype that the target takes.
    pub values: AnyTensor,
    /// The terms that such a case may have.
    pub budget: usize,
}

impl RealRows {
    /// `None` in a run without data. `dtype` is the one that was drawn, and an element costs `terms`.
    pub fn draw(source: &mut Source, dtype: DType, terms: usize) -> Option<Self> {
        let column = source.column()?;
        let (all, inner) = rows_of(column);
        let (first, most_rows, budgets) = match source.is_whole_column() {
            true => ((0..all.len()).max_by_key(|&row| all[row])?, usize::MAX, [WHOLE_TERMS; 2]),
            false => {
                let first = source.bulk().usize(..all.len());
                (first, source.pick(&[2, 1, 3, 8, 32, 256]), [BATCH_TERMS, ROW_TERMS])
            }
        };
        let width: usize = inner.iter().product();
        let [most_items, longest] = budgets.map(|it| (it / (terms * width)).max(1));
        let longest = match source.capabilities().corner_cases {
            true => longest,
            false => longest.min(Extent::LENGTH.most[0]),
        };
        let rows = around(first, all, most_rows, most_items);

        // A peeled level's rows are items here, but the values still have one for each of its own.
        let per_item = width / column.values.shape()[1..].iter().product::<usize>();
        let (mut start, mut runs) = (all[..rows.start].iter().sum::<usize>(), Vec::new());
        for &length in &all[rows] {
            runs.push(start * per_item..(start + length.min(longest)) * per_item);
            start += length;
        }
        let lengths: Vec<_> = runs.iter().map(|run| run.len() / per_item).collect();
        let shape = [&[lengths.iter().sum()], &inner[..]].concat();
        let values = reshaped(&take(&column.values, 0, &runs), &shape);
        Some(Self { lengths, values: converted(source, values, dtype), budget: budgets[0] })
    }

    /// The number of elements in an item.
    pub fn width(&self) -> usize {
        self.values.shape()[1..].iter().product()
    }
}

/// The lengths of the innermost rows, and the shape of an item. JSON has no vectors, so inner lists
/// that are all equally long count as those.
fn rows_of(column: &Ragged) -> (&[usize], Vec<usize>) {
    let (mut levels, mut inner) = (&column.layout.0[..], column.values.shape()[1..].to_vec());
    while let [outer @ .., last] = levels
        && !outer.is_empty()
        && last.iter().all(|&length| length == last[0])
    {
        inner.insert(0, last[0]);
        levels = outer;
    }
    (&levels[levels.len() - 1], inner)
}

/// Row `first`, with as many of those after it, and then before it, as the limits allow.
fn around(first: usize, lengths: &[usize], most_rows: usize, most_items: usize) -> Range<usize> {
    let (mut rows, mut items) = (1, lengths[first]);
    // An empty row has a result too, and may have weights.
    let mut fits = |&&length: &&usize| {
        let fits = rows < most_rows && items + length < most_items;
        if fits {
            (rows, items) = (rows + 1, items + length + 1);
        }
        fits
    };
    let after = lengths[first + 1..].iter().take_while(&mut fits).count();
    let before = lengths[..first].iter().rev().take_while(fits).count();
    first - before..first + 1 + after
}

/// Half the time floats keep their dtype. Otherwise the values become `dtype`, or if that is an
/// integer which cannot hold them, stay as they are or become floats.
fn converted(source: &mut Source, values: AnyTensor, mut dtype: DType) -> AnyTensor {
    let (own, shape, capabilities) = (values.dtype(), values.shape(), source.capabilities());
    let is_taken = capabilities.dtypes.contains(&own);
    let wholes = match values.view::<bool>() {
        Ok(flags) => Some(flags.data().iter().map(|&flag| flag.into()).collect()),
        Err(_) => read_integers(&values),
    };
    if let Some(highest) = highest_integer(dtype) {
        let held = if is_signed(dtype) { -highest - 1 } else { 0 }..=highest;
        match &wholes {
            Some(wholes) if wholes.iter().all(|it| held.contains(it)) => {
                let mut lanes = wholes.iter().map(|&it| it as u64);
                return from_lanes(dtype, shape, &mut || lanes.next().unwrap_or(0));
            }
            Some(_) if is_taken => return values,
            _ => dtype = source.number_dtype(false),
        }
    }
    if Format::of(own).is_some() && is_taken && !source.one_in(2) {
        dtype = own;
    }
    let numbers = match wholes {
        Some(wholes) => wholes.into_iter().map(|it| it as f64).collect(),
        None => read_floats(&values),
    };
    capabilities.fit_tensor(write_floats(dtype, shape, numbers.into_iter()))
}
