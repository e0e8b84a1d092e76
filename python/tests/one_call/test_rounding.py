"""In 16 bits, slight faults fail and rounding passes."""

import os
from functools import partial

import numpy as np
import pytest

from jagcheck.testing import Indices, Nonconformance, Op, Packed, PerRow, check

torch = pytest.importorskip("torch")

import rounding_kernels as kernels
from rounding_kernels import ITEMS

CASES = int(os.environ.get("JAGCHECK_CASES", "20"))
IN_BFLOAT16 = {"framework": "torch", "dtypes": ["bfloat16"]}
SHORT = {"lengths": (0, 40), "rows": (1, 4)}


def failure_of(kernel, op, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, op, **{"cases": 120, **keywords})
    return caught.value


@pytest.mark.parametrize("name", kernels.RIGHT | kernels.RIGHT_IN_BFLOAT16)
def test_a_right_kernel_and_its_gradients_conform(name):
    dtypes = ["bfloat16"] if name in kernels.RIGHT_IN_BFLOAT16 else None
    kernel, op = (kernels.RIGHT | kernels.RIGHT_IN_BFLOAT16)[name]
    assert check(kernel, op, framework="torch", gradients=True, dtypes=dtypes, cases=CASES).cases


@pytest.mark.parametrize("name", ["sdpa", "rms_norm", "gelu", "softmax of items", "cross-entropy"])
def test_results_may_cancel_where_a_size_is_1(name):
    tiny = {"only": {"d": [1, 2]}, "lengths": (1, 3), "rows": (1, 2)}
    assert check(*kernels.RIGHT[name], framework="torch", gradients=True, cases=200, **tiny).cases


def test_a_gradient_that_is_0_by_the_reference_may_cancel_in_the_kernel():
    """Nothing comes before a row's first gate, so its gradient is 0."""
    keywords = {**IN_BFLOAT16, "only": {"d": [64]}, "lengths": (1, 3), "gradients": True}
    check(kernels.gated_scan, kernels.GATED_SCAN, **keywords, cases=60)
    faulty, of_one_item = partial(kernels.gated_scan, fault=True), keywords | {"lengths": (1, 1)}
    failure = failure_of(faulty, kernels.GATED_SCAN, **of_one_item)
    assert failure.report.failure.symptom == "wrong_gradient"


def test_layer_norm_keeps_the_sums_of_its_gradients_narrow():
    keywords = {**IN_BFLOAT16, "only": {"d": [1, 8]}, "lengths": (0, 600), "rows": (1, 4)}
    check(*kernels.LAYER_NORM, **keywords, cases=60)
    failure = failure_of(*kernels.LAYER_NORM, **keywords, gradients=True)
    assert 'bfloat16 accumulator. If that is meant, declare grade="narrow"' in str(failure)
    check(*kernels.LAYER_NORM, **keywords, gradients=True, grade="narrow", cases=120)


def test_normalize_leaves_the_range_of_float16():
    keywords = {"framework": "torch", "dtypes": ["float16"], "gradients": True, **SHORT}
    failure = failure_of(*kernels.NORMALIZE, **keywords, cases=300)
    assert 'the range of float16. If that is meant, declare grade="narrow"' in str(failure)
    check(*kernels.NORMALIZE, **keywords, grade="narrow", cases=300)


@pytest.mark.parametrize(
    ("fault", "op", "words"),
    [
        ("dk 10% off", "attention", "as if multiplied by 1."),
        ("scale 5% off", kernels.ATTENTION, "times what rounding explains"),
    ],
)
def test_a_slight_fault_in_attention_shows_at_a_head_size_of_64(fault, op, words, require_shown):
    keywords = {**IN_BFLOAT16, **SHORT, "only": {"d": [64], "h": [1]}, "gradients": True}
    if op == "attention":
        keywords["only"] |= {"e": "d", "g": [1]}
    kernel = partial(kernels.self_flash, fault=fault)
    failure = failure_of(kernel, op, **keywords)
    assert words in str(failure) and "narrow" not in str(failure)
    require_shown(failure.report.failure)
    assert failure_of(kernel, op, **keywords).report.cases == 1, "the saved case fails first"


def test_a_norm_that_is_2_percent_too_large():
    kernel = partial(kernels.rms_norm, fault="2% too large")
    failure = failure_of(kernel, kernels.RMS_NORM, **IN_BFLOAT16, only={"d": [64, 128]})
    assert "as if multiplied by 1.02" in str(failure)


@pytest.mark.parametrize("op", ["attention", kernels.ATTENTION], ids=["built in", "own"])
@pytest.mark.parametrize("fault", ["overflowing scores", "infinite dq for low scores"])
def test_a_cell_that_fits_its_dtype_must_be_finite(op, fault):
    keywords = {"framework": "torch", "dtypes": ["float16"], "gradients": True, **SHORT}
    keywords["only"] = {"d": [4], "h": [1]} | ({"e": "d", "g": [1]} if op == "attention" else {})
    detail = failure_of(
        partial(kernels.self_flash, fault=fault), op, **keywords
    ).report.failure.detail
    assert "is NaN" in detail or "is inf" in detail


def test_a_tie_is_named_and_a_wrong_index_is_not_taken_for_one():
    op = Op({"x": ITEMS}, Packed("n", dtype="int64"), lambda x: x.argmax(1))
    last = lambda x: x.shape[1] - 1 - x.flip(1).argmax(1)
    assert "comes of a tie" in str(failure_of(last, op, framework="torch", out=None))
    assert "of a tie" not in str(failure_of(lambda x: x[:, :32].argmax(1), op, framework="torch"))


def test_positions_in_a_reference_are_not_shaken():
    def decayed(x, reach):
        behind = torch.arange(len(x), dtype=x.dtype)[:, None] - torch.arange(len(x), dtype=x.dtype)
        return torch.where(behind >= reach, 0.9**behind, 0) @ x

    def without_its_own_item(x):
        return decayed(x.float(), 1).to(x)

    op = Op({"x": ITEMS}, ITEMS, lambda x: decayed(x, 0))
    assert failure_of(without_its_own_item, op, **IN_BFLOAT16, rows=(1, 1), cases=1)


def test_the_steps_of_a_reference_in_numpy_are_shaken_too():
    def loss(x, ids):
        wide = x.astype(np.float32)
        most = wide.max(1)
        total = np.log(np.exp(wide - most[:, None]).sum(1)) + most
        return (total - wide[np.arange(len(x)), ids]).astype(x.dtype)

    def of_one_row(x, ids):
        shifted = x - x.max(1, keepdims=True)
        return np.log(np.exp(shifted).sum(1)) - shifted[np.arange(len(x)), ids]

    op = Op({"x": ITEMS, "ids": Indices("n", below="d")}, Packed("n"), of_one_row)
    assert check(loss, op, cases=300, **SHORT).cases == 300


@pytest.mark.parametrize("reference", [lambda x: x.sum(0), lambda x: np.array(x).sum(0)])
def test_narrow_passes_a_narrow_sum_whether_or_not_the_steps_can_be_seen(reference):
    def one_at_a_time(x, row_ids, lengths):
        sums = np.zeros((len(lengths), x.shape[1]), x.dtype)
        np.add.at(sums, row_ids, x)
        return sums

    op = Op({"x": Packed("n", "d", within=(0, 2))}, PerRow("d"), reference)
    keywords = {"dtypes": ["float16"], "only": {"d": [4]}, "rows": (1, 4)}
    assert failure_of(one_at_a_time, op, **keywords).report.failure.symptom == "wrong_value"
    check(one_at_a_time, op, **keywords, grade="narrow", cases=120)
