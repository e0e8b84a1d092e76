"""Python functions as a target."""

import faulthandler
import functools
import inspect
import json
import os
import shlex
import sys
from collections.abc import Callable
from typing import Any, TextIO, TypeVar

from .._command_line import to_flags
from .._workers import stacks
from . import loading
from .call import Call, TrappedCall
from .run import Run
from .values import DTYPES, Arguments, to_json

Function = TypeVar("Function", bound=Callable[..., Any])


class Unsupported(Exception):
    """Raise it for input that a function does not cover. That is counted, and not judged."""


class Adapter:
    """Some ops, and the inputs that they take. The other keywords are jagcheck's capabilities.

    With `traps`, each array ends at a guard page, and what NumPy or PyTorch allocates during a call
    is guarded and poisoned. With `strided` too, each array of values has a gap after each element.
    """

    def __init__(
        self, name: str, *, traps: bool = True, strided: bool = False, **capabilities: Any
    ) -> None:
        self.name = name
        self._has_traps, self._is_strided = traps, strided
        self._capabilities = {"dtypes": DTYPES, **capabilities}
        self._functions: dict[str, Callable[..., Any]] = {}
        self._made_in = sys._getframe(1).f_code.co_filename

    def op(self, function: Function) -> Function:
        """Registers a function as the op of its name.

        It gets the op's arguments by keyword, except `index_dtype`, which its indices show. It
        refuses invalid input by raising any exception.
        """
        self._functions[function.__name__] = function
        return function

    def serve(self) -> None:
        """Speaks the protocol until standard input closes."""
        responses = take_over_stdout()
        faulthandler.enable()
        print(self._hello(), file=responses, flush=True)
        for line in sys.stdin.buffer:
            print(self._respond(line), file=responses, flush=True)

    def check(self, *, seed: int | None = 0, **flags: object) -> None:
        """Runs `jagcheck check`, and raises AssertionError with its report unless all conforms.

        Keywords are its flags, as in `cases=500, small=True, op=["frame"]`. The ops run as they
        stand now, in a fork of this process, so a crash or a hang is a failure like any other.
        """
        __tracebackhide__ = True
        if loading.is_loading:
            return
        if not self._functions:
            raise ValueError(f"the adapter {self.name!r} has no op")
        target = shlex.join([sys.executable, "-m", "jagcheck.adapter", self._file(), self.name])
        arguments = to_flags(dict(command=target, seed=seed, **flags))
        status, report = Run(self._respond).check(self._hello(), arguments)
        if status != 0:
            raise AssertionError(f"\n{report}")
        print(report, end="")

    def _file(self) -> str:
        """The file to load for this adapter and its ops, when a failure is replayed in a shell."""
        for function in self._functions.values():
            module = getattr(inspect.unwrap(function), "__globals__", {})
            if "__file__" in module and any(it is self for it in module.values()):
                return str(module["__file__"])
        return self._made_in

    def _hello(self) -> str:
        hello = {"name": self.name, "ops": list(self._functions), "raw_bytes": True}
        return json.dumps(self._capabilities | hello)

    def _respond(self, request: str | bytes) -> str:
        case = json.loads(request)

        def line(**answer: object) -> str:
            return json.dumps({"id": case["id"], **answer})

        call = TrappedCall(self._is_strided) if self._has_traps else Call()
        answer = self._answer(case, call)
        if stray := call.stray_access():
            return line(failed={"symptom": "out_of_bounds", "detail": stray})
        return line(**answer)

    def _answer(self, case: dict[str, Any], call: Call) -> dict[str, object]:
        function, arguments = self._functions[case["op"]], Arguments(case["args"], call.place)
        try:
            result = call.run(lambda: function(**arguments.by_name))
        except Unsupported as reason:
            return {"unsupported": str(reason)}
        except Exception as error:  # noqa: BLE001 - each library has its own for invalid input.
            return {"error": {"message": str(stacks.of_exception(error))}}
        if arguments.have_changed():
            return {"failed": {"symptom": "input_changed", "detail": "it wrote to an input"}}
        try:
            return {"ok": to_json(case["op"], result)}
        except (TypeError, AttributeError) as error:
            return {"failed": {"symptom": "wrong_form", "detail": f"its result: {error}"}}


@functools.cache
def take_over_stdout() -> TextIO:
    """Returns standard output, for the protocol, and sends all later prints to standard error."""
    original = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    return original
