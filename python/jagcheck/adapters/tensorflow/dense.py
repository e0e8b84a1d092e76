"""The kernels whose results are dense tensors."""

from typing import Any

import numpy as np
import tensorflow as tf

from ...adapter import Array, Partition, Shape, Unsupported
from .inference import int32, requested


def tensor(array: Array) -> Any:
    return tf.constant(array, tf.string if array.dtype == object else None)


def split_v(value: Array, sizes: list[int], axis: int) -> list[Array]:
    pieces = tf.raw_ops.SplitV(
        value=tensor(value),
        size_splits=tf.constant(sizes, tf.int64),
        axis=int32(axis),
        num_split=len(sizes),
    )
    return [piece.numpy() for piece in pieces]


def pad(values: Any, partitions: list[Partition], shape: Shape, default: Any) -> Any:
    return tf.raw_ops.RaggedTensorToTensor(
        shape=requested(shape),
        values=values,
        default_value=default,
        row_partition_tensors=[
            tensor(data.reshape(()) if kind == "FIRST_DIM_SIZE" and data.size == 1 else data)
            for kind, data in partitions
        ],
        row_partition_types=[kind for kind, _ in partitions],
    )


def ragged_to_dense(
    values: Array, partitions: list[Partition], shape: Shape, default: Array
) -> Any:
    return pad(tensor(values), partitions, shape, tensor(default)).numpy()


def dense_to_ragged(dense: Array, splits: list[Array]) -> Any:
    """The gradient of padding."""
    upstream = tensor(dense)
    if not (upstream.dtype.is_floating or upstream.dtype.is_complex):
        raise Unsupported("the gradient of a dtype that has none")
    count = np.max(splits[-1][-1:], initial=0)
    values = tf.zeros([count, *dense.shape[len(splits) + 1 :]], upstream.dtype)
    partitions = [Partition("ROW_SPLITS", level) for level in splits]
    with tf.GradientTape() as tape:
        tape.watch(values)
        padded = pad(values, partitions, list(dense.shape), tf.zeros([], upstream.dtype))
    return tf.convert_to_tensor(tape.gradient(padded, values, upstream)).numpy()


def frame(signal: Array, length: int, step: int, pad_end: bool, pad_value: Array, axis: int) -> Any:
    if max(length, step) >= 2**31:
        raise Unsupported("a length or step past int32")
    return tf.signal.frame(tensor(signal), length, step, pad_end, tensor(pad_value), axis).numpy()


OPS = (split_v, ragged_to_dense, dense_to_ragged, frame)
