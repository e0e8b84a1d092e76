"""Static shapes, as a graph of placeholders gets them."""

from typing import Any

import tensorflow as tf
from tensorflow.python.grappler.item import Item

from ...adapter import Shape, Unsupported
from .shapes import listed


def placeholder(shape: Shape, dtype: Any = tf.float32) -> Any:
    return tf.compat.v1.placeholder(dtype, shape)


def known_or_fed(value: int | list[int] | None, shape: Shape, dtype: Any) -> Any:
    return placeholder(shape, dtype) if value is None else tf.constant(value, dtype)


def int32(axis: int) -> int:
    if not -(2**31) <= axis < 2**31:
        raise Unsupported("an axis past int32")
    return axis


def split_v_shape(
    input: Shape, sizes: list[int] | None, axis: int | None, num_split: int
) -> list[Shape]:
    with tf.Graph().as_default() as graph:
        # The optimizer would fill a placeholder of this shape, and not number its unknowns.
        unnamed = input and [size if isinstance(size, int) else None for size in input]
        value = tf.ensure_shape(placeholder(None), unnamed)
        pieces = tf.raw_ops.SplitV(
            value=value,
            size_splits=known_or_fed(sizes, [None], tf.int64),
            axis=known_or_fed(axis and int32(axis), [], tf.int32),
            num_split=num_split,
        )
        graph.add_to_collection("train_op", pieces[0].op)
        properties = Item(tf.compat.v1.train.export_meta_graph()).GetOpProperties()

    numbers = [dim.size for dim in properties[value.op.name][0].shape.dim]
    names = {-1: None, **dict(zip(numbers, input or []))}

    def size_of(number: int) -> int | str | None:
        # -1 is anonymous, and each number below it stands for one unknown.
        return number if number >= 0 else names.get(number, str(number))

    shapes = [piece.shape for piece in properties[pieces[0].op.name]]
    return [None if it.unknown_rank else [size_of(dim.size) for dim in it.dim] for it in shapes]


def ragged_to_dense_shape(
    values: Shape, default: Shape, shape: Shape, partition_types: list[str]
) -> Shape:
    with tf.Graph().as_default():
        dense = tf.raw_ops.RaggedTensorToTensor(
            shape=requested(shape),
            values=placeholder(values),
            default_value=placeholder(default),
            row_partition_tensors=[
                placeholder([] if kind == "FIRST_DIM_SIZE" else [None], tf.int64)
                for kind in partition_types
            ],
            row_partition_types=partition_types,
        )
        return listed(dense.shape)


def requested(shape: Shape) -> Any:
    """A partial shape as the padding op takes it."""
    sizes = -1 if shape is None else [-1 if size is None else size for size in shape]
    return tf.constant(sizes, tf.int64)


def frame_shape(signal: Shape, length: int, step: int, pad_end: bool, axis: int) -> Shape:
    sizes = [size for size in signal or [] if isinstance(size, int)]
    if max([length, step, *sizes]) >= 2**30:
        raise Unsupported("a size near or past int32")
    with tf.Graph().as_default():
        return listed(
            tf.signal.frame(placeholder(signal), length, step, pad_end, axis=int32(axis)).shape
        )


OPS = (split_v_shape, ragged_to_dense_shape, frame_shape)
