//! The built-in operations, with the arguments that `docs/cases.md` lists.
//!
//! These can hold invalid input, which a target has to refuse.

pub(crate) mod arguments;
pub(crate) mod arithmetic;
pub(crate) mod attention;
pub(crate) mod built_in;
pub(crate) mod dense_to_ragged;
pub(crate) mod frame;
pub(crate) mod frame_shape;
pub(crate) mod nest;
pub(crate) mod padding_mask;
pub(crate) mod ragged_to_dense;
pub(crate) mod ragged_to_dense_shape;
pub(crate) mod row_products;
pub(crate) mod row_reduce;
pub(crate) mod row_scans;
pub(crate) mod shape;
pub(crate) mod shape_pair;
pub(crate) mod split_v;
pub(crate) mod split_v_shape;
pub(crate) mod tensor_pool;
pub(crate) mod variant;
pub(crate) mod variant_add;
pub(crate) mod variant_codec;
pub(crate) mod vary;

use std::sync::LazyLock;

pub use self::attention::Attention;
use self::built_in::built_in;
pub use self::dense_to_ragged::DenseToRagged;
pub use self::frame::Frame;
pub use self::frame_shape::FrameShape;
pub use self::nest::{NestFlatten, NestPack};
pub use self::padding_mask::PaddingMask;
pub use self::ragged_to_dense::arguments::{Partition, RaggedToDense};
pub use self::ragged_to_dense_shape::RaggedToDenseShape;
pub use self::row_products::{RowContract, RowMatmul};
pub use self::row_reduce::RowReduce;
pub use self::row_scans::{RowCumsum, RowSoftmax};
pub use self::shape::{ShapeIndex, ShapeInfo, ShapeSlice};
pub use self::shape_pair::{
    ShapeBroadcast, ShapeBroadcastable, ShapeCompatible, ShapeConcat, ShapeDiff, ShapeJoin,
    ShapeMerge, ShapeRefines,
};
pub use self::split_v::SplitV;
pub use self::split_v_shape::SplitVShape;
pub use self::tensor_pool::TensorPool;
pub use self::variant::{VariantBatch, VariantStack, VariantZerosLike};
pub use self::variant_add::VariantAdd;
pub use self::variant_codec::{VariantDecode, VariantEncode};
use crate::model::capabilities::Capabilities;
use crate::spec::entry::Entry;
use crate::spec::registry::Registry;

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
            arithmetic::row_reduce(RowReduce) -> AnyTensor;
            arithmetic::row_softmax(RowSoftmax) -> AnyTensor;
            arithmetic::row_cumsum(RowCumsum) -> AnyTensor;
            arithmetic::row_matmul(RowMatmul) -> AnyTensor;
            arithmetic::row_contract(RowContract) -> AnyTensor;
            arithmetic::attention(Attention) -> AnyTensor;
        }
    };
}
pub(crate) use with_every_op;

macro_rules! registry {
    ($($system:ident::$name:ident($args:ident) -> $result:ty;)*) => {
        pub(crate) static BUILT_IN: LazyLock<Registry> =
            LazyLock::new(|| Registry::of([$(Entry::new(built_in::<$args>())),*]));

        /// The system of each, which is also the name of its fuzz target.
        pub(crate) const SYSTEMS: &[&str] = &[$(stringify!($system)),*];
    };
}

with_every_op!(registry);

impl Default for Registry {
    fn default() -> Self {
        BUILT_IN.clone()
    }
}

impl Default for Capabilities {
    fn default() -> Self {
        Self { ops: names().map(Into::into).collect(), ..Self::without_ops() }
    }
}

/// The name of every built-in operation.
pub fn names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.names()
}

#[cfg(test)]
mod tests {
    use jagcheck_types::Grade;

    use super::arithmetic::Arithmetic;
    use super::*;
    use crate::spec::tensors::{count, gather};

    /// Whether the laws of some input object to the ranges of its values in reverse order.
    fn objects<A: Arithmetic>() -> bool {
        A::small_inputs().iter().any(|input| {
            let mut operands = input.operands();
            let values = &operands.tensors[0];
            let mut reversed = (0..count(values)).rev();
            operands.tensors[0] = gather(values, values.shape(), &mut reversed);
            input.own_laws(&input.with(operands).under(Grade::Strict).unwrap()).is_err()
        })
    }

    #[test]
    fn the_laws_that_relate_two_ops_of_arithmetic_can_fail() {
        assert!(objects::<RowReduce>() && objects::<RowCumsum>());
        assert!(objects::<RowMatmul>() && objects::<RowContract>());
    }
}
