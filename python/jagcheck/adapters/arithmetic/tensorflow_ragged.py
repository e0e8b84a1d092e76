"""Arithmetic on TensorFlow's ragged tensors, whose reductions are its unsorted segment ops."""

from typing import Any

import tensorflow as tf

from ...adapter import Adapter, Array
from ._rows import FLOATS, INTEGERS

adapter = Adapter(
    "tensorflow-ragged",
    dtypes=[*FLOATS, *INTEGERS],
    valid_only=True,
    grade="narrow",
    empty_max="lowest",
)


def ragged(values: Array, offsets: Array) -> Any:
    return tf.RaggedTensor.from_row_splits(tf.constant(values), tf.constant(offsets))


@adapter.op
def row_reduce(values: Array, offsets: Array, reduction: str) -> Any:
    return getattr(tf, f"reduce_{reduction}")(ragged(values, offsets), axis=1).numpy()


@adapter.op
def row_softmax(values: Array, offsets: Array) -> Any:
    return tf.nn.softmax(ragged(values, offsets), axis=1).values.numpy()


@adapter.op
def row_cumsum(values: Array, offsets: Array) -> Any:
    return tf.cumsum(ragged(values, offsets), axis=1).values.numpy()


@adapter.op
def row_matmul(values: Array, offsets: Array, weights: Array) -> Any:
    return tf.matmul(ragged(values, offsets), tf.constant(weights)).values.numpy()
