"""Serves one family of a real system's kernels for arithmetic over rows."""

import argparse
import importlib
import pkgutil

from . import __path__ as folders

modules = [it.name for it in pkgutil.iter_modules(folders) if not it.name.startswith("_")]
parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
parser.add_argument("name", choices=[module.replace("_", "-") for module in modules])
parser.add_argument("--grade", help="hold it to this grade, in place of the one that it meets")
arguments = parser.parse_args()

adapter = importlib.import_module(f".{arguments.name.replace('-', '_')}", __package__).adapter
if arguments.grade:
    adapter._capabilities["grade"] = arguments.grade
adapter.serve()
