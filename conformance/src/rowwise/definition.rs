//! What a built-in op adds to its signature: the inputs that show its faults, and its right answers.

use std::any::Any;
use std::iter::zip;
use std::ops::Range;

use jagcheck_reference::arithmetic::{Bounded, Cell, Format, read_floats, write_floats};
use jagcheck_types::{AnyTensor, DType, Grade, IndexType, Indices, Limits, Result, Rules, Splits};

use crate::model::classes::Classes;
use crate::op::generate::source::Source;
use crate::op::laws::{LAW_LIMITS, Law, all_lists};
use crate::op::ragged::Ragged;
use crate::op::tensors::{from_lanes, highest_integer, is_signed, read_integers, reshaped, take};
use crate::rowwise::batch::Batch;
use crate::rowwise::draft::Workload;
use crate::rowwise::goal::Goal;
use crate::rowwise::input::Input;
use crate::rowwise::options::Options;
use crate::rowwise::scope::{MOST_LENGTH, Scope};
use crate::rowwise::signature::Signature;

/// How the inputs of a built-in op are made.
pub trait Definition: Send + Sync {
    fn name(&self) -> &'static str;

    fn signature(&self) -> Signature;

    /// The batch need not be valid.
    fn typed(&self, input: Input) -> Box<dyn TypedInput>;

    /// The arguments of a batch that has all but those, from the families that show the op's faults.
    fn draw_tensors(&self, source: &mut Source, input: Input) -> Vec<AnyTensor>;

    /// What a case calls the offsets of each ragged axis, and that axis.
    fn offsets(&self) -> &'static [(&'static str, &'static str)] {
        &[("offsets", "n")]
    }

    fn takes_dtype(&self, dtype: DType) -> bool {
        Format::of(dtype).is_some()
    }

    fn workload(&self, signature: &Signature) -> Workload {
        Workload::guessed(signature)
    }

    /// Makes sizes that were drawn apart fit each other, and keeps those of the goal.
    fn fit_sizes(&self, _: &mut Source, _: &Scope, _: Option<&Goal>, _: &mut Batch) {}

    /// A value for each option, for a batch that has its sizes and its dtype.
    fn draw_options(&self, _: &mut Source, _: Input, _: Option<&Goal>) -> Options {
        Options::new()
    }

    /// The value that each option stands for, whether or not the batch gives one.
    fn resolve_options(&self, Input { signature, batch }: Input) -> Options {
        signature.options_in(batch)
    }

    /// The first item that any result depends on, in this argument and this row.
    fn first_needed(&self, _: Input, _: Rules, _argument: &str, _row: usize) -> usize {
        0
    }

    /// Gives a valid batch a flaw that only this op can have, if there is any.
    fn add_own_flaw(&self, _: &mut Source, _: &mut Batch) {}

    /// The most rows, and the longest one, for a target that takes corner cases.
    fn largest_size(&self) -> usize {
        65_537
    }

    /// Batches with no tensors yet, which every long run tries. By default, every way to have one to
    /// three rows of up to two items.
    fn small_batches(&self) -> Vec<Batch> {
        let signature = self.signature();
        let (sizes, axis) = (signature.sizes(), signature.ragged_axes()[0]);
        let mut all = Vec::new();
        for lengths in all_lists(&[0, 1, 2], 1..=3) {
            let batch = Batch { lengths: [(axis.into(), lengths)].into(), ..Batch::blank() };
            if signature.has_inner_axes() {
                all.extend([vec![], vec![2]].map(|inner| Batch { inner, ..batch.clone() }));
            } else {
                all.extend([[1, 1], [2, 1], [1, 2], [2, 2], [2, 3]].map(|pair| Batch {
                    sizes: sizes.iter().map(|&name| name.into()).zip(pair).collect(),
                    ..batch.clone()
                }));
            }
        }
        for option in &signature.options {
            let with = |batch: &Batch, value| {
                let mut batch = batch.clone();
                batch.options.insert(option.name().into(), value);
                batch
            };
            let each = all
                .iter()
                .flat_map(|batch| option.goals().into_iter().map(move |it| with(batch, it)));
            all = each.collect();
        }
        all
    }

    /// The argument that the rows of `--data` become, and how many terms each element of it costs.
    fn real_argument(&self) -> (&'static str, usize) {
        ("values", 2)
    }

    /// The sizes of a batch around real rows, which has their lengths on its last ragged axis.
    fn fit_real_rows(&self, _: &mut Source, rows: &RealRows, batch: &mut Batch) {
        batch.inner = rows.values.shape()[1..].into();
    }
}

/// An input of a built-in op as a kernel in Rust gets it, and what is right for it.
pub trait TypedInput: Any + Send + Sync {
    /// What each cell of the result may hold, unless the input is invalid.
    fn ranges(&self, rules: Rules, limits: &Limits) -> Result<Bounded>;

    /// The same, for the gradient of each argument of a valid input. `first` is the kernel's own
    /// first gradient, for an op where one of its cells decides what another may be.
    fn gradients(
        &self,
        upstream: &AnyTensor,
        first: &AnyTensor,
        rules: Rules,
    ) -> Result<Vec<Bounded>>;

    /// Whether it is valid, given that its shapes agree and the op takes its dtype.
    fn is_valid(&self) -> bool {
        true
    }

    /// Whether its options or its values make a corner case of a valid input.
    fn is_corner(&self) -> bool {
        false
    }

    fn classify(&self, _: &mut Classes) {}

    /// Those of the conventions in `rules` that bear on this input, with defaults for the rest.
    fn conventions(&self, _: Rules) -> Rules {
        Rules::default()
    }

    /// What must hold of the strict ranges of a small valid input.
    fn laws(&self, _: &Bounded) -> Law {
        Ok(())
    }

    /// For laws, which have no use for an error.
    fn under(&self, grade: Grade) -> Result<Bounded, String> {
        let mut rules = Rules::default();
        rules.grade = grade;
        self.ranges(rules, &LAW_LIMITS).map_err(|error| format!("a law's input is valid: {error}"))
    }
}

/// Whether two ways to one result agree in each cell that both judge.
pub fn overlap<'a>(a: &[Cell], b: impl IntoIterator<Item = &'a Cell>) -> bool {
    zip(a, b).all(|(a, b)| {
        let is_near = (a.value - b.value).abs() <= a.bound + b.bound;
        !a.is_judged() || !b.is_judged() || is_near || a.value == b.value
    })
}

/// Gives `then` the offsets at the width at which a kernel is to get them.
pub fn at_width<const N: usize, T>(
    index_dtype: IndexType,
    offsets: [&Vec<i64>; N],
    then: impl FnOnce([Indices; N]) -> Result<T>,
) -> Result<T> {
    let splits = Splits::new(index_dtype, offsets.map(Clone::clone).into())?;
    let levels: Vec<_> = splits.levels().collect();
    then(std::array::from_fn(|level| levels[level]))
}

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
            false => longest.min(MOST_LENGTH),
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
