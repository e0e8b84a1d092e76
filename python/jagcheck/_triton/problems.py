"""What a launch in the simulator can raise."""


class KernelFault(AssertionError):
    """A Triton kernel has done what would go wrong on a GPU."""

    def __init__(self, message: str, symptom: str = "", cause: str | None = None) -> None:
        super().__init__(message)
        self.symptom, self.cause = symptom, cause


class CannotSimulate(RuntimeError):
    """It says nothing of whether the kernel is right."""


class OnDevice(CannotSimulate):
    """A kernel was launched on tensors that are on a real device."""


def compile_failure(error: BaseException) -> str | None:
    """Triton's reason, if it could not compile a kernel. Its own message starts with the source."""
    if not hasattr(error, "error_message") or not type(error).__module__.startswith("triton."):
        return None
    while error.__cause__:
        error = error.__cause__
    reason = getattr(error, "error_message", None) or f"{type(error).__name__}: {error}"
    return "Triton cannot compile it: " + " ".join(str(reason).split())
