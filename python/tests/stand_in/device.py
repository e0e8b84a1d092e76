"""Tensors in the stand-in driver's memory, which the CPU can also read."""

import ctypes
from ctypes import byref, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p, py_object

import ml_dtypes
import numpy as np

driver = ctypes.CDLL("libcuda.so")
for counter in ["waits", "unordered_uses", "calls_without_context", "bytes_in_use"]:
    getattr(driver, f"stand_in_{counter}").restype = c_uint64

new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_content = ctypes.PYFUNCTYPE(c_void_p, py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
NAME = b"dltensor"
CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}


class Managed(ctypes.Structure):
    _fields_ = (
        *[("data", c_uint64), ("device", c_int32 * 2), ("rank", c_int32)],
        *[("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
        *[("shape", ctypes.POINTER(c_int64)), ("strides", ctypes.POINTER(c_int64))],
        *[("byte_offset", c_uint64), ("context", c_void_p), ("deleter", c_void_p)],
    )


def current_context():
    context = c_void_p()
    driver.cuCtxGetCurrent(byref(context))
    return context.value


def enter_context(ordinal=0):
    context = c_void_p()
    driver.cuDevicePrimaryCtxRetain(byref(context), ordinal)
    driver.cuCtxSetCurrent(context)


def new_stream():
    stream = c_void_p()
    assert driver.cuStreamCreate(byref(stream), 1) == 0
    return stream.value


class OnDevice:
    """An array that was written on `stream`, and is exported through DLPack."""

    kind = 2

    def __init__(self, array, stream=None, ordinal=0, strides=None):
        array = np.array(array, order="C")
        self.shape, self.dtype, self.size = array.shape, array.dtype, c_uint64(array.nbytes)
        self.stream, self.ordinal, self.address = c_void_p(stream), ordinal, c_uint64()
        assert self.allocate(byref(self.address), c_uint64(array.nbytes + 1)) == 0
        source = c_void_p(array.ctypes.data)
        assert driver.cuMemcpyHtoDAsync_v2(self.address, source, self.size, self.stream) == 0
        self.managed = Managed(
            *(self.address.value, (self.kind, ordinal), array.ndim),
            *(CODES[array.dtype.name.rstrip("0123456789")], 8 * array.itemsize, 1),
            (c_int64 * array.ndim)(*array.shape),
            strides and (c_int64 * array.ndim)(*strides),
        )

    def allocate(self, address, size):
        return driver.cuMemAllocAsync(address, size, self.stream)

    def __dlpack_device__(self):
        return self.kind, self.ordinal

    def __dlpack__(self, stream):
        event = c_void_p()
        driver.cuEventCreate(byref(event), 0)
        driver.cuEventRecord(event, self.stream)
        driver.cuStreamWaitEvent(c_void_p(None if stream == 1 else stream), event, 0)
        return self.capsule()

    def capsule(self):
        return new_capsule(ctypes.addressof(self.managed), NAME, None)


class InManagedMemory(OnDevice):
    """DLPack sets its `device_id` to 0, whichever device was current when it was allocated."""

    kind = 13

    def allocate(self, address, size):
        return driver.cuMemAllocManaged(address, size, 1)


def download(capsule, stream=None, ordinal=0):
    """The driver refuses this unless the stream is ordered after the writes."""
    tensor = Managed.from_address(capsule_content(capsule, NAME))
    assert list(tensor.device) == [2, ordinal]
    name = next(name for name, code in CODES.items() if code == tensor.code)
    name += "" if name == "bool" else str(tensor.bits)
    array = np.empty(tensor.shape[: tensor.rank], getattr(ml_dtypes, name, name))
    arguments = c_void_p(array.ctypes.data), c_uint64(tensor.data), c_uint64(array.nbytes)
    assert driver.cuMemcpyDtoHAsync_v2(*arguments, c_void_p(stream)) == 0
    return array
