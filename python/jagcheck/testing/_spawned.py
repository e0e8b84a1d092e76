"""A worker in a new interpreter. Its standard input is the connection to the test."""

import faulthandler
import json
import os
import runpy
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from ._frameworks import framework_named
from ._host import Host
from ._worker import answer_requests


def main(folder: Path) -> None:
    faulthandler.enable()
    connection = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path[:], name, device, request = json.loads((folder / "recipe.json").read_text())
    kernel = runpy.run_path(str(folder / "kernel.py"))["kernel"]
    # An op of the user's own is described in the request, and its reference runs in the test.
    host = Host(kernel, str(json.loads(request)["op"]), framework_named(name, device), request)
    answer_requests(connection, host.harness.serve)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
