"""Serves the adapter that a file defines."""

import argparse
from pathlib import Path

from . import Adapter, loading
from .adapter import take_over_stdout

parser = argparse.ArgumentParser(prog="python -m jagcheck.adapter", description=__doc__)
parser.add_argument("file", type=Path)
parser.add_argument("name", nargs="?", help="the adapter's name, if the file has several")
arguments = parser.parse_args()

take_over_stdout()
defined = loading.globals_of(arguments.file).values()
adapters = {it for it in defined if isinstance(it, Adapter) and arguments.name in (None, it.name)}
if len(adapters) != 1:
    parser.error(f"expected one such Adapter at the top of {arguments.file}, not {len(adapters)}")
adapters.pop().serve()
