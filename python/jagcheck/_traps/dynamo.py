"""Keeps `torch.compile` from running a kernel's source in place of what it compiles.

It would do so after a few recompiles, after an error that it was told to suppress, under some
stances, and before PyTorch 2.9 under any dispatch mode. This uses private APIs. It imports no
PyTorch, since a kernel for NumPy may be compiled or not.
"""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .patching import Patches

# With "force_eager", the user has asked for no compiled code at all.
_KEPT_STANCES = ("default", "force_eager")

_KEEP_COMPILING = [
    "import torch._dynamo",
    "torch._dynamo.config.cache_size_limit = 1 << 30  # Or it would give up, and run the source.",
    "torch._dynamo.config.accumulated_cache_size_limit = 1 << 30",
]


class NotCompiled(Exception):
    """The compiled code could not be run."""


class Compilation:
    """What `torch.compile` does during the calls of one check."""

    def __init__(self, is_under_dispatch_mode: bool) -> None:
        self._is_under_dispatch_mode = is_under_dispatch_mode
        self._has_run = self._is_used = False
        self._obstacle: str | None = None
        self._suppressed: tuple[type[Exception], ...] = ()

    def preamble(self) -> list[str]:
        """What a script needs to keep compiling. Only a worker may have seen the kernel run."""
        is_likely = not self._has_run and self._is_under_dispatch_mode and _is_loaded()
        return _KEEP_COMPILING if self._is_used or is_likely else []

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Raises NotCompiled if the code inside could not run what it compiles."""
        self._has_run, self._suppressed = True, ()
        try:
            with Patches() as patches:
                if _is_loaded():
                    self._hook(patches)
                else:
                    # Loading the compiler takes seconds, so that is left to a kernel that needs it.
                    patches.wrap(sys.modules.get("torch"), "compile", self._loading, patches)
                yield
        except Exception as error:
            if isinstance(error, self._suppressed):
                message = f"torch.compile failed, which suppress_errors would have hidden: {error}"
                raise NotCompiled(message) from error
            if not (self._is_used and self._obstacle):
                raise
        if self._is_used and self._obstacle:
            raise NotCompiled(self._obstacle)

    def close(self) -> None:
        """Forgets the check's many compilations, which would count against the user's limits."""
        if self._is_used and not self._obstacle:
            sys.modules["torch._dynamo"].reset_code_caches()
        self._is_used = False

    def _loading(self, compile: Callable[..., Any], patches: Patches) -> Callable[..., Any]:
        def loading(*args: Any, **kwargs: Any) -> Any:
            torch: Any = sys.modules["torch"]
            # The kernel may keep this function past its call.
            if torch.compile is loading:
                torch.compile = compile
                importlib.import_module("torch._dynamo")
                self._hook(patches)
            return compile(*args, **kwargs)

        return loading

    def _hook(self, patches: Patches) -> None:
        torch = sys.modules["torch"]
        dynamo, errors = torch._dynamo, torch._dynamo.exc
        if not patches.wrap(dynamo.eval_frame, "_maybe_set_eval_frame", self._entering):
            # Without that hook, any compilation in this process has to count.
            self._is_used |= bool(dynamo.convert_frame.input_codes.seen)
        mode = torch.utils._python_dispatch.TorchDispatchMode
        is_stopped = self._is_under_dispatch_mode and not hasattr(mode, "ignore_compile_internals")
        # Unlike the settings, this also lifts a limit that was given to torch.compile itself.
        if is_stopped or not patches.wrap(
            dynamo.convert_frame, "exceeds_recompile_limit", lambda _: lambda *_: (False, "")
        ):
            self._obstacle = (
                f"PyTorch {torch.__version__} does not run the code of torch.compile inside the "
                "traps; use PyTorch 2.9 or later, or check the function without torch.compile"
            )
            return
        if dynamo.config.suppress_errors:
            self._suppressed = errors.BackendCompilerFailed, errors.InternalTorchDynamoError
        patches.enter_context(dynamo.config.patch(suppress_errors=False, error_on_recompile=False))
        if dynamo.eval_frame._stance.stance not in _KEPT_STANCES:
            patches.enter_context(torch.compiler.set_stance("default"))

    def _entering(self, set_callback: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def entering(callback: Any) -> Any:
            if callback and not self._is_used:
                self._is_used = True
                if not self._obstacle:
                    # A function that has hit its limit, or an error, is marked to run eagerly.
                    sys.modules["torch._dynamo"].reset_code_caches()
            # Where it cannot compile, it would leave that same mark.
            return set_callback(None if self._obstacle else callback)

        return entering


def _is_loaded() -> bool:
    return "torch._dynamo" in sys.modules
