"""Runs one case on a kernel, inside the traps: each of its calls, forward and backward."""

import bdb
import json
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._native import GuardedBuffer, Traps
from .._traps.patching import Patches
from .._triton import interpreter
from .._triton.problems import compile_failure
from .._workers import stacks
from ..adapter import Unsupported
from ._frameworks import Framework, RawTensor
from ._launch import Launch, NoVerdict, UsageError, arguments_of, forms_of, listed, own_forms_of
from ._outcome import Outcome
from ._request import Kernel
from ._triton_calls import TritonCalls


class Caller:
    def __init__(self, kernel: Kernel, framework: Framework, is_arithmetic: bool) -> None:
        self._kernel, self._framework, self._is_arithmetic = kernel, framework, is_arithmetic
        self._triton = TritonCalls(framework.is_on_device)

    def call(
        self, launch_json: str, buffers: Sequence[GuardedBuffer], traps: Traps
    ) -> tuple[Outcome, str]:
        """With the outcome comes the harness's `Observation`, as JSON."""
        launch = json.loads(launch_json)
        run = partial(self._outcome, launch, buffers, traps)
        outcome, observation = self._triton.call(run, launch, buffers)
        return outcome, json.dumps(observation)

    def _outcome(self, launch: Launch, buffers: Sequence[GuardedBuffer], traps: Traps) -> Outcome:
        if launch["updated"]:
            # This may be a second attempt at the call.
            traps.restore_inputs()
        try:
            # The cases hold NaN and infinities on purpose.
            with (
                np.errstate(all="ignore"),
                interpreter.hooks(self._is_arithmetic),
                Patches() as patches,
            ):
                patches.wrap(os, "_exit", _exit_by_raising)
                tensors = self._framework.trapped(
                    lambda tensors: Calls(self._kernel, self._framework, tensors).results(launch),
                    forms_of(launch),
                    buffers,
                    traps,
                )
                # The harness reads the new values from its own memory.
                count = len(launch["ranks"])
                returned = tensors[:count] + tensors[count + len(launch["updated"]) :]
                results = [] if launch["is_hollow"] else [self._to_raw(it) for it in returned]
                return Outcome("results", results=results, tensors=tensors)
        except interpreter.Bfloat16Launch:
            return Outcome("bfloat16", "Triton's interpreter computes bfloat16 wrongly")
        except SystemExit as ending:
            code = ending.code or 0
            is_c_int = isinstance(code, int) and -(1 << 31) <= code < 1 << 31
            return Outcome("exit", status=int(code) if is_c_int else 1)
        except UsageError as misuse:
            return Outcome("misuse", str(misuse))
        except NoVerdict as reason:
            return Outcome("no_verdict", str(reason))
        except Unsupported as reason:
            # A call that breaks the device fails when it synchronizes, so this was an earlier one.
            if fault := self._framework.device_fault():
                return Outcome("no_verdict", f"The device was lost between calls: {fault}")
            return Outcome("declined", str(reason))
        except bdb.BdbQuit:
            raise
        except Exception as error:  # noqa: BLE001 - whatever it raises, the input was valid.
            # Triton raises a plain RuntimeError, so only its text tells this one apart.
            if interpreter.is_on() and "0 active drivers" in str(error):
                return Outcome(
                    "misuse", "TRITON_INTERPRET was set after Triton was imported; unset it"
                )
            if interpreter.is_own_error(error):
                advice = "Unset TRITON_INTERPRET, and the simulator runs the kernel"
                return Outcome("no_verdict", f"Triton's interpreter failed: {error}\n{advice}.")
            if fault := self._framework.device_fault():
                return Outcome("device_lost", f"it broke the device: {fault}")
            raised = stacks.of_exception(error)
            return Outcome(
                "refused", str(raised._replace(summary=compile_failure(error) or raised.summary))
            )

    def _to_raw(self, result: Any) -> RawTensor:
        if raw := self._framework.to_raw(result):
            return raw
        if result is None:
            raise UsageError("the kernel returned None; return its result, or name a parameter out")
        raise UsageError(f"the kernel returned a {type(result).__name__}; return a dense tensor")


class Calls:
    """The calls that one case makes."""

    def __init__(self, kernel: Kernel, framework: Framework, tensors: dict[int, Any]) -> None:
        """`tensors` are those of the case, by the number of their buffer."""
        self._kernel, self._framework, self._tensors = kernel, framework, tensors

    def results(self, launch: Launch) -> list[Any]:
        """The results, new values and gradients. Last is what was returned beside filling `out`."""
        other, contents = launch["other"], launch["contents"]
        if other is None:
            return self._call(launch)
        if contents is not None:
            self._overwrite(launch, other)
            try:
                self._call(launch)
            finally:
                # Or the kernel would be blamed for a write to its inputs.
                self._overwrite(launch, contents)
            return self._call(launch)
        results = self._call(launch, then=lambda: self._call(other))
        if launch["differentiated"]:
            # The gradients must outlast a later backward pass too.
            self._call(other)
        return results

    def _overwrite(self, launch: Launch, source: Launch) -> None:
        for own, new in zip(own_forms_of(launch), own_forms_of(source), strict=True):
            self._framework.overwrite(self._tensors[own["buffer"]], self._tensors[new["buffer"]])

    def _call(self, launch: Launch, then: Callable[[], object] = lambda: None) -> list[Any]:
        """`then` is called between the forward pass and the backward one."""
        arguments = arguments_of(launch, lambda form: self._tensors[form["buffer"]])
        names, count = launch["differentiated"], len(launch["ranks"])
        updated = [arguments[name] for name in launch["updated"]]
        outputs = listed(arguments["out"]) if launch["outputs"] else []

        def forward(*inputs: Any) -> list[Any]:
            results = listed(self._kernel(**arguments | dict(zip(names, inputs))))
            then()
            if outputs or not count:
                # A launch may return anything, such as a handle or a status.
                tensors = [it for it in results[:count] if getattr(it, "shape", ())]
                return tensors if len(tensors) == count else outputs
            if len(results) != count:
                raise UsageError(
                    f"the kernel returned {len(results)} results, and the op has "
                    f"{count}; change returns, or wrap the kernel to return just those"
                )
            return list(map(_without_batch_axis, results, launch["ranks"]))

        if names:
            inputs = [arguments[name] for name in names]
            upstream = [(at, self._tensors[form["buffer"]]) for at, form in launch["upstream"]]
            results = self._framework.with_gradients(forward, inputs, upstream)
        else:
            results = forward()
        if all(result is output for result, output in zip(results, outputs)):
            return [*results[:count], *updated, *results[count:]]
        return [*outputs, *updated, *results[count:], *results[:count]]


def _without_batch_axis(result: Any, rank: int) -> Any:
    """Unlike `result[0]`, this passes an upstream gradient on with its strides."""
    shape: Any = () if getattr(result, "is_nested", False) else getattr(result, "shape", ())
    return result.squeeze(0) if len(shape) == rank + 1 and shape[0] == 1 else result


def _exit_by_raising(real_exit: Callable[[int], None]) -> Callable[[int], None]:
    """`os._exit(0)` would end the tests as a pass, and runs no handler that could say otherwise."""
    process = os.getpid()

    def exit_of_kernel(status: int) -> None:
        if os.getpid() != process:
            real_exit(status)
        raise SystemExit(status)

    return exit_of_kernel
