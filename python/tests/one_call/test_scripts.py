"""A script defines the kernel anew, however it was written, and passes once the kernel is right."""

import functools

import numpy as np
import pytest
from numpy_kernels import cumsum

from jagcheck.testing import Nonconformance, check

SCALES = {"wrong": np.float32(2), "right": 1}
tensor = "a name that scripts use too"


def scaled(values, offsets, by="wrong"):
    assert tensor.startswith("a name")
    return cumsum(values, offsets) * SCALES[by]


def enclosing(by):
    def kernel(values, offsets):
        return cumsum(values, offsets) * by

    return kernel


def doubling(function):
    @functools.wraps(function)
    def wrapper(**arguments):
        return 2 * function(**arguments)

    return wrapper


@doubling
def decorated(values, offsets):
    return cumsum(values, offsets)


class Scaler:
    def __init__(self, by):
        self.by = by

    def __call__(self, values, offsets):
        return cumsum(values, offsets) * self.by


def recursive(values, offsets, depth=1):
    return 2 * recursive(values, offsets, 0) if depth else cumsum(values, offsets)


def twins(once=enclosing(1), twice=enclosing(2)):  # noqa: B008
    return lambda values, offsets: twice(once(values, offsets), np.arange(len(values) + 1))


def sum(values, offsets):
    return 2 * cumsum(values, offsets)


KERNELS = {
    "the name of a built-in": sum,
    "global": scaled,
    "closure": enclosing(2),
    "two closures of one name": twins(),
    "second lambda of a line": [lambda values: values * 1, lambda values: values * 2][1],
    "default": [lambda values, by=by: values * by for by in (2,)][0],  # noqa: RUF015
    "partial": functools.partial(scaled, by="wrong"),
    "decorated": decorated,
    "wrapped": doubling(cumsum),
    "object": Scaler(2),
    "method": Scaler(2).__call__,
    "recursive": recursive,
}


def failure_of(kernel):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, "row_cumsum", cases=30)
    return caught.value.report.failure


@pytest.mark.parametrize("kind", KERNELS)
def test_a_kernel_of_the_tests_own_file_is_copied(kind, run_script):
    stderr = run_script(failure_of(KERNELS[kind]).script).stderr
    assert "AssertionError: the cell is 2.0, but must be from" in stderr, stderr


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [
        ("out = out + 1", "wrong_value"),
        ("out = out.astype('float64')", "wrong_form"),
        ("values += 1", "input_changed"),
        ("out = np.empty_like(out)", "unwritten"),
        (
            "out = out[:1] + 0 * np.lib.stride_tricks.as_strided(values, [9], [4]).sum()",
            "out_of_bounds",
        ),
        ('raise ValueError(\'"""\\nprint(1)\')', "refused"),
    ],
)
def test_a_script_fails_until_the_kernel_is_mended(
    fault, symptom, tmp_path, monkeypatch, require_shown, run_script
):
    def write(line):
        (tmp_path / f"{symptom}.py").write_text(
            "import numpy as np\n"
            "def kernel(values, offsets):\n"
            "    out = np.concatenate([it.cumsum(0) for it in np.split(values, offsets[1:-1])])\n"
            f"    {line}\n"
            "    return out\n"
        )

    write(fault)
    monkeypatch.syspath_prepend(tmp_path)
    failure = failure_of(__import__(symptom).kernel)
    assert failure.symptom == symptom
    require_shown(failure)
    write("pass")
    assert run_script(failure.script).returncode == 0


def test_a_kernel_that_cannot_be_copied_still_has_its_report():
    endless = iter(int, 1)
    numbers = (it for it in endless)
    with pytest.raises(Nonconformance, match="none, since the kernel uses a generator"):
        check(lambda values: values * next(numbers), "row_cumsum")
