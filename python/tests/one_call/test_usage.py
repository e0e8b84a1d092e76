"""A call that is at fault gets no verdict, but a message that says what to change."""

import re

import numpy as np
import pytest
from numpy_kernels import cumsum

from jagcheck.testing import Indices, Op, Packed, PerRow, Shared, check

ITEMS = Packed("n", "d")


def copy(x):
    return x.copy()


def with_reference(reference, returns=ITEMS):
    return check(copy, Op({"x": ITEMS}, returns, reference))


def with_keywords(**keywords):
    return check(cumsum, "row_cumsum", **keywords)


MISTAKES = {
    "cannot supply the kernel's parameter cu_seqlens. It can supply values, out, offsets, lengths": (
        lambda: check(lambda values, cu_seqlens: 0, "row_softmax")
    ),
    "names none of the op's tensors": lambda: check(lambda **arguments: 0, "row_softmax"),
    "positional only": lambda: check(lambda values, /, offsets: 0, "row_softmax"),
    "the kernel comes first": lambda: check("row_cumsum", cumsum),
    'no op "softmax"; name one of row_reduce, row_softmax': lambda: check(cumsum, "softmax"),
    "returned None; return its result": lambda: check(lambda values: None, "row_cumsum"),
    "returned 2 results, and the op has 1": lambda: check(lambda values: (1, 2), "row_cumsum"),
    "returns must be a role": lambda: Op({"x": ITEMS}, "n d"),
    "x must be a role": lambda: Op({"x": Packed}, ITEMS),
    "an axis is a name or a size": lambda: Packed(("n", "d")),
    "returns has the axis e": lambda: with_reference(copy, Packed("n", "e")),
    "returns has a shared role": lambda: with_reference(copy, Shared("d")),
    "Change returns, or the reference": lambda: with_reference(copy, PerRow("d")),
    "Change returns, or the kernel": lambda: with_reference(None, Packed("n")),
    "the reference raised ZeroDivisionError": lambda: with_reference(lambda x: 1 / 0),
    "the reference returned a NoneType": lambda: with_reference(lambda x: None),
    "it gets one row of x and nothing else": lambda: with_reference(lambda x, offsets: x),
    "indices are int32 or int64": (
        lambda: check(copy, Op({"x": Indices("n", below=4, dtype="int8")}, Packed("n")))
    ),
    'framework must be "numpy", "torch" or "jax"': lambda: with_keywords(framework="triton"),
    "NumPy has no gradients": lambda: with_keywords(gradients=True),
    "NumPy has no device": lambda: with_keywords(device="cuda"),
    "dtypes must be a list": lambda: with_keywords(dtypes=np.float32),
    'no dtype "fp32"': lambda: with_keywords(dtypes=["fp32"]),
    "row_cumsum takes no bool": lambda: with_keywords(dtypes=["bool"]),
    "index_dtypes must be a list with int32": lambda: with_keywords(index_dtypes=["int8"]),
    "lengths must be a pair": lambda: with_keywords(lengths=600),
    "rows must be the least": lambda: with_keywords(rows=(5, 2)),
    "inner must be a list of shapes": lambda: with_keywords(inner=[80]),
    'only has "d", but': lambda: with_keywords(only={"d": [16]}),
    "the kernel has no parameter of that name": (
        lambda: check(cumsum, "row_reduce", only={"reduction": ["sum", "max"]})
    ),
    "seconds must be above 0": lambda: with_keywords(seconds=0),
    'grade cannot be "fast"': lambda: with_keywords(grade="fast"),
    "in expected_failures": lambda: with_keywords(expected_failures=[{"class": "nan"}]),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_says_what_to_change(words, tmp_path):
    with pytest.raises((TypeError, ValueError), match=re.escape(words)):
        MISTAKES[words]()
    assert not list(tmp_path.rglob("*.jsonl"))
