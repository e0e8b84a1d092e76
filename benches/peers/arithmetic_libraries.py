"""Each library's ways to do arithmetic over rows, as functions of PyTorch's tensors."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import fbgemm_gpu  # noqa: F401  Importing it registers its operators.
import numpy as np
import openvino
import torch
import zentorch  # noqa: F401  Likewise.
from openvino import opset16, opset17
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention
from workloads import Array

import jagcheck

Way = Callable[..., Any]
Ways = dict[str, list[Way]]

OPENVINO_TYPES = {
    torch.float32: openvino.Type.f32,
    torch.bfloat16: openvino.Type.bf16,
    torch.float16: openvino.Type.f16,
}


def ours(op: Way, *arguments: Any, **options: Any) -> Any:
    return op(*arguments, **options, framework="torch", threads=torch.get_num_threads())


def in_float32(way: Way) -> Way:
    def run(*tensors: Tensor) -> Tensor:
        return torch.as_tensor(way(*(tensor.float() for tensor in tensors))).to(tensors[0].dtype)

    return run


def in_either(*ways: Way) -> list[Way]:
    """On a CPU with no arithmetic in 16 bits, converting is often quicker, or all that works."""
    return [*ways, *map(in_float32, ways)]


def in_openvino(graph: Way, ragged_axis: int | None = None) -> Way:
    """Compiles `graph` on the first call for each dtype. Its tensors are then shared, not copied."""

    @cache
    def request(dtype: torch.dtype, shapes: tuple[tuple[int, ...], ...]) -> Any:
        inputs = [opset16.parameter(list(shape), OPENVINO_TYPES[dtype]) for shape in shapes]
        settings = {
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "INFERENCE_PRECISION_HINT": OPENVINO_TYPES[dtype],
        }
        model = openvino.Model([graph(*inputs)], inputs)
        compiled = openvino.Core().compile_model(model, "CPU", settings)
        precision = compiled.get_property("INFERENCE_PRECISION_HINT")
        if precision not in (OPENVINO_TYPES[dtype], openvino.Type.f32):
            raise RuntimeError(f"it would round {dtype} to {precision}")
        return compiled.create_infer_request()

    def shared(tensor: Tensor) -> Any:
        data = tensor.view(torch.uint8).numpy()
        return openvino.Tensor(data, openvino.Shape(tensor.shape), OPENVINO_TYPES[tensor.dtype])

    def run(*tensors: Tensor) -> Tensor:
        shapes = [
            tuple(-1 if axis == ragged_axis else size for axis, size in enumerate(tensor.shape))
            for tensor in tensors
        ]
        own = request(tensors[0].dtype, tuple(shapes))
        (result,) = own.infer([shared(it) for it in tensors], share_outputs=True).values()
        return torch.from_numpy(result.view(np.uint8)).view(tensors[0].dtype)

    return run


def summing(offsets: Array) -> Ways:
    bounds, items = torch.tensor(offsets), torch.arange(offsets[-1])

    def by(bag: Way) -> Way:
        return lambda values: bag(values.reshape(len(values), -1))

    zen_bag = torch.ops.zentorch.zentorch_embedding_bag
    return {
        "jagcheck": [lambda values: ours(jagcheck.row_reduce, values, offsets, "sum")],
        "PyTorch": in_either(
            lambda values: torch.segment_reduce(values, "sum", offsets=bounds, unsafe=True),
            by(lambda it: embedding_bag(items, it, bounds, mode="sum", include_last_offset=True)),
        ),
        "zentorch": in_either(by(lambda it: zen_bag(it, items, bounds, include_last_offset=True))),
        "OpenVINO": [
            by(
                in_openvino(
                    lambda it: opset16.embedding_bag_offsets(it, items.numpy(), offsets[:-1])
                )
            )
        ],
        # This is right only because no row is empty.
        "NumPy": [in_float32(lambda values: np.add.reduceat(values.numpy(), offsets[:-1]))],
    }


def softmax(offsets: Array) -> Ways:
    bounds, starts, lengths = torch.tensor(offsets), offsets[:-1], np.diff(offsets)
    rows, sizes = torch.repeat_interleave(torch.tensor(lengths)), lengths.tolist()
    longest = max(sizes)

    def scatter_and_gather(values: Tensor) -> Tensor:
        table = values.reshape(len(values), -1)
        shape, cells = (len(lengths), table.shape[1]), rows[:, None].expand_as(table)
        maxima = table.new_full(shape, -torch.inf).scatter_reduce_(0, cells, table, "amax")
        weights = (table - maxima.index_select(0, rows)).exp_()
        totals = table.new_zeros(shape).index_add_(0, rows, weights)
        return weights.div_(totals.index_select(0, rows))

    def row_by_row(values: Tensor) -> Tensor:
        return torch.cat([row.softmax(0) for row in values.split(sizes)])

    def reduce_and_repeat(tensor: Tensor) -> Array:
        values = tensor.numpy()
        weights: Array = values - np.repeat(np.maximum.reduceat(values, starts), lengths, 0)
        np.exp(weights, out=weights)
        weights /= np.repeat(np.add.reduceat(weights, starts), lengths, 0)
        return weights

    def jagged(values: Tensor) -> Any:
        return torch.ops.fbgemm.jagged_softmax(values.reshape(len(values), -1), bounds, longest)[0]

    return {
        "jagcheck": [lambda values: ours(jagcheck.row_softmax, values, offsets)],
        "PyTorch": in_either(scatter_and_gather, row_by_row),
        "FBGEMM": in_either(jagged),
        "NumPy": [in_float32(reduce_and_repeat)],
    }


def matmul(offsets: Array) -> Ways:
    ends = torch.tensor(offsets[1:], dtype=torch.int32)
    rows = [slice(*bounds) for bounds in pairwise(offsets.tolist())]

    def row_by_row(multiply: Way) -> Way:
        return lambda values, weights: torch.cat(
            [multiply(values[row], matrix) for row, matrix in zip(rows, weights)]
        )

    def in_numpy(left: Tensor, right: Tensor) -> Array:
        values, weights = left.numpy(), right.numpy()
        out = np.empty((len(values), weights.shape[2]), values.dtype)
        for row, matrix in zip(rows, weights):
            np.matmul(values[row], matrix, out=out[row])
        return out

    @cache
    def with_constant(weights: Tensor) -> Way:
        """OpenVINO takes the weights as a part of the model, and may rearrange them beforehand."""
        data = weights.transpose(1, 2).contiguous().float().numpy()
        constant = opset16.constant(data, OPENVINO_TYPES[weights.dtype])
        return in_openvino(lambda values: opset17.grouped_matmul(values, constant, ends.numpy()))

    # zentorch rearranges the weights where they lie, and knows them by their address from then on.
    zen_rows, own_copy = row_by_row(torch.ops.zentorch.zentorch_mm), cache(torch.clone)
    return {
        "jagcheck": [lambda values, weights: ours(jagcheck.row_matmul, values, offsets, weights)],
        "PyTorch": [
            *in_either(lambda values, weights: torch._grouped_mm(values, weights, ends)),
            *map(row_by_row, in_either(torch.mm)),
        ],
        "zentorch": [lambda values, weights: zen_rows(values, own_copy(weights))],
        "OpenVINO": [lambda values, weights: with_constant(weights)(values)],
        "NumPy": [in_float32(in_numpy)],
    }


def attention(q_offsets: Array, k_offsets: Array) -> Ways:
    """Causal, where each row has either one query or one for each key."""
    lengths = [np.diff(it).tolist() for it in (q_offsets, k_offsets, k_offsets)]
    is_decoding = max(lengths[0]) == 1
    is_real = torch.arange(max(lengths[0])) < torch.tensor(lengths[0])[:, None]

    def row_by_row(attend: Way) -> Way:
        def run(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            rows = zip(*(tensor[None].split(own, 1) for tensor, own in zip((q, k, v), lengths)))
            # OpenVINO writes each result over the last.
            return torch.cat([(decode if is_decoding else attend)(*row)[0].clone() for row in rows])

        def decode(q: Tensor, k: Tensor, v: Tensor) -> Any:
            """The heads that share a key are passed as queries, so that it is read once."""
            grouped = q.view(1, k.shape[2], -1, k.shape[3]).transpose(1, 2).contiguous()
            return attend(grouped, k, v).transpose(1, 2).reshape(q.shape)

        return run

    def by_head(attend: Way) -> Way:
        return lambda *row: attend(*(it.transpose(1, 2) for it in row)).transpose(1, 2)

    def graph(*row: Any) -> Any:
        order = np.array([0, 2, 1, 3])
        heads = [opset16.transpose(tensor, order) for tensor in row]
        attended = opset16.scaled_dot_product_attention(*heads, causal=not is_decoding)
        return opset16.transpose(attended, order)

    @cache
    def padded(tensor: Tensor) -> Any:
        return jagcheck.to_dense(tensor, [q_offsets], framework="torch")

    torch_way = by_head(partial(scaled_dot_product_attention, is_causal=not is_decoding))
    zen_way = by_head(lambda *row: torch.ops.zentorch.zentorch_sdpa(*row, 0.0, not is_decoding)[0])

    def one_padded_batch(attend: Way) -> Way:
        return lambda *tensors: attend(*map(padded, tensors))[is_real]

    def batched(attends: list[Way]) -> list[Way]:
        return [*map(row_by_row, attends), *([] if is_decoding else map(one_padded_batch, attends))]

    return {
        "jagcheck": [
            lambda *tensors: ours(jagcheck.attention, *tensors, q_offsets, k_offsets, causal=True)
        ],
        "PyTorch": batched(in_either(torch_way)),
        "zentorch": batched(in_either(zen_way)),
        "OpenVINO": batched([in_openvino(graph, 1)]),
    }
