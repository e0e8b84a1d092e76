"""The calls of a kernel that one case makes, forward and backward."""

from collections.abc import Callable
from typing import Any

from ._frameworks import Framework
from ._launch import Launch, Misuse, arguments_of, listed, own_forms_of
from ._request import Kernel


class Calls:
    def __init__(self, kernel: Kernel, framework: Framework, tensors: dict[int, Any]) -> None:
        """`tensors` are those of the case, by the number of their buffer."""
        self._kernel, self._framework, self._tensors = kernel, framework, tensors

    def results(self, launch: Launch) -> list[Any]:
        """The results, the gradients, and last, what a kernel that fills `out` has also returned."""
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
        names, count = launch["differentiated"], launch["results"]
        outputs = listed(arguments["out"]) if launch["outputs"] else []

        def forward(*inputs: Any) -> list[Any]:
            results = listed(self._kernel(**arguments | dict(zip(names, inputs))))
            then()
            if outputs:
                # A launch may return anything, such as a handle or a status.
                tensors = [it for it in results[:count] if getattr(it, "shape", ())]
                return tensors if len(tensors) == count else outputs
            if len(results) != count:
                raise Misuse(
                    f"the kernel returned {len(results)} results, and the op has "
                    f"{count}; change returns, or wrap the kernel to return just those"
                )
            return results

        if names:
            inputs = [arguments[name] for name in names]
            upstream = [(at, self._tensors[form["buffer"]]) for at, form in launch["upstream"]]
            results = self._framework.with_gradients(forward, inputs, upstream)
        else:
            results = forward()
        if all(result is output for result, output in zip(results, outputs)):
            return results
        return [*outputs, *results[count:], *results[:count]]
