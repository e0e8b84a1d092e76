//! Making valid operands invalid.

use jagcheck_types::{AnyTensor, DType};

use crate::ops::arithmetic::operands::Operands;
use crate::spec::generate::source::Source;
use crate::spec::tensors::{counting, reshaped};

pub const COUNT: usize = 7;

impl Operands {
    /// With one thing changed, which nearly always makes them invalid.
    pub fn with_flaw(mut self, flaw: usize, source: &mut Source) -> Self {
        let (list, which) = (source.below(self.offsets.len()), source.below(self.tensors.len()));
        let mut shape = self.tensors[which].shape().to_vec();
        let retyped = |tensor: &AnyTensor, dtype: DType| counting(dtype, tensor.shape(), 1);
        match flaw {
            0..3 => source.corrupt(&mut self.offsets[list], self.index_dtype),
            3 if self.tensors.len() > 1 => {
                let other = source.dtype_other_than(self.dtype());
                self.tensors[which] = retyped(&self.tensors[which], other);
            }
            3 | 4 => {
                let dtype = source.dtype();
                self.tensors.iter_mut().for_each(|tensor| *tensor = retyped(tensor, dtype));
            }
            5 if self.tensors.len() == 1 => self.tensors[0] = source.misshapen(&self.tensors[0]),
            _ => {
                let axis = source.below(shape.len());
                match source.below(6) {
                    0 => drop(shape.remove(axis)),
                    1 => shape.insert(axis, 1),
                    2 | 3 => shape[axis] = shape[axis].saturating_sub(1),
                    _ => shape[axis] += 1,
                }
                self.tensors[which] = reshaped(&self.tensors[which], &shape);
            }
        }
        self
    }
}
