"""Python text that defines a user's function anew, with all that it names.

What can be imported without jagcheck is. What cannot, such as a lambda or a function of the test's
own file, is copied. The text may hold secrets, so it is only for a worker's private folder.
"""

import ast
import functools
import importlib
import inspect
import math
import pickle
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from . import _origins
from ._frameworks.torch_compile import CompileCall, compile_call_of
from ._origins import Uncopyable

Definition = ast.FunctionDef | ast.ClassDef | ast.Lambda


class Source:
    def __init__(self, *reserved: str) -> None:
        """`reserved` are names that the rest of the file will define."""
        self._bound: dict[str, object] = {name: object() for name in (*reserved, "make")}
        self._folders: dict[str, None] = {}
        self._imports: list[str] = []
        self._definitions: list[str] = []

    def text(self) -> str:
        return "\n\n\n".join(["\n".join(self._start() + self._imports), *self._definitions]) + "\n"

    def bind(self, name: str, value: Any) -> None:
        """Makes a global name, which must be free or have this value, stand for it."""
        if name in self._bound:
            return
        self._bound[name] = value
        if isinstance(value, ModuleType):
            self._import(name, value.__name__)
        elif home := _origins.home_of(value):
            self._import(name, *home)
        elif call := compile_call_of(value):
            self._definitions.append(f"{name} = {self._compiled(call, name)}")
        elif self._is_copied(value):
            self._copy(name, value)
        else:
            expression = self._expression(value, name)
            self._definitions.append(f"{name} = {expression}")

    def name_for(self, value: Any, wanted: object) -> str:
        """A global name that stands for it."""
        is_usable = _origins.is_name(wanted) and not str(wanted).startswith("__")
        name = str(wanted) if is_usable else "kernel"
        while self._bound.get(name, value) is not value:
            name += "_"
        self.bind(name, value)
        return name

    def _start(self) -> list[str]:
        """The lines before the imports."""
        return ["import sys", f"sys.path[:0] = {list(self._folders)!r}"] if self._folders else []

    def _import(self, name: str, module: str, member: str | None = None) -> None:
        self._note_folder(module)
        if all(map(_origins.is_name, [*module.split("."), member or name])):
            alias = "" if (member or module) == name else f" as {name}"
            statement = f"from {module} import {member}" if member else f"import {module}"
            self._imports.append(statement + alias)
        else:
            loaded = f"{self._named(importlib)}.import_module({module!r})"
            self._imports.append(f"{name} = {attribute(loaded, member) if member else loaded}")

    def _is_copied(self, value: Any) -> bool:
        return _origins.definition_of(value) is not None or compile_call_of(value) is not None

    def _compiled(self, call: CompileCall, label: str) -> str:
        arguments = [self._expression(call.model, label)]
        for name, value in call.keywords.items():
            arguments += [
                f"{name}={self._expression(value, name) if callable(value) else repr(value)}"
            ]
        return f"{self._named(sys.modules['torch'])}.compile({', '.join(arguments)})"

    def _named(self, value: Any) -> str:
        named = _origins.definition_of(value) or value
        return self.name_for(value, getattr(named, "__name__", None))

    def _expression(self, value: Any, label: str) -> str:
        """`label` is how the user's code would name it."""
        match value:
            case float() if type(value) is float and not math.isfinite(value):
                return f"float('{value}')"
            case None | bool() | int() | float() | str() | bytes() if (
                type(value).__module__ == "builtins"
            ):
                return repr(value)
            case tuple() | list() if type(value) in (tuple, list):
                items = "".join(f"{it}, " for it in self._expressions(value, label))
                return f"({items})" if isinstance(value, tuple) else f"[{items}]"
            case dict() if type(value) is dict:
                return self._entries(value, label)
            case functools.partial(func=function, args=args, keywords=keywords):
                parts = [self._expression(function, label), *self._expressions(args, label)]
                parts += [f"**{self._by_name(keywords, 'the argument ')}"] if keywords else []
                return f"{self._named(functools.partial)}({', '.join(parts)})"
            case _ if inspect.ismethod(value):
                return attribute(self._expression(value.__self__, "self"), value.__name__)
            case _ if (
                isinstance(value, ModuleType) or _origins.home_of(value) or self._is_copied(value)
            ):
                return self._named(value)
        return self._object(value, label)

    def _expressions(self, values: Iterable[Any], label: str) -> list[str]:
        return [self._expression(it, f"{label}[{at}]") for at, it in enumerate(values)]

    def _entries(self, entries: dict[Any, Any], label: str) -> str:
        pairs = (": ".join(self._expressions(it, label)) for it in entries.items())
        return f"{{{', '.join(pairs)}}}"

    def _by_name(self, values: dict[str, Any], prefix: str) -> str:
        pairs = (f"{name!r}: {self._expression(it, prefix + name)}" for name, it in values.items())
        return f"{{{', '.join(pairs)}}}"

    def _object(self, value: Any, label: str) -> str:
        if _origins.is_users(type(value)) and hasattr(value, "__dict__"):
            kind, state = self._expression(type(value), label), self._entries(vars(value), label)
            return (
                f"(lambda it, state: vars(it).update(state) or it)(object.__new__({kind}), {state})"
            )
        try:
            data = pickle.dumps(value)
        except Exception as error:
            raise Uncopyable(f"the kernel uses a {type(value).__name__}: {error}") from error
        return f"{self._named(pickle)}.loads({data!r})"

    def _copy(self, name: str, value: Any) -> None:
        """Defines it under `name`, inside a function that gives it any names that are not global."""
        defined = _origins.definition_of(value)
        node = _origins.node_of(defined)
        own_name = getattr(node, "name", None)
        text = "\n\n\n".join(map(ast.unparse, self._statements(defined, node)))
        enclosed, outer = _origins.enclosed_by(defined), _origins.globals_of(defined)
        given = {}
        for used in _names_in(text, enclosed):
            if used in enclosed:
                meaning = enclosed[used]
            elif used in outer:
                meaning = outer[used]
            elif used in sys.modules and used != own_name:
                # A module that the test imported in a function, and that only a decorator uses.
                meaning = sys.modules[used]
            else:
                continue
            if used == own_name and meaning is value:
                continue
            if used not in enclosed and self._bound.get(used, meaning) is meaning:
                self.bind(used, meaning)
            else:
                given[used] = self._expression(meaning, used)
        if own_name is None:
            own_name, text = name, f"{name} = {text}"
            is_global = not given
        else:
            is_global = not given and own_name == name
        if not is_global:
            body = textwrap.indent(f"{text}\n\nreturn {own_name}", "    ")
            text = f"def make({', '.join(given)}):\n{body}\n\n\n"
            text += f"{name} = make({', '.join(given.values())})"
        self._definitions.append(text)

    def _statements(self, defined: Any, node: Definition) -> list[ast.AST]:
        if not isinstance(node, ast.ClassDef):
            self._evaluate_defaults(defined, node.args)
        return [node, *_origins.registrations(defined, node)]

    def _evaluate_defaults(self, function: Any, parameters: ast.arguments) -> None:
        """The names in a default are gone by now, but its value is kept."""
        values, keywords = function.__defaults__ or (), function.__kwdefaults__ or {}
        positional = [*parameters.posonlyargs, *parameters.args]
        optional = positional[len(positional) - len(values) :]
        parameters.defaults = [self._tree(it, name.arg) for name, it in zip(optional, values)]
        parameters.kw_defaults = [
            self._tree(keywords[it.arg], it.arg) if it.arg in keywords else None
            for it in parameters.kwonlyargs
        ]

    def _tree(self, value: Any, label: str) -> ast.expr:
        return ast.parse(self._expression(value, label), mode="eval").body

    def _note_folder(self, module: str) -> None:
        place = _origins.place_of(module.partition(".")[0])
        if place and not _origins.is_installed(place):
            self._folders[str(Path(place).absolute().parent)] = None


def attribute(owner: str, name: str) -> str:
    return f"{owner}.{name}" if _origins.is_name(name) else f"getattr({owner}, {name!r})"


def _names_in(text: str, enclosed: Iterable[str]) -> list[str]:
    """The global and the enclosed names that a definition uses."""
    # Only inside a function that has the enclosed names does `nonlocal` compile.
    body = textwrap.indent(text, "    ")
    nested = f"def outer({', '.join(enclosed)}):\n  def inner():\n{body}"
    _, _, inner, *_ = _origins.codes_in(compile(nested, "<kernel>", "exec", dont_inherit=True))
    return [*(it for it in inner.co_freevars if it != "__class__"), *_origins.free_names(inner)]
