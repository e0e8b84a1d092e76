"""The slices of an earlier call count only for code that is known to be the same."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from numpy_kernels import cumsum

from jagcheck import campaign
from jagcheck._workers.campaign.fingerprint import fingerprint_of
from jagcheck._workers.campaign.program import fingerprint_of_command

ANSWERS = f"""echo '{{"name":"sh","ops":["split_v"]}}'; {sys.executable} -m jagcheck eval -"""
SMALL = {"cases": 4, "slices": 2, "jobs": 1, "folder": "kept"}

# Each kernel depends on BY, which stands for a number, in one way.
KERNELS = """
# It uses jagcheck, as a test does.
import dataclasses, enum, functools, logging, os, threading
import numpy as np
import helpers, near
from helpers import scale

LOCK, LOG, NAMES = threading.Lock(), logging.getLogger("it"), {"a", "b", "c", "d", "e"}
ARRAY = np.zeros(1 << 16)
ARRAY[1000] = BY
near.patched, os.environ["FACTOR"] = BY, "BY"
np.save("weights.npy", [BY])

def locked(x):
    with LOCK:
        LOG.debug("%s", x in NAMES or x in {"f", "g", "h"})
        return x * BY

def wrapping(function):
    return functools.wraps(function)(lambda x: function(x))

@dataclasses.dataclass
class Scaler:
    by: int
    more: list = dataclasses.field(default_factory=list)

    def __call__(self, x):
        return x * self.by

class Base:
    @property
    def by(self):
        return BY

class Derived(Base):
    def method(self, x):
        return x * self.by

class Mode(enum.Enum):
    ONE = BY

def importing(x):
    from package import lazy
    return lazy.scale(x)

class Node:
    pass

RING = {Node() for _ in range(4)}
for node in RING:
    node.ring, node.by = RING, BY

KERNELS = {
    "lock": locked,
    "lambda": lambda x: locked(x),
    "partial": functools.partial(near.times, by=BY),
    "wrapper": wrapping(locked),
    "cached": functools.lru_cache(locked),
    "closure": (lambda by: lambda x: x * by)(BY),
    "default": lambda x, by=BY: x * by,
    "helper in another file": lambda x: scale(x),
    "module that a module imports": lambda x: getattr(helpers, x)(),
    "attribute of a module": lambda x: x * near.patched,
    "import in a function": importing,
    "instance": Scaler(BY),
    "inherited property": Derived().method,
    "enum": lambda x: x * Mode.ONE.value,
    "array": lambda x: x * ARRAY.sum(),
    "set in a circle": lambda x: len(RING),
    "environment": lambda x: x * int(os.environ["FACTOR"]),
    "file": lambda x: x * np.load("weights.npy"),
}
"""

TORCH_KERNELS = """
# It uses jagcheck, as a test does.
import torch, triton
import triton.language as tl

TENSOR, FACTOR = torch.full((2, 3), BY, dtype=torch.bfloat16).T, tl.constexpr(BY)
LINEAR = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.constant_(LINEAR.weight, BY)

@triton.jit
def inner(x):
    return x * FACTOR

@triton.jit
def outer(x):
    tl.store(x, inner(tl.load(x)))

@triton.jit
def blocked(x, BLOCK: tl.constexpr):
    tl.store(x, BLOCK)

tuned = triton.autotune([triton.Config({"BLOCK": BY})], key=[])(blocked)

class Function(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x)
    backward = staticmethod(lambda ctx, upstream: upstream * BY)

@torch.library.custom_op("resuming::copy", mutates_args=())
def copy(x: torch.Tensor) -> torch.Tensor:
    return x.clone()

copy.register_autograd(lambda ctx, upstream: upstream * BY)

KERNELS = {
    "tensor": lambda x: x * TENSOR,
    "module": LINEAR,
    "triton": lambda x: outer[(1,)](x),
    "autotuned": lambda x: tuned[(1,)](x),
    "backward": lambda x: Function.apply(x),
    "custom op": lambda x: torch.ops.resuming.copy(x),
    "compiled": torch.compile(lambda x: x * BY),
}
"""

PRINTING = """
import json
from jagcheck._workers.campaign.fingerprint import fingerprint_of
print(json.dumps({name: fingerprint_of(it) for name, it in KERNELS.items()}))
"""


def fingerprints(kernels, by, hash_seed):
    texts = {
        "program.py": "\n" * hash_seed + kernels + PRINTING,
        "near.py": "def times(x, by):\n    return x * by\n",
        "helpers.py": "def scale(x):\n    import far\n    return far.scale(x)\n",
        "far.py": "def scale(x):\n    return x * BY\n",
        "package/__init__.py": "",
        "package/lazy.py": "from .deep import scale\n",
        "package/deep.py": "def scale(x):\n    return x * BY\n",
    }
    write({name: text.replace("BY", str(by)) for name, text in texts.items()})
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
    return json.loads(
        subprocess.check_output([sys.executable, "-B", "program.py"], env=environment)
    )


def write(texts):
    for name, text in texts.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(textwrap.dedent(text))
        Path(name).chmod(0o755)


@pytest.mark.parametrize("kernels", [KERNELS, TORCH_KERNELS], ids=["numpy", "torch"])
def test_a_fingerprint_changes_with_the_kernel_and_not_with_the_process(kernels):
    if kernels is TORCH_KERNELS:
        pytest.importorskip("triton")
    first, again, changed = (fingerprints(kernels, *it) for it in [(1, 1), (1, 2), (2, 1)])
    assert first == again and [doubt for _, doubt in first.values() if doubt] == []
    assert [name for name in first if first[name] == changed[name]] == []


def test_a_kernel_behind_a_lambda_and_a_lock_resumes_until_it_changes(monkeypatch):
    source = Path(sys.modules[cumsum.__module__].__file__).read_text()
    write({"hidden.py": source})
    monkeypatch.syspath_prepend(Path.cwd())
    hidden, lock = __import__("hidden"), __import__("threading").Lock()

    def run():
        kernel = lambda values, offsets: lock and hidden.cumsum(values, offsets)
        return campaign(kernel, "row_cumsum", **SMALL)

    assert run().status == 0 and "2 of 2 slices were kept" in str(run())
    write({"hidden.py": source.replace("float64", "float16")})
    with pytest.raises(ValueError, match="differs in the kernel's source"):
        run()


def test_where_sameness_cannot_be_known_every_slice_runs_again():
    def run(factor):
        factors = (factor for _ in iter(int, 1))
        kernel = lambda values, offsets: cumsum(values, offsets) * next(factors)
        return campaign(kernel, "row_cumsum", **SMALL)

    assert run(1).status == 0
    result = run(2)
    assert result.status == 1 and "No slice was kept" in str(result) and "generator" in str(result)


def test_an_object_that_raises_when_it_is_read_is_a_doubt():
    class Touchy(dict):
        def items(self):
            raise RuntimeError("not now")

    assert "not now" in fingerprint_of(Touchy()).doubt


def test_a_damaged_slice_runs_again():
    def run(folder, seed=0):
        return campaign(cumsum, "row_cumsum", cases=14, slices=7, jobs=1, folder=folder, seed=seed)

    whole, _ = run("kept"), run("other", seed=1)
    slices = [None, *sorted(Path("kept/slices").glob("*.json"))]
    slices[1].write_bytes(b"")
    slices[2].write_bytes(slices[2].read_bytes()[:-20])
    slices[3].write_bytes(b"\xff\x00garbage")
    shutil.copy(slices[7], slices[4])
    shutil.copy("other/slices/5.json", slices[5])
    slices[6].write_text(slices[6].read_text().replace('"cases": 2', '"cases": 3'))
    assert str(run("kept")) == f"1 of 7 slices were kept from an earlier call.\n{whole}"


def test_a_command_resumes_until_its_program_changes_and_keeps_its_secret():
    write({"program": f"#!/bin/sh\n{ANSWERS}\n"})
    keywords = {"command": "API_KEY=swordfish ./program", "small": True, **SMALL}
    assert campaign(**keywords).status == 0
    assert "swordfish" not in Path("kept/campaign.json").read_text()
    Path("kept/slices/stray.json").write_text("{")
    assert "2 of 2 slices were kept" in str(campaign(**keywords))
    write({"program": "#!/bin/sh\nexit 1\n"})
    with pytest.raises(ValueError, match="differs in the command's files"):
        campaign(**keywords)


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("PATH=$PWD/bin:$PATH tool", "bin/tool"),
        ("cd bin && exec ./tool 2>>../log", "bin/tool"),
        ("env X=1 sh -c 'bin/tool --fast' > log", "bin/tool"),
        ("bin/tool --weights=data", "data"),
        ("LD_PRELOAD=./data bin/tool", "data"),
        ("bin/tool < data", "data"),
        ("bin/tool-$JAGCHECK_JOB", "bin/tool-0"),
        ("./wrapper", "bin/tool"),
        (f"{sys.executable} main.py", "helper.py"),
        (f"{sys.executable} -m main", "helper.py"),
    ],
)
def test_the_files_of_a_command(command, file, monkeypatch):
    monkeypatch.setenv("PWD", os.getcwd())
    write(dict.fromkeys(["bin/tool", "bin/tool-0", "data", "helper.py", "log"], ""))
    write({"wrapper": '#!/bin/sh\nexec "$(dirname "$0")/bin/tool"', "main.py": "import helper"})
    first = fingerprint_of_command(command)
    write({"log": "more"})
    assert fingerprint_of_command(command) == first and first.doubt is None
    write({file: "changed"})
    assert fingerprint_of_command(command) != first


def test_a_program_that_is_only_on_the_workers_is_a_doubt():
    assert fingerprint_of_command("./absent").doubt


def test_a_folder_with_no_digests_is_refused():
    campaign(cumsum, "row_cumsum", **SMALL)
    manifest = Path("kept/campaign.json")
    kept = json.loads(manifest.read_text())
    earlier = {name: kept[name] for name in ("version of jagcheck", "slices")}
    manifest.write_text(json.dumps({**earlier, "cases": 4, "the kernel's source": [None, None]}))
    with pytest.raises(
        ValueError, match="differs in build of jagcheck; give this one a new folder"
    ):
        campaign(cumsum, "row_cumsum", **SMALL)
