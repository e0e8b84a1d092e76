"""One kernel's check, as it is and then on each of its mutants in a fork."""

import contextlib
import functools
import hashlib
import multiprocessing
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

from jagcheck._traps.patching import Patches
from jagcheck._triton import backend
from jagcheck._triton.kernel import Kernel
from jagcheck.testing import Nonconformance, Report, check
from jagcheck.testing._check import KEYWORDS
from jagcheck.testing._host import Host, open_host

from . import baseline
from .changes import Mutant, mutants_of, mutated

OUTCOMES = "found", "survived", "no verdict", "cut short"
FOUND, SURVIVED, NO_VERDICT, CUT_SHORT = OUTCOMES

_FIRST_STATUS = 64
_MOST_SECONDS = 300
_FEW_CASES = 3
"""Enough to get the limits that a pass states, which come of calls of their own."""

_mutants_of = functools.cache(mutants_of)


class Trial(Patches):
    def __init__(self, test: Callable[[], None]) -> None:
        super().__init__()
        with patch.dict(
            test.__globals__, check=functools.partial(self._note_call, test.__globals__["check"])
        ):
            test()
        self._mutant: Mutant | None = None
        self._texts: dict[Any, str] = {}
        """Of each launcher that has been called."""

    def __enter__(self) -> Self:
        self.wrap(backend.Launcher, "__call__", self._mutating)
        # The first run fills Triton's cache, so that the second is like those to come.
        self._check(None)
        self.original = self._check(None)
        self._all = {mutant for text in self._texts.values() for mutant in _mutants_of(text)}
        with self._host() as host:
            self._right = baseline.results_of(host)
            assert not baseline.is_noticed(host, self._right), "the kernel differs from itself"
        return self

    def mutants(self, count: int) -> list[Mutant]:
        """The kinds take turns, and within one the choice is by a hash."""
        by_kind = defaultdict(list)
        for mutant in sorted(self._all, key=lambda it: hashlib.sha256(str(it).encode()).digest()):
            by_kind[mutant.kind].append(mutant)
        rounds = zip_longest(*(by_kind[kind] for kind in sorted(by_kind)))
        return [mutant for mutants in rounds for mutant in mutants if mutant][:count]

    def outcome(self, mutant: Mutant, seconds: float) -> str:
        """The check is the default one, but is cut short after these seconds."""
        with tempfile.TemporaryDirectory() as folder:
            status = self._in_a_fork(
                mutant, lambda: OUTCOMES.index(self._outcome(Path(folder), seconds))
            )
        return NO_VERDICT if status is None else OUTCOMES[status]

    def is_listed(self, mutant: Mutant) -> bool:
        """Whether a pass would say that an offset wraps at the mutant's line."""
        file, line = mutant.place.split(":")[:2]

        def is_listed() -> bool:
            limits = self._check(None, cases=_FEW_CASES).untested
            return any(f"wrap in 32 bits at {file}.py:{line}:" in it for it in limits)

        return self._in_a_fork(mutant, is_listed) == 1

    def is_noticed_by_allclose(self, mutant: Mutant) -> bool:
        def is_noticed() -> bool:
            with self._host() as host:
                return baseline.is_noticed(host, self._right)

        return self._in_a_fork(mutant, is_noticed) != 0

    def _note_call(self, own_check: Any, *args: Any, **keywords: Any) -> None:
        self._args, self._keywords = args, own_check.keywords | keywords

    def _check(self, out: Path | None, **keywords: Any) -> Report:
        with open(os.devnull, "w") as null, contextlib.redirect_stdout(null):
            return check(*self._args, **self._keywords | {"out": out} | keywords)

    @contextlib.contextmanager
    def _host(self) -> Iterator[Host]:
        with open_host(*self._args, {**KEYWORDS, **self._keywords}) as host:  # type: ignore[call-arg]
            yield host

    def _outcome(self, folder: Path, seconds: float) -> str:
        call, end = Host.call, time.perf_counter() + seconds

        def unless_decided(*args: Any) -> Any:
            # A failure is saved before it is shrunk, which would take most of the time.
            if any(folder.rglob("*.jsonl")):
                os._exit(_FIRST_STATUS + OUTCOMES.index(FOUND))
            if time.perf_counter() > end:
                os._exit(_FIRST_STATUS + OUTCOMES.index(CUT_SHORT))
            return call(*args)

        self.replace(Host, "call", unless_decided)
        try:
            self._check(folder)
        except Nonconformance:
            return FOUND
        except RuntimeError:
            return NO_VERDICT
        return SURVIVED

    def _in_a_fork(self, mutant: Mutant, run: Callable[[], int]) -> int | None:
        def child() -> None:
            self._mutant = mutant
            self._texts.clear()
            os._exit(_FIRST_STATUS + run())

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join(_MOST_SECONDS)
        process.kill()
        process.join()
        status = (process.exitcode or 0) - _FIRST_STATUS
        return status if status >= 0 else None

    def _mutating(self, launch: Callable[..., None]) -> Callable[..., None]:
        def mutating(
            launcher: Any, x: int, y: int, z: int, stream: int, text: bytes, *rest: Any
        ) -> None:
            if launcher not in self._texts:
                own = self._texts[launcher] = text.decode()
                if self._mutant and (change := _mutants_of(own).get(self._mutant)):
                    launcher._kernel = Kernel(
                        mutated(own, change).encode(), launcher._metadata.statements
                    )
            launch(launcher, x, y, z, stream, text, *rest)

        return mutating
