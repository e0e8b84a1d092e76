import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import jagcheck
from jagcheck import TensorPool, add, from_dense, split, to_dense

torch = pytest.importorskip("torch")
pad_sequence = torch.nn.utils.rnn.pad_sequence

pytestmark = pytest.mark.filterwarnings("ignore:.*(experimental|prototype)")

NAMES = [
    *[f"{kind}{bits}" for kind in ["int", "uint"] for bits in [8, 16, 32, 64]],
    *["bool", "float16", "bfloat16", "float32", "float64", "complex32", "complex64", "complex128"],
    *["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"],
]
TORCH = {"framework": "torch"}


def same(actual, expected):
    assert (type(actual), actual.dtype, actual.shape) == (
        torch.Tensor,
        expected.dtype,
        expected.shape,
    )
    assert actual.view(torch.uint8).equal(expected.contiguous().view(torch.uint8))


@pytest.mark.parametrize("dtype", [getattr(torch, name) for name in NAMES], ids=str)
def test_any_dtype_goes_in_and_comes_back(dtype):
    def tensor(numbers):
        return torch.tensor(numbers).float().to(dtype)

    values, splits, dense = tensor([1, 2, 3]), [torch.tensor([0, 2, 3])], tensor([[1, 2], [3, 0]])
    rows = [tensor([[1, 9], [2, 9]])[:, 0], values[2:]]
    for arguments in [(rows,), (pd.Series(rows),), (values, splits), (dense,)]:
        same(to_dense(*arguments, **TORCH), dense)
        out = tensor([[1, 1], [1, 1]])
        assert to_dense(*arguments, out=out) is out
        same(out, dense)
    same(to_dense([[1], []], dtype=dtype, default=tensor(1), **TORCH), tensor([[1], [1]]))
    same(from_dense(dense, splits, **TORCH), values)
    same(split([values, values], [1, 2], axis=1, **TORCH)[1], tensor([[2, 3], [2, 3]]))
    pool = TensorPool(1, 1.0)
    assert pool.query(values) is values
    same(pool.query(dense), values)
    with pytest.raises(TypeError, match="leaf 0 has dtype float8_e5m2fnuz"):
        pool.query(torch.zeros(1, dtype=torch.float8_e5m2fnuz))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
def test_arithmetic_on_tensors_is_that_on_arrays(dtype):
    x, offsets = torch.arange(8.0).reshape(4, 2).to(dtype), torch.tensor([0, 1, 4])
    calls = [
        (jagcheck.row_reduce, x, offsets, "mean"),
        (jagcheck.row_softmax, x, offsets),
        (jagcheck.row_cumsum, x.T.contiguous().T, offsets),
        (jagcheck.row_matmul, x, offsets, x.reshape(2, 2, 2)),
        (jagcheck.row_contract, x, x, offsets),
        (jagcheck.attention, *[x[:, None]] * 3, offsets, offsets),
    ]
    for function, *arguments in calls:
        arrays = [split(it, [-1])[0] if torch.is_tensor(it) else it for it in arguments]
        array, tensor = function(*arrays), function(*arguments, **TORCH)
        assert (tensor.dtype, f"torch.{array.dtype}") == (dtype, str(dtype))
        assert tensor.tolist() == array.tolist() == function(*arguments).tolist()
    values, [splits] = add([(x, [offsets])] * 2, **TORCH)
    same(values, x + x)
    same(splits, offsets)


def test_bfloat16_needs_no_ml_dtypes_unless_numpy_is_to_hold_it():
    script = """
import sys
sys.modules["ml_dtypes"] = None
import jagcheck, pytest, torch
x = torch.tensor([1.5, 2.0]).bfloat16()
print(jagcheck.to_dense([x, x[:1]], default=-1, framework="torch").flatten())
print(jagcheck.row_reduce(x, [0, 2], "sum", framework="torch"), jagcheck.to_dense([x], dtype="f4"))
for options in [{}, {"dtype": object}]:
    with pytest.raises(TypeError, match="NumPy has no bfloat16, so install ml_dtypes"):
        jagcheck.to_dense([x], **options)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines() == [
        "tensor([ 1.5000,  2.0000,  1.5000, -1.0000], dtype=torch.bfloat16)",
        "tensor([3.5000], dtype=torch.bfloat16) [[1.5 2. ]]",
    ]


def test_results_are_numpys_unless_asked_and_tensors_are_no_copies():
    rows = [torch.arange(3), torch.arange(1)]
    assert type(to_dense(rows)) is np.ndarray
    parts = to_dense(rows, return_mask=True, return_lengths=True, **TORCH)
    same(parts[0], pad_sequence(rows, batch_first=True))
    assert [it.dtype for it in parts] == [torch.int64, torch.bool, torch.int64]
    # A tensor that had been copied would own its memory, and so could grow.
    assert not any(it.untyped_storage().resizable() for it in parts)
    assert rows[0].untyped_storage().resizable()


def test_views_mean_what_they_show():
    number = torch.tensor([1 + 2j])
    rows = [number.conj(), number.conj().imag, torch.tensor(3.0).expand(1), [torch.tensor(4)]]
    assert to_dense(rows).tolist() == [[1 - 2j], [-2], [3], [4]]


def test_nested_tensors_are_their_rows():
    rows = [torch.arange(6.0).reshape(3, 2), torch.zeros(0, 2), torch.ones(1, 2)]
    padded = pad_sequence(rows, batch_first=True)
    jagged = torch.nested.nested_tensor(rows, layout=torch.jagged)
    starts, lengths = torch.tensor([0, 1, 0]), torch.tensor([3, 0, 1])
    narrowed = torch.nested.narrow(padded, 1, starts, lengths, layout=torch.jagged)
    for nested in [jagged, narrowed, torch.nested.nested_tensor(rows)]:
        dense, actual = to_dense(nested, return_lengths=True, **TORCH)
        same(dense, padded)
        same(actual, lengths)
    same(to_dense(jagged.bfloat16(), **TORCH), padded.bfloat16())
    same(to_dense(jagged.transpose(1, 2), **TORCH), padded.transpose(1, 2))


def test_gradients_are_never_lost_silently():
    weight = torch.nn.Parameter(torch.ones(2))
    for call in [lambda: to_dense([weight * 2]), lambda: to_dense([[1, 2]], out=weight[None])]:
        with pytest.raises(ValueError, match="requires grad"):
            call()
    with torch.no_grad():
        assert to_dense([weight]).tolist() == [[1, 1]]
    out = torch.ones(1, 2)
    loss = (out * weight).sum()
    to_dense([[3, 4]], out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


SQUARE = torch.ones(2, 2)


@pytest.mark.parametrize(
    ("rows", "options", "error", "message"),
    [
        ([torch.ones(1, device="meta")], {}, TypeError, "is on meta, so move it"),
        ([SQUARE.to_sparse()], {}, TypeError, "must be made dense"),
        ([["a"]], TORCH, TypeError, "torch has no dtype object"),
        ([[1]], {"out": [[0]]}, TypeError, "out must be a NumPy array or a torch tensor"),
        ([[1]], {"out": torch.tensor([[1j]]).conj()}, TypeError, "out must be a plain tensor"),
        ([[1, 2]] * 2, {"out": SQUARE.T}, ValueError, "contiguous"),
        (list(SQUARE), {"out": SQUARE}, ValueError, "out overlaps an input"),
    ],
)
def test_bad_input_names_its_cause(rows, options, error, message):
    with pytest.raises(error, match=message):
        to_dense(rows, **options)
