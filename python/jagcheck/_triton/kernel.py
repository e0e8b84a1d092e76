"""One specialization of a kernel, with the lines of its source."""

import ast
from collections.abc import Callable, Iterable
from typing import Any

from .._native import SimulatedKernel
from .sources import Line, name_line, own_line

Lines = dict[Line, bool]


class Kernel:
    def __init__(self, text: bytes, statements: Iterable[tuple[str, int, bool]]) -> None:
        """Each of the `statements` has its line, and whether it was compiled."""
        self._statements = {(file, number): is_compiled for file, number, is_compiled in statements}
        self._sites: list[Line | None] = []
        self.native = SimulatedKernel(text.decode(), self._name_site)

    def lines(self, sites: bytes) -> Lines:
        """Whether each was reached by a launch that left these `sites` in its trace."""
        with_code: Lines = {}
        for line, state in zip(self._sites, sites):
            if line and state:
                with_code[line] = with_code.get(line, False) or state == 2
        return self._statements | with_code

    def _name_site(self, frames: list[Line]) -> str:
        self._sites.append(own_line(frames))
        return name_line(self._sites[-1])


def noting_statements(visit: Callable[..., Any], statements: Lines) -> Callable[..., Any]:
    """For Triton's visitor of a block. What a constant condition skips leaves no trace in the IR."""

    def noting(generator: Any, block: Any) -> Any:
        for outer in block if isinstance(block, list) else [block]:
            for node in (it for it in ast.walk(outer) if isinstance(it, ast.stmt)):
                if line := own_line([(generator.file_name, generator.begin_line + node.lineno)]):
                    statements[line] = statements.get(line, False) or node is outer
        return visit(generator, block)

    return noting
