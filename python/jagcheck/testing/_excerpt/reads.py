"""Which values a call of a kernel reads.

The kernel's source is walked beside the live objects. A name, an attribute or an item with a known
key gives the very object, which is followed through local variables and into the user's functions.
Only the part that is looked up counts, so `CONFIG["block"]` reads one entry. A value is read once
anything else is done with it. If it has parts, each of those then may be read.
"""

import enum
import functools
import inspect
import logging
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal
from pathlib import PurePath
from types import MappingProxyType, ModuleType
from typing import Any

from .. import _objects, _origins
from .._origins import Uncopyable, wrapped_by
from .trace import Trace
from .walker import UNKNOWN, Arguments, Level, Walker

MAX_ITEMS = 4096
TEXT_TYPES = (PurePath, re.Pattern, Decimal, logging.Logger)
"""To read one of these is to read the text that it is made from."""

_MAX_OBJECTS = 100_000
_MAX_CALLS = 20
_MODULE_TABLES = ("_parameters", "_buffers", "_modules")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


class Reads:
    def __init__(self, kernel: Any, calls: list[dict[str, Any]], trace: Trace | None) -> None:
        """Each of `calls` has the kernel's arguments, of which the tensors are `UNKNOWN`."""
        self.trace = trace
        self.words: set[object] = set()
        """The names and the literals in the code."""
        self._loose_names: set[str] = set()
        """The attributes that the code takes from objects that are not known."""
        self._is_any_name_loose = False
        self.imports: dict[str, None] = {}
        """The modules that it imports inside functions."""
        self._levels: dict[Hashable, Level] = {}
        self._parts: defaultdict[int, dict[Hashable, Level]] = defaultdict(dict)
        self._whole: dict[int, Any] = {}
        self._reductions: dict[int, _objects.Reduction | str | None] = {}
        self._touched: set[int] = set()
        self._tested: set[int] = set()
        self._calls: Counter[int] = Counter()
        self._owners: list[Any] = []
        # An id is unique only while its object lives.
        self._alive: list[Any] = []
        for keywords in calls:
            self.words.update(it for it in keywords.values() if isinstance(it, str))
            self.use(self.call(kernel, Arguments([], keywords), Level.SURE), Level.SURE)
        self._reach_members()

    def level(self, value: Any) -> Level:
        return self._levels.get(_identity(value), Level.UNREAD)

    def part_level(self, owner: Any, key: Hashable) -> Level | None:
        """The level of an attribute or an item, or None if no code names it."""
        level = self._parts[id(owner)].get(key)
        is_whole = self.is_whole(owner) and not inspect.isclass(owner)
        return max(level or Level.MAYBE, Level.MAYBE) if is_whole else level

    def is_whole(self, value: Any) -> bool:
        return id(value) in self._whole

    def is_tested(self, value: Any) -> bool:
        return id(value) in self._tested

    def reduction(self, value: Any) -> _objects.Reduction | str | None:
        """It is cached, since the levels of its parts are kept by their ids."""
        if id(value) not in self._reductions:
            self._alive.append(value)
            self._reductions[id(value)] = _objects.reduction_of(value)
        return self._reductions[id(value)]

    def touch(self, value: Any, level: Level) -> None:
        """Marks a value as needed, but none of its parts."""
        if value is UNKNOWN or level is Level.UNREAD:
            return
        self._alive.append(value)
        self._levels[_identity(value)] = max(level, self.level(value))
        if id(value) in self._touched:
            return
        self._touched.add(id(value))
        if _origins.definition_of(value):
            self._define(value)
        elif not _origins.is_library(type(value).__module__):
            self.touch(type(value), level)
        if isinstance(value, enum.Enum):
            self._note(type(value), value.name, level)
        for name in _module_state(value):
            self._note(value, name, level)
            (self.touch if name in _MODULE_TABLES else self.use)(vars(value)[name], Level.MAYBE)

    def use(self, value: Any, level: Level) -> None:
        """Marks a value that escapes the analysis, so that any of its parts may be read."""
        self.touch(value, level)
        if value is UNKNOWN or level is Level.UNREAD or id(value) in self._whole:
            return
        if isinstance(value, str | bytes | int | float | ModuleType | None):
            return
        self._whole[id(value)] = value
        if len(self._whole) < _MAX_OBJECTS:
            for part in self._contents(value):
                self.use(part, Level.MAYBE)

    def test(self, value: Any, level: Level) -> None:
        """Marks a value whose truth is tested."""
        has_truth = any(hasattr(type(value), it) for it in ("__bool__", "__len__"))
        (self.use if has_truth and type(value) is not dict else self.touch)(value, level)
        self._tested.add(id(value))

    def iterate(self, value: Any, level: Level) -> None:
        self.use(value, level)
        if isinstance(value, tuple | list | set | frozenset | dict) and len(value) <= MAX_ITEMS:
            for item in value:
                self.use(item, level)

    def item(self, owner: Any, key: Any, level: Level, is_read: bool = True) -> Any:
        """`owner[key]`; or `key in owner`, if the item is not read."""
        self.use(key, level)
        self.touch(owner, level)
        if wrapped_by(owner):
            # A Triton kernel takes its grid this way.
            return owner
        if is_read and _is_own_member(owner, "__getitem__"):
            getter = self.attribute(owner, "__getitem__", level)
            return self.call(getter, Arguments([key], {}), level)
        if isinstance(owner, dict | MappingProxyType) and _is_key(key):
            self._note(owner, key, level)
            if key in owner:
                return owner[key] if type(owner) is MappingProxyType else dict.get(owner, key)
            if not hasattr(owner, "__missing__"):
                return UNKNOWN
        elif type(owner) in (tuple, list) and type(key) is int and is_read:
            with suppress(IndexError):
                return owner[key]
        (self.use if is_read else self.iterate)(owner, level)
        return UNKNOWN

    def attribute(self, owner: Any, name: str, level: Level, after: type | None = None) -> Any:
        """`after` is the class in whose method `super()` was called."""
        self.words.add(name)
        if owner is UNKNOWN:
            self._loose_names.update([name] if level else [])
            return UNKNOWN
        if isinstance(owner, ModuleType):
            is_library = _origins.is_library(owner.__name__)
            return UNKNOWN if is_library else vars(owner).get(name, UNKNOWN)
        self.touch(owner, level)
        is_class = inspect.isclass(owner)
        kinds = (owner if is_class else type(owner)).__mro__
        kinds = kinds[kinds.index(after) + 1 :] if after in kinds else kinds
        kind = next((it for it in kinds if name in vars(it)), None)
        own = {} if is_class or after else _objects.attributes_of(owner)
        is_property = kind is not None and isinstance(vars(kind)[name], property)
        if name in own and not is_property and not _origins.definition_of(owner):
            self._note(owner, name, level)
            return own[name]
        if isinstance(owner, tuple) and name in getattr(owner, "_fields", ()):
            return tuple.__getitem__(owner, owner._fields.index(name))  # type: ignore[attr-defined]
        if isinstance(owner, enum.EnumMeta) and name in owner.__members__:
            self._note(owner, name, level)
            return owner[name]
        if kind and not _origins.is_library(kind.__module__):
            return self._member(owner, kind, name, level)
        for table in _MODULE_TABLES if _module_state(owner) else ():
            if name in own.get(table, ()):
                return self.item(own[table], name, level)
        if kind is None and not is_class and _is_own_member(owner, "__getattr__"):
            getter = self.attribute(owner, "__getattr__", level)
            return self.call(getter, Arguments([name], {}), level)
        self._loose_names.add(name)
        self.use(owner, level)
        return UNKNOWN

    def any_attribute(self, owner: Any, level: Level) -> None:
        """`getattr`, with a name that is not known."""
        self.use(owner, level)
        self._is_any_name_loose |= level > Level.UNREAD and not isinstance(owner, ModuleType)

    def call(self, callee: Any, arguments: Arguments, level: Level, is_bound: bool = False) -> Any:
        """Gives what it returns. A library's function is entered only if it `is_bound` by `partial`."""
        if level is Level.UNREAD:
            return UNKNOWN
        self.touch(callee, level)
        home = _origins.home_of(callee)
        if home and _origins.is_library(home[0]) and not is_bound:
            pass
        elif isinstance(callee, functools.partial):
            bound = arguments.after(callee.args, callee.keywords)
            return self.call(callee.func, bound, level, is_bound=True)
        elif inspect.ismethod(callee) and _is_own_member(callee.__self__, callee.__name__):
            method = self.attribute(callee.__self__, callee.__name__, level)
            return self.call(method, arguments, level)
        elif wrapped := wrapped_by(callee):
            if not inspect.isfunction(callee):
                # A compiler looks at every argument.
                self._use_all(arguments.values(), Level.MAYBE)
            return self.call(wrapped, arguments, level, is_bound)
        elif inspect.isfunction(callee):
            with suppress(Uncopyable):
                return self._enter(callee, arguments, level)
        elif not inspect.isclass(callee):
            for name in ("__call__", "forward") if _module_state(callee) else ("__call__",):
                if _is_own_member(callee, name):
                    return self.call(self.attribute(callee, name, level), arguments, level)
        self._use_all([callee, *arguments.values()], level)
        return UNKNOWN

    def _use_all(self, values: Iterable[Any], level: Level) -> None:
        for value in values:
            self.use(value, level)

    def _note(self, owner: Any, key: Hashable, level: Level) -> None:
        self._alive.append(owner)
        parts = self._parts[id(owner)]
        parts[key] = max(level, parts.get(key, Level.UNREAD))

    def _enter(self, function: Any, arguments: Arguments, level: Level) -> Any:
        self._calls[id(function)] += 1
        if self._calls[id(function)] > _MAX_CALLS:
            # This ends recursion. Its body is walked once more, with no argument known.
            self._use_all(arguments.values(), Level.MAYBE)
            self.use(function, Level.MAYBE)
            return UNKNOWN
        trace = self.trace if self.trace and self.trace.has_entered(function) else None
        return Walker(self, function, level, trace).run(_origins.node_of(function), arguments)

    def _member(self, owner: Any, kind: type, name: str, level: Level) -> Any:
        """What `owner.name` gives, where `kind` is the user's class that has it."""
        self._note(kind, name, level)
        member, is_class = vars(kind)[name], inspect.isclass(owner)
        if isinstance(member, staticmethod):
            found = member.__func__
        elif isinstance(member, classmethod):
            found = functools.partial(member.__func__, owner if is_class else type(owner))
        elif inspect.isfunction(member):
            found = member if is_class else functools.partial(member, owner)
        elif isinstance(member, property | functools.cached_property):
            arguments = Arguments([UNKNOWN if is_class else owner], {}, is_open=True)
            results = [self.call(it, arguments, level) for it in _origins.functions_in(member)]
            return results[0] if results else UNKNOWN
        elif hasattr(type(member), "__get__"):
            self._use_all([owner, member], level)
            return UNKNOWN
        else:
            return member
        self.touch(getattr(member, "__func__", member), level)
        return found

    def _contents(self, value: Any) -> list[Any]:
        """What may be read through it, by code that is not followed."""
        if _own_classes(value):
            self._owners.append(value)
        if (receiver := _objects.receiver_of(value)) is not None:
            self._loose_names.add(value.__name__)
            return [receiver]
        if inspect.isfunction(value) or isinstance(value, functools.partial) or wrapped_by(value):
            if inspect.isfunction(value):
                self._calls[id(value)] = 0
            return [self.call(value, Arguments([], {}, is_open=True), Level.MAYBE)]
        if inspect.isclass(value) or _origins.home_of(value) or _objects.is_array(value):
            return []
        if value is os.environ or isinstance(value, (enum.Enum, *TEXT_TYPES)):
            return []
        attributes = list(_objects.attributes_of(value).values())
        if isinstance(value, dict | MappingProxyType):
            entries = [*value.keys(), *value.values()] if len(value) <= MAX_ITEMS else []
            return [*entries, *attributes]
        if isinstance(value, tuple | list | set | frozenset) and len(value) > MAX_ITEMS:
            return []
        if type(value) in (tuple, list, set, frozenset):
            return list(value)
        if _objects.is_plain(value):
            return attributes
        reduction = self.reduction(value)
        return list(reduction) if isinstance(reduction, tuple) else []

    def _define(self, value: Any) -> None:
        """Walks what a copy of it would run in order to define it."""
        defined = _origins.definition_of(value)
        if _origins.home_of(value):
            return
        with suppress(Uncopyable):
            node = _origins.node_of(defined)
            walker = Walker(self, defined, Level.SURE, None)
            walker.define(node, _origins.registrations(defined, node))
        if inspect.isclass(defined):
            needed = {"__init_subclass__"}
            for base in set(defined.__mro__) - set(_own_classes(defined)):
                needed.update(getattr(base, "__abstractmethods__", ()))
            for name in needed:
                if _is_own_member(defined, name):
                    self.use(self.attribute(defined, name, Level.MAYBE), Level.MAYBE)

    def _reach_members(self) -> None:
        """For each object that escaped the analysis, marks the members that might be used."""
        done: set[tuple[int, type, str]] = set()
        while due := [
            (owner, kind, name)
            for owner in self._owners
            for kind in _own_classes(owner)
            for name in vars(kind)
            if (id(owner), kind, name) not in done and self._may_reach(owner, kind, name)
        ]:
            for owner, kind, name in due:
                done.add((id(owner), kind, name))
                self.use(self._member(owner, kind, name, Level.MAYBE), Level.MAYBE)

    def _may_reach(self, owner: Any, kind: type, name: str) -> bool:
        is_class, is_method = inspect.isclass(owner), bool(_origins.functions_in(vars(kind)[name]))
        if name in _CONSTRUCTORS:
            return is_class
        if _origins.is_dunder(name):
            return is_method
        if is_class and name in getattr(owner, "__dataclass_fields__", ()):
            return True
        # A library calls what overrides its own methods, such as `backward`.
        bases = set((owner if is_class else type(owner)).__mro__) - set(_own_classes(owner))
        if is_method and any(name in vars(it) for it in bases):
            return True
        if name not in self._loose_names and not self._is_any_name_loose:
            return False
        method = vars(kind)[name]
        if self.trace and inspect.isfunction(method) and not self.trace.has_entered(method):
            self._note(kind, name, Level.UNREAD)
            return bool(wrapped_by(method))
        return True


def _identity(value: Any) -> Hashable:
    return value if type(value) in (str, bytes) else id(value)


def _is_key(key: Any) -> bool:
    if type(key) is tuple:
        return all(map(_is_key, key))
    return key is not UNKNOWN and isinstance(key, Hashable)


def _own_classes(owner: Any) -> list[type]:
    kinds = (owner if inspect.isclass(owner) else type(owner)).__mro__
    return [it for it in kinds if not _origins.is_library(it.__module__)]


def _is_own_member(owner: Any, name: str) -> bool:
    return owner is not UNKNOWN and any(name in vars(it) for it in _own_classes(owner))


def _module_state(value: Any) -> list[str]:
    """The attributes that PyTorch gives every `Module`, if it is one."""
    if not _objects.is_instance(value, "torch.nn", "Module"):
        return []
    return [name for name in vars(sys.modules["torch.nn"].Module()) if name in vars(value)]
