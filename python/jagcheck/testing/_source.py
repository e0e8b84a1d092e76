"""Python text that defines a user's function anew, for a script or a worker.

What can be imported without jagcheck is. What cannot, such as a lambda or a function of the test's
own file, is copied with all that it uses.
"""

import ast
import functools
import inspect
import math
import pickle
import sys
import textwrap
from pathlib import Path
from types import ModuleType
from typing import Any

from . import _origins
from ._origins import Uncopyable


class Source:
    def __init__(self, *reserved: str) -> None:
        """`reserved` are names that the rest of the file will define."""
        self._bound: dict[str, object] = {name: object() for name in reserved}
        self._folders: dict[str, None] = {}
        self._imports: list[str] = []
        self._definitions: list[str] = []

    def text(self) -> str:
        paths = ["import sys", f"sys.path[:0] = {list(self._folders)!r}"] if self._folders else []
        return "\n\n\n".join(["\n".join(paths + self._imports), *self._definitions]) + "\n"

    def bind(self, name: str, value: Any) -> None:
        """Makes a global name, which must be free or have this value, stand for it."""
        if name in self._bound:
            return
        self._bound[name] = value
        if isinstance(value, ModuleType):
            self._note_folder(value)
            alias = "" if value.__name__ == name else f" as {name}"
            self._imports.append(f"import {value.__name__}{alias}")
        elif home := _origins.home_of(value):
            self._note_folder(sys.modules[home[0]])
            alias = "" if home[1] == name else f" as {name}"
            self._imports.append(f"from {home[0]} import {home[1]}{alias}")
        elif _origins.definition_of(value):
            self._copy(name, value)
        else:
            expression = self._expression(value)
            self._definitions.append(f"{name} = {expression}")

    def name_for(self, value: Any, wanted: str) -> str:
        """A global name that stands for it."""
        name = wanted if wanted.isidentifier() else "kernel"
        while self._bound.get(name, value) is not value:
            name += "_"
        self.bind(name, value)
        return name

    def _expression(self, value: Any) -> str:
        match value:
            case float() if not math.isfinite(value):
                return f"float('{value}')"
            case None | bool() | int() | float() | str() | bytes() if (
                type(value).__module__ == "builtins"
            ):
                return repr(value)
            case tuple() | list() if type(value) in (tuple, list):
                items = "".join(f"{self._expression(it)}, " for it in value)
                return f"({items})" if isinstance(value, tuple) else f"[{items}]"
            case dict() if type(value) is dict:
                items = ", ".join(": ".join(map(self._expression, it)) for it in value.items())
                return f"{{{items}}}"
            case functools.partial(func=function, args=args, keywords=keywords):
                parts = [self._expression(it) for it in (function, *args)]
                parts += [f"**{self._expression(keywords)}"] if keywords else []
                return f"{self.name_for(functools.partial, 'partial')}({', '.join(parts)})"
            case _ if inspect.ismethod(value):
                return f"{self._expression(value.__self__)}.{value.__name__}"
            case _ if (
                isinstance(value, ModuleType)
                or _origins.home_of(value)
                or _origins.definition_of(value)
            ):
                return self.name_for(
                    value, getattr(_origins.definition_of(value) or value, "__name__", "")
                )
            case _ if _origins.is_users(type(value)) and hasattr(value, "__dict__"):
                return self._instance(value)
        try:
            data = pickle.dumps(value)
        except Exception as error:
            raise Uncopyable(f"the kernel uses a {type(value).__name__}: {error}") from error
        return f"{self.name_for(pickle, 'pickle')}.loads({data!r})"

    def _instance(self, value: object) -> str:
        kind, state = self._expression(type(value)), self._expression(dict(vars(value)))
        return f"(lambda it: vars(it).update({state}) or it)(object.__new__({kind}))"

    def _copy(self, name: str, value: Any) -> None:
        """Defines it under `name`, inside a function that gives it any names that are not global."""
        defined = _origins.definition_of(value)
        own_name, text = self._definition(defined)
        enclosed, outer = _origins.enclosed_by(defined), _origins.globals_of(defined)
        given = {}
        for used in _origins.free_names(compile(text, "<kernel>", "exec", dont_inherit=True)):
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
                given[used] = self._expression(meaning)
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

    def _definition(self, defined: Any) -> tuple[str | None, str]:
        """Its name, unless it is a lambda, and its text."""
        node = _origins.node_of(defined)
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            # The names in a default are gone by now, but its value is kept.
            def tree(value: object) -> ast.expr:
                return ast.parse(self._expression(value), mode="eval").body

            keywords = defined.__kwdefaults__ or {}
            node.args.defaults = [tree(it) for it in defined.__defaults__ or ()]
            node.args.kw_defaults = [
                tree(keywords[it.arg]) if it.arg in keywords else None
                for it in node.args.kwonlyargs
            ]
        statements = [node, *_origins.registrations(defined, node)]
        return getattr(node, "name", None), "\n\n\n".join(map(ast.unparse, statements))

    def _note_folder(self, module: ModuleType) -> None:
        top = sys.modules[module.__name__.partition(".")[0]]
        places = getattr(top, "__path__", None) or [getattr(top, "__file__", None)]
        if (place := next(iter(places), None)) and not _origins.is_installed(place):
            self._folders[str(Path(place).absolute().parent)] = None
