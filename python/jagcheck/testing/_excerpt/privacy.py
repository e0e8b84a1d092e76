"""Keeping this machine's paths and its environment's secrets out of a script."""

import ast
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Devices and processes have the same paths on every machine.
_PATH = re.compile(r"(?:(?<![\w./<)\]}*~])|(?<=-[IL]))(?!/(?:dev|proc)/)((?:/[\w.@+~-]+)+)")
_SECRET_NAME = re.compile(
    r"secret|passw|credential|(?:^|[\W_])(?:token|auth)(?![a-z]|_(?:mode|layout|order))"
    r"|(?:api|access|private)[\W_]?key",
    re.IGNORECASE,
)
_SHORTEST_SECRET = 6


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def variable_in(text: str) -> str | None:
    """The environment variable whose value is this text, or is a secret in it."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and value == text:
            return name
    return next((name for name, value in _secrets().items() if value in text), None)


def _secrets() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if len(value) >= _SHORTEST_SECRET and (is_secret_name(name) or name.endswith("_KEY"))
    }


def split_at_paths(text: str) -> list[str]:
    """Every other part is an absolute path."""
    parts = [""]
    for at, part in enumerate(_PATH.split(text)):
        if at % 2 and (part.count("/") > 1 or os.path.lexists(part)):
            parts += [part, ""]
        else:
            parts[-1] += part
    return parts


def relative(path: str, folder: Path) -> str:
    return os.path.relpath(os.path.realpath(path), os.path.realpath(folder))


def comment(text: str, folder: Path) -> list[str]:
    """Lines that stay comments, whatever the text holds."""
    for name, value in _secrets().items():
        text = text.replace(value, f"${name}")
    parts = enumerate(split_at_paths(text))
    text = "".join(relative(it, folder) if at % 2 else it for at, it in parts)
    lines = text.rstrip("\n").split("\n")
    return [
        "# " + "".join(it if it.isprintable() else ascii(it)[1:-1] for it in line) for line in lines
    ]


class RelativeLiterals(ast.NodeTransformer):
    """Takes the docstrings out of code, and makes the absolute paths in its strings relative."""

    def __init__(self, expression_of: Callable[[str], str]) -> None:
        self._expression_of = expression_of

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not isinstance(node.value, str) or len(split_at_paths(node.value)) == 1:
            return node
        return ast.parse(self._expression_of(node.value), mode="eval").body

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        # What follows a field, as in f"{folder}/a/b", is no path of its own.
        values = [
            it if at and isinstance(it, ast.Constant) else self.visit(it)
            for at, it in enumerate(node.values)
        ]
        if not values or isinstance(values[0], ast.Constant | ast.FormattedValue):
            return ast.JoinedStr(values)
        return ast.BinOp(values[0], ast.Add(), ast.JoinedStr(values[1:]))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        match node:
            case ast.BinOp(op=ast.Add(), right=ast.Constant(value=str(text))) if text[:1] == "/":
                return ast.BinOp(self.visit(node.left), node.op, node.right)
        return self.generic_visit(node)

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
        return super().visit(node)
