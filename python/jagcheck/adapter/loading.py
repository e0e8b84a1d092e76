"""Runs a file for the sake of its adapter."""

import importlib
import runpy
import sys
from pathlib import Path
from typing import Any

is_loading = False


def globals_of(file: Path) -> dict[str, Any]:
    """What the file defines. In a package it is imported, so that its relative imports work."""
    global is_loading
    file = file.resolve()
    root = next(it for it in file.parents if not (it / "__init__.py").exists())
    names = file.relative_to(root).with_suffix("").parts
    is_in_package = len(names) > 1 and file.suffix == ".py" and "." not in "".join(names)
    sys.path[:0] = [str(root), str(file.parent)] if is_in_package else [str(file.parent)]
    is_loading = True
    try:
        if is_in_package:
            return vars(importlib.import_module(".".join(names).removesuffix(".__init__")))
        return runpy.run_path(str(file))
    finally:
        is_loading = False
