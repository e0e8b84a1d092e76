//! Joining batches of rows, and picking rows out of them.

use std::ops::Range;

use jagcheck_types::{AnyTensor, DType, Element, with_element};

use crate::op::ragged::{Ragged, RowLayout};
use crate::op::tensors;

/// For each level and then for the values, where each outermost row starts, and where the last ends.
pub fn bounds(layout: &RowLayout) -> Vec<Vec<usize>> {
    let mut all = vec![(0..=layout.count_at(0)).collect::<Vec<_>>()];
    for lengths in &layout.0 {
        let mut end = 0;
        let ends = all[all.len() - 1].windows(2).map(|own| {
            end += lengths[own[0]..own[1]].iter().sum::<usize>();
            end
        });
        all.push([0].into_iter().chain(ends).collect());
    }
    all
}

pub fn pick(batch: &Ragged, bounds: &[Vec<usize>], rows: &[usize]) -> Ragged {
    let runs = |starts: &[usize]| -> Vec<Range<usize>> {
        rows.iter().map(|&it| starts[it]..starts[it + 1]).collect()
    };
    let levels = batch.layout.0.iter().zip(bounds).map(|(lengths, starts)| {
        runs(starts).into_iter().flat_map(|run| &lengths[run]).copied().collect()
    });
    let values = tensors::take(&batch.values, 0, &runs(&bounds[bounds.len() - 1]));
    Ragged { layout: RowLayout(levels.collect()), values }
}

/// All the batches, as deep as the last. One that is less deep has only null items, which become
/// empty rows. One of another dtype has only null items, or integers that `dtype` holds.
pub fn concatenate(batches: Vec<Ragged>, dtype: DType) -> Ragged {
    let last = &batches[batches.len() - 1];
    let (mut levels, mut shape) =
        (vec![Vec::new(); last.layout.0.len()], last.values.shape().to_vec());
    let values = with_element!(dtype, T => {
        let mut elements = Vec::new();
        for Ragged { layout, values } in batches {
            levels.iter_mut().zip(&layout.0).for_each(|(all, own)| all.extend_from_slice(own));
            match levels.get_mut(layout.0.len()) {
                Some(deeper) => deeper.resize(deeper.len() + layout.value_count(), 0),
                None => elements.extend_from_slice(widened(values, dtype).view::<T>().expect("it was widened").data()),
            }
        }
        shape[0] = levels[levels.len() - 1].iter().sum();
        tensors::shaped(&shape, elements)
    });
    Ragged { layout: RowLayout(levels), values }
}

fn widened(values: AnyTensor, dtype: DType) -> AnyTensor {
    fn wholes<T: Element + Copy + Into<i128>>(values: &AnyTensor) -> impl Iterator<Item = i128> {
        values.view::<T>().into_iter().flat_map(|view| view.data()).map(|&it| it.into())
    }
    if values.dtype() == dtype {
        return values;
    }
    let (shape, all) = (
        values.shape(),
        wholes::<i32>(&values).chain(wholes::<i64>(&values)).chain(wholes::<u64>(&values)),
    );
    match dtype {
        DType::Int64 => tensors::shaped(shape, all.map(|it| it as i64).collect()),
        DType::UInt64 => tensors::shaped(shape, all.map(|it| it as u64).collect()),
        DType::Float64 => tensors::shaped(shape, all.map(|it| it as f64).collect()),
        _ => tensors::zeros(dtype, shape),
    }
}
