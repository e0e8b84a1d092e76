"""A script has what the kernel read, and nothing else of the user's."""

import dataclasses
import enum
import functools
import logging
import os
import re
import shutil
import sys
import threading
from collections import OrderedDict, defaultdict, deque
from pathlib import Path
from types import MappingProxyType, SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from numpy_kernels import cumsum

from jagcheck.testing import Nonconformance, check
from jagcheck.testing._frameworks.numpy import NumPy

# Neither its name nor its look gives it away.
PRIVATE, PIN = "swordfish", 918273645
BIG = np.ones(1 << 20)
CONFIG = {"by": 2, "login": PRIVATE, "pin": PIN, "table": BIG, PRIVATE: 1}
NESTED = {"kernel": {"by": 2, "pin": PIN}, "hub": [PRIVATE]}
LIST = [PRIVATE, 2, PIN]
NAMESPACE = SimpleNamespace(**CONFIG)
ORDERED, DEFAULTING, FROZEN = (
    OrderedDict(CONFIG),
    defaultdict(int, CONFIG),
    MappingProxyType(CONFIG),
)
LOCK, LOG = threading.Lock(), logging.getLogger("kernels")
WEIGHTS, MODE, MODES = np.array([[1.0, 2.0], [3.0, 4.0]]).T, "twice over", {"twice over", "thrice"}
FACTORS = {"float32": 2, "float16": 2}
GENERATOR, PATTERN = np.random.default_rng(1), re.compile("twi.e")


@dataclasses.dataclass(frozen=True, slots=True)
class Settings:
    by: int
    login: str = "swordfish"
    more: dict = dataclasses.field(default_factory=lambda: {"pin": 918273645})


class Pair(NamedTuple):
    by: int
    login: str = "swordfish"


class Choice(enum.Enum):
    TWICE = 2
    LOGIN = "swordfish"


class Base:
    """Its password is swordfish."""

    LOGIN, PIN = "swordfish", 918273645
    account = PIN
    one = 1

    def factor(self):
        return self.one

    def upload(self):
        return "swordfish", BIG


class Model(Base):
    def __init__(self, login="swordfish"):
        self.config, self.login, self.pin, self.me, self.__by = CONFIG, login, PIN, self, 2

    @property
    def by(self):
        return self.__by

    def factor(self):
        return super().factor() * self.by

    def __call__(self, values):
        return values * self.factor()

    def from_config(self, values, login=PRIVATE):
        return values * self.config["by"]


class Attributes(dict):
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]


class Methods:
    def twice(self, values):
        return values * 2

    def upload(self):
        return "swordfish", 918273645


class Opaque:
    def __new__(cls, *_):
        return super().__new__(cls)

    def __reduce__(self):
        return Opaque, (PRIVATE,)


SETTINGS, PAIR, MODEL, ATTRIBUTES = Settings(2), Pair(2), Model(), Attributes(CONFIG)
QUEUE, OPAQUE = deque([PRIVATE]), Opaque()


def by_of(config, **rest):
    return config["by"]


def scale(values, by, login=None, **rest):
    return values * by


def aliased(values):
    section = NESTED["kernel"]
    return values * section.get("by", 1)


def with_other_branches(values):
    if values.size < 0:
        print(PRIVATE, PIN, BIG, MODEL.upload())
    try:
        for _ in range(1):
            if values.size >= 0 and len(values.shape) > 0:
                return values * len(MODE.split())
    except ValueError:
        print(CONFIG)
    assert values is None, PRIVATE
    return PIN


def enclosing(config):
    calls = 0

    def kernel(values):
        nonlocal calls
        calls += 1
        return values * config["by"]

    return kernel


def with_lock_and_log(values):
    with LOCK:
        LOG.debug("called")
        return values * 2


def passed_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@passed_on
def decorated(values, config=CONFIG, login=PRIVATE):
    return values * config["by"]


UNREAD = {
    "dict": lambda values: values * CONFIG["by"],
    "nested dict, by another name": aliased,
    "list": lambda values: values * LIST[1],
    "other mappings": lambda values: values * (ORDERED["by"] + DEFAULTING["by"] - FROZEN["by"]),
    "namespace": lambda values: values * NAMESPACE.by,
    "dict with attributes": lambda values: values * ATTRIBUTES.by,
    "dataclass": lambda values: values * SETTINGS.by,
    "named tuple": lambda values: values * PAIR.by,
    "enum": lambda values: values * Choice.TWICE.value,
    "instance": MODEL,
    "bound method": MODEL.from_config,
    "a method whose name is computed": lambda values: getattr(Methods(), "TWICE".lower())(values),
    "closure": enclosing(CONFIG),
    "partial": functools.partial(scale, by=2, login=PRIVATE, pin=PIN),
    "default": lambda values, login="swordfish", pin=PIN, by=2: values * by,
    "decorated": decorated,
    "helper": lambda values: values * by_of(CONFIG, login=PRIVATE),
    "keywords of a helper": lambda values: scale(values, **NESTED["kernel"]),
    "branches that did not run": with_other_branches,
    "a dict or its default": lambda values, config=None: values * (config or CONFIG)["by"],
    "objects that are only there": lambda values: values * (2 if OPAQUE is not QUEUE else PRIVATE),
}
ORDINARY = {
    "dict": UNREAD["dict"],
    "instance": MODEL,
    "weights": lambda values: values * WEIGHTS[1, 0].astype(values.dtype),
    "a key that depends on the case": lambda values: values * FACTORS[values.dtype.name],
    "strings": lambda values: values * (MODE in MODES) * len(PATTERN.findall("twice twice")),
    "lock and log": with_lock_and_log,
    "random numbers": lambda values: values * int(GENERATOR.integers(2, 3)),
}


def script_of(kernel, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, "row_cumsum", cases=5, **keywords)
    assert caught.value.report.failure.script, str(caught.value)
    return caught.value.report.failure.script


def require_private(script):
    text = script.read_text()
    assert PRIVATE not in text and str(PIN) not in text and len(text) < 10_000, text


@pytest.fixture
def require_fault(run_script):
    def require(script):
        stderr = run_script(script).stderr
        assert "AssertionError: the cell is 2.0" in stderr, stderr + script.read_text()

    return require


@pytest.fixture
def require_gap(run_script):
    def require(script, what):
        result = run_script(script)
        assert result.returncode == 2 and f"Fill in {what}" in result.stderr, result.stderr
        assert "Traceback" not in result.stderr and "GAP(" in script.read_text()

    return require


@pytest.mark.parametrize("kind", UNREAD)
def test_what_the_kernel_did_not_read_is_not_copied(kind, require_fault):
    script = script_of(UNREAD[kind])
    require_private(script)
    require_fault(script)


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_kernel_has_no_gap(kind, require_fault):
    script = script_of(ORDINARY[kind])
    assert "GAP" not in script.read_text()
    require_fault(script)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="instructions have no columns")
def test_a_branch_within_a_line_is_known_to_have_run_or_not(require_fault):
    script = script_of(lambda values: values * (len(MODE.split()) if values.size else PIN))
    require_private(script)
    require_fault(script)


def test_an_object_that_a_library_is_given_keeps_its_strings(require_fault):
    config = {"by": 2, "login": PRIVATE, "table": BIG, "queue": QUEUE}
    script = script_of(lambda values: values * dict(config)["by"])
    require_private(script)
    require_fault(script)


def test_with_no_fork_to_ask_a_string_in_a_branch_is_left_out(monkeypatch, require_fault):
    def kernel(values):
        if values.size < 0:
            print(PRIVATE, BIG, QUEUE)
        for _ in range(1):
            values = values * CONFIG["by"]
        return values

    monkeypatch.setattr(NumPy, "can_fork", False)
    script = script_of(kernel)
    require_private(script)
    require_fault(script)


def swallowing(values):
    try:
        return values * int(BIG[0] + 1)
    except BaseException:  # noqa: BLE001
        return values * 2


def test_a_large_array_is_a_gap_that_says_what_to_fill_in(require_gap, require_fault):
    script = script_of(swallowing)
    require_private(script)
    require_gap(script, "BIG, a float64 array of shape (1048576,)")
    script.write_text(re.sub(r"= GAP\(.*", "= [1]", script.read_text()))
    require_fault(script)


def test_a_view_does_not_bring_the_rest_of_its_array(require_fault):
    view = np.array([2, PIN])[:1]
    script = script_of(lambda values: values * int(view[0]))
    require_private(script)
    require_fault(script)


def test_a_large_array_of_a_module_is_imported(tmp_path, monkeypatch, require_fault):
    (tmp_path / "tables.py").write_text("import numpy as np\nTWOS = np.full(1 << 20, 2)\n")
    monkeypatch.syspath_prepend(tmp_path)
    twos = __import__("tables").TWOS
    require_fault(script_of(lambda values: values * int(twos[0])))


@pytest.mark.parametrize(
    ("kernel", "what"),
    [
        (lambda values: values * (len(QUEUE) + 1), "QUEUE"),
        (lambda values, secret=PRIVATE: values * FACTORS.get(secret, 2), "secret"),
        (lambda values, token=PRIVATE: values * (len(token) - 7), "token"),
    ],
)
def test_what_may_be_a_secret_is_a_gap_even_if_it_is_read(kernel, what, require_gap):
    script = script_of(kernel)
    require_private(script)
    require_gap(script, what)


def test_a_value_of_the_environment_is_read_from_it_again(monkeypatch, require_fault, require_gap):
    monkeypatch.setenv("LOGIN", PRIVATE)
    environment, login = os.environ, os.environ["LOGIN"]
    script = script_of(lambda values: values * (len(login) - 7 + ("absent" in environment)))
    require_private(script)
    require_fault(script)
    monkeypatch.delenv("LOGIN")
    require_gap(script, "login")


def test_a_script_has_no_absolute_path_and_moves_with_its_project(
    tmp_path, monkeypatch, run_script
):
    project = tmp_path / "project"
    project.mkdir()
    (project / "two").write_text("2")
    (project / "reading.py").write_text("def read(path):\n    return int(open(path).read())\n")
    (project / "lazily.py").write_text("")
    (project / "its_test.py").write_text(
        "# It uses jagcheck.\n"
        "from pathlib import Path\n"
        "from reading import read\n"
        f"PATH, TEXT = Path({str(project)!r}), {str(project / 'two')!r}\n"
        "def kernel(values):\n"
        "    import lazily\n"
        f"    total = read(PATH / 'two') + read(TEXT) + read({str(project / 'two')!r})\n"
        "    raise ValueError(f'{total} in {TEXT}')\n"
    )
    monkeypatch.syspath_prepend(project)
    script = script_of(__import__("its_test").kernel, out=project / "failures")
    assert str(tmp_path) not in script.read_text()
    moved = Path(shutil.move(project, tmp_path / "moved"))
    stderr = run_script(moved / script.relative_to(project)).stderr
    assert f"ValueError: 6 in {moved / 'two'}" in stderr, stderr


def test_a_spawned_worker_has_all_of_the_kernel(monkeypatch):
    def kernel(values, offsets, token=PRIVATE):
        assert token == PRIVATE and dict(CONFIG)["table"].sum() == len(BIG)
        return cumsum(values, offsets)

    monkeypatch.setattr(NumPy, "can_fork", False)
    assert check(kernel, "row_cumsum", cases=3, isolate=True).cases == 3


NAMES = [
    "flash_decoding",
    "lambda",
    "class",
    "None",
    "ﬁlter",
    "__file__",
    "memory",
    "results",
    "GAP",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_kernel_may_have_any_name(name, require_fault):
    def kernel(values):
        return values * 2

    kernel.__name__ = kernel.__qualname__ = name
    require_fault(script_of(kernel))


def test_a_module_may_have_any_name(tmp_path, monkeypatch, require_fault):
    (tmp_path / "my-kernels.py").write_text("def kernel(values):\n    return values * 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    require_fault(script_of(__import__("my-kernels").kernel))


def test_a_message_stays_a_comment(run_script):
    def kernel(values):
        raise ValueError("coding=rot13\x0c\x00\r1/0\u2028\x85 é\\")

    assert "ValueError: coding=rot13" in run_script(script_of(kernel)).stderr


def test_the_parts_of_a_torch_module_and_function(require_fault):
    torch = pytest.importorskip("torch")

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, config):
            ctx.save_for_backward(x)
            return x * config["by"]

        @staticmethod
        def backward(ctx, upstream):
            return upstream, None

        def upload(self):
            return "swordfish"

    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.GELU())
            self.one = torch.nn.Parameter(torch.tensor([1.0, PIN], dtype=torch.float64)[:1])
            self.unused, self.dtype = torch.nn.Embedding(1 << 16, 4), torch.float32
            self.login, self.pin, self.config = PRIVATE, PIN, {"by": 2, "login": PRIVATE}

        def forward(self, values):
            one = self.one + 0 * self.layers(torch.ones(1, dtype=self.dtype, device=values.device))
            return Double.apply(values * one[0].to(values.dtype), self.config)

    script = script_of(Layer(), framework="torch")
    text = script.read_text()
    assert PRIVATE not in text and str(PIN) not in text and "unused" not in text, text
    require_fault(script)
