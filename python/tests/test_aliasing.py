"""Arrays that something else uses or changes during a call.

A hook stops a call at a known point, so none of this depends on timing.
"""

import os
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from apart import in_own_process

from jagcheck import TensorPool, add, from_dense, split, to_dense

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*fork", "ignore:Setting the (shape|dtype):DeprecationWarning"
)

LARGE = 1 << 23  # So many int64 go back to the system when freed, and reading them crashes.


class Default:
    """A zero that runs `hook` when the call has taken its inputs."""

    def __init__(self, hook):
        self.hook = hook

    def item(self):
        self.hook()
        return 0


class Row(list):
    """The row `[1, 2]`, which runs `hook` when the call is writing its result."""

    def __init__(self, hook):
        super().__init__([1, 2])
        self.hook = hook

    def __getitem__(self, index):
        self.hook()
        return super().__getitem__(index)


class Splits:
    def __init__(self, splits, hook):
        self.splits, self.hook = splits, hook

    def __array__(self, dtype=None, copy=None):
        self.hook()
        return np.array(self.splits)


def on_another_thread(work):
    def hook():
        with ThreadPoolExecutor(1) as thread:
            thread.submit(work).result()

    return hook


def replace_memory(array):
    array.__setstate__(np.zeros(1, array.dtype).__reduce__()[2])


USES = {
    "numpy out": lambda it: to_dense(np.arange(2), [[0, 2]], out=it),
    "arrow out": lambda it: to_dense(pa.array([[1, 2]]), out=it),
    "lists out": lambda it: to_dense([[1]], out=it[:, 1:]),
    "buffer out": lambda it: to_dense([[1, 2]], out=np.frombuffer(it.data, int).reshape(1, 2)),
    "values": lambda it: to_dense(it[0], [[0, 2]]),
    "strided values": lambda it: to_dense(it[0, ::-1], [[0, 2]]),
    "splits": lambda it: to_dense(np.arange(0), [it[0]]),
    "default": lambda it: to_dense(np.ones((1, 2), int), [[0, 1]], default=it[0]),
    "row": lambda it: to_dense([it[0]]),
    "arrow": lambda it: to_dense(pa.ListArray.from_arrays([0, 2], it[0])),
    "from_dense": lambda it: from_dense(it, [[0, 2]]),
    "split": lambda it: split(it, [1]),
    "add": lambda it: add([(it[0], [[0, 2]])]),
}


@pytest.mark.parametrize("use", USES)
def test_what_one_call_writes_no_other_may_use(use):
    out = np.zeros((1, 2), int)
    with pytest.raises(ValueError, match="overlaps the out of a call that is still running"):
        to_dense([Row(on_another_thread(lambda: USES[use](out)))], out=out)
    out[:] = 0
    USES[use](out)


READS = {
    "values": lambda it, default: to_dense(it, [[0, 2]], default=default),
    "splits": lambda it, default: to_dense(np.arange(2), [it], default=default),
    "row": lambda it, default: to_dense([it], default=default),
    "arrow": lambda it, default: to_dense(pa.ListArray.from_arrays([0, 2], it), default=default),
}


@pytest.mark.parametrize("read", READS)
def test_what_one_call_reads_others_may_read_but_not_write(read):
    array = np.array([0, 2])
    write = on_another_thread(lambda: to_dense([[0, 2]], out=array[None]))
    with pytest.raises(TypeError, match="cannot hold"):
        READS[read](array, Default(lambda: 1 / 0))
    write()

    seen = []

    def hook():
        seen.append(to_dense([array]).tolist())
        try:
            write()
        except ValueError as error:
            seen.append(str(error))

    READS[read](array, Default(hook))
    assert seen == [[[0, 2]], "out overlaps an input of this call, or of one that is still running"]


def test_calls_may_write_neighbouring_rows_at_once():
    out = np.zeros((2, 2), int)
    to_dense([Row(on_another_thread(lambda: to_dense([[3, 4]], out=out[1:])))], out=out[:1])
    assert out.tolist() == [[1, 2], [3, 4]]


def test_a_forked_child_may_use_what_its_parents_threads_were_writing():
    out, meeting = np.zeros((1, 2), int), threading.Barrier(2, timeout=60)

    @in_own_process
    def child():
        assert to_dense([[3, 4]], out=out).tolist() == [[3, 4]]

    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(to_dense, [Row(lambda: [meeting.wait(), meeting.wait()])], out=out)
        meeting.wait()
        try:
            child()
        finally:
            meeting.wait()
    assert call.result().tolist() == [[1, 2]]


def nested(rows):
    outer = np.empty(len(rows), object)
    outer[:] = rows
    return outer


@pytest.mark.parametrize(
    ("dtype", "rows"),
    [
        (object, lambda out: [out[0], out[1]]),
        (object, lambda out: out),
        (object, lambda out: [[1, 2], out[0, ::-1]]),
        (object, lambda out: nested([out[1, :1], out[0]])),
        (int, lambda out: [memoryview(out[1]), [1, 2]]),
        (int, lambda out: [[out[1, 1, ...]], [1, 2]]),
    ],
)
def test_an_out_that_overlaps_the_rows_is_refused_untouched(dtype, rows):
    out = np.array([[1, 2], [3, 4]], dtype)
    with pytest.raises(ValueError, match="out overlaps an input"):
        to_dense(rows(out), out=out)
    assert out.tolist() == [[1, 2], [3, 4]]


@in_own_process
def test_what_out_held_is_freed_only_after_the_work():
    splits = np.array([0, 1, 2])

    class Old:
        def __del__(self):
            splits[1] = 2**40

    out = np.array([[Old()], [Old()]])
    assert to_dense(np.array(["a", "b"], object), [splits], out=out).tolist() == [["a"], ["b"]]
    assert splits[1] == 2**40


@in_own_process
def test_an_array_that_is_reshaped_in_mid_call_is_read_as_it_was():
    def reshaped(dtype):
        array = np.arange(4).astype(dtype).reshape(2, 2)
        return array, lambda: setattr(array, "shape", (4,))

    dense, hook = reshaped(int)
    assert from_dense(dense, [Splits([0, 2, 3], hook)]).tolist() == [0, 1, 2]
    for dtype in [int, object]:
        values, hook = reshaped(dtype)
        assert to_dense(values, [Splits([0, 2], hook)]).tolist() == [[[0, 1], [2, 3]]]


@in_own_process
def test_a_subclass_has_no_say_in_how_it_is_copied():
    class Dense(np.ndarray):
        def copy(self, order):
            return np.zeros(9)[::2]

    dense = np.arange(4).reshape(2, 2).T.view(Dense)
    assert from_dense(dense, [[0, 2, 4]]).tolist() == [0, 2, 1, 3]
    assert split(dense, [1, 1])[1].tolist() == [[1, 3]]


@in_own_process
def test_splits_whose_dtype_changes_in_mid_call_are_read_as_they_were():
    outer = np.array([0, 1, 2])
    inner = Splits([0, 1, 3], lambda: setattr(outer, "dtype", np.float64))
    assert to_dense(np.arange(3), [outer, inner]).tolist() == [[[0, 0]], [[1, 2]]]


@in_own_process
def test_splits_are_checked_after_the_default_is_read():
    splits = np.array([0, 1, 2])
    with pytest.raises(ValueError, match="decrease"):
        to_dense(np.arange(2), [splits], default=Default(lambda: splits.put(1, 2**40)))


@in_own_process
def test_a_default_is_converted_once():
    class Fickle:
        dtype = np.dtype(int)
        answers = iter([np.array(7), np.array(7, np.int8)])

        def __array__(self, dtype=None, copy=None):
            return next(self.answers)

    assert to_dense(np.arange(1), [[0, 0, 1]], default=Fickle()).tolist() == [[7], [0]]


@pytest.mark.parametrize(
    ("free", "message"),
    [(lambda it: it.resize(1, refcheck=False), "cannot resize"), (replace_memory, "was replaced")],
    ids=["resize", "setstate"],
)
@pytest.mark.parametrize("freed", ["out", "viewed out", "values", "splits"])
@in_own_process
def test_memory_cannot_be_freed_under_a_call(freed, free, message):
    array = np.zeros((1, LARGE) if "out" in freed else LARGE, int)

    def hook():
        free(array)

    calls = {
        "out": lambda: to_dense([Row(hook)], shape=array.shape, out=array),
        "viewed out": lambda: to_dense([Row(hook)], out=array[:, -2:]),
        "values": lambda: to_dense(array[-2:], [Splits([0, 2], hook)]),
        "splits": lambda: to_dense(np.arange(0), [array[-2:], Splits([0], hook)]),
    }
    with pytest.raises(ValueError, match=message):
        calls[freed]()
    array.resize(2, refcheck=False)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[1].resize(1, refcheck=False),
        lambda rows: setattr(rows[1], "shape", (2, 1)),
        lambda rows: rows[2].clear(),
    ],
)
@in_own_process
def test_a_row_that_changes_in_mid_call_is_named(change):
    rows = [Row(lambda: change(rows)), np.array([3, 4]), [5, 6]]
    with pytest.raises(ValueError, match="row [12] changed during the call"):
        to_dense(rows)


def test_a_result_has_no_bytes_of_earlier_arrays():
    record = np.dtype({"names": ["a"], "formats": ["u1"], "itemsize": 8})
    np.full(16, -1)  # NumPy gives a small block that was just freed to the next array of its size.
    assert to_dense([[]], dtype=record, shape=(1, 16)).tobytes() == bytes(128)


@in_own_process
def test_threads_share_a_pool():
    everyone_is_inside = threading.Barrier(4)

    class Tensor(int):
        @property
        def dtype(self):
            everyone_is_inside.wait(30)
            return "float32"

    pool, samples = TensorPool(8, 1.0, seed=0), [Tensor(number) for number in range(400)]
    with ThreadPoolExecutor(4) as threads:
        returned = list(threads.map(pool.query, samples))
    # The first 8 come straight back, and every later query takes a different sample out.
    older = [old for old, new in zip(returned, samples) if old is not new]
    assert len(older) == len(set(older)) == 392


@in_own_process
def test_a_sample_that_a_pool_frees_may_query_it():
    pool, answers = TensorPool(1, 0.0), []

    class Tensor:
        dtype = "float64"

        def __deepcopy__(self, memo):
            return self

        def __del__(self):
            on_another_thread(lambda: answers.append(pool.query(1.0)))()
            answers.append(pool.query(2.0))

    pool.query(Tensor())
    assert pool.query(3.0) == 3.0 and answers == [1.0, 2.0]


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="it has a GIL anyway")
def test_free_threaded_python_turns_the_gil_on():
    show = "print(sys._is_gil_enabled())"
    script = f"import sys, numpy; {show}; import jagcheck; {show}"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHON_GIL"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert printed.split() == [b"False", b"True"]
