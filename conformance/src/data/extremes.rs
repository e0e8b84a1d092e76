//! The rows that a random sample would miss, and that kernels get wrong.

use jagcheck_types::{AnyTensor, ByteString, DType, with_element};

use crate::spec::ragged::Ragged;

/// The rows with the most and the least in them, with the longest row of each level, and with the
/// highest value, the lowest and a NaN. For strings it is the longest and the shortest.
///
/// `bounds` are those of [`crate::data::rows::bounds`], and `sizes` say how much each row has.
pub fn extreme_rows(batch: &Ragged, bounds: &[Vec<usize>], sizes: &[usize]) -> Vec<usize> {
    let row_of = |depth: usize, index: usize| bounds[depth].partition_point(|&it| it <= index) - 1;
    let mut rows: Vec<_> = extreme_positions(sizes.iter()).collect();
    for (level, lengths) in batch.layout.0.iter().enumerate() {
        rows.extend(extreme_positions(lengths.iter()).map(|it| row_of(level, it)));
    }
    let cell_elements: usize = batch.values.shape()[1..].iter().product();
    let values = extreme_elements(&batch.values).into_iter().map(|it| it / cell_elements);
    rows.extend(values.map(|it| row_of(bounds.len() - 1, it)));
    rows
}

fn extreme_elements(values: &AnyTensor) -> Vec<usize> {
    match values.dtype() {
        DType::String => {
            let strings = values.view::<ByteString>().into_iter().flat_map(|it| it.data());
            extreme_positions(strings.map(|it| it.len())).collect()
        }
        // No file holds complex numbers or bfloat16.
        dtype => with_element!(@arms dtype, T,
            extreme_positions(values.view::<T>().into_iter().flat_map(|it| it.data())).collect();
            Bool bool, Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32,
            UInt64 u64, Float16 jagcheck_types::f16, Float32 f32, Float64 f64),
    }
}

/// Those of the first highest, the first lowest and the first NaN.
fn extreme_positions<T: PartialOrd + Copy>(
    all: impl Iterator<Item = T>,
) -> impl Iterator<Item = usize> {
    let (mut highest, mut lowest, mut nan) = (None, None, None);
    all.enumerate().for_each(|(position, it)| {
        if it.partial_cmp(&it).is_none() {
            nan.get_or_insert(position);
            return;
        }
        if highest.is_none_or(|(_, most)| it > most) {
            highest = Some((position, it));
        }
        if lowest.is_none_or(|(_, least)| it < least) {
            lowest = Some((position, it));
        }
    });
    [highest, lowest].into_iter().flatten().map(|(position, _)| position).chain(nan)
}
