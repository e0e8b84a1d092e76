"""All that the harness asks of Python during one check."""

import json
import shlex
import zlib
from collections.abc import Sequence
from pathlib import Path

from .. import _terminal
from .._native import Harness, Loan, Traps
from ._caller import Caller, Outcome
from ._frameworks import Framework, Plain
from ._op import Op
from ._origins import Uncopyable
from ._reference import Reference
from ._request import Kernel
from ._script import script_for
from ._worker import Breakdown, Recipe, Worker


class Host:
    """The native module calls its methods. Anything that one raises ends the check."""

    def __init__(self, kernel: Kernel, op: str | Op, framework: Framework, request: str) -> None:
        self._kernel, self._framework = kernel, framework
        self._caller = Caller(kernel, framework, is_arithmetic=op not in ("pad", "unpad"))
        if isinstance(op, Op) and op.reference:
            self._reference = Reference(op.reference, list(op.arguments), framework)
        self.harness = Harness(request, self, _terminal.descriptor)
        self._differentiated = self.harness.differentiated()
        self._worker = Worker(self.harness.serve, Recipe(kernel, framework, request))
        self.script: Path | None = None

    def close(self) -> None:
        self._worker.stop()
        # Each holds this object, where the garbage collector cannot see.
        del self.harness, self._worker

    def call(self, launch: str, loans: Sequence[Loan], traps: Traps) -> Outcome:
        return self._caller.call(launch, loans, traps)

    def reference(self, row: list[Plain], is_narrow: bool) -> list[Plain] | str:
        return self._reference.call(row, is_narrow, self._differentiated)

    def start_worker(self) -> str | None:
        return self._worker.start()

    def ask_worker(self, request: str, seconds: float | None) -> str | Breakdown:
        return self._worker.ask(request, seconds)

    def stop_worker(self) -> None:
        self._worker.stop()

    def write_script(self, exhibit_json: str, loans: Sequence[Loan]) -> tuple[bool, str]:
        """Whether it could, and then the command that runs it or else the reason."""
        exhibit = json.loads(exhibit_json)
        if exhibit["saved"] is None:
            return False, "the case was not saved"
        saved = Path(exhibit["saved"])
        try:
            script = script_for(self._kernel, self._framework, exhibit, loans).encode()
            # Kernels of one name, as in a parametrized test, can fail on the same case.
            path = saved.with_name(f"{saved.stem.rpartition('-')[0]}-{zlib.crc32(script):08x}.py")
            path.write_bytes(script)
        except (Uncopyable, OSError) as reason:
            return False, str(reason)
        self.script = path
        return True, shlex.join(["python", str(path) if str(path)[0] != "-" else f"./{path}"])
