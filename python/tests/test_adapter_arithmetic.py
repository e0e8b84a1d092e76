"""Arithmetic over rows through the adapter kit, driven by the real command."""

import json
import math
import runpy
from itertools import pairwise
from pathlib import Path

import ml_dtypes  # noqa: F401 - it registers bfloat16.
import numpy as np
import pytest

from jagcheck.adapter import Adapter
from jagcheck.adapter.values import Arguments

ROOT = Path(__file__).parents[2]
FLOATS = ["float16", "bfloat16", "float32", "float64"]


def rows(values, offsets):
    return [values[start:end].astype(np.float64) for start, end in pairwise(offsets)]


def gathered(pieces, shape, dtype):
    return np.concatenate([[], *map(np.ravel, pieces)]).reshape(shape).astype(dtype)


def softmax(scores):
    weights = np.exp(scores - scores.max(axis=0, initial=-np.inf))
    return weights / weights.sum(axis=0)


def row_reduce(values, offsets, reduction):
    reduce = {
        "sum": lambda row: row.sum(axis=0),
        "mean": lambda row: row.sum(axis=0) / len(row),
        "max": lambda row: row.max(axis=0, initial=-np.inf),
        "min": lambda row: row.min(axis=0, initial=np.inf),
    }[reduction]
    shape = (len(offsets) - 1, *values.shape[1:])
    return gathered(map(reduce, rows(values, offsets)), shape, values.dtype)


def row_softmax(values, offsets):
    return gathered(map(softmax, rows(values, offsets)), values.shape, values.dtype)


def row_cumsum(values, offsets):
    return gathered((it.cumsum(axis=0) for it in rows(values, offsets)), values.shape, values.dtype)


def row_matmul(values, offsets, weights):
    products = map(np.matmul, rows(values, offsets), weights.astype(np.float64))
    return gathered(products, (len(values), weights.shape[2]), values.dtype)


def row_contract(a, b, offsets):
    products = (left.T @ right for left, right in zip(rows(a, offsets), rows(b, offsets)))
    return gathered(products, (len(offsets) - 1, a.shape[1], b.shape[1]), a.dtype)


def attention(q, k, v, q_offsets, k_offsets, scale, causal, window):
    def attend(queries, keys, values):
        for position, query in enumerate(queries, len(keys) - len(queries)):
            start = 0 if window is None else max(position - window, 0)
            seen = slice(start, max(position + 1, 0) if causal else None)
            weights = softmax(scale * np.einsum("hd,jhd->jh", query, keys[seen]))
            yield np.einsum("jh,jhe->he", weights, values[seen])

    k, v = (it.repeat(q.shape[1] // it.shape[1], axis=1) for it in (k, v))
    triples = zip(rows(q, q_offsets), rows(k, k_offsets), rows(v, k_offsets))
    attended = (query for triple in triples for query in attend(*triple))
    return gathered(attended, (*q.shape[:2], v.shape[2]), q.dtype)


@pytest.fixture
def check(tmp_path):
    """Checks one function under some capabilities, and gives the JSON report."""

    def check(function, **capabilities):
        adapter = Adapter("mine", **{"dtypes": FLOATS, "valid_only": True} | capabilities)
        adapter.op(function)
        report = tmp_path / "report.json"
        adapter.check(cases=200, small=True, fail_fast=True, out=tmp_path, json=report)
        return json.loads(report.read_text())

    return check


@pytest.mark.parametrize(
    "function", [row_reduce, row_softmax, row_cumsum, row_matmul, row_contract, attention]
)
def test_a_function_in_float64_is_strict_and_gets_only_its_own_op(check, function):
    (op,) = check(function, grade="strict", repeatable=True)["ops"]
    assert (op["op"], op["tallies"][0]["passed"]) == (function.__name__, 200)


def test_the_example_conforms(capsys):
    runpy.run_path(str(ROOT / "examples/python/test_softmax.py"))["test_softmax"]()
    assert "all conformed" in capsys.readouterr().out


def test_a_narrow_accumulator_passes_only_once_it_is_declared(check):
    def row_cumsum(values, offsets):
        sums = (values[start:end].cumsum(axis=0) for start, end in pairwise(offsets))
        return np.concatenate([values[:0], *sums])

    with pytest.raises(AssertionError, match="narrow"):
        check(row_cumsum, dtypes=["float16"])
    check(row_cumsum, dtypes=["float16"], grade="narrow")


def test_another_convention_passes_only_once_it_is_declared(check):
    def zero_if_empty(values, offsets, reduction):
        reduced = row_reduce(values, offsets, reduction)
        if reduction == "mean":
            reduced[np.diff(offsets) == 0] = 0
        return reduced

    zero_if_empty.__name__ = "row_reduce"
    with pytest.raises(AssertionError, match="empty_mean"):
        check(zero_if_empty)
    check(zero_if_empty, empty_mean="zero")


def test_a_result_that_is_not_rounded_to_the_dtype_has_the_wrong_form(check):
    def unrounded(values, offsets):
        return row_softmax(values.astype(np.float64), offsets)

    unrounded.__name__ = "row_softmax"
    with pytest.raises(AssertionError, match="wrong form"):
        check(unrounded, dtypes=["float32"])


def test_offsets_arrive_in_their_dtype_and_writing_to_them_shows():
    arguments = Arguments({"q_offsets": [0, 2], "k_offsets": [0, 3], "index_dtype": "int32"})
    assert [it.dtype for it in arguments.by_name.values()] == [np.int32, np.int32]
    assert not arguments.have_changed()
    arguments.by_name["k_offsets"][1] = 2
    assert arguments.have_changed()


@pytest.mark.parametrize(
    ("sent", "expected"), [(0.125, 0.125), ("-inf", -math.inf), ("0x7ff8000000000001", math.nan)]
)
def test_a_scale_arrives_as_a_float(sent, expected):
    assert repr(Arguments({"scale": sent}).by_name["scale"]) == repr(expected)
