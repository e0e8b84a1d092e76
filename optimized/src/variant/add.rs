//! The checks and the interface of ragged addition.

use std::iter::zip;

use jagcheck_types::{
    DType, Element, Error, IndexType, Indices, RaggedVariant, Result, Tensor, TensorView,
    with_element,
};

use super::checks::{all_equal, first_of_one_dtype};
use super::sum;
use crate::kernels::{Kernels, check_out_length};
use crate::memory;
use crate::partition::LargestStepOfBoth;
use crate::shape::PerAxis;
use crate::simd::Lanes;

/// A borrowed ragged tensor, not yet validated.
#[derive(Debug)]
pub struct RaggedView<'a, T> {
    /// The flat values, of shape `[n, inner...]`.
    pub values: TensorView<'a, T>,
    /// Each level's row splits, outermost first.
    pub splits: &'a [Indices<'a>],
}

impl<T> Clone for RaggedView<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for RaggedView<'_, T> {}

impl Kernels {
    /// The values of the element-wise sum of ragged tensors with equal splits.
    ///
    /// Integers wrap, and 16-bit floats round after each addition. Inputs are summed in rounds,
    /// five as `((a+b)+e)+(c+d)`, in one pass over memory.
    ///
    /// # Errors
    /// In this order: no inputs; ragged ranks, splits or shapes of values that differ; bool or
    /// string values; invalid splits.
    ///
    /// ```
    /// use jagcheck_optimized::{Indices, Kernels, RaggedView};
    ///
    /// let splits = &[Indices::Int64(&[0, 1, 2])];
    /// let inputs = [&[1.0, 2.0], &[0.5, 0.25]].map(|it| RaggedView { values: it.into(), splits });
    /// assert_eq!(Kernels::new().add(&inputs)?.data(), [1.5, 2.25]);
    /// # Ok::<(), jagcheck_optimized::Error>(())
    /// ```
    pub fn add<T: Element>(&self, inputs: &[RaggedView<T>]) -> Result<Tensor<T>> {
        let lanes = self.check_addends(inputs)?;
        let mut out = memory::zeroed(inputs[0].values.data().len())?;
        self.sum(lanes, inputs, &mut out);
        Tensor::new(inputs[0].values.shape(), out)
    }

    /// As [`Self::add`], into a buffer as large as each input's values.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn add_into<T: Element>(&self, inputs: &[RaggedView<T>], out: &mut [T]) -> Result<()> {
        let lanes = self.check_addends(inputs)?;
        check_out_length(out.len(), inputs[0].values.data().len())?;
        self.sum(lanes, inputs, out);
        Ok(())
    }

    /// As [`Self::add`], for variants. The result shares the splits of the first.
    ///
    /// # Errors
    /// Also, and first, if their dtypes differ.
    pub fn variant_add(&self, inputs: &[RaggedVariant]) -> Result<RaggedVariant> {
        let first = first_of_one_dtype(inputs)?;
        let splits: PerAxis<PerAxis<_>> =
            inputs.iter().map(|it| it.splits.levels().collect()).collect();
        let values = with_element!(first.values.dtype(), T => {
            let views = inputs.iter().zip(&splits).map(|(input, splits)| {
                Ok(RaggedView { values: input.values.view::<T>()?, splits })
            });
            self.add(&views.collect::<Result<Vec<_>>>()?)?.into()
        });
        Ok(RaggedVariant { values, splits: first.splits.clone() })
    }

    /// The same splits, shared, with every value +0 or `false`.
    ///
    /// # Errors
    /// If the values are strings or the splits are invalid.
    pub fn variant_zeros_like(&self, input: &RaggedVariant) -> Result<RaggedVariant> {
        let shape = input.values.shape();
        match input.values.dtype() {
            dtype @ DType::String => {
                Err(Error::UnsupportedDType { operation: "zeros_like", dtype })
            }
            dtype => {
                self.validate_variant(input)?;
                let values = with_element!(dtype, T => {
                    Tensor::new(shape, memory::zeroed::<T>(shape.iter().product())?)?.into()
                });
                Ok(RaggedVariant { values, splits: input.splits.clone() })
            }
        }
    }

    fn check_addends<T: Element>(&self, inputs: &[RaggedView<T>]) -> Result<Lanes> {
        let first = inputs.first().ok_or(Error::NoInputs)?;
        // One pass compares the first two inputs and scans them. What it objects to is found again.
        let pairs = zip(first.splits, inputs.get(1).map_or(&[][..], |second| second.splits));
        let steps: PerAxis<_> =
            pairs.map(|(&a, &b)| self.simd.run(LargestStepOfBoth([a, b]))).collect();
        let first_difference = |input: usize, level: usize| {
            let (a, b) = (first.splits[level], inputs[input].splits[level]);
            let is_equal = (input == 1 && steps[level].is_some()) || a == b;
            (!is_equal).then(|| a.iter().zip(b.iter()).take_while(|(a, b)| a == b).count())
        };
        let parts = inputs.iter().map(|input| (input.splits, input.values.shape()));
        check_alike(parts, |splits| splits.index_type(), first_difference)?;
        let lanes = lanes_of(T::DTYPE)?;
        self.validate_ragged(first.splits.iter().copied(), first.values.shape(), &steps)?;
        Ok(lanes)
    }

    fn sum<T: Element>(&self, lanes: Lanes, inputs: &[RaggedView<T>], out: &mut [T]) {
        let terms: PerAxis<_> =
            inputs.iter().filter_map(|it| T::as_bytes(it.values.data())).collect();
        memory::write_bytes(&mut [out], |outs| sum::sum(self, lanes, &terms, outs[0]));
    }
}

/// Compares the splits and the shape of values of each input with those of input 0.
///
/// `first_difference(input, level)` is asked only about splits of one width.
pub(crate) fn check_alike<'a, S: 'a>(
    inputs: impl Iterator<Item = (&'a [S], &'a [usize])> + Clone,
    index_type: fn(&S) -> IndexType,
    first_difference: impl Fn(usize, usize) -> Option<usize>,
) -> Result<()> {
    let splits = || inputs.clone().map(|(splits, _)| splits);
    all_equal(splits().map(<[S]>::len), |input, expected, actual| Error::RaggedRankMismatch {
        input,
        expected,
        actual,
    })?;
    for level in 0..splits().next().map_or(0, <[S]>::len) {
        all_equal(splits().map(|it| index_type(&it[level])), |input, expected, actual| {
            Error::IndexTypeMismatch { input, expected, actual }
        })?;
    }
    for (input, levels) in splits().enumerate().skip(1) {
        for level in 0..levels.len() {
            if let Some(index) = first_difference(input, level) {
                return Err(Error::SplitsMismatch { input, level, index });
            }
        }
    }
    all_equal(inputs.map(|(_, shape)| shape), |input, expected, actual| {
        Error::ValuesShapeMismatch { input, expected: expected.into(), actual: actual.into() }
    })
}

pub(crate) fn lanes_of(dtype: DType) -> Result<Lanes> {
    Ok(match dtype {
        DType::Int8 | DType::UInt8 => Lanes::I8,
        DType::Int16 | DType::UInt16 => Lanes::I16,
        DType::Int32 | DType::UInt32 => Lanes::I32,
        DType::Int64 | DType::UInt64 => Lanes::I64,
        DType::Float16 => Lanes::F16,
        DType::BFloat16 => Lanes::BF16,
        DType::Float32 | DType::Complex64 => Lanes::F32,
        DType::Float64 | DType::Complex128 => Lanes::F64,
        _ => return Err(Error::UnsupportedDType { operation: "add", dtype }),
    })
}
