"""A default check finds each fault that only a GPU would show, and its script shows it again."""

from functools import partial

import gpu_kernels as kernels
import pytest

from jagcheck.testing import Nonconformance, Op, Packed, check

COPY = Op({"x": Packed("n")}, Packed("n"), lambda x: x)
SUM = {"op": "row_reduce", "inner": [()]}
SUBJECTS = {
    kernels.locked_sum: SUM,
    kernels.counted_sum: SUM,
    kernels.atomic_sum: SUM,
    kernels.persistent_sum: SUM,
    kernels.look_back_scan: {"op": "row_cumsum", "inner": [()]},
    kernels.copy: {"op": COPY},
    kernels.copy_items: {"op": COPY},
    kernels.described_matmul: {"op": "row_matmul", "only": {"k": [8, 16], "m": "k"}},
}

# The words are from the message, or from a line of the kernel that it must name.
FAULTS = {
    kernels.locked_sum: [
        ("no lock", "race", "tl.store(out + row, total)", "total += tl.load(out + row)"),
        ("relaxed lock", "race", "between programs", "program (0, 1) of _locked_sum"),
        ("a lock for each part", "race", "out[0]"),
        ("early unlock", "race", "out[0]"),
        ("plain unlock", "race", "locks[0]", "tl.store(lock, 0)"),
        ("unlock in one program", "race", "out[0]"),
        ("no unlock", "hang", "while tl.atomic_cas(lock"),
    ],
    kernels.counted_sum: [
        ("shared scratch", "race", "partials[", "several-rows"),
        ("counted early", "race", "tl.store(partials + part"),
        ("plain count", "race", "counts[0]"),
        ("no count", "race", "tl.load(partials + parts"),
        ("relaxed", "race", "partials["),
    ],
    kernels.atomic_sum: [
        ("plain add", "race", "tl.load(out + row) + total"),
        ("zeroed by the first", "race", "tl.store(out + row, 0.0)", "tl.atomic_add(out + row"),
        ("no reset", "wrong_value", "timing loop", "reset_to_zero", "last stored in program 0"),
        ("zeroed by the tuner", "unwritten", "tl.atomic_add(out + row"),
        ("step of one configuration", "wrong_value", "(TILE=32) of _atomic_sum", "configuration 1"),
        ("unmasked configuration", "out_of_bounds", "(TILE=64) of _atomic_sum", "configuration 2"),
    ],
    kernels.persistent_sum: [
        ("plain queue", "race", "queue[0]"),
        ("same row again", "hang", "while row < rows"),
        ("too many to meet", "hang", "while tl.atomic_add(queue + 1, 0)"),
    ],
    kernels.look_back_scan: [
        ("no wait", "race", "totals[0]", "[0, 17]"),
        ("plain wait", "race", "between programs"),
        ("early flag", "race", "totals[0]"),
        ("relaxed flag", "race", "totals[0]"),
        ("own flag", "hang", "program 1 of _look_back"),
    ],
    kernels.copy: [
        ("no barrier", "race", "within a program", "tl.flip(", "BLOCK - 1 - lanes"),
        ("assumed rows", "false_promise", "tl.assume(length > 0)", "empty-row"),
        ("asserted length", "false_promise", "the row fits", "[0, 65]"),
        ("aligned start", "false_promise", "multiple_of", "several-rows"),
        ("reversed hint", "false_promise", "max_contiguous", "wrapped = length - 1 -"),
        ("constant hint", "false_promise", "max_constancy"),
        ("stored quotient", "undefined_value", "division by 0 reaches memory"),
        ("quotient as index", "undefined_value", "division by 0 reaches an address"),
        ("branch on quotient", "undefined_value", "division by 0 reaches a branch"),
        ("mask of bits", "undefined_value", "shift past the width", "[0, 32]"),
        ("missed end", "hang", "while first != length"),
        ("narrow offset", "wrapped_offset", "far.to(tl.int32) * 65536"),
        ("write to a gap", "out_of_bounds", "between the elements of x", "strides [2]"),
        ("item before", "out_of_bounds", "it read x[-1]"),
        ("next tensor", "out_of_bounds", "tl.load(x + distance)"),
        ("misaligned", "out_of_bounds", "not a multiple of 4"),
    ],
    kernels.copy_items: [
        ("items on axis 1", "refused_launch", "axis 1 of the grid of _copy_items", "65535"),
        ("count of 1", "refused", "Triton cannot compile it: AttributeError", "count.to(tl.int64)"),
    ],
    kernels.described_matmul: [
        ("tf32", "wrong_value", 'grade="tf32"', "to TF32, at gpu_kernels.py", "tl.dot(left, right"),
    ],
}
ALL_FAULTS = [
    pytest.param(kernel, fault, symptom, words, id=f"{kernel.__name__}: {fault}")
    for kernel, faults in FAULTS.items()
    for fault, symptom, *words in faults
]
# A script takes seconds to import PyTorch, so one is run for each way that it can show a fault.
SHOWN = {
    *("relaxed lock", "no unlock", "no reset", "step of one configuration", "no barrier"),
    *("aligned start", "stored quotient", "narrow offset", "write to a gap", "item before"),
    *("items on axis 1", "tf32"),
}


@pytest.mark.parametrize("kernel", SUBJECTS, ids=lambda kernel: kernel.__name__)
def test_a_right_kernel_conforms(kernel):
    report = check(kernel, framework="torch", cases=200, **SUBJECTS[kernel])
    assert report.cases == 200 and report.classes["dtype:bfloat16"] > 0


@pytest.mark.parametrize(("kernel", "fault", "symptom", "words"), ALL_FAULTS)
def test_a_default_check_finds_it(kernel, fault, symptom, words, require_shown):
    with pytest.raises(Nonconformance) as caught:
        check(partial(kernel, fault=fault), framework="torch", **SUBJECTS[kernel])
    report = caught.value.report
    assert report.failure.symptom == symptom, str(report)
    assert [it for it in words if it not in str(report)] == [], str(report)
    if fault in SHOWN:
        require_shown(report.failure)
