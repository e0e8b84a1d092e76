"""Python functions as a target."""

import faulthandler
import inspect
import json
import os
import shlex
import subprocess
import sys
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from . import stdout
from .values import DTYPES, Arguments, to_json

Function = TypeVar("Function", bound=Callable[..., Any])


class Unsupported(Exception):
    """Raise it for input that a function does not cover. That is counted, and not judged."""


class Adapter:
    """Some ops, and the inputs that they take. The keywords are jagcheck's capabilities."""

    def __init__(self, name: str, **capabilities: Any) -> None:
        self.name = name
        self._capabilities = {"dtypes": DTYPES, **capabilities}
        self._functions: dict[str, Callable[..., Any]] = {}

    def op(self, function: Function) -> Function:
        """Registers a function as the op of its name.

        It gets the op's arguments by keyword, except `index_dtype`, which its indices show. It
        refuses invalid input by raising any exception.
        """
        self._functions[function.__name__] = function
        return function

    def serve(self) -> None:
        """Speaks the protocol until standard input closes."""
        replies = stdout.take_over()
        faulthandler.enable()
        hello = {"name": self.name, "ops": list(self._functions), "raw_bytes": True}
        print(json.dumps(self._capabilities | hello), file=replies, flush=True)
        for line in sys.stdin.buffer:
            print(self._reply(json.loads(line)), file=replies, flush=True)

    def check(self, *, seed: int = 0, **flags: object) -> None:
        """Runs `jagcheck check`, and raises AssertionError with its report unless all conforms.

        Keywords are its flags, as in `cases=500, small=True`. The file that defines this adapter
        is run again in another process, so a crash or a hang is a failure like any other.
        """
        __tracebackhide__ = True
        if not self._functions:
            raise ValueError(f"the adapter {self.name!r} has no op")
        file = inspect.getfile(inspect.unwrap(next(iter(self._functions.values()))))
        command = shlex.join([sys.executable, "-m", "jagcheck.adapter", file, self.name])
        words = ["jagcheck", "check", f"--command={command}", f"--seed={seed}"]
        for name, value in flags.items():
            if value is not False:
                words.append("--" + name.replace("_", "-") + ("" if value is True else f"={value}"))
        # The environment that has this package need not be activated.
        environment = os.environ | {
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        run = subprocess.run(
            words, env=environment, capture_output=True, encoding="utf-8", check=False
        )
        if run.returncode != 0:
            raise AssertionError(f"\n{run.stdout}{run.stderr}")
        print(run.stdout, end="")

    def _reply(self, case: dict[str, Any]) -> str:
        def line(**answer: object) -> str:
            return json.dumps({"id": case["id"], **answer})

        function, arguments = self._functions[case["op"]], Arguments(case["args"])
        try:
            result = function(**arguments.by_name)
        except Unsupported as reason:
            return line(unsupported=str(reason))
        except Exception as error:  # noqa: BLE001 - each library has its own for invalid input.
            return line(error={"message": _described(error)})
        if arguments.have_changed():
            return line(failed={"symptom": "input_changed", "detail": "it wrote to an input"})
        try:
            return line(ok=to_json(case["op"], result))
        except (TypeError, AttributeError) as error:
            return line(failed={"symptom": "wrong_form", "detail": f"its result: {error}"})


def _described(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    text = f"{type(error).__name__}: {error} ({Path(place.filename).name}:{place.lineno})"
    # A lone surrogate would be no JSON.
    return text.encode(errors="backslashreplace").decode()
