//! Padding Arrow list arrays where they lie.
//!
//! Lists, large lists and fixed-size lists nest freely, and may be sliced and chunked. A null row
//! is empty, whatever its offsets span. Fixed-size lists inside the last variable one are inner
//! axes, so `list<fixed_size_list<float, 128>>` has ragged rank 1.
//!
//! ```
//! use jagcheck_optimized::arrow::NullItems;
//! use jagcheck_optimized::arrow::arrow_array::{ListArray, types::Int32Type};
//! use jagcheck_optimized::{Kernels, Padding};
//!
//! let rows = [Some(vec![Some(1)]), None, Some(vec![Some(2), Some(3)])];
//! let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(rows).slice(1, 2);
//! let kernels = Kernels::new();
//! let ragged = kernels.validate_arrow(&[&lists], NullItems::Refuse)?;
//! assert_eq!(kernels.arrow_to_dense(&ragged, &Padding::new(-1))?.data(), [-1, -1, 2, 3]);
//! # Ok::<(), jagcheck_optimized::Error>(())
//! ```

mod chunk;
mod decode;
mod items;
mod pad;
mod ranges;
mod strings;
mod tensors;

pub use arrow_array;
use arrow_array::Array;
use jagcheck_types::{DType, Element, Error, Padding, RaggedVariant, Result, Tensor, with_element};

use self::chunk::Chunk;
pub use self::decode::decode;
use crate::kernels::Kernels;
use crate::memory;
use crate::ragged_to_dense::padded_sizes;
use crate::shape::Sizes;

/// What to do about a null where a number or string belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NullItems {
    /// It is an error, even if its cell would be cut off.
    Refuse,
    /// It keeps its place, and reads as the default.
    Default,
}

/// Arrow arrays known to be one ragged tensor. It borrows their buffers.
#[derive(Debug)]
pub struct ArrowRagged<'a> {
    /// Never empty, and all of one type.
    chunks: Vec<Chunk<'a>>,
}

impl Kernels {
    /// Checks the chunks of a column, in a time that depends only on the rows and strings that
    /// they show.
    ///
    /// # Errors
    /// If there are none, or they are not lists of one type of number, boolean or string; if their
    /// offsets decrease or overrun; if a string lies outside its buffer; if an item is null and
    /// `null_items` refuses that.
    pub fn validate_arrow<'a>(
        &self,
        chunks: &[&'a dyn Array],
        null_items: NullItems,
    ) -> Result<ArrowRagged<'a>> {
        let first = chunks.first().ok_or(Error::NoInputs)?.data_type();
        let (mut checked, mut rows) = (Vec::with_capacity(chunks.len()), 0);
        for &array in chunks {
            if !array.data_type().equals_datatype(first) {
                let found = format!("a chunk of {} after one of {first}", array.data_type());
                return Err(Error::NotRagged { found });
            }
            let chunk = Chunk::read(self.simd, array)?;
            if let (NullItems::Refuse, Some(row)) = (null_items, chunk.first_row_with_null) {
                return Err(Error::NullItem { row: rows + row });
            }
            rows += array.len();
            checked.push(chunk);
        }
        Ok(ArrowRagged { chunks: checked })
    }
}

impl ArrowRagged<'_> {
    /// The dtype of the items. It is `None` for Arrow's null type, which pads as any dtype.
    pub fn dtype(&self) -> Option<DType> {
        self.chunks[0].items.dtype()
    }

    /// The number of ragged levels.
    pub fn ragged_rank(&self) -> usize {
        self.chunks[0].levels.len()
    }

    /// The number of null items, not counting any that a null row spans.
    pub fn null_item_count(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.null_items).sum()
    }

    /// The shape that padding gives, for sizing a buffer.
    ///
    /// # Errors
    /// As [`Kernels::arrow_to_dense`], dtypes and limits aside.
    pub fn dense_shape<T>(&self, padding: &Padding<T>) -> Result<Vec<usize>> {
        self.dense_sizes(padding).map(Sizes::into_vec)
    }

    /// A copy with int64 splits from 0, for the other operations and for a GPU. Null items are
    /// zero, and items of the null type are int32.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn to_variant(&self) -> Result<RaggedVariant> {
        let mut splits = vec![vec![0_i64]; self.ragged_rank()];
        self.chunks.iter().for_each(|chunk| chunk.extend_splits(&mut splits));
        let value_count = splits.last().and_then(|level| level.last()).map_or(0, |&it| it as usize);
        let inner = &self.chunks[0].inner;
        let (shape, cell_elements) =
            ([&[value_count], &inner[..]].concat(), inner.iter().product::<usize>());
        let values = with_element!(self.dtype().unwrap_or(DType::Int32), T => {
            let (mut values, mut done) = (memory::zeroed::<T>(value_count * cell_elements)?, 0);
            for chunk in &self.chunks {
                for cells in &chunk.values {
                    let to = &mut values[done * cell_elements..];
                    chunk.for_each_present(cells.clone(), |at, items| chunk.items.copy(items, &mut to[at..]));
                    done += cells.len();
                }
            }
            Tensor::new(&shape, values)?.into()
        });
        Ok(RaggedVariant { values, splits: splits.into() })
    }

    fn dense_sizes<T>(&self, padding: &Padding<T>) -> Result<Sizes> {
        let natural_size = |axis: usize| match axis {
            0 => self.chunks.iter().map(Chunk::row_count).sum(),
            _ => self.chunks.iter().map(|chunk| chunk.rows[axis - 1].longest).max().unwrap_or(0),
        };
        padded_sizes(self.ragged_rank(), natural_size, &self.chunks[0].inner, padding)
    }

    fn check_dtype<T: Element>(&self) -> Result<()> {
        match self.dtype().filter(|&dtype| dtype != T::DTYPE) {
            None => Ok(()),
            Some(expected) => {
                Err(Error::DTypeMismatch { argument: "default".into(), expected, actual: T::DTYPE })
            }
        }
    }
}
