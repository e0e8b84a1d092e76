//! Tensors and partitions as a library gets them: in its types, with traps around them.

use std::ffi::{c_int, c_void};

use jagcheck_types::{
    AnyTensor, Complex, DType, Element, Indices, PartitionType, Side, Sides, with_element,
    with_view,
};

use crate::memory::slices::Memory;
use crate::model::answer::{Answer, Value};
use crate::model::finding::{Finding, Symptom};
use crate::op::tensors;
use crate::targets::library::abi::{Partition, Pointer, Ragged, Tensor};

pub fn input<'a>(tensor: &'a AnyTensor, memory: &'a Memory) -> Tensor<'a> {
    let data = with_view!(*tensor, view => Pointer::to(memory.input(view.data())).erased());
    describe(data, tensor.dtype(), tensor.shape())
}

pub fn partition<'a>(kind: PartitionType, indices: Indices<'a>) -> Partition<'a> {
    let (data, index_bytes) = match indices {
        Indices::Int32(data) => (Pointer::to(data).erased(), size_of::<i32>()),
        Indices::Int64(data) => (Pointer::to(data).erased(), size_of::<i64>()),
    };
    Partition { data, count: indices.len(), index_bytes, kind: number(PartitionType::ALL, kind) }
}

pub fn ragged<'a>(values: Tensor<'a>, partitions: &'a [Partition<'a>]) -> Ragged<'a> {
    Ragged { values, partitions: Pointer::to(partitions), partition_count: partitions.len() }
}

pub fn sides(sides: Sides) -> [c_int; 2] {
    [sides.pad, sides.cut].map(|side| (side == Side::Left).into())
}

/// A buffer of poison for a library to fill.
pub struct Output<'a> {
    dtype: DType,
    shape: Vec<usize>,
    cells: Box<dyn OutputCells + 'a>,
}

impl<'a> Output<'a> {
    pub fn new(dtype: DType, shape: Vec<usize>, memory: &'a Memory) -> Self {
        let count = shape.iter().product();
        // Types that have room for any bits, which `bool` has not.
        let cells: Box<dyn OutputCells> = match element_bytes(dtype) {
            1 => Box::new(memory.output::<u8>(count)),
            2 => Box::new(memory.output::<u16>(count)),
            4 => Box::new(memory.output::<u32>(count)),
            8 => Box::new(memory.output::<u64>(count)),
            _ => Box::new(memory.output::<Complex<f64>>(count)),
        };
        Self { dtype, shape, cells }
    }

    pub fn lend(&mut self) -> Tensor<'_> {
        describe(self.cells.pointer(), self.dtype, &self.shape)
    }

    pub fn read(&self) -> Result<AnyTensor, Finding> {
        tensors::from_bytes(self.dtype, &self.shape, self.cells.bytes())
            .ok_or_else(|| Symptom::WrongValue.with("a bool is unwritten, or neither 0 nor 1"))
    }
}

/// What a status means. `read` gives the outputs.
pub fn outcome<V: Into<Value>>(status: c_int, read: impl FnOnce() -> Result<V, Finding>) -> Answer {
    match status {
        0 => read().map_or_else(Answer::Failed, |value| Answer::Ok(value.into())),
        1 => Answer::Error { kind: None, message: "JAGCHECK_INVALID".into() },
        2 => Answer::Unsupported("JAGCHECK_UNSUPPORTED".into()),
        _ => Answer::Failed(Symptom::Garbled.with(format!("{status} is not a jagcheck_status"))),
    }
}

trait OutputCells {
    fn pointer(&mut self) -> Pointer<'_, c_void>;
    fn bytes(&self) -> &[u8];
}

impl<T: Element> OutputCells for &mut [T] {
    fn pointer(&mut self) -> Pointer<'_, c_void> {
        Pointer::to_mut(self).erased()
    }

    fn bytes(&self) -> &[u8] {
        T::as_bytes(self).unwrap_or_default()
    }
}

fn describe<'a>(data: Pointer<'a, c_void>, dtype: DType, shape: &'a [usize]) -> Tensor<'a> {
    Tensor {
        data,
        shape: Pointer::to(shape),
        rank: shape.len(),
        count: shape.iter().product(),
        element_bytes: element_bytes(dtype),
        dtype: number(DType::ALL, dtype),
    }
}

fn element_bytes(dtype: DType) -> usize {
    with_element!(dtype, T => size_of::<T>())
}

/// The header's enums are in the order of these lists.
pub fn number<T: PartialEq>(all: &[T], item: T) -> c_int {
    all.iter().take_while(|&other| *other != item).count() as c_int
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_numbers_types_in_our_order() {
        let header = include_str!("../../../../include/jagcheck.h");
        let dtypes = DType::ALL.iter().filter(|&&it| it != DType::String).map(ToString::to_string);
        let kinds = PartitionType::ALL.iter().map(ToString::to_string);
        for names in [dtypes.collect::<Vec<_>>(), kinds.collect()] {
            let items: Vec<_> =
                names.iter().map(|it| format!("    JAGCHECK_{}", it.to_uppercase())).collect();
            assert!(header.contains(&format!("{{\n{}\n}}", items.join(",\n"))), "{names:?}");
        }
    }
}
