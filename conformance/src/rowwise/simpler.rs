//! The steps that make a batch simpler. Each may cost a slow call, so there are few.

use std::iter::zip;
use std::ops::Range;

use jagcheck_types::{AnyTensor, IndexType};

use crate::op::simplify::smaller;
use crate::op::tensors::{like, numbers_of};
use crate::rowwise::batch::Batch;
use crate::rowwise::domain::Domain;
use crate::rowwise::input::Input;
use crate::rowwise::pool::Pool;
use crate::rowwise::role::is_real;
use crate::rowwise::scope::Scope;

/// With more rows, only the longest and the last are shortened one by one.
const FEW_ROWS: usize = 6;
/// A tensor of more elements is made plainer only as a whole, row by row, or by halves.
const FEW_ELEMENTS: usize = 12;

/// For a batch whose shapes agree. The boldest step is first, and some may lie outside the scope.
pub fn simpler(input: Input, scope: &Scope) -> Vec<Batch> {
    let steps = [
        conditions(input),
        plainer_pools(input, scope),
        fewer_rows(input, scope),
        thinner(input, scope),
        shorter(input, scope),
        simpler_options(input),
        plainer(input),
    ];
    // An empty tensor may have a null address, where no guard page would stop a stray access.
    let has_items =
        |batch: &Batch| batch.lengths.values().filter(|it| it.iter().any(|&it| it > 0)).count();
    let mut all: Vec<Batch> = Vec::new();
    for step in steps.into_iter().flatten() {
        if step != *input.batch
            && has_items(&step) == has_items(input.batch)
            && !all.contains(&step)
        {
            all.push(step);
        }
    }
    all
}

fn conditions(input: Input) -> Vec<Batch> {
    let batch = input.batch;
    let mut steps =
        vec![input.plain(), Batch { spare_rows: batch.spare_rows.min(1), ..batch.clone() }];
    steps.push(Batch { spare_rows: 0, ..batch.clone() });
    steps.push(Batch { repeat: None, ..batch.clone() });
    steps.extend(batch.schedule.simpler().map(|schedule| Batch { schedule, ..batch.clone() }));
    // It may be the other call that fails, and would do so alone.
    steps.extend(batch.repeat.map(|_| input.mirrored()));
    for name in batch.layouts.keys() {
        let mut step = batch.clone();
        step.layouts.remove(name);
        steps.push(step);
    }
    // A fault that shows in float32 too is not one of precision.
    if batch.tensors.values().all(|tensor| is_real(tensor.dtype())) {
        steps.push(input.in_float32());
    }
    steps.push(input.settled(Batch { index_dtype: IndexType::Int64, ..batch.clone() }));
    steps
}

fn plainer_pools(Input { signature, batch }: Input, scope: &Scope) -> Vec<Batch> {
    let mut steps = vec![Batch { padding_rows: Default::default(), ..batch.clone() }];
    for (at, (kind, pool)) in zip(scope.pool_kinds(signature), &batch.pools).enumerate() {
        let sizes = kind.page_sizes.into_iter().take_while(|&size| size < pool.page_size);
        let smaller = sizes.map(|page_size| Pool { page_size, ..pool.clone() });
        let plainer =
            pool.arrangement.simpler().map(|arrangement| Pool { arrangement, ..pool.clone() });
        for pool in smaller.chain(plainer) {
            let mut step = batch.clone();
            step.pools[at] = pool;
            steps.push(step);
        }
    }
    steps
}

fn fewer_rows(input: Input, scope: &Scope) -> Vec<Batch> {
    let rows = input.batch.rows();
    let alone = notable_rows(input.batch).into_iter().map(|row| vec![row]);
    let runs = parts(rows, &scope.rows_domain()).into_iter().map(Vec::from_iter);
    let others = |row| (0..rows).filter(|&it| it != row).collect::<Vec<_>>();
    let all_but_one = (0..rows).filter(|_| (2..=2 * FEW_ROWS).contains(&rows)).map(others);
    alone.chain(runs).chain(all_but_one).map(|rows| input.rows(&rows)).collect()
}

fn thinner(input: Input, scope: &Scope) -> Vec<Batch> {
    let (batch, mut steps) = (input.batch, Vec::new());
    // Sizes that depend on each other may only be able to fall together.
    steps.push(batch.sizes.iter().fold(batch.clone(), |batch, (name, &size)| {
        Input { batch: &batch, ..input }.size(name, 0..scope.size_domain(name).nearest(1).min(size))
    }));
    for (position, &size) in batch.inner.iter().enumerate() {
        steps.push(input.inner(position, None));
        let allowed = scope.inner.iter().filter_map(|shape| shape.get(position));
        let kept = allowed.flat_map(|&it| parts(size, &scope.inner_domain(it)));
        steps.extend(kept.map(|kept| input.inner(position, Some(kept))));
    }
    for (name, &size) in &batch.sizes {
        let kept = parts(size, &scope.size_domain(name)).into_iter();
        steps.extend(kept.map(|kept| input.size(name, kept)));
    }
    steps
}

fn shorter(input: Input, scope: &Scope) -> Vec<Batch> {
    let (batch, axes) = (input.batch, input.signature.ragged_axes());
    // Axes that are alike are also cut together, and so stay alike.
    let are_alike = axes.iter().all(|it| batch.lengths[*it] == batch.lengths[axes[0]]);
    let groups =
        (are_alike && axes.len() > 1).then_some(&axes[..]).into_iter().chain(axes.chunks(1));
    let mut steps = Vec::new();
    for group in groups {
        let (lengths, domain) = (&batch.lengths[group[0]], scope.length_domain(group[0]));
        steps.push(input.items(group, |_, length| 0..length.min(domain.nearest(1))));
        for row in notable_rows(batch) {
            steps.extend(parts(lengths[row], &domain).into_iter().map(|kept| {
                input.items(group, |at, length| if at == row { kept.clone() } else { 0..length })
            }));
        }
    }
    steps
}

fn simpler_options(Input { signature, batch }: Input) -> Vec<Batch> {
    let mut steps = Vec::new();
    for option in &signature.options {
        for simpler in
            batch.options.get(option.name()).into_iter().flat_map(|it| option.simpler(it))
        {
            let mut step = batch.clone();
            step.options.insert(option.name().into(), simpler);
            steps.push(step);
        }
    }
    steps
}

fn plainer(input: Input) -> Vec<Batch> {
    let mut steps = Vec::new();
    for (name, role) in input.signature.inputs() {
        let tensor = input.batch.tensor(&name);
        let numbers = numbers_of(tensor);
        let mut runs = Vec::from_iter(std::iter::once(0..numbers.len()));
        if numbers.len() <= FEW_ELEMENTS {
            runs.extend((0..numbers.len()).map(|at| at..at + 1));
        } else if input.batch.rows() <= FEW_ROWS {
            runs.extend(role.parts_in(input.batch));
        }
        runs.dedup();
        let by_runs = runs.into_iter().flat_map(|run| plainer_run(tensor, &numbers, run));
        for plainer in by_runs.chain(with_more_ones(tensor, &numbers)) {
            let mut batch = Batch { is_random: false, ..input.batch.clone() };
            batch.tensors.insert(name.clone(), plainer);
            // Indices that wrap could undo the step.
            let settled = input.settled(batch.clone());
            steps.extend((settled.tensors == batch.tensors).then_some(settled));
        }
    }
    steps
}

/// Halves the part of a large tensor that is not all ones, so that what matters in it stands out.
fn with_more_ones(tensor: &AnyTensor, numbers: &[f64]) -> Vec<AnyTensor> {
    let others: Vec<_> = (0..numbers.len()).filter(|&at| numbers[at] != 1.0).collect();
    if numbers.len() <= FEW_ELEMENTS || others.len() < 2 {
        return Vec::new();
    }
    let with_ones = |half: &[usize]| {
        let mut plainer = numbers.to_vec();
        half.iter().for_each(|&at| plainer[at] = 1.0);
        (complexity(&plainer) < complexity(numbers)).then(|| like(tensor, plainer))
    };
    others.chunks(others.len().div_ceil(2)).filter_map(with_ones).collect()
}

/// Each is less complex than the tensor, so these steps end.
fn plainer_run(tensor: &AnyTensor, numbers: &[f64], run: Range<usize>) -> Vec<AnyTensor> {
    let changes: [fn(usize, f64) -> f64; 5] = [
        |_, _| 1.0,
        |at, _| (at % 9 + 1) as f64,
        |_, _| 0.5,
        |_, number| number.round() + 0.0,
        |_, number| (number * 16.0).round() / 16.0 + 0.0,
    ];
    let changed = |change: fn(usize, f64) -> f64| {
        let all = numbers.iter().enumerate();
        like(tensor, all.map(|(at, &it)| if run.contains(&at) { change(at, it) } else { it }))
    };
    let before = complexity(numbers);
    changes.into_iter().map(changed).filter(|it| complexity(&numbers_of(it)) < before).collect()
}

fn notable_rows(batch: &Batch) -> Vec<usize> {
    let rows = batch.rows();
    let longest = (0..rows).max_by_key(|&row| batch.lengths.values().map(|it| it[row]).max());
    let others = (0..rows).rev().take(if rows <= FEW_ROWS { rows } else { 1 });
    longest.into_iter().chain(others.filter(|&row| Some(row) != longest)).collect()
}

/// What to keep of `size` things: a start of each smaller size, the second half, or all but the first.
fn parts(size: usize, domain: &Domain) -> Vec<Range<usize>> {
    let sizes = match domain {
        Domain::List(all) => all.clone(),
        Domain::Range(_) => {
            [1].into_iter().chain(smaller(size as i64)).map(|it| it as usize).collect()
        }
    };
    let mut sizes: Vec<_> =
        sizes.into_iter().map(|it| domain.nearest(it)).filter(|&it| it < size).collect();
    sizes.sort_unstable();
    sizes.dedup();
    let ends = [size.div_ceil(2), size.saturating_sub(1)].into_iter();
    let ends = ends.filter(|&it| (1..size).contains(&it) && domain.contains(it));
    sizes.into_iter().map(|it| 0..it).chain(ends.map(|it| size - it..size)).collect()
}

/// About how hard the numbers are to read.
fn complexity(numbers: &[f64]) -> usize {
    let of_one = |&number: &f64| match number {
        _ if !number.is_finite() => 1000,
        _ if number.to_bits() == 0 => 0,
        _ => {
            let bits = 53 - (number.to_bits() | 1 << 52).trailing_zeros() as usize;
            let is_whole = number.fract() == 0.0;
            bits + usize::from(number != 1.0)
                + usize::from(number.abs() != 1.0)
                + 60 * usize::from(!is_whole)
        }
    };
    numbers.iter().map(of_one).sum()
}
