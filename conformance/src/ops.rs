//! The arguments of each operation, as `docs/cases.md` lists them.
//!
//! They can hold invalid input, which a target has to refuse.

/// Pushes a copy of `$op` for each of `$values`, with those fields replaced.
macro_rules! vary {
    ($list:ident, $op:ident, $field:ident in $values:expr) => {
        $list.extend($values.into_iter().map(|$field| {
            let mut varied = $op.clone();
            varied.$field = $field;
            varied
        }))
    };
    ($list:ident, $op:ident, ($($field:ident),+) in $values:expr) => {
        $list.extend($values.into_iter().map(|($($field),+)| {
            let mut varied = $op.clone();
            $(varied.$field = $field;)+
            varied
        }))
    };
    ($list:ident, $op:ident, [$($field:ident),+] in $values:expr) => {
        $list.extend($values.into_iter().filter_map(|values: Vec<_>| {
            let [$($field),+] = values.try_into().ok()?;
            let mut varied = $op.clone();
            $(varied.$field = $field;)+
            Some(varied)
        }))
    };
}

mod dense_to_ragged;
mod frame;
mod frame_shape;
mod nest;
mod padding_mask;
mod ragged_to_dense;
mod ragged_to_dense_shape;
mod shape;
mod shape_pair;
mod split_v;
mod split_v_shape;
mod tensor_pool;
mod variant;
mod variant_add;
mod variant_wire;

use jagcheck_types::{AnyTensor, Element, Error, Result, Side, TensorView};

pub use self::dense_to_ragged::DenseToRagged;
pub use self::frame::Frame;
pub use self::frame_shape::FrameShape;
pub use self::nest::{NestFlatten, NestPack};
pub use self::padding_mask::PaddingMask;
pub use self::ragged_to_dense::{Partition, RaggedToDense};
pub use self::ragged_to_dense_shape::RaggedToDenseShape;
pub use self::shape::{ShapeIndex, ShapeInfo, ShapeSlice};
pub use self::shape_pair::{
    ShapeBroadcast, ShapeBroadcastable, ShapeCompatible, ShapeConcat, ShapeDiff, ShapeJoin,
    ShapeMerge, ShapeRefines,
};
#[cfg(feature = "cli")]
pub(crate) use self::split_v::MAX_GUARDED_PIECES;
pub use self::split_v::SplitV;
pub use self::split_v_shape::SplitVShape;
pub use self::tensor_pool::TensorPool;
pub use self::variant::{VariantBatch, VariantStack, VariantZerosLike};
pub use self::variant_add::VariantAdd;
pub use self::variant_wire::{VariantDecode, VariantEncode};
use crate::HarnessError;
use crate::op::Entry;

/// Calls a macro with a line for each op: its system, name, arguments and result.
macro_rules! with_every_op {
    ($callback:ident) => {
        $callback! {
            shape::shape_info(ShapeInfo) -> Info;
            shape::shape_refines(ShapeRefines) -> bool;
            shape::shape_merge(ShapeMerge) -> Shape;
            shape::shape_join(ShapeJoin) -> Shape;
            shape::shape_compatible(ShapeCompatible) -> bool;
            shape::shape_broadcast(ShapeBroadcast) -> Shape;
            shape::shape_broadcastable(ShapeBroadcastable) -> bool;
            shape::shape_concat(ShapeConcat) -> Shape;
            shape::shape_diff(ShapeDiff) -> Vec<usize>;
            shape::shape_index(ShapeIndex) -> Shape;
            shape::shape_slice(ShapeSlice) -> Shape;
            split_v::split_v_shape(SplitVShape) -> Vec<Shape>;
            split_v::split_v(SplitV) -> Vec<AnyTensor>;
            ragged_to_dense::ragged_to_dense_shape(RaggedToDenseShape) -> Shape;
            ragged_to_dense::ragged_to_dense(RaggedToDense) -> AnyTensor;
            ragged_to_dense::dense_to_ragged(DenseToRagged) -> AnyTensor;
            ragged_to_dense::padding_mask(PaddingMask) -> Vec<AnyTensor>;
            variant::variant_add(VariantAdd) -> RaggedVariant;
            variant::variant_zeros_like(VariantZerosLike) -> RaggedVariant;
            variant::variant_batch(VariantBatch) -> Vec<RaggedVariant>;
            variant::variant_stack(VariantStack) -> RaggedVariant;
            variant::variant_encode(VariantEncode) -> Bytes;
            variant::variant_decode(VariantDecode) -> RaggedVariant;
            tensor_pool::nest_flatten(NestFlatten) -> Vec<AnyTensor>;
            tensor_pool::nest_pack(NestPack) -> Nest<AnyTensor>;
            tensor_pool::tensor_pool(TensorPool) -> Vec<Nest<AnyTensor>>;
            frame::frame_shape(FrameShape) -> Shape;
            frame::frame(Frame) -> AnyTensor;
        }
    };
}
pub(crate) use with_every_op;

macro_rules! registry {
    ($($system:ident::$name:ident($args:ident) -> $result:ty;)*) => {
        pub(crate) static REGISTRY: [Entry; [$(stringify!($name)),*].len()] =
            [$(Entry::of::<$args>(stringify!($system))),*];
    };
}

with_every_op!(registry);

/// The name of every operation.
pub fn names() -> impl Iterator<Item = &'static str> {
    REGISTRY.iter().map(|entry| entry.name)
}

pub(crate) fn find(name: &str) -> Result<&'static Entry, HarnessError> {
    let found = REGISTRY.iter().find(|entry| entry.name == name);
    found.ok_or_else(|| HarnessError::unknown("op", name, names()))
}

/// Reads a count that JSON can give as negative.
fn count(argument: &'static str, value: i64) -> Result<usize> {
    let negative = Error::OutOfRange { argument, value, requirement: "at least 0" };
    usize::try_from(value).or(Err(negative))
}

/// A case leaves out the sides that are the default.
fn is_right(side: &Side) -> bool {
    *side == Side::Right
}

/// Borrows an argument that must have the dtype of another.
fn view_as<'a, T: Element>(argument: &str, tensor: &'a AnyTensor) -> Result<TensorView<'a, T>> {
    tensor.view().map_err(|_| Error::DTypeMismatch {
        argument: argument.into(),
        expected: T::DTYPE,
        actual: tensor.dtype(),
    })
}
