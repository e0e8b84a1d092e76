"""Ragged tensors as variants."""

from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto, VariantTensorDataProto

from ...adapter import Ragged, Unsupported
from .dense import tensor


class Layout(NamedTuple):
    """What TensorFlow has to be told of a variant in order to open it."""

    dtype: Any
    index_dtype: Any
    ragged_rank: int


def layout_of(ragged: Ragged) -> Layout:
    dtype = tf.string if ragged.values.dtype == object else ragged.values.dtype
    return Layout(dtype, ragged.splits[0].dtype if ragged.splits else tf.int64, len(ragged.splits))


def wrap(ragged: Ragged, batched: bool = False) -> Any:
    return tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=[tensor(level) for level in ragged.splits],
        rt_dense_values=tensor(ragged.values),
        batched_input=batched,
    )


def unwrap(variant: Any, layout: Layout) -> Ragged:
    splits, values = tf.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=variant,
        input_ragged_rank=layout.ragged_rank,
        output_ragged_rank=layout.ragged_rank + variant.shape.rank,
        Tvalues=layout.dtype,
        Tsplits=layout.index_dtype,
    )
    return Ragged(values.numpy(), [level.numpy() for level in splits])


def variant_add(inputs: list[Ragged]) -> Ragged:
    return unwrap(tf.raw_ops.AddN(inputs=[wrap(it) for it in inputs]), layout_of(inputs[0]))


def variant_zeros_like(input: Ragged) -> Ragged:
    return unwrap(tf.raw_ops.ZerosLike(x=wrap(input)), layout_of(input))


def variant_batch(input: Ragged) -> list[Ragged]:
    row = layout_of(input)._replace(ragged_rank=len(input.splits) - 1)
    return [unwrap(element, row) for element in tf.unstack(wrap(input, batched=True))]


def variant_stack(inputs: list[Ragged]) -> Ragged:
    return unwrap(tf.raw_ops.Pack(values=[wrap(it) for it in inputs]), layout_of(inputs[0]))


def variant_encode(input: Ragged, batched: bool) -> bytes:
    return bytes(tf.io.serialize_tensor(wrap(input, batched)).numpy())


def variant_decode(hex: bytes) -> Ragged:
    variant = tf.io.parse_tensor(hex, tf.variant)
    *splits, values = first_element(variant).tensors
    index_dtype = tf.as_dtype(splits[0].dtype) if splits else tf.int64
    return unwrap(variant, Layout(tf.as_dtype(values.dtype), index_dtype, len(splits)))


def first_element(variant: Any) -> Any:
    if variant.shape.num_elements() == 0:
        raise Unsupported("a variant tensor with no element to show its dtype")
    scalar = tf.io.serialize_tensor(tf.unstack(tf.reshape(variant, [-1]))[0]).numpy()
    content = TensorProto.FromString(scalar).tensor_content
    # The element follows its length, a varint, of which only the last byte is below 128.
    start = 1 + next(at for at, byte in enumerate(content) if byte < 128)
    return VariantTensorDataProto.FromString(content[start:])


OPS = (
    variant_add,
    variant_zeros_like,
    variant_batch,
    variant_stack,
    variant_encode,
    variant_decode,
)
