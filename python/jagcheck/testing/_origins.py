"""Where a function or a class comes from: its module, its source, and the names that it uses."""

import ast
import dis
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any


class Uncopyable(Exception):
    """Says why, as the end of a sentence."""


def definition_of(value: Any) -> Any:
    """The function or class whose source, with its decorators, gives this value; or None."""
    if inspect.isclass(value):
        return value
    if inspect.ismethod(value) or is_users(type(value)):
        return None
    # Triton and torch.library keep it under names of their own.
    held = (getattr(value, "__dict__", {}).get(it) for it in ("__wrapped__", "fn", "_init_fn"))
    inner = next((definition_of(it) for it in held if callable(it)), None)
    if not inspect.isfunction(value):
        return inner if inspect.isfunction(inner) else None
    if not inspect.isfunction(inner):
        return value
    # A library's wrapper, such as a compiler's, is taken to keep the meaning.
    is_library = is_installed(value.__code__.co_filename)
    return inner if is_library or _is_made_by_decorators(value, inner) else value


def _is_made_by_decorators(value: object, function: Any) -> bool:
    if "<locals>" not in function.__qualname__:
        return function.__globals__.get(function.__name__) is value
    return bool(getattr(node_of(function), "decorator_list", None))


def is_installed(path: str) -> bool:
    folders = (sysconfig.get_path(it) for it in ("stdlib", "purelib", "platlib"))
    return any(Path(path).is_relative_to(it) for it in folders)


def is_users(kind: type) -> bool:
    return "<locals>" in kind.__qualname__ or _uses_jagcheck(kind.__module__)


def home_of(value: Any) -> tuple[str, str] | None:
    """The module and the name by which it can be imported."""
    named = definition_of(value) or value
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


def node_of(defined: Any) -> ast.stmt | ast.Lambda:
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

    body = ast.parse("".join(inspect.findsource(defined)[0])).body if node.col_offset == 0 else []
    return [it for it in body if it.lineno > node.lineno and is_registration(it)]


def _outline(code: CodeType) -> object:
    """What tells the lambdas of one line apart, whether their names are global or enclosed."""
    constants = {repr(it) for it in code.co_consts if not isinstance(it, CodeType)}
    operators = [it.argrepr for it in dis.get_instructions(code) if it.opname.endswith("_OP")]
    return code.co_varnames, {*code.co_names, *code.co_freevars}, constants, operators


def free_names(code: CodeType) -> list[str]:
    def names(code: CodeType) -> Iterator[str]:
        loads = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
        yield from (it.argval for it in dis.get_instructions(code) if it.opname in loads)
        yield from (name for it in code.co_consts if isinstance(it, CodeType) for name in names(it))

    return [name for name in dict.fromkeys(names(code)) if not name.startswith(("__", "@"))]


def _functions_of(defined: Any) -> list[Any]:
    members = vars(defined).values() if inspect.isclass(defined) else [defined]
    functions = (definition_of(getattr(it, "__func__", it)) for it in members)
    return [it for it in functions if inspect.isfunction(it)]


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
    return next((dict(it.__globals__) for it in _functions_of(defined)), {})
