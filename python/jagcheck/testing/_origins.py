"""Where a function or a class comes from: its module, its source, and the names that it uses."""

import ast
import copy
import dis
import functools
import inspect
import keyword
import site
import sys
import sysconfig
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any


class Uncopyable(Exception):
    """The kernel cannot be written out as source. The message is a clause that says why."""


def definition_of(value: Any) -> Any:
    """The function or class whose source, with its decorators, gives this value; or None."""
    if inspect.isclass(value):
        return value
    if inspect.ismethod(value) or isinstance(value, functools.partial):
        return None
    if not is_library(type(value).__module__):
        return None
    inner = next(map(definition_of, held_by(value)), None)
    if not inspect.isfunction(value):
        return inner if inspect.isfunction(inner) else None
    if not inspect.isfunction(inner):
        return value
    # A library's wrapper, such as a compiler's, is taken to keep the meaning.
    is_of_library = is_installed(value.__code__.co_filename)
    return inner if is_of_library or _is_made_by_decorators(value, inner) else value


def wrapped_by(value: Any) -> Any:
    """What a library's wrapper, such as a compiler's, calls; or None."""
    if inspect.isfunction(value):
        is_wrapper = is_installed(value.__code__.co_filename)
    else:
        is_other = isinstance(value, type | ModuleType | functools.partial) or inspect.ismethod(
            value
        )
        is_wrapper = not is_other and is_library(type(value).__module__)
    return next(held_by(value), None) if is_wrapper else None


def held_by(value: Any) -> Iterator[Any]:
    """What it wraps. Triton, torch.library and a compiled module keep it under names of their own."""
    attributes = getattr(value, "__dict__", {}) if callable(value) or _is_launched(value) else {}
    held = [attributes.get(it) for it in ("__wrapped__", "fn", "_init_fn")]
    if isinstance(modules := attributes.get("_modules"), dict):
        held = [modules.get("_orig_mod")]
    return (it for it in held if callable(it) or _is_launched(it))


def _is_launched(value: Any) -> bool:
    """Whether it is a Triton kernel, which need not be callable."""
    return hasattr(type(value), "__getitem__") and hasattr(type(value), "run")


def _is_made_by_decorators(value: object, function: Any) -> bool:
    if "<locals>" not in function.__qualname__:
        return function.__globals__.get(function.__name__) is value
    return bool(getattr(node_of(function), "decorator_list", None))


@functools.cache
def is_installed(path: str) -> bool:
    folders = [sysconfig.get_path(it) for it in ("stdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    # These are often built from source, and are then still no code of the user's.
    folders += filter(None, map(place_of, ("triton", "torch", "jax", "numpy")))
    return path.startswith("<frozen ") or any(Path(path).is_relative_to(it) for it in folders)


def is_library(module: str) -> bool:
    """Whether the module of this name is installed, rather than one of the user's own files."""
    top = str(module).partition(".")[0]
    if top == "jagcheck" or top in sys.builtin_module_names:
        return True
    place = place_of(top)
    return top != "__main__" and place is not None and is_installed(place)


def place_of(top: str) -> str | None:
    """The file of a loaded module, or the folder of a package."""
    names = getattr(sys.modules.get(top), "__dict__", {})
    return next(iter(names.get("__path__") or [names.get("__file__")]), None)


def is_name(text: object) -> bool:
    """Whether code can bind it, and then means this very text."""
    return (
        isinstance(text, str)
        and text.isidentifier()
        and not keyword.iskeyword(text)
        and text != "__debug__"
        and unicodedata.normalize("NFKC", text) == text
    )


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_users(kind: type) -> bool:
    return "<locals>" in kind.__qualname__ or not is_importable(kind.__module__)


def home_of(value: Any) -> tuple[str, str] | None:
    """The module and the name by which it can be imported."""
    named = definition_of(value) or value
    module, name = getattr(named, "__module__", None), getattr(named, "__name__", None)
    if not isinstance(module, str) or not isinstance(name, str) or not is_importable(module):
        return None
    return (module, name) if getattr(sys.modules.get(module), name, None) is value else None


def is_importable(module: str) -> bool:
    """False for a module of the user's that names jagcheck, since importing it may run a check."""
    if module.partition(".")[0] == "jagcheck":
        return True
    if module == "__main__" or module not in sys.modules:
        return False
    file = getattr(sys.modules[module], "__file__", None) or ""
    return not file.endswith(".py") or b"jagcheck" not in _bytes_of(file)


def _bytes_of(file: str) -> bytes:
    with suppress(OSError):
        return Path(file).read_bytes()
    return b""


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> ast.Module:
    return ast.parse(text)


def node_of(defined: Any) -> ast.FunctionDef | ast.ClassDef | ast.Lambda:
    """Its syntax tree, as a copy that the caller may change."""
    try:
        lines, first_line = inspect.findsource(defined)
    except (OSError, TypeError) as error:
        raise Uncopyable(f"the source of {defined.__name__} cannot be read") from error
    nodes = list(ast.walk(_parsed("".join(lines))))
    if inspect.isclass(defined) or defined.__code__.co_name != "<lambda>":
        for node in nodes:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and first_line + 1 in (
                it.lineno for it in (node, *node.decorator_list)
            ):
                return copy.deepcopy(node)
    else:
        line = defined.__code__.co_firstlineno
        for node in nodes:
            if isinstance(node, ast.Lambda) and node.lineno == line:
                compiled = compile(ast.Expression(node), "<kernel>", "eval", dont_inherit=True)
                codes = [it for it in compiled.co_consts if isinstance(it, CodeType)]
                if _outline(codes[-1]) == _outline(defined.__code__):
                    return copy.deepcopy(node)
    raise Uncopyable(f"the source of {defined.__name__} has changed since it was loaded")


def registrations(defined: Any, node: ast.stmt | ast.Lambda) -> list[ast.stmt]:
    """The statements after a global definition that add to it, as `f.defvjp(…)` does."""

    def is_on_it(call: ast.expr) -> bool:
        method = call.func if isinstance(call, ast.Call) else call
        return isinstance(method, ast.Attribute) and (
            ast.unparse(method.value) == getattr(node, "name", None)
            and method.attr.startswith(("def", "register"))
        )

    def is_registration(statement: ast.stmt) -> bool:
        calls = [statement.value] if isinstance(statement, ast.Expr) else []
        return any(map(is_on_it, calls + getattr(statement, "decorator_list", [])))

    body = _parsed("".join(inspect.findsource(defined)[0])).body if node.col_offset == 0 else []
    return [copy.deepcopy(it) for it in body if it.lineno > node.lineno and is_registration(it)]


def _outline(code: CodeType) -> object:
    """What tells the lambdas of one line apart, whether their names are global or enclosed."""
    constants = {repr(it) for it in code.co_consts if not isinstance(it, CodeType)}
    operators = [it.argrepr for it in dis.get_instructions(code) if it.opname.endswith("_OP")]
    return code.co_varnames, {*code.co_names, *code.co_freevars}, constants, operators


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """It, and the code of every function and class inside it."""
    yield code
    for it in code.co_consts:
        if isinstance(it, CodeType):
            yield from codes_in(it)


def free_names(code: CodeType) -> list[str]:
    loads = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
    instructions = (it for inner in codes_in(code) for it in dis.get_instructions(inner))
    names = dict.fromkeys(it.argval for it in instructions if it.opname in loads)
    return [name for name in names if not is_dunder(name) and not name.startswith("@")]


def functions_in(member: Any) -> list[Any]:
    """The functions that a member of a class is made of."""
    if isinstance(member, property):
        parts = [member.fget, member.fset, member.fdel]
    elif isinstance(member, functools.cached_property):
        parts = [member.func]
    else:
        parts = [member.__func__ if isinstance(member, staticmethod | classmethod) else member]
    return [it for it in map(definition_of, parts) if inspect.isfunction(it)]


def _functions_of(defined: Any) -> list[Any]:
    if not inspect.isclass(defined):
        return [defined]
    return [function for it in vars(defined).values() for function in functions_in(it)]


def enclosed_by(defined: Any) -> dict[str, Any]:
    enclosed = {}
    for function in _functions_of(defined):
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            with suppress(ValueError):
                enclosed[name] = cell.cell_contents
    return enclosed


def globals_of(defined: Any) -> dict[str, Any]:
    if inspect.isclass(defined) and defined.__module__ in sys.modules:
        return vars(sys.modules[defined.__module__])
    return next((it.__globals__ for it in _functions_of(defined)), {})
