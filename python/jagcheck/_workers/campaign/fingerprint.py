"""A digest of all that a Python function reaches: code, values and the user's files.

It must be the same in every process, so it leaves out addresses, line numbers and the order of sets.
"""

import ast
import copy
import ctypes
import dis
import enum
import functools
import hashlib
import inspect
import io
import os
import re
import sys
import threading
import weakref
from collections import ChainMap
from collections.abc import Iterable, MutableMapping
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from ...testing import _objects, _origins
from . import hashing
from .hashing import Fingerprint

# The state of these has no effect on what the kernel computes.
_STATELESS = (*_objects.LOCKS, threading.Condition, threading.Semaphore, threading.local, Executor)
# Files with other endings, such as logs, may be what the kernel writes.
_INPUT_FILE = re.compile(
    r"\.(py|so|dylib|c|cpp|cu|cuh|h|ptx|cubin|npy|npz|pt|pth|safetensors|bin|pkl|json|toml|ya?ml)$"
)
# The attributes in which a compiler's wrapper keeps caches, timings and source positions.
_VOLATILE = re.compile(r"cache|hash|line|file|time|best|nargs|src|used_global|^__|_id$")
_WRAPPER_DEPTH = 3
_MAX_OBJECTS = 1_000_000


def fingerprint_of(function: Any) -> Fingerprint:
    walk = _Walk()
    try:
        walk.add(function)
        walk.add_what_is_named()
    except Exception as error:  # noqa: BLE001 - the user's objects run code of their own.
        walk.doubts.append(f"not all that it names can be read, for {error!r}")
    return Fingerprint(walk.digest.hexdigest(), next(iter(walk.doubts), None))


class _Walk:
    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.doubts: list[str] = []
        # Each object is kept, so that its id stays its own.
        self._seen: MutableMapping[int, tuple[int, Any]] = {}
        self._count = 0
        self._modules: list[ModuleType] = []
        self._files: set[str] = set()
        self._names: set[str] = set()
        """The names and the strings in the user's code."""

    def add(self, value: Any) -> None:
        if type(value) in (str, bytes, int, float, complex, bool, type(None), type(...), range):
            self._write(hex(value) if type(value) is int else repr(value))
            self._add_input_file(value)
        elif type(value) in (tuple, frozenset):
            # Whether two equal ones are one object depends on how the code was loaded.
            self._add_object(value)
        elif id(value) in self._seen:
            self._write(f"object {self._seen[id(value)][0]}")
        elif self._count > _MAX_OBJECTS:
            raise OverflowError("there are too many objects")
        else:
            self._count += 1
            self._seen[id(value)] = self._count, value
            self._add_object(value)

    def add_what_is_named(self) -> None:
        """Adds what code can reach by a name alone, until that brings no more names."""
        done: set[tuple[str, str]] = set()
        while due := [
            (module, name)
            for module in self._modules
            for name in sorted(self._names & vars(module).keys())
            if (module.__name__, name) not in done and not _origins.is_dunder(name)
        ]:
            for module, name in due:
                done.add((module.__name__, name))
                self._add_all([name, vars(module)[name]])
        if self._names & {"environ", "getenv"}:
            self.add({name: os.environ[name] for name in sorted(self._names & os.environ.keys())})
        if "ops" in self._names and "torch" in sys.modules:
            self._add_torch_ops()

    def _write(self, data: str | bytes | memoryview) -> None:
        content = data.encode(errors="surrogatepass") if isinstance(data, str) else data
        self.digest.update(b"%d:" % len(content))
        self.digest.update(content)

    def _add_all(self, values: Iterable[Any]) -> None:
        self._write("(")
        for value in values:
            self.add(value)
        self._write(")")

    def _add_input_file(self, path: object) -> None:
        if isinstance(path, str) and _INPUT_FILE.search(path) and os.path.isfile(path):
            self._write(hashing.digest_of(path) or "")

    def _add_object(self, value: Any) -> None:
        kind = type(value)
        self._write(kind.__qualname__)
        if not _origins.is_library(kind.__module__):
            self.add(kind)
        home = _origins.home_of(value)
        if isinstance(value, ModuleType):
            self._add_module(value)
        elif home and _origins.is_library(home[0]):
            self._add_all([sys.modules[home[0]], home[1]])
        elif (receiver := _objects.receiver_of(value)) is not None:
            self._add_all([receiver, getattr(value, "__func__", value.__name__)])
        elif isinstance(value, functools.partial):
            self._add_all([value.func, value.args, value.keywords])
        elif inspect.isclass(value):
            self._add_class(value)
        elif inspect.isfunction(value) and not _origins.is_installed(value.__code__.co_filename):
            self._add_function(value)
        elif inspect.isfunction(value) or _origins.wrapped_by(value):
            self._add_wrapper(value, _WRAPPER_DEPTH)
        elif inspect.isbuiltin(value):
            self._add_all([value.__self__ or sys.modules.get(value.__module__), value.__name__])
        else:
            self._add_data(value)

    def _add_data(self, value: Any) -> None:
        match value:
            case CodeType():
                self._add_code(value)
            case _ if _objects.is_array(value):
                self._add_array(value)
            case _ if isinstance(value, (*_STATELESS, threading.Event)) or value is os.environ:
                pass
            case io.IOBase() if (
                value in (sys.stdout, sys.stderr) or value.closed or not value.readable()
            ):
                pass
            case dict() | MappingProxyType():
                self._add_all([*value.items(), *_objects.attributes_of(value).items()])
            case set() | frozenset():
                self._add_set(value)
            case _ if type(value) in (tuple, list):
                self._add_all(value)
            case staticmethod() | classmethod():
                self.add(value.__func__)
            case property():
                self._add_all([value.fget, value.fset, value.fdel])
            case functools.cached_property():
                self.add(value.func)
            case enum.Enum():
                self._add_all([type(value), value.name, value.value])
            case PurePath():
                self.add(str(value))
            case weakref.ref():
                self.add(value())
            case ctypes.CDLL():
                self._add_library(value._name)
            case _ if isinstance(value, ctypes._CFuncPtr) and hasattr(value, "__name__"):  # type: ignore[attr-defined]
                self._add_all(
                    [value.__name__, value._objects, repr((value.argtypes, value.restype))]
                )
            case _ if type(value).__module__ == "torch._ops":
                self._names.update(["ops", *re.findall(r"\w+", str(value))])
                self._write(str(value))
            case _:
                self._add_instance(value)

    def _add_instance(self, value: Any) -> None:
        self.add(type(value))
        is_users = not _origins.is_library(type(value).__module__)
        if is_users and _objects.is_plain(value):
            # Its own `__getstate__` may leave out what matters.
            self.add(_objects.attributes_of(value))
        elif (reduction := _objects.reduction_of(value)) is not None:
            self._add_all([reduction] if isinstance(reduction, str) else reduction)
        else:
            self.doubts.append(f"it names a {type(value).__name__}, whose state cannot be read")

    def _add_set(self, items: Iterable[Any]) -> None:
        digests, modules = [], []
        for item in items:
            # Each is walked apart, so that their order does not matter.
            branch = copy.copy(self)
            branch.digest, branch._seen = hashlib.sha256(), ChainMap({}, self._seen)
            branch._files, branch._modules = set(), []
            branch.add(item)
            digests.append(branch.digest.digest())
            modules += branch._modules
        self._modules += sorted(modules, key=lambda it: it.__name__)
        self._add_all(sorted(digests))

    def _add_array(self, array: Any) -> None:
        self._write(f"{array.dtype} {tuple(array.shape)}")
        try:
            if _objects.is_instance(array, "torch", "Tensor"):
                flat = array.detach().to_dense().cpu().resolve_conj().contiguous().view(-1)
                self._write(repr(array.stride() if not array.is_sparse else None))
                array = flat.view(sys.modules["torch"].uint8).numpy() if len(flat) else b""
            elif "key<" in str(array.dtype):
                array = sys.modules["jax"].random.key_data(array)
            if isinstance(array, np.ma.MaskedArray) or np.asarray(array).dtype.hasobject:
                self.add(array.tolist())
            else:
                self._write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        except (RuntimeError, TypeError, ValueError) as error:
            self.doubts.append(f"it names an array that cannot be read: {error}")

    def _add_code(self, code: CodeType) -> None:
        self._names.update(code.co_names, (it for it in code.co_consts if isinstance(it, str)))
        counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
        handlers = getattr(code, "co_exceptiontable", b"")
        self._add_all([code.co_code, handlers, counts, code.co_names, code.co_varnames])
        self._add_all([code.co_freevars, code.co_cellvars, *code.co_consts])

    def _add_function(self, function: Any) -> None:
        code, outer = function.__code__, function.__globals__
        self._add_all([code, function.__defaults__, function.__kwdefaults__, vars(function)])
        self.add(_origins.enclosed_by(function))
        names = _origins.free_names(code)
        if {"globals", "eval", "exec"} & set(names) - outer.keys():
            self.doubts.append(f"{function.__name__} may look up any name")
        self.add({name: outer[name] for name in names if name in outer})
        for module in _imports_in(code, outer.get("__package__")):
            self._add_import(module)
        if _origins.is_importable(outer.get("__name__", "")):
            # A worker may import it anew, from a file that has changed since this process did.
            self._add_file(outer.get("__file__"))

    def _add_import(self, name: str) -> None:
        """An import inside a function, which may not have run yet."""
        for file in hashing.files_of_module(name, sys.path):
            self._add_file(file)
            if _origins.is_installed(file):
                return
        if name in sys.modules and not _origins.is_library(name):
            # It counts only through the names that are taken from it.
            self._modules.append(sys.modules[name])

    def _add_class(self, kind: type) -> None:
        self._write(kind.__qualname__)
        if _origins.is_library(kind.__module__):
            self.add(sys.modules.get(kind.__module__))
            return
        self._add_all(kind.__bases__)
        for name, member in vars(kind).items():
            # Python's own entries and descriptors follow from the rest.
            is_descriptor = inspect.isdatadescriptor(member)
            is_derived = is_descriptor and _origins.is_library(type(member).__module__)
            is_derived |= name.startswith("_abc_") or _origins.is_dunder(name)
            if _origins.functions_in(member) or not is_derived:
                self._add_all([name, member])
        if _origins.is_importable(kind.__module__):
            self._add_file(getattr(sys.modules[kind.__module__], "__file__", None))

    def _add_module(self, module: ModuleType) -> None:
        self._write(module.__name__)
        if _origins.is_library(module.__name__):
            self._write(hashing.release_of(module.__name__))
            self._write(hashing.digest_of(vars(module).get("__file__")) or "")
        else:
            self._modules.append(module)
            self._add_file(vars(module).get("__file__"))

    def _add_file(self, file: str | None) -> None:
        if file is not None and file not in self._files:
            self._files.add(file)
            self._add_all(hashing.digests_with_imports(file, sys.path))

    def _add_library(self, name: str | None) -> None:
        if digest := hashing.digest_of(name):
            self._write(digest)
        elif name is not None:
            self.doubts.append(f"the file of the library {name} is not known")

    def _add_wrapper(self, wrapper: Any, depth: int) -> None:
        """A library's wrapper, such as `jit`. Its settings and what it wraps count, but no cache."""
        if inspect.isfunction(wrapper):
            self._add_all(
                [wrapper.__code__.co_name, sys.modules.get(wrapper.__globals__["__name__"])]
            )
            held = _origins.enclosed_by(wrapper) | vars(wrapper)
        else:
            self.add(type(wrapper))
            held = _objects.attributes_of(wrapper)
        self._add_all(_origins.held_by(wrapper))
        defined = _origins.definition_of(wrapper)
        if defined and not _origins.is_installed(defined.__code__.co_filename):
            # A wrapper in C does not show its settings, but its decorator does.
            with suppress(_origins.Uncopyable):
                decorators = getattr(_origins.node_of(defined), "decorator_list", ())
                self._add_all(map(ast.unparse, decorators))
        self._add_settings(held, depth)

    def _add_settings(self, held: dict[str, Any], depth: int) -> None:
        for name, value in sorted(held.items()):
            if not _VOLATILE.search(name):
                self._add_held(value, depth)

    def _add_held(self, value: Any, depth: int) -> None:
        is_function = inspect.isfunction(value)
        home = value.__globals__.get("__name__") if is_function else type(value).__module__
        if (
            isinstance(value, str | int | float | type | np.dtype | functools.partial | None)
            or _objects.is_instance(value, "torch", "dtype")
            or not _origins.is_library(home)
            or _objects.is_array(value)
            or _objects.is_instance(value, "triton", "Config")
        ):
            self.add(value)
        elif isinstance(value, tuple | list | dict):
            for item in value.items() if isinstance(value, dict) else value:
                self._add_held(item, depth)
        elif depth and (is_function or _origins.wrapped_by(value)):
            self._add_wrapper(value, depth - 1)
        elif _objects.is_instance(value, "torch", "autocast"):
            self._add_settings(vars(value), 0)

    def _add_torch_ops(self) -> None:
        """The code reaches these through `torch.ops`, by name."""
        torch = sys.modules["torch"]
        libraries = [
            it for it in sorted(torch.ops.loaded_libraries) if not _origins.is_installed(it)
        ]
        for library in libraries:
            self._add_library(library)
        for name in sorted({it.partition(".")[0] for it in torch._C._dispatch_get_all_op_names()}):
            space, _, op = name.partition("::")
            if not {space, op} <= self._names or space in ("aten", "prims"):
                continue
            if definition := torch._library.custom_ops.OPDEFS.get(name):
                self.add(definition)
            elif _origins.is_library(space):
                self.add(sys.modules[space])
            elif not libraries or any(it.startswith(f"{space}/") for it in torch.library._impls):
                self.doubts.append(f"the code of the op {name} cannot be found")


def _imports_in(code: CodeType, package: str | None) -> list[str]:
    """The modules that its `import` statements may load."""
    modules = []
    for inner in _origins.codes_in(code):
        steps = [it for it in dis.get_instructions(inner) if it.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:]):
            if step.opname == "IMPORT_NAME":
                name = step.argval
                if level.argval:
                    base = (package or "").rsplit(".", level.argval - 1)[0]
                    name = f"{base}.{name}".strip(".")
                modules += [name, *(f"{name}.{it}" for it in members.argval or ())]
    return modules
