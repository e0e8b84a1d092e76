"""A worker in a new interpreter. Its standard input is the connection to the test."""

import faulthandler
import json
import os
import runpy
import sys
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from ._frameworks import framework_named
from ._host import Host
from ._jobs import do_job
from ._request import Recipe
from ._worker import answer_requests


def main(folder: Path) -> None:
    faulthandler.enable()
    connection = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    recipe = json.loads((folder / "recipe.json").read_text())
    sys.path[:], names, framework_name, device, request, is_job, settings = recipe
    framework = framework_named(framework_name, device)
    framework.adopt(settings)
    framework.require_device()
    copies = runpy.run_path(str(folder / "kernel.py"))
    # The kernel's module may have made settings that the test then changed.
    framework.adopt(settings)
    kernel, reference = (name and copies[name] for name in names)
    host = Host(Recipe(kernel, reference, framework, request))
    answer_requests(connection, partial(do_job, host) if is_job else host.harness.serve)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
