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
