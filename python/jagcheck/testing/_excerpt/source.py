"""The text that defines a kernel in a script, with only what the kernel read.

A value that was read is copied. One that may have been is copied if it cannot be a secret: a
number, a small array, or a word that the code or its libraries have anyway. Any other is imported
where it can be, and is otherwise left out or left as a gap.
"""

import ast
import enum
import functools
import inspect
import logging
import os
import pickle
import re
import sys
import threading
import types
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ... import _triton
from .. import _objects, _origins
from .._origins import Uncopyable, wrapped_by
from .._source import Definition, Source, attribute
from . import arrays, helpers, privacy
from .classes import assigned_by, is_kept_as_value, mangled, statements_of
from .reads import MAX_ITEMS, TEXT_TYPES, Reads
from .walker import Level

_MAX_CHARACTERS = 1 << 14
_MAX_CELLS_IN_ALL = 1 << 16
_DEVICE = re.compile(r"(cpu|cuda|gpu|mps|tpu|xpu)(:\d+)?")


class Excerpt(Source):
    def __init__(self, reads: Reads, folder: Path, *reserved: str) -> None:
        """`folder` is where the script will lie."""
        super().__init__(*reserved, *helpers.BY_NAME)
        self._reads, self._folder = reads, folder
        self._helpers: dict[str, None] = {}
        self._holders: list[Any] = []
        self._gaps = self._cells = 0
        self.has_doubts = False
        """Whether it met a value that may or may not have been read."""
        for module in reads.imports:
            self._note_folder(module)

    def text(self) -> str:
        imports = "\n".join(self._start() + self._imports)
        fixed = [helpers.BY_NAME[it].strip("\n") for it in self._helpers]
        return "\n\n\n".join([*fixed, imports, *self._definitions]) + "\n"

    def _start(self) -> list[str]:
        folders = ", ".join(map(self._path, self._folders))
        return ["import sys", f"sys.path[:0] = [{folders}]"] if folders else []

    def _helper(self, name: str) -> str:
        self._helpers[name] = None
        return name

    def _gap(self, label: str, reason: str) -> str:
        self._gaps += 1
        return f"{self._helper('GAP')}({f'{label}, {reason}'!r})"

    def _path(self, path: str) -> str:
        return f"{self._helper('beside')}({privacy.relative(path, self._folder)!r})"

    def _is_copied(self, value: Any) -> bool:
        return super()._is_copied(value) and self._level(value) > Level.UNREAD

    def _level(self, value: Any) -> Level:
        level = self._reads.level(value)
        self.has_doubts |= level is Level.MAYBE
        return level

    def _expression(self, value: Any, label: str) -> str:
        if value is None or isinstance(value, bool):
            return repr(value)
        if isinstance(value, types.ModuleType) or _origins.home_of(value) or self._is_copied(value):
            return self._named(value)
        if value is os.environ:
            return f"{self._named(os)}.environ"
        if self._level(value) is Level.UNREAD:
            return self._gap(label, "which the kernel was not seen to read")
        if any(value is it for it in self._holders):
            return self._gap(label, "which is part of itself")
        self._holders.append(value)
        try:
            return self._value(value, label)
        finally:
            self._holders.pop()

    def _value(self, value: Any, label: str) -> str:
        if (receiver := _objects.receiver_of(value)) is not None:
            return attribute(self._expression(receiver, "self"), value.__name__)
        match value:
            case _ if type(value) in (str, bytes):
                return self._text(value, label, self._level(value))
            case _ if _objects.is_array(value):
                return self._array(value, label)
            case _ if type(value) is complex:
                return f"complex('{value}')"
            case tuple() | list() | set() | frozenset() if not self._can_afford(
                len(value), MAX_ITEMS
            ):
                return self._too_large(value, label)
            case set() | frozenset() if type(value) in (set, frozenset):
                gaps, items = self._gaps, sorted(self._expressions(value, label))
                text = f"{type(value).__name__}([{', '.join(items)}])"
                return text if gaps == self._gaps else self._left_out(value, label)
            case dict() | types.MappingProxyType():
                return self._mapping(value, label)
        return super()._expression(value, label)

    def _text(self, text: str | bytes, label: str, level: Level) -> str:
        if self._is_public(text):
            pass
        elif (
            isinstance(text, str)
            and (variable := privacy.variable_in(text))
            and not os.path.lexists(text)
        ):
            gap = self._gap(label, f"which holds the environment variable {variable}")
            is_all = os.environ[variable] == text
            return f"({self._named(os)}.environ.get({variable!r}) or {gap})" if is_all else gap
        elif level < Level.SURE or privacy.is_secret_name(label):
            return self._gap(label, "which might be a secret")
        if len(text) > _MAX_CHARACTERS:
            return self._too_large(text, label)
        return self._with_relative_paths(text) if isinstance(text, str) else repr(text)

    def _with_relative_paths(self, text: str) -> str:
        parts = enumerate(privacy.split_at_paths(text))
        terms = [self._path(it) if at % 2 else repr(it) for at, it in parts if it] or ["''"]
        return terms[0] if len(terms) == 1 else f"({' + '.join(terms)})"

    def _is_public(self, text: str | bytes) -> bool:
        """Whether the kernel's code or a library has it anyway."""
        if len(text) <= 2 or text in self._reads.words:
            return True
        if isinstance(text, bytes):
            return False
        libraries = (sys.modules.get(it) for it in ("numpy", "torch", "jax.numpy"))
        if _DEVICE.fullmatch(text) or any(text in vars(it) for it in libraries if it):
            return True
        kinds = {kind for it in self._holders for kind in type(it).__mro__}
        return any(text in _words_of(it.__module__) for it in kinds)

    def _array(self, array: Any, label: str) -> str:
        if not self._can_afford(arrays.cells_of(array), arrays.MAX_CELLS):
            return self._too_large(array, label)
        return arrays.array_text(array, self._named) or self._left_out(array, label)

    def _can_afford(self, cells: int, most: int) -> bool:
        if cells > most or self._cells + cells > _MAX_CELLS_IN_ALL:
            return False
        self._cells += cells
        return True

    def _too_large(self, value: Any, label: str) -> str:
        what = type(value).__name__
        if _objects.is_array(value):
            what = f"{value.dtype} array of shape {tuple(value.shape)}"
        return self._imported(value) or self._gap(label, f"a {what} that is too large to copy")

    def _left_out(self, value: Any, label: str) -> str:
        reason = f"a {type(value).__name__} that cannot be copied safely"
        return self._imported(value) or self._gap(label, reason)

    def _imported(self, value: Any) -> str | None:
        """Its name in one of the user's modules."""
        for name, module in list(sys.modules.items()):
            if isinstance(module, types.ModuleType) and not _origins.is_library(name):
                member = next((key for key, it in vars(module).items() if it is value), None)
                if member and _origins.is_importable(name) and module.__name__ == name:
                    return attribute(self._named(module), member)
        return None

    def _mapping(self, mapping: Mapping[Any, Any], label: str) -> str:
        keys = [it for it in mapping if self._reads.part_level(mapping, it) is not None]
        if not self._can_afford(len(keys), MAX_ITEMS):
            return self._too_large(mapping, label)
        pairs = []
        for key, value in ((key, mapping[key]) for key in keys):
            self._reads.use(key, Level.MAYBE)
            gaps, key_text = self._gaps, self._expression(key, "a key")
            if gaps == self._gaps:
                pairs.append(f"{key_text}: {self._expression(value, f'{label}[{key_text}]')}")
        text = f"{{{', '.join(pairs)}}}"
        if len(pairs) < len(keys) or (mapping and not pairs and self._reads.is_tested(mapping)):
            gap = self._gap(label, "some of whose keys might be secrets")
            return f"{self._helper('incomplete')}({text}, {gap})"
        if isinstance(mapping, types.MappingProxyType):
            return f"{self._named(types)}.MappingProxyType({text})"
        return text if type(mapping) is dict else self._instance(mapping, label, text)

    def _instance(self, value: Any, label: str, *entries: str) -> str:
        attributes = {
            name: it
            for name, it in _objects.attributes_of(value).items()
            if self._reads.part_level(value, name) is not None
        }
        kind = self._class(value)
        parts = [f"{kind}.__new__({kind})", self._by_name(attributes, f"{label}."), *entries]
        return f"{self._helper('restored')}({', '.join(parts)})"

    def _class(self, value: Any) -> str:
        return self._expression(type(value), f"the class {type(value).__name__}")

    def _object(self, value: Any, label: str) -> str:
        if inspect.isgenerator(value):
            raise Uncopyable("the kernel uses a generator, which the check has run on")
        if wrapped := wrapped_by(value):
            return self._expression(wrapped, label)
        match value:
            case enum.Enum() if value.name in type(value).__members__:
                return f"{self._class(value)}[{value.name!r}]"
            case np.dtype() if value.kind in "biufc":
                return f"{self._named(np)}.dtype({str(value)!r})"
            case _ if constant := _triton.constant_named(value):
                return attribute(self._named(sys.modules["triton.language"]), constant)
            case _ if type(value) in (np.random.Generator, np.random.RandomState):
                # Their pickles hold only numbers.
                return super()._object(value, label)
            case _ if type(value) in _objects.LOCKS:
                return f"{self._named(threading)}.{_objects.LOCKS[type(value)]}()"
            case _ if isinstance(value, TEXT_TYPES):
                return self._made_from_text(value, label)
            case tuple() if hasattr(value, "_fields"):
                items = ", ".join(self._expressions(value, label))
                return f"tuple.__new__({self._class(value)}, [{items}])"
        is_record = isinstance(value, types.SimpleNamespace | Namespace)
        is_record |= _objects.is_instance(value, "torch.nn", "Module")
        is_record |= not _origins.is_library(type(value).__module__)
        if is_record and _objects.is_plain(value):
            return self._instance(value, label)
        # A gap inside a library's object could not be filled in.
        self._reads.use(value, Level.MAYBE)
        gaps, text = self._gaps, self._reduced(value, label)
        return text if text and gaps == self._gaps else self._left_out(value, label)

    def _made_from_text(self, value: Any, label: str) -> str:
        gaps, level = self._gaps, self._level(value)
        if isinstance(value, logging.Logger):
            text = f"{self._named(logging)}.getLogger({value.name!r})"
        elif isinstance(value, re.Pattern):
            pattern = self._text(value.pattern, label, level)
            text = f"{self._named(re)}.compile({pattern}, {value.flags})"
        elif isinstance(value, PurePath) and level is Level.SURE:
            kind = self._named(Path if isinstance(value, Path) else PurePath)
            text = f"{kind}({self._path(str(value)) if value.is_absolute() else repr(str(value))})"
        else:
            text = f"{self._class(value)}({self._text(str(value), label, level)})"
        return text if gaps == self._gaps else self._left_out(value, label)

    def _reduced(self, value: Any, label: str) -> str | None:
        """What `pickle` would do, as code whose every value is judged like any other."""
        reduction = self._reads.reduction(value)
        if isinstance(reduction, str):
            module = sys.modules.get(getattr(value, "__module__", type(value).__module__))
            is_there = getattr(module, reduction, None) is value
            return attribute(self._named(module), reduction) if is_there else None
        if reduction is None or not _can_be_pickled(value):
            return None
        for part in reduction:
            self._reads.use(part, Level.MAYBE)
        make, arguments = reduction.make, self._expressions(reduction.arguments, label)
        is_new = getattr(make, "__name__", None) == "__newobj__"
        text = f"{arguments[0]}.__new__" if is_new else self._expression(make, label)
        text += f"({', '.join(arguments)})"
        if reduction.items:
            items = self._expression(reduction.items, label)
            text = f"(lambda made, items: made.extend(items) or made)({text}, {items})"
        if reduction.state is not None and hasattr(type(value), "__setstate__"):
            state = self._expression(reduction.state, label)
            return f"(lambda made, state: [made.__setstate__(state), made][1])({text}, {state})"
        if reduction.state or reduction.entries:
            states = reduction.state if isinstance(reduction.state, tuple) else [reduction.state]
            attributes = {name: it for part in states for name, it in (part or {}).items()}
            parts = [
                self._by_name(attributes, f"{label}."),
                self._mapping(reduction.entries, label),
            ]
            return f"{self._helper('restored')}({text}, {', '.join(parts)})"
        return text

    def _statements(self, defined: Any, node: Definition) -> list[ast.AST]:
        literals = privacy.RelativeLiterals(self._with_relative_paths)
        node = literals.visit(node)
        if isinstance(node, ast.ClassDef):
            kept = (self._member(defined, it) for it in statements_of(defined, node))
            node.body = [it for it in kept if it] or [ast.Pass()]
        _, *registrations = super()._statements(defined, node)
        return [node, *map(literals.visit, registrations)]

    def _member(self, kind: type, statement: ast.stmt) -> ast.stmt | None:
        """What the copy of a class has in place of one of its statements."""
        name = statement.name if isinstance(statement, ast.FunctionDef) else assigned_by(statement)
        if name is None:
            return statement
        key = mangled(name, kind.__name__)
        level, member = self._reads.part_level(kind, key), vars(kind).get(key)
        label = f"{kind.__name__}.{name}"
        if isinstance(statement, ast.FunctionDef):
            self.has_doubts |= level is Level.MAYBE
            if level:
                functions = _origins.functions_in(member)
                if len(functions) == 1 and functions[0].__code__.co_name == name:
                    self._evaluate_defaults(functions[0], statement.args)
                return statement
        elif is_kept_as_value(kind, statement):
            if level is not None:
                return _assignment(statement, name, self._expression(member, label))
        elif level or _origins.is_dunder(name) or self._reads.is_whole(kind):
            return statement
        elif isinstance(member, enum.Enum) and not isinstance(member.value, str | bytes):
            # The numbers of the other members may depend on it.
            return statement
        if isinstance(statement, ast.AnnAssign) and not self._reads.is_whole(kind):
            # A field stays optional. No instance is made, so its default is never taken.
            return _assignment(statement, name, "None")
        if level is None and not isinstance(statement, ast.AnnAssign):
            return None
        return _assignment(
            statement, name, self._gap(label, "which the kernel was not seen to read")
        )


def _assignment(statement: ast.stmt, name: str, value: str) -> ast.stmt:
    is_field = isinstance(statement, ast.AnnAssign)
    annotation = f": {ast.unparse(statement.annotation)}" if is_field else ""  # type: ignore[attr-defined]
    return ast.parse(f"{name}{annotation} = {value}").body[0]


def _can_be_pickled(value: Any) -> bool:
    """If not, it may hold a handle or an address, which means nothing in another process."""
    try:
        pickle.dumps(value)
    except Exception:  # noqa: BLE001 - each class has its own way to refuse.
        return False
    return True


@functools.cache
def _words_of(name: str) -> frozenset[str]:
    """The names and the words in a library's module."""
    if name == "builtins" or not _origins.is_library(name) or name not in sys.modules:
        return frozenset()
    words = set(vars(sys.modules[name]))
    with suppress(OSError, TypeError):
        words.update(re.findall(r"\w+", inspect.getsource(sys.modules[name])))
    return frozenset(words)
