"""Serves the adapter that a file defines."""

import argparse
import runpy
import sys
from pathlib import Path

from . import Adapter, stdout

parser = argparse.ArgumentParser(prog="python -m jagcheck.adapter", description=__doc__)
parser.add_argument("file", type=Path)
parser.add_argument("name", nargs="?", help="the adapter's name, if the file has several")
arguments = parser.parse_args()

stdout.take_over()
sys.path.insert(0, str(arguments.file.resolve().parent))
defined = runpy.run_path(str(arguments.file)).values()
adapters = {it for it in defined if isinstance(it, Adapter) and arguments.name in (None, it.name)}
if len(adapters) != 1:
    parser.error(f"expected one such Adapter at the top of {arguments.file}, not {len(adapters)}")
adapters.pop().serve()
