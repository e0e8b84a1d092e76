//! The inverse of padding, split, add and the arithmetic over rows, on CUDA tensors.

use std::iter::zip;
use std::slice::from_ref;

use jagcheck_optimized::cuda::{Input, RaggedInput};
use jagcheck_optimized::{DType, Element, Padding, Reduction, Sides, with_element};
use pyo3::prelude::*;

use super::call::Call;
use super::tensor::{Levels, Tensor};
use crate::arguments::items;
use crate::array::{dtype_of, expect_dtype, name_of};
use crate::error::{Raised, Result};
use crate::result_shapes;

type Object<'py> = Bound<'py, PyAny>;

#[derive(Clone, Copy)]
pub enum OverRows {
    Reduce(Reduction),
    Softmax,
    Cumsum,
}

impl<'py> Call<'py> {
    pub fn unpad(
        &self,
        dense: &Object<'py>,
        splits: &Object<'py>,
        sides: Sides,
        may_be_cut: bool,
    ) -> Result<Object<'py>> {
        let (dense, levels) = (self.read("dense", dense)?, self.levels("splits", &items(splits)?)?);
        let (levels, bytes) = (levels.views()?, dense.read::<u8>());
        let rows = self.run(|gpu| gpu.validate_splits(&levels.inputs()))?;
        let shape = result_shapes::flat(&dense.shape, rows.ragged_rank(), rows.value_count())?;
        if !may_be_cut {
            let needed = rows.dense_shape(&[rows.value_count()], &Padding::new(()))?;
            result_shapes::check_uncut(&dense.shape, &needed)?;
        }
        let mut out = self.allocate(&shape, dense.kind)?;
        let (from, mut to) = (Input::new(&dense.byte_shape(), &bytes)?, out.0.write());
        self.run(|gpu| gpu.dense_to_ragged_into(from, &rows, sides, &mut to))?;
        self.finish(out)
    }

    pub fn split(&self, value: &Object<'py>, sizes: &[i64], axis: i64) -> Result<Vec<Object<'py>>> {
        let value = self.read("value", value)?;
        let pieces = result_shapes::pieces(&value.shape, sizes, axis)?;
        let outs = pieces.iter().map(|shape| self.allocate_unlimited(shape, value.kind));
        let (mut outs, bytes) = (outs.collect::<Result<Vec<_>>>()?, value.read::<u8>());
        let mut to: Vec<_> = outs.iter_mut().map(|(tensor, _)| tensor.write()).collect();
        let (from, axis) =
            (Input::new(&value.byte_shape(), &bytes)?, axis.rem_euclid(value.shape.len() as i64));
        self.run(|gpu| gpu.split_v_into(from, sizes, axis, &mut to))?;
        outs.into_iter().map(|out| self.finish(out)).collect()
    }

    /// The splits of the sum are the first input's own objects.
    pub fn add(
        &self,
        inputs: &[(Object<'py>, Object<'py>)],
    ) -> Result<(Object<'py>, Vec<Object<'py>>)> {
        let (mut values, mut splits, mut levels) = (Vec::new(), Vec::new(), Vec::new());
        for (position, input) in inputs.iter().enumerate() {
            values.push(self.read("values", &input.0)?);
            splits.push(items(&input.1)?);
            levels.push(self.levels("splits", &splits[position])?);
            let name = format_args!("input {position}");
            expect_dtype(name, &values[position].dtype, &values[0].dtype)?;
        }
        let dtype = number_dtype("add", &values[0])?;
        let mut out = self.allocate_unlimited(&values[0].shape, values[0].kind)?;
        with_element!(dtype, T => self.add_as::<T>(&values, &levels, &mut out.0))?;
        Ok((self.finish(out)?, splits.swap_remove(0)))
    }

    fn add_as<T: Element>(
        &self,
        values: &[Tensor],
        levels: &[Levels],
        out: &mut Tensor,
    ) -> Result<()> {
        let views: Vec<_> = values.iter().map(Tensor::read::<T>).collect();
        let levels = levels.iter().map(Levels::views).collect::<Result<Vec<_>>>()?;
        let splits: Vec<_> = levels.iter().map(|it| it.inputs()).collect();
        let inputs = zip(zip(values, &views), &splits).map(|((tensor, view), splits)| {
            Ok(RaggedInput { values: Input::new(&tensor.shape, view)?, splits })
        });
        let (inputs, mut to) = (inputs.collect::<Result<Vec<_>>>()?, out.write());
        self.run(|gpu| gpu.add_into(&inputs, &mut to))
    }

    pub fn over_rows(
        &self,
        operation: OverRows,
        values: &Object<'py>,
        offsets: &Object<'py>,
    ) -> Result<Object<'py>> {
        let (values, offsets) =
            (self.read("values", values)?, self.levels("offsets", from_ref(offsets))?);
        let mut shape = values.shape.clone();
        let name = match operation {
            OverRows::Reduce(_) => "row_reduce",
            OverRows::Softmax => "row_softmax",
            OverRows::Cumsum => "row_cumsum",
        };
        if let (OverRows::Reduce(_), Some(rows)) = (operation, shape.first_mut()) {
            *rows = offsets.0[0].len().saturating_sub(1);
        }
        let (dtype, mut out) = (number_dtype(name, &values)?, self.allocate(&shape, values.kind)?);
        with_element!(dtype, T => self.over_rows_as::<T>(operation, &values, &offsets, &mut out.0))?;
        self.finish(out)
    }

    fn over_rows_as<T: Element>(
        &self,
        operation: OverRows,
        values: &Tensor,
        offsets: &Levels,
        out: &mut Tensor,
    ) -> Result<()> {
        let (view, offsets, to) = (values.read::<T>(), offsets.views()?, &mut out.write());
        let (from, offsets) = (Input::new(&values.shape, &view)?, offsets.inputs()[0]);
        self.run(|gpu| match operation {
            OverRows::Reduce(reduction) => gpu.row_reduce_into(from, offsets, reduction, to),
            OverRows::Softmax => gpu.row_softmax_into(from, offsets, to),
            OverRows::Cumsum => gpu.row_cumsum_into(from, offsets, to),
        })
    }
}

/// The kernels refuse the other dtypes that they know but do not support.
fn number_dtype(operation: &str, tensor: &Tensor) -> Result<DType> {
    dtype_of(&tensor.dtype).ok_or_else(|| {
        Raised::kind(format!("{operation} does not support dtype {}", name_of(&tensor.dtype)))
    })
}
