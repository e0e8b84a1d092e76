"""How the calls of one case ended."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ._frameworks import RawTensor


class Outcome(NamedTuple):
    kind: Literal[
        "results",
        "refused",
        "declined",
        "fault",
        "exit",
        "device_lost",
        "bfloat16",
        "no_verdict",
        "misuse",
    ]
    message: str = ""
    """For a fault, the harness's `Finding` as JSON."""
    results: Sequence[RawTensor] = ()
    tensors: Sequence[Any] = ()
    """The same, as the kernel gave them."""
    status: int = 0
    """What the kernel passed to `exit`."""
