//! Reductions and scans of integers, which are exact and wrap.

use std::ops::Range;

use jagcheck_types::{
    AnyTensor, DType, Element, EmptyMax, Limits, Reduction, Result, Tensor, with_element,
};

use crate::cells::check_limits;

/// A tensor of any integer dtype, widened so that no sum overflows.
pub struct Integers {
    dtype: DType,
    elements: Vec<i128>,
    /// The number of elements in an item.
    width: usize,
    lowest: i128,
    highest: i128,
}

macro_rules! conversions {
    ($($T:ty),*) => {
        impl Integers {
            /// `None` for a tensor of anything else.
            pub fn read(tensor: &AnyTensor) -> Option<Self> {
                let dtype = tensor.dtype();
                let (elements, lowest, highest): (Vec<_>, _, _) = match dtype {
                    $(<$T>::DTYPE => {
                        let elements = tensor.view::<$T>().ok()?.data().iter().map(|&x| x.into());
                        (elements.collect(), <$T>::MIN.into(), <$T>::MAX.into())
                    })*
                    _ => return None,
                };
                let width = tensor.shape().iter().skip(1).product();
                Some(Self { dtype, elements, width, lowest, highest })
            }

            fn wrap(&self, shape: &[usize], cells: impl Iterator<Item = i128>) -> Result<AnyTensor> {
                match self.dtype {
                    $(<$T>::DTYPE => Ok(Tensor::new(shape, cells.map(|x| x as $T).collect())?.into()),)*
                    _ => unreachable!("only integers are read"),
                }
            }
        }
    };
}

conversions!(i8, i16, i32, i64, u8, u16, u32, u64);

impl Integers {
    pub fn reduce(
        &self,
        rows: &[Range<usize>],
        (reduction, empty_max): (Reduction, EmptyMax),
        shape: &[usize],
        limits: &Limits,
    ) -> Result<AnyTensor> {
        with_element!(self.dtype, T => check_limits::<T>(shape, limits))?;
        let empty = |extreme| if empty_max == EmptyMax::Zero { 0 } else { extreme };
        let cells = (0..rows.len() * self.width).map(|cell| {
            let items = rows[cell / self.width].clone();
            let column = items.map(|item| self.elements[item * self.width + cell % self.width]);
            match reduction {
                Reduction::Max => column.max().unwrap_or(empty(self.lowest)),
                Reduction::Min => column.min().unwrap_or(empty(self.highest)),
                Reduction::Sum | Reduction::Mean => column.sum(),
            }
        });
        self.wrap(shape, cells)
    }

    pub fn cumsum(
        &self,
        rows: &[Range<usize>],
        shape: &[usize],
        limits: &Limits,
    ) -> Result<AnyTensor> {
        with_element!(self.dtype, T => check_limits::<T>(shape, limits))?;
        let mut sums = self.elements.clone();
        for row in rows {
            for cell in (row.start + 1) * self.width..row.end * self.width {
                sums[cell] += sums[cell - self.width];
            }
        }
        self.wrap(shape, sums.into_iter())
    }
}
