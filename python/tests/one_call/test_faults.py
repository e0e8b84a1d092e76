"""Right kernels pass, and each planted fault is found, named, and shown again by its script."""

from functools import partial

import pytest

from jagcheck.testing import Indices, Nonconformance, Op, Packed, PerRow, Shared, check

pytest.importorskip("triton")

import torch_kernels
import triton_kernels

CONV = {"x": Packed("n", "d"), "w": Shared(4, "d")}
SCAN = {"x": Packed("n", "d"), "gate": Packed("n", "d", within=(0, 1))}
BAG = Op(
    {"ids": Indices("n", below="v"), "table": Shared("v", "d"), "scale": PerRow()},
    returns=(PerRow("d"), PerRow(dtype="int64")),
    reference=torch_kernels.bag_of_one_row,
)

SUBJECTS = {
    "sum": (triton_kernels.row_sum, "row_reduce", {"inner": [(None,)]}),
    "far sum": (triton_kernels.row_sum, "row_reduce", {"inner": [(2,)], "huge": True}),
    "softmax": (triton_kernels.row_softmax, "row_softmax", {"inner": [()]}),
    "pad": (triton_kernels.pad, "pad", {"inner": [()], "dtypes": ["float32", "int32"]}),
    "matmul": (triton_kernels.row_matmul, "row_matmul", {"only": {"m": [3, 17]}}),
    "flash": (triton_kernels.attention, "attention", {"only": {"d": [3, 16], "e": "d"}}),
    "reduce": (torch_kernels.row_reduce, "row_reduce", {"spare_rows": True}),
    "cumsum": (torch_kernels.row_cumsum, "row_cumsum", {}),
    "contract": (torch_kernels.row_contract, "row_contract", {}),
    "attention": (torch_kernels.attention, "attention", {}),
    "conv": (
        torch_kernels.conv,
        Op(CONV, Packed("n", "d"), torch_kernels.conv_of_one_row),
        {"gradients": True},
    ),
    "bare conv": (torch_kernels.conv, Op(CONV, Packed("n", "d")), {"gradients": True}),
    "bag": (torch_kernels.bag, BAG, {}),
    "scan": (torch_kernels.scan, Op(SCAN, Packed("n", "d"), torch_kernels.scan_of_one_row), {}),
    "bare scan": (torch_kernels.scan, Op(SCAN, Packed("n", "d")), {}),
}

FAULTS = [
    ("sum", "unmasked load", "out_of_bounds", "but the storage of x ends at x["),
    ("sum", "unmasked store", "out_of_bounds", "tl.store(out + row * d + columns, total)"),
    ("sum", "unwritten", "unwritten", "nothing had written"),
    ("sum", "contiguity", ("wrong_value", "out_of_bounds"), "contiguous=True"),
    ("sum", "second block", "wrong_value", "[0, 17]"),
    ("sum", "next row", "wrong_value", "several-rows"),
    ("sum", "narrow sum", "wrong_value", "float16"),
    ("far sum", "int32 offset", "wrapped_offset", "far-strides"),
    ("softmax", "zero for masked", "wrong_value", ""),
    ("softmax", "no maximum", "wrong_value", ""),
    ("softmax", "no rescale", "wrong_value", "[0, 17]"),
    ("softmax", "changed input", "input_changed", "it wrote to values, at index [0]"),
    ("pad", "zero padding", "wrong_value", ""),
    ("pad", "floor in grid", "unwritten", "17"),
    ("matmul", "square weights", ("wrong_value", "out_of_bounds"), "several-rows"),
    ("matmul", "one depth", "wrong_value", "17"),
    ("flash", "no rescale", "wrong_value", "[0, 65]"),
    ("flash", "no key", "wrong_value", 'no_key="open"'),
    ("reduce", "to the end", "wrong_value", "spare-rows"),
    ("reduce", "maximum from zero", "wrong_value", '"max"'),
    ("cumsum", "one scan", "wrong_value", "several-rows"),
    ("contract", "rows from ids", "wrong_form", "last-row-empty"),
    ("attention", "heads in turn", "wrong_value", ""),
    ("attention", "start aligned", "wrong_value", 'causal_alignment="start"'),
    ("attention", "short window", "wrong_value", ""),
    ("conv", "across rows", "wrong_value", "several-rows"),
    ("conv", "gradient across rows", "wrong_gradient", "the gradient of x"),
    ("conv", "contiguous upstream", "wrong_gradient", "strided-upstream"),
    ("conv", "unwritten gradient", "unwritten", "the gradient of w"),
    ("bare conv", "across rows", "inconsistent", "several-rows"),
    ("bare conv", "contiguous upstream", "inconsistent", "strided-upstream"),
    ("bare conv", "unwritten gradient", "unwritten", "the gradient of w"),
    ("bag", "repeats lost", "wrong_value", "result 0"),
    ("scan", "state lost at 32", "wrong_value", "[0, 33]"),
    ("bare scan", "state kept", "inconsistent", "several-rows"),
]


@pytest.mark.parametrize("subject", SUBJECTS)
def test_a_right_kernel_conforms(subject):
    kernel, op, keywords = SUBJECTS[subject]
    assert check(kernel, op, framework="torch", cases=20, **keywords).cases == 20


@pytest.mark.parametrize(("subject", "fault", "symptoms", "words"), FAULTS)
def test_a_fault_is_found_and_shown_again(subject, fault, symptoms, words, require_shown):
    kernel, op, keywords = SUBJECTS[subject]
    with pytest.raises(Nonconformance) as caught:
        check(partial(kernel, fault=fault), op, framework="torch", cases=60, **keywords)
    report = caught.value.report
    assert report.failure.symptom in symptoms and words in str(report), str(report)
    require_shown(report.failure)
