"""The methods of `tf.TensorShape`."""

from typing import Any

import tensorflow as tf
from tensorflow.python.framework import common_shapes

from ...adapter import Shape


def listed(shape: Any) -> Shape:
    return None if shape.rank is None else list(shape)


def shape_refines(a: Shape, b: Shape) -> bool:
    return bool(tf.TensorShape(a).is_subtype_of(tf.TensorShape(b)))


def shape_merge(a: Shape, b: Shape) -> Shape:
    return listed(tf.TensorShape(a).merge_with(b))


def shape_join(a: Shape, b: Shape) -> Shape:
    return listed(tf.TensorShape(a).most_specific_compatible_shape(b))


def shape_compatible(a: Shape, b: Shape) -> bool:
    return bool(tf.TensorShape(a).is_compatible_with(b))


def shape_broadcast(a: Shape, b: Shape) -> Shape:
    return listed(tf.broadcast_static_shape(tf.TensorShape(a), tf.TensorShape(b)))


def shape_broadcastable(a: Shape, b: Shape) -> bool:
    return bool(common_shapes.is_broadcast_compatible(tf.TensorShape(a), tf.TensorShape(b)))


def shape_concat(a: Shape, b: Shape) -> Shape:
    return listed(tf.TensorShape(a).concatenate(b))


def shape_index(shape: Shape, axis: int) -> Shape:
    return [tf.TensorShape(shape)[axis]]


def shape_slice(shape: Shape, start: int | None, stop: int | None, step: int | None) -> Shape:
    return listed(tf.TensorShape(shape)[start:stop:step])


OPS = (
    shape_refines,
    shape_merge,
    shape_join,
    shape_compatible,
    shape_broadcast,
    shape_broadcastable,
    shape_concat,
    shape_index,
    shape_slice,
)
