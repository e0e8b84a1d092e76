"""CUDA tensors, with no GPU."""

import subprocess
import sys


def test_tensors_of_any_library(on_the_stand_in):
    on_the_stand_in("any_library.py")


def test_a_device_that_cannot_be_opened_is_an_error():
    program = """
import jagcheck
class Tensor:
    def __dlpack_device__(self): return 2, 999
jagcheck.row_softmax(Tensor(), [0])
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )
    assert done.stderr.splitlines()[-1].startswith(
        ("RuntimeError: a tensor is on a GPU", "RuntimeError: CUDA")
    )
