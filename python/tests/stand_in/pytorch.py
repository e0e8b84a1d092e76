"""The path for PyTorch's CUDA tensors. PyTorch cannot use the stand-in, so its side is mimicked."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from device import OnDevice, download, driver, new_stream
from torch.utils.dlpack import to_dlpack

import jagcheck
from jagcheck._containers import torch as glue


class Mimic(torch.Tensor):
    """A tensor that says it is on a GPU. `twin` holds what the kernels read and write."""

    is_cuda, device = True, torch.device("cuda", 0)


@pytest.fixture
def stream():
    return new_stream()


@pytest.fixture
def cuda(monkeypatch, stream):
    def to_cuda(data, dtype=None):
        tensor = torch.as_tensor(data, dtype=dtype).as_subclass(Mimic)
        tensor.twin = OnDevice(tensor.numpy(), stream)
        return tensor

    def empty(shape, dtype, device):
        assert device == Mimic.device
        return to_cuda(np.ones(shape), dtype)

    monkeypatch.setattr(torch, "empty", empty)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=stream))
    monkeypatch.setattr(
        glue, "to_dlpack", lambda it: it.twin.capsule() if it.is_cuda else to_dlpack(it)
    )
    return to_cuda


def test_the_work_is_queued_on_the_current_stream_into_pytorchs_tensors(cuda, stream):
    values, splits = cuda([1, 2, 3], torch.int16), cuda([0, 2, 3])
    jagcheck.split(values, [3])
    waits = driver.stand_in_waits()
    dense, mask, lengths = jagcheck.to_dense(
        values, [splits], default=-1, return_mask=True, return_lengths=True
    )
    # The one wait is for the verdict on the splits. On another stream, the driver would refuse.
    assert driver.stand_in_waits() == waits + 1
    assert [it.dtype for it in (dense, mask, lengths)] == [torch.int16, torch.bool, torch.int64]
    assert [download(it.twin.capsule(), stream).tolist() for it in (dense, mask, lengths)] == [
        [[1, 2], [3, -1]],
        [[True, True], [True, False]],
        [2, 1],
    ]


def test_offsets_may_stay_on_the_cpu(cuda, stream):
    sums = jagcheck.row_reduce(cuda([1.0, 2.0, 4.0]), torch.tensor([0, 2, 3]), "sum")
    assert download(sums.twin.capsule(), stream).tolist() == [3, 4]


def test_a_gradient_is_not_lost_silently(cuda):
    with pytest.raises(ValueError, match="requires grad"):
        jagcheck.row_softmax(cuda([1.0]).requires_grad_(), [0, 1])
