"""FP8 as the inputs and the results of an op of one's own."""

from functools import partial

import numpy as np
import pytest

from jagcheck._native import widen
from jagcheck.testing import Nonconformance, Op, Packed, Paged, PerRow, check

ml_dtypes = pytest.importorskip("ml_dtypes")

FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]
ITEMS = Packed("n", "d")


def failure_of(*args, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(*args, **keywords)
    return caught.value.report.failure


@pytest.mark.parametrize("name", FLOAT8)
def test_each_byte_means_what_it_does_in_ml_dtypes(name):
    every = np.arange(256, dtype=np.uint8)
    np.testing.assert_array_equal(
        widen((name, [256], every.tobytes())), every.view(name).astype(float)
    )


@pytest.mark.parametrize("name", FLOAT8)
def test_an_input_is_exact_so_that_a_slight_error_shows(name, require_shown):
    def scaled(x, scale, factor=1.0):
        assert x.dtype == name
        return (x.astype(np.float32) * scale[:, None] * factor).astype(scale.dtype)

    arguments = {"x": Packed("n", "d", dtype=name), "scale": Packed("n", within=(0.01, 2))}
    op = Op(arguments, ITEMS, lambda x, scale: x * scale[:, None])
    assert check(scaled, op, cases=60).cases == 60
    require_shown(failure_of(lambda x, scale: scaled(x, scale, 1.02), op, dtypes=["float16"]))


@pytest.mark.parametrize("is_rounded", [False, True], ids=["real", "rounded"])
@pytest.mark.parametrize("name", FLOAT8)
def test_a_result_is_held_to_its_own_cell_and_not_to_the_largest_of_its_row(name, is_rounded):
    largest = float(ml_dtypes.finfo(name).max)

    def quantize(x, least=0):
        x = x.astype(np.float32)
        steps = x * (largest / np.maximum(abs(x).max(1, keepdims=True), 1e-10))
        return np.where(abs(steps) < least, 0, steps).clip(-largest, largest).astype(name)

    def reference(x):
        steps = x / (np.maximum(abs(x).max(1, keepdims=True), 1e-10) / largest)
        return steps.astype(name) if is_rounded else steps

    op = Op({"x": ITEMS}, Packed("n", "d", dtype=name), reference)
    check(quantize, op, dtypes=["float32", "float16", "bfloat16"], cases=100)
    assert failure_of(lambda x: quantize(x, largest / 50), op).symptom == "wrong_value"


@pytest.mark.parametrize("name", FLOAT8)
def test_what_lies_beside_its_items_is_nan(name):
    seen = []

    def gather(x, slots):
        items = x.reshape(-1, x.shape[-1])
        seen.append(
            np.isnan(np.delete(items, slots, 0).astype(float)).all() if x.size < 1 << 20 else True
        )
        return items[slots]

    def with_gaps(x):
        if x.strides[0] > x.strides[1] == 2 and x.shape[-1] > 1 and len(x):
            gap = np.lib.stride_tricks.as_strided(x.view(np.uint8), (2,), (1,))[1:]
            seen.append(np.isnan(gap.view(name).astype(float)).all())
        return x.copy()

    op = Op({"x": ITEMS}, ITEMS, lambda x: x, exact=True)
    check(gather, op, dtypes=[name], storage={"x": Paged(size=[4])}, cases=20)
    count = len(seen)
    check(with_gaps, op, dtypes=[name], cases=20)
    assert all(seen) and len(seen) > count


def test_it_is_refused_where_it_cannot_be():
    with pytest.raises(ValueError, match="row_cumsum takes no float8_e5m2"):
        check(lambda values: values, "row_cumsum", dtypes=["float8_e5m2"])
    with pytest.raises(ValueError, match="-inf, which float8_e4m3fn cannot hold"):
        check(lambda x: x, Op({"x": Packed("n", also=[-np.inf], dtype=FLOAT8[0])}, Packed("n")))


def test_attention_in_float8_may_round_its_weights_to_that():
    def attention(q, k, v, rounded=lambda weights: weights):
        scores = k @ q / 4
        weights = np.exp(scores - scores.max())
        return rounded(weights) @ v / weights.sum()

    def kernel(q, k, v, offsets, factor=1):
        def rounded(weights):
            return factor * weights.astype(FLOAT8[0]).astype(np.float32)

        keys, values = (np.split(it.astype(np.float32), offsets[1:-1]) for it in (k, v))
        rows = [attention(*row, rounded) for row in zip(q.astype(np.float32), keys, values)]
        return np.stack(rows).astype(np.float16)

    keys = Packed("n", 16, dtype=FLOAT8[0])
    arguments = {"q": PerRow(16, dtype=FLOAT8[0]), "k": keys, "v": keys}
    op = Op(arguments, PerRow(16), attention, where=["n >= 1"])
    assert check(kernel, op, dtypes=["float16"], cases=300).cases == 300
    assert failure_of(partial(kernel, factor=1.25), op, dtypes=["float16"]).symptom == "wrong_value"
