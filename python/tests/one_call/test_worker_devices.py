"""What workers need of a device and of the coordinator's settings, with NumPy as a stand-in."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy_kernels import cumsum

from jagcheck import campaign
from jagcheck._workers.campaign import dispatch
from jagcheck.testing import check
from jagcheck.testing._frameworks.numpy import NumPy

# Each new interpreter loads it as it starts.
STAND_IN = """
import json, os
from jagcheck.testing._frameworks.numpy import NumPy

state = {"tf32": False}
first_environment = os.environ.get("PREALLOCATE")

def start(self, device, start=NumPy.__init__):
    start(self, None)
    self.device, self.is_on_device = device, device is not None

def require_device(self):
    state["device"] = self.device
    with open("required", "a") as file:
        print(json.dumps([os.getpid(), self.device]), file=file)

MEMBERS = {
    "__init__": start,
    "require_device": require_device,
    "settings": lambda self: {"tf32": state["tf32"]},
    "adopt": lambda self, settings: state.update(settings),
    "environment": lambda self: {"PREALLOCATE": "false"},
}
"""
KERNEL = """
import numpy_kernels, stand_in

def kernel(values, offsets):
    assert stand_in.state["tf32"] and "device" in stand_in.state
    assert stand_in.first_environment == "false"
    return numpy_kernels.cumsum(values, offsets)
"""
PATCH = "import stand_in\nfor it in stand_in.MEMBERS.items():\n    setattr(stand_in.NumPy, *it)\n"


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    for name, text in {"stand_in": STAND_IN, "picky": KERNEL, "sitecustomize": PATCH}.items():
        Path(f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    module = __import__("stand_in")
    monkeypatch.setattr(module, "state", {"tf32": True})
    for name, member in module.MEMBERS.items():
        monkeypatch.setattr(NumPy, name, member)
    return module


@pytest.mark.parametrize("keywords", [{"isolate": True}, {"jobs": 2}])
def test_a_spawned_worker_has_the_settings_and_requires_the_device(stand_in, monkeypatch, keywords):
    monkeypatch.setattr(NumPy, "can_fork", False)
    assert check(__import__("picky").kernel, "row_cumsum", cases=4, **keywords).cases == 4


def test_a_spawned_pool_has_the_settings_and_the_environment(stand_in, monkeypatch):
    monkeypatch.setattr(NumPy, "can_fork", False)
    result = campaign(__import__("picky").kernel, "row_cumsum", cases=4, folder="kept")
    assert result.status == 0 and "PREALLOCATE" not in os.environ, result


@pytest.mark.parametrize(("device", "count"), [("gpu", 1), (["gpu:0", "gpu:1"], 2), (None, 4)])
def test_the_pool_has_a_worker_for_each_device_and_the_coordinator_needs_none(
    stand_in, monkeypatch, device, count
):
    monkeypatch.setattr(dispatch, "_cores", lambda: 4)
    result = campaign(cumsum, "row_cumsum", device=device, cases=6, slices=6, folder="kept")
    pids, devices = zip(*map(json.loads, Path("required").read_text().splitlines()))
    assert (result.status, len(set(pids))) == (0, count) and os.getpid() not in pids
    assert set(devices) <= set(device if isinstance(device, list) else [device])


def test_another_executor_has_the_settings_only_for_a_slice(stand_in):
    def kernel(values, offsets):
        assert stand_in.state["tf32"] and os.environ["PREALLOCATE"] == "false"
        return cumsum(values, offsets)

    with ThreadPoolExecutor(1, initializer=lambda: stand_in.state.update(tf32=False)) as executor:
        result = campaign(kernel, "row_cumsum", cases=4, folder="kept", executor=executor)
    assert result.status == 0 and not stand_in.state["tf32"] and "PREALLOCATE" not in os.environ


def test_slices_do_not_count_under_other_settings(stand_in):
    campaign(cumsum, "row_cumsum", cases=4, folder="kept")
    stand_in.state["tf32"] = False
    with pytest.raises(ValueError, match="differs in the framework's settings"):
        campaign(cumsum, "row_cumsum", cases=4, folder="kept")
