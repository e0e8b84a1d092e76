"""The statements of a class, of which a copy keeps only some."""

import ast
import inspect
from collections.abc import Iterator

from .. import _origins


def statements_of(kind: type, node: ast.ClassDef) -> Iterator[ast.stmt]:
    """Each plain attribute gets a statement of its own, which stands for its present value."""
    for statement in node.body:
        parts = list(ast.walk(statement))
        names = [it.id for it in parts if isinstance(it, ast.Name) and type(it.ctx) is ast.Store]
        names = [it for it in dict.fromkeys(names) if it in vars(kind)]
        is_simple = assigned_by(statement) or any(isinstance(it, ast.FunctionDef) for it in parts)
        if names and not is_simple and all(_is_plain(kind, it) for it in names):
            yield from (ast.parse(f"{it} = ...").body[0] for it in names)
        else:
            yield statement


def assigned_by(statement: ast.stmt) -> str | None:
    """The name, if it is a statement that gives one name a value."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.ClassDef(name=name):
            return name
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr()):
            return name
    return None


def is_kept_as_value(kind: type, statement: ast.stmt) -> bool:
    """Whether a statement of a class gave it an attribute that still is a plain value."""
    name = assigned_by(statement)
    return name is not None and _is_plain(kind, mangled(name, kind.__name__))


def mangled(name: str, kind: str) -> str:
    """As Python spells a name inside a class."""
    is_private = name.startswith("__") and not name.endswith("__")
    return f"_{kind.lstrip('_')}{name}" if is_private else name


def _is_plain(kind: type, name: str) -> bool:
    if name not in vars(kind) or _origins.is_dunder(name):
        return False
    value = vars(kind)[name]
    is_member = isinstance(value, kind) or hasattr(type(value), "__get__")
    return inspect.isclass(value) or not is_member
