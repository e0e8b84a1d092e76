"""Each library's quickest way to do an operation. Its inputs are converted before it is timed."""

from typing import Any

import awkward as ak
import fbgemm_gpu  # noqa: F401  Importing it registers its operators.
import numba
import numpy as np
import tensorflow as tf
import torch
from timing import Calls
from workloads import Array, Ragged

import jagcheck


def use_threads(threads: int) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    torch.set_num_threads(threads)


def pad_level(values: Array, splits: Array, width: int, default: int) -> Array:
    out = np.empty((len(splits) - 1, width, values.shape[1]), values.dtype)
    for row in range(len(splits) - 1):
        start, kept = splits[row], min(splits[row + 1] - splits[row], width)
        for column in range(width):
            for element in range(values.shape[1]):
                out[row, column, element] = (
                    values[start + column, element] if column < kept else default
                )
    return out


def pad_flat(values: Array, splits: Array, width: int, default: int) -> Array:
    out = np.empty((len(splits) - 1, width), values.dtype)
    for row in range(len(splits) - 1):
        start, kept = splits[row], min(splits[row + 1] - splits[row], width)
        for column in range(kept):
            out[row, column] = values[start + column]
        out[row, kept:] = default
    return out


compiled_level, compiled_flat = numba.njit(pad_level), numba.njit(pad_flat)


def padding(rows: Ragged, threads: int) -> Calls:
    values, splits, shape, default = rows.values, rows.splits, rows.shape, rows.default
    widths = list(shape[1 : len(splits) + 1])
    tensorflow_arguments = {
        "shape": tf.constant(shape, tf.int64),
        "values": tf.constant(values),
        "default_value": tf.constant(default, values.dtype),
        "row_partition_tensors": [tf.constant(level) for level in splits],
        "row_partition_types": ["ROW_SPLITS"] * len(splits),
    }
    jagged = torch.from_numpy(values.reshape(len(values), -1))
    offsets = [torch.from_numpy(level) for level in splits]
    layout = ak.contents.NumpyArray(values)
    for level in reversed(splits):
        layout = ak.contents.ListOffsetArray(ak.index.Index64(level), layout)

    def awkward() -> Array:
        padded = ak.Array(layout)
        for axis, width in enumerate(widths, 1):
            padded = ak.pad_none(padded, width, axis, clip=True)
        dense: Array = np.ma.filled(ak.to_numpy(padded), default)
        return dense

    def loop() -> Array:
        # A cast to the same width lets numba move float16, which it lacks.
        dense = values.view(f"u{values.itemsize}") if values.dtype == np.float16 else values
        for level, width in zip(reversed(splits), reversed(widths)):
            if dense.ndim == 1:
                dense = compiled_flat(dense, level, width, default)
            else:
                dense = compiled_level(dense.reshape(len(dense), -1), level, width, default)
        return dense.view(values.dtype)

    fbgemm, aten = (
        torch.ops.fbgemm.jagged_to_padded_dense.default,
        torch.ops.aten._jagged_to_padded_dense_forward.default,
    )
    calls: Calls = {
        "jagcheck": lambda: jagcheck.to_dense(
            values, splits, shape=shape, default=default, threads=threads
        ),
        "TensorFlow": lambda: tf.raw_ops.RaggedTensorToTensor(**tensorflow_arguments),
        "FBGEMM": lambda: fbgemm(jagged, offsets, widths, default),
        "ATen": lambda: aten(jagged, offsets, widths, default),
        "Awkward": awkward,
        "numba": loop,
    }
    if len(splits) > 1:
        del calls["ATen"]  # On a processor it takes one ragged level.
    if values.dtype == np.uint8:
        del calls["FBGEMM"]  # It lacks this dtype.
    return calls


def splitting(matrix: Array, sizes: list[int], threads: int) -> Calls:
    constant, size_splits, axis = tf.constant(matrix), tf.constant(sizes), tf.constant(1)
    tensor = torch.from_numpy(matrix)
    return {
        "jagcheck": lambda: jagcheck.split(matrix, sizes, 1, threads=threads),
        "TensorFlow": lambda: tf.raw_ops.SplitV(
            value=constant, size_splits=size_splits, axis=axis, num_split=len(sizes)
        ),
        "ATen": lambda: torch.split_with_sizes_copy(tensor, sizes, 1),
        "NumPy": lambda: [piece.copy() for piece in np.split(matrix, np.cumsum(sizes)[:-1], 1)],
    }


def adding(terms: list[Ragged], threads: int) -> Calls:
    pairs = [(term.values, term.splits) for term in terms]
    variants = [
        tf.raw_ops.RaggedTensorToVariant(
            rt_nested_splits=splits, rt_dense_values=values, batched_input=False
        )
        for values, splits in pairs
    ]

    def compare_and_add() -> Array:
        assert all(np.array_equal(term.splits[0], terms[0].splits[0]) for term in terms[1:])
        total: Array = terms[0].values + terms[1].values
        for term in terms[2:]:
            total += term.values
        return total

    return {
        "jagcheck": lambda: jagcheck.add(pairs, threads=threads)[0],
        "TensorFlow": lambda: tf.raw_ops.AddN(inputs=variants),
        "NumPy": compare_and_add,
    }


def elements(result: Any) -> Array:
    """Any of those results as flat elements, to compare."""
    if isinstance(result, list | tuple):
        return np.concatenate([elements(piece) for piece in result])
    if tf.is_tensor(result) and result.dtype == tf.variant:
        result = tf.raw_ops.RaggedTensorFromVariant(
            encoded_ragged=result, input_ragged_rank=1, output_ragged_rank=1, Tvalues=tf.float32
        ).output_dense_values
    return np.asarray(result).ravel()
