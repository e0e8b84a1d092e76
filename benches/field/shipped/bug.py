"""The list of bugs."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jagcheck.testing

check = partial(jagcheck.testing.check, framework="torch", dtypes=["bfloat16"], out=None)

Check = Callable[[], object]


class Bug(NamedTuple):
    package: str
    report: str
    """The number of its issue or pull request, or else the commit that fixed it."""
    buggy: str
    fixed: str
    kind: str
    gpu: str
    check: Check
    """Its docstring says what the fault is."""

    @property
    def name(self) -> str:
        return f"{self.package}-{self.report}"


ALL: list[Bug] = []


def bug(
    package: str, report: str, buggy: str, fixed: str, kind: str, gpu: str = "H100"
) -> Callable[[Check], None]:
    return lambda check: ALL.append(Bug(package, report, buggy, fixed, kind, gpu, check))
