"""Memory, the GIL and forks."""

import multiprocessing
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from jagcheck import to_dense

MEASURE = """
import sys
from pathlib import Path
import numpy as np, pyarrow as pa
from jagcheck import to_dense

def status(name):
    return 1024 * int(Path("/proc/self/status").read_text().split(name + ":")[1].split()[0])

form, rows = sys.argv[1], int(sys.argv[2])
values, splits = np.ones(2 * rows * 1000, np.int32), np.arange(rows + 1) * 1000
arrow = pa.LargeListArray.from_arrays(splits, values)
make = {
    "numpy": lambda: (values[: rows * 1000], [splits]),
    "strided": lambda: (values[::2], [splits]),
    "chunks": lambda: (pa.chunked_array([arrow[:9], arrow[9:]]),),
    "nulls": lambda: (pa.LargeListArray.from_arrays(splits, pa.array(values, mask=np.tile([False, True], rows * 1000))),),
    "lists": lambda: ([[1] * 1000] * rows,),
    "converted": lambda: (arrow,),
}
arguments, options = make[form](), {"shape": (None, 250), "null_items": "default"}
options["dtype"] = "int64" if form == "converted" else None
to_dense(*arguments, **{**options, "shape": (1, 1)})
Path("/proc/self/clear_refs").write_text("5")
before = status("VmRSS")
size = to_dense(*arguments, **options).nbytes
print(status("VmHWM") - before - size)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("rows", [2_000, 20_000])
@pytest.mark.parametrize("form", ["numpy", "strided", "chunks", "nulls", "lists", "converted"])
def test_memory_is_the_output_and_a_little_per_row(form, rows):
    # A copy of the input would be 4,000 bytes a row, and one of the output 1,000.
    # The system's allocator is chosen because pyarrow's own starts by touching a huge page.
    environment = {**os.environ, "ARROW_DEFAULT_MEMORY_POOL": "system"}
    command = [sys.executable, "-c", MEASURE, form, str(rows)]
    extra = int(subprocess.check_output(command, env=environment))
    assert extra < 100 * rows + (1 << 20)


def test_other_threads_run_during_a_call():
    go, has_run = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and has_run.set())
    values, splits, out = np.ones(1, "u1"), [np.array([0, 1])], np.empty((1, 1 << 22), "u1")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now only a call that gives the GIL up lets the thread run.
    try:
        thread.start()
        go.set()
        for _ in range(10_000):
            if not has_run.is_set():
                to_dense(values, splits, shape=out.shape, out=out)
        assert has_run.is_set()
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def threaded_sum(_):
    return to_dense(np.ones(1 << 21), [np.arange(0, (1 << 21) + 1, 4)], threads=2).sum()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_can_use_threads_after_their_parent_did():
    assert threaded_sum(None) == 1 << 21
    with multiprocessing.get_context("fork").Pool(2) as workers:
        assert workers.map_async(threaded_sum, range(4)).get(timeout=60) == [1 << 21] * 4
