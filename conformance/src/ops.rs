//! The built-in operations, with the arguments that `docs/cases.md` lists.
//!
//! These can hold invalid input, which a target has to refuse.

pub(crate) mod attention;
pub(crate) mod built_in;
pub(crate) mod dense_to_ragged;
pub(crate) mod frame;
pub(crate) mod nest;
pub(crate) mod pad;
pub(crate) mod padding_mask;
pub(crate) mod ragged_to_dense;
pub(crate) mod ragged_to_dense_shape;
pub(crate) mod row_contract;
pub(crate) mod row_cumsum;
pub(crate) mod row_matmul;
pub(crate) mod row_reduce;
pub(crate) mod row_softmax;
pub(crate) mod shape;
pub(crate) mod shape_pair;
pub(crate) mod split_v;
pub(crate) mod tensor_pool;
pub(crate) mod unpad;
pub(crate) mod variant;
pub(crate) mod variant_codec;

use std::sync::LazyLock;

pub use self::attention::Attention;
use self::built_in::built_in;
pub use self::dense_to_ragged::DenseToRagged;
pub use self::frame::Frame;
pub use self::frame::FrameShape;
pub use self::nest::{NestFlatten, NestPack};
pub use self::padding_mask::PaddingMask;
pub use self::ragged_to_dense::arguments::{Partition, RaggedToDense};
pub use self::ragged_to_dense_shape::RaggedToDenseShape;
pub use self::row_contract::RowContract;
pub use self::row_cumsum::RowCumsum;
pub use self::row_matmul::RowMatmul;
pub use self::row_reduce::RowReduce;
pub use self::row_softmax::RowSoftmax;
pub use self::shape::{ShapeIndex, ShapeInfo, ShapeSlice};
pub use self::shape_pair::{
    ShapeBroadcast, ShapeBroadcastable, ShapeCompatible, ShapeConcat, ShapeDiff, ShapeJoin,
    ShapeMerge, ShapeRefines,
};
pub use self::split_v::SplitV;
pub use self::split_v::SplitVShape;
pub use self::tensor_pool::TensorPool;
pub use self::variant::VariantAdd;
pub use self::variant::{VariantBatch, VariantStack, VariantZerosLike};
pub use self::variant_codec::{VariantDecode, VariantEncode};
use crate::model::capabilities::Capabilities;
use crate::op::entry::Entry;
use crate::op::registry::{Alias, Registry};
use crate::rowwise::built_in::BuiltInRowOp;
use crate::rowwise::definition::Definition;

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

/// The ops that `check()` in Python knows by name.
pub(crate) const ROW_OPS: [&dyn Definition; 8] = [
    &row_reduce::ReduceOp,
    &row_softmax::SoftmaxOp,
    &row_cumsum::CumsumOp,
    &row_matmul::MatmulOp,
    &row_contract::ContractOp,
    &attention::AttentionOp,
    &pad::PadOp,
    &unpad::UnpadOp,
];

pub(crate) fn row_op(name: &str) -> Option<&'static dyn Definition> {
    ROW_OPS.into_iter().find(|op| op.name() == name)
}

const ALIASES: &[Alias] = &[
    Alias { name: "pad", parse: pad::as_ragged_to_dense },
    Alias { name: "unpad", parse: unpad::as_dense_to_ragged },
];

macro_rules! entry {
    (arithmetic::$name:ident($args:ident)) => {
        Entry::with_form(BuiltInRowOp::new(row_op(stringify!($name)).expect("it is listed")))
    };
    ($system:ident::$name:ident($args:ident)) => {
        Entry::new(built_in::<$args>())
    };
}

/// Gives the ops that have one their case of more than 2^31 cells.
fn with_huge(entry: Entry) -> Entry {
    match entry.name {
        "ragged_to_dense" => entry.with_huge(ragged_to_dense::huge),
        "dense_to_ragged" => entry.with_huge(dense_to_ragged::huge),
        "frame" => entry.with_huge(frame::huge),
        _ => entry,
    }
}

macro_rules! registry {
    ($($system:ident::$name:ident($args:ident) -> $result:ty;)*) => {
        pub(crate) static BUILT_IN: LazyLock<Registry> =
            LazyLock::new(|| Registry::of([$(entry!($system::$name($args))),*].map(with_huge), ALIASES));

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

    use crate::op::interface::Op;
    use crate::op::tensors::{count, gather};
    use crate::rowwise::input::Input;

    use super::*;

    /// Whether the laws of some input object to the ranges of its values in reverse order.
    fn objects(definition: &'static dyn Definition) -> bool {
        let signature = &definition.signature();
        let (name, _) = &signature.arguments[0];
        BuiltInRowOp::new(definition).exhaustive().iter().any(|batch| {
            let (values, mut other) = (batch.tensor(name), batch.clone());
            let reversed = gather(values, values.shape(), &mut (0..count(values)).rev());
            other.tensors.insert(name.clone(), reversed);
            let [own, other] =
                [batch, &other].map(|batch| definition.typed(Input { signature, batch }));
            own.laws(&other.under(Grade::Strict).unwrap()).is_err()
        })
    }

    #[test]
    fn the_laws_that_relate_two_ops_of_arithmetic_can_fail() {
        assert!(objects(&row_reduce::ReduceOp) && objects(&row_cumsum::CumsumOp));
        assert!(objects(&row_matmul::MatmulOp) && objects(&row_contract::ContractOp));
    }
}
