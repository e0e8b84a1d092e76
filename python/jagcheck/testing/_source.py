"""Python text that defines a user's function anew, for a script or a worker.

What can be imported without jagcheck is. What cannot, such as a lambda or a function of the test's
own file, is copied with all that it uses.
"""

import ast
import dis
import functools
import inspect
import math
import pickle
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any


class Uncopyable(Exception):
    """Says why, as the end of a sentence."""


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
        elif home := _importable(value):
            self._note_folder(sys.modules[home[0]])
            alias = "" if home[1] == name else f" as {name}"
            self._imports.append(f"from {home[0]} import {home[1]}{alias}")
        elif _defined(value):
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
            case _ if isinstance(value, ModuleType) or _importable(value) or _defined(value):
                return self.name_for(value, getattr(_defined(value) or value, "__name__", ""))
            case _ if _is_users(type(value)) and hasattr(value, "__dict__"):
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
        defined = _defined(value)
        own_name, text = self._definition(defined)
        enclosed, outer = _enclosed(defined), _globals_of(defined)
        given = {}
        for used in _free_names(compile(text, "<kernel>", "exec", dont_inherit=True)):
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
        node = _node_of(defined)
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
        return getattr(node, "name", None), ast.unparse(node)

    def _note_folder(self, module: ModuleType) -> None:
        top = sys.modules[module.__name__.partition(".")[0]]
        places = getattr(top, "__path__", None) or [getattr(top, "__file__", None)]
        if (place := next(iter(places), None)) and not _is_installed(place):
            self._folders[str(Path(place).absolute().parent)] = None


def _defined(value: Any) -> Any:
    """The function or class whose source, with its decorators, gives this value; or None."""
    if inspect.isclass(value):
        return value
    if inspect.ismethod(value) or _is_users(type(value)):
        return None
    # Triton and torch.library keep it under names of their own.
    held = (getattr(value, "__dict__", {}).get(it) for it in ("__wrapped__", "fn", "_init_fn"))
    inner = next((_defined(it) for it in held if callable(it)), None)
    if not inspect.isfunction(value):
        return inner if inspect.isfunction(inner) else None
    if not inspect.isfunction(inner):
        return value
    # A library's wrapper, such as a compiler's, is taken to keep the meaning.
    is_library = _is_installed(value.__code__.co_filename)
    return inner if is_library or _is_made_by_decorators(value, inner) else value


def _is_made_by_decorators(value: object, function: Any) -> bool:
    if "<locals>" not in function.__qualname__:
        return function.__globals__.get(function.__name__) is value
    return bool(getattr(_node_of(function), "decorator_list", None))


def _is_installed(path: str) -> bool:
    folders = (sysconfig.get_path(it) for it in ("stdlib", "purelib", "platlib"))
    return any(Path(path).is_relative_to(it) for it in folders)


def _is_users(kind: type) -> bool:
    return "<locals>" in kind.__qualname__ or _uses_jagcheck(kind.__module__)


def _importable(value: Any) -> tuple[str, str] | None:
    """The module and the name by which it can be imported."""
    named = _defined(value) or value
    module, name = getattr(named, "__module__", None), getattr(named, "__name__", None)
    if not isinstance(module, str) or not isinstance(name, str) or _uses_jagcheck(module):
        return None
    return (module, name) if getattr(sys.modules.get(module), name, None) is value else None


def _uses_jagcheck(module: str) -> bool:
    """Whether importing it may run a test, or need the harness."""
    if module.partition(".")[0] == "jagcheck":
        return False
    if module == "__main__" or module not in sys.modules:
        return True
    file = getattr(sys.modules[module], "__file__", None) or ""
    return file.endswith(".py") and b"jagcheck" in _bytes_of(file)


def _bytes_of(file: str) -> bytes:
    with suppress(OSError):
        return Path(file).read_bytes()
    return b""


def _node_of(defined: Any) -> ast.stmt | ast.Lambda:
    try:
        lines, first_line = inspect.findsource(defined)
    except (OSError, TypeError) as error:
        raise Uncopyable(f"the source of {defined.__name__} cannot be read") from error
    nodes = list(ast.walk(ast.parse("".join(lines))))
    if inspect.isclass(defined) or defined.__code__.co_name != "<lambda>":
        for node in nodes:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and first_line + 1 in (
                it.lineno for it in (node, *node.decorator_list)
            ):
                return node
    else:
        line = defined.__code__.co_firstlineno
        for node in nodes:
            if isinstance(node, ast.Lambda) and node.lineno == line:
                compiled = compile(ast.Expression(node), "<kernel>", "eval", dont_inherit=True)
                codes = [it for it in compiled.co_consts if isinstance(it, CodeType)]
                if _outline(codes[-1]) == _outline(defined.__code__):
                    return node
    raise Uncopyable(f"the source of {defined.__name__} has changed since it was loaded")


def _outline(code: CodeType) -> object:
    """What tells the lambdas of one line apart, whether their names are global or enclosed."""
    constants = {repr(it) for it in code.co_consts if not isinstance(it, CodeType)}
    operators = [it.argrepr for it in dis.get_instructions(code) if it.opname.endswith("_OP")]
    return code.co_varnames, {*code.co_names, *code.co_freevars}, constants, operators


def _free_names(code: CodeType) -> list[str]:
    def names(code: CodeType) -> Iterator[str]:
        loads = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
        yield from (it.argval for it in dis.get_instructions(code) if it.opname in loads)
        yield from (name for it in code.co_consts if isinstance(it, CodeType) for name in names(it))

    return [name for name in dict.fromkeys(names(code)) if not name.startswith(("__", "@"))]


def _functions_of(defined: Any) -> list[Any]:
    members = vars(defined).values() if inspect.isclass(defined) else [defined]
    functions = (_defined(getattr(it, "__func__", it)) for it in members)
    return [it for it in functions if inspect.isfunction(it)]


def _enclosed(defined: Any) -> dict[str, Any]:
    enclosed = {}
    for function in _functions_of(defined):
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            with suppress(ValueError):
                enclosed[name] = cell.cell_contents
    return enclosed


def _globals_of(defined: Any) -> dict[str, Any]:
    if inspect.isclass(defined) and defined.__module__ in sys.modules:
        return vars(sys.modules[defined.__module__])
    return next((dict(it.__globals__) for it in _functions_of(defined)), {})
