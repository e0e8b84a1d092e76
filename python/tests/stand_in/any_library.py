"""CUDA tensors of a library that jagcheck knows only through DLPack."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from device import (
    InManagedMemory,
    OnDevice,
    current_context,
    download,
    driver,
    enter_context,
    new_stream,
)

import jagcheck

SPLITS = np.array([0, 3, 3, 4, 9])
DTYPES = ["bool", "int8", "uint16", "int64", ml_dtypes.bfloat16, "float32", "complex128"]


def gpu(array):
    return OnDevice(array, new_stream())


def numbers(dtype="float32", inner=(2,)):
    return (np.arange(9 * np.prod(inner, dtype=int)) % 7).astype(dtype).reshape(9, *inner)


def assert_same(result, expected):
    actual = download(result.__dlpack__(stream=(stream := new_stream())), stream)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"default": 1, "pad_side": "left", "cut_side": "left", "max_width": 4},
        {"default": [0, 1], "width_multiple": 4, "ragged_rank": 1},
        {"shape": (6, 2, 2)},
        {"shape": (0, None, None)},
    ],
)
def test_padding_with_its_mask_and_lengths(dtype, options):
    values, options = numbers(dtype), options | {"return_mask": True, "return_lengths": True}
    results = jagcheck.to_dense(gpu(values), [gpu(SPLITS)], **options)
    for parts in zip(results, jagcheck.to_dense(values, [SPLITS], **options), strict=True):
        assert_same(*parts)


@pytest.mark.parametrize("place", [gpu, np.asarray, list, lambda it: gpu(np.int32(it))])
def test_splits_may_be_on_either_side(place):
    values, splits = numbers(), [[0, 1, 4], SPLITS]
    dense = jagcheck.to_dense(gpu(values), map(place, splits))
    assert_same(dense, jagcheck.to_dense(values, splits))
    assert_same(jagcheck.from_dense(dense, map(place, splits)), values)


def test_out_is_filled_and_returned():
    out = gpu(np.full((4, 5, 2), 9, "float32"))
    assert jagcheck.to_dense(gpu(numbers()), [SPLITS], out=out) is out
    assert_same(out, jagcheck.to_dense(numbers(), [SPLITS]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_split(dtype):
    pieces = jagcheck.split(gpu(numbers(dtype, (5,))), [1, -1, 0], -1)
    for pair in zip(pieces, np.split(numbers(dtype, (5,)), [1, 5], -1), strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_add(dtype):
    values, splits = numbers(dtype), gpu(SPLITS)
    total, levels = jagcheck.add([(gpu(values), [splits]), (gpu(values), [SPLITS])])
    assert_same(total, values + values)
    assert levels == [splits]


@pytest.mark.parametrize("dtype", ["int64", "float16", ml_dtypes.bfloat16, "float64"])
def test_arithmetic(dtype):
    values = numbers(dtype)
    for reduction in ["sum", "max"]:
        expected = jagcheck.row_reduce(values, SPLITS, reduction)
        assert_same(jagcheck.row_reduce(gpu(values), gpu(SPLITS), reduction), expected)
    assert_same(jagcheck.row_cumsum(gpu(values), SPLITS), jagcheck.row_cumsum(values, SPLITS))


def test_narrow_sums_are_widened_by_the_library_or_refused():
    class Converts(OnDevice):
        def astype(self, dtype):
            return gpu(download(self.capsule()).astype(dtype))

    values = np.uint8([200, 200])
    assert_same(jagcheck.row_reduce(Converts(values), [0, 2], "sum"), np.uint64([400]))
    assert_same(jagcheck.row_cumsum(Converts(values > 0), [0, 2]), np.int64([1, 2]))
    assert_same(jagcheck.row_reduce(gpu(values), [0, 2], "max"), values[:1])
    with pytest.raises(TypeError, match="have dtype uint64, so convert them"):
        jagcheck.row_cumsum(gpu(values), [0, 2])


def test_the_inverse_refuses_rows_that_were_cut():
    dense, splits = gpu([[1, 2]]), [gpu([0, 3])]
    with pytest.raises(ValueError, match="size 2 on axis 1, but the splits have a row of 3"):
        jagcheck.from_dense(dense, splits)
    assert_same(jagcheck.from_dense(dense, splits, cut_side="right"), np.array([1, 2, 0]))


def test_softmax():
    shares = jagcheck.row_softmax(gpu([900.0, 900.0, -5.0]), [0, 2, 3])
    assert_same(shares, np.array([0.5, 0.5, 1.0]))


def test_a_result_is_of_the_librarys_own_class():
    class Namespace:
        from_dlpack = staticmethod(lambda it: ("adopted", it))

    class OfALibrary(OnDevice):
        def __array_namespace__(self):
            return Namespace

    word, result = jagcheck.row_cumsum(OfALibrary([1, 2]), [0, 2])
    assert (word, result.shape, result.dtype) == ("adopted", (2,), np.int64)


def test_only_a_tensor_that_numpy_cannot_convert_stays_on_the_gpu():
    class Copies(OnDevice):
        def __array__(self, dtype=None, copy=None):
            return download(self.capsule())

    class Refuses(OnDevice):
        def __array__(self, dtype=None, copy=None):
            raise TypeError("call .get()")

    assert jagcheck.to_dense(Copies([1, 2]), [[0, 2]]).tolist() == [[1, 2]]
    assert_same(jagcheck.to_dense(Refuses([1, 2]), [[0, 2]]), np.array([[1, 2]]))


def test_a_result_is_freed_with_its_last_holder():
    values = gpu(numbers())
    before = driver.stand_in_bytes_in_use()
    capsule = jagcheck.row_cumsum(values, SPLITS).__dlpack__()
    assert driver.stand_in_bytes_in_use() == before + numbers().nbytes
    download(capsule, new_stream())
    del capsule
    assert driver.stand_in_bytes_in_use() == before


def test_a_thread_keeps_its_own_context():
    class Ready(OnDevice):
        def __dlpack__(self, stream):
            return self.capsule()

    def call(values):
        jagcheck.row_cumsum(values, [0, 2])
        return current_context()

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(call, Ready([1, 2])).result() is None


@pytest.mark.parametrize("kinds", [(InManagedMemory, OnDevice), (OnDevice, InManagedMemory)])
@pytest.mark.parametrize("values", [[1, 2], []])
def test_managed_memory_goes_with_the_second_device(kinds, values):
    enter_context(1)
    tensors = [
        kind(np.int64(data), ordinal=int(kind is OnDevice))
        for kind, data in zip(kinds, [values, [0, len(values)]])
    ]
    sums = jagcheck.row_reduce(*tensors, "sum")
    assert download(sums.__dlpack__(), ordinal=1).tolist() == [sum(values)]


def test_the_number_that_comes_with_managed_memory_is_ignored():
    sums = jagcheck.row_cumsum(InManagedMemory([1, 2], ordinal=7), [0, 2])
    assert_same(sums, np.array([1, 3]))


@pytest.mark.parametrize("kind", [3, 11], ids=["kDLCUDAHost", "kDLROCMHost"])
def test_pinned_memory_is_cpu_memory(kind):
    class Pinned(OnDevice):
        def __dlpack__(self):
            return self.capsule()

    Pinned.kind = kind
    assert jagcheck.to_dense(Pinned([1, 2]), [[0, 2]]).tolist() == [[1, 2]]


def pad(values=None, splits=SPLITS, **options):
    return jagcheck.to_dense(values or gpu(numbers()), [splits], **options)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: pad(splits=gpu([0, 5, 4, 9])), ValueError, "decrease at index 2"),
        (lambda: pad(splits=gpu([0, 8])), ValueError, "8"),
        (lambda: pad(splits=gpu([0.0, 9.0])), TypeError, "must be int32 or int64 of rank 1"),
        (lambda: pad(splits=OnDevice(SPLITS, ordinal=1)), ValueError, "must be on CUDA device 0"),
        (lambda: pad(OnDevice(numbers(), ordinal=2)), RuntimeError, "INVALID_DEVICE"),
        (lambda: pad(OnDevice(numbers(), strides=(1, 9))), ValueError, "C-contiguous"),
        (lambda: pad(dtype="float64"), TypeError, "convert float32 values to float64 first"),
        (lambda: pad(gpu(numbers("int8")), default=300), ValueError, "int8 cannot hold"),
        (lambda: pad(ragged_rank=2), ValueError, "ragged_rank must be 1"),
        (lambda: pad(shape=(4, 1 << 40, 2)), ValueError, "limit"),
        (lambda: pad(out=np.zeros((4, 5, 2), "float32")), TypeError, "out must be a tensor on"),
        (lambda: pad(out=gpu(np.zeros((4, 5, 2)))), TypeError, "out has dtype float64"),
        (lambda: pad(out=gpu(np.zeros((5, 4, 2), "float32"))), ValueError, "out has shape"),
        (lambda: pad((same := gpu(numbers())), out=same), ValueError, "overlaps an input"),
        (lambda: jagcheck.to_dense(gpu(numbers())), TypeError, "flat values and their splits"),
        (lambda: jagcheck.to_dense(numbers(), [gpu(SPLITS)]), TypeError, "CPU memory"),
        (lambda: jagcheck.add([(gpu([1]), []), ([1], [])]), TypeError, "values must be a tensor"),
        (lambda: jagcheck.add([(gpu([1]), []), (gpu([1.0]), [])]), TypeError, "input 1 has dtype"),
        (lambda: jagcheck.add([(gpu([True]), [])]), TypeError, "bool"),
        (lambda: jagcheck.row_softmax(gpu([1]), [0, 1]), TypeError, "int64"),
        (lambda: jagcheck.row_reduce(gpu(1.0), [0, 1], "sum"), ValueError, "rank"),
        (lambda: jagcheck.row_contract(*[gpu(numbers())] * 2, SPLITS), TypeError, "no CUDA kernel"),
    ],
)
def test_bad_input_is_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
