"""Replacing a library's function for a while."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any


class Patches(ExitStack):
    def wrap(self, owner: Any, name: str, wrapper: Callable[..., Any], *settings: Any) -> bool:
        """Until the exit, `wrapper(original, *settings)` stands in. Says whether it has the name."""
        original = getattr(owner, name, None)
        if original:
            setattr(owner, name, wrapper(original, *settings))
            self.callback(setattr, owner, name, original)
        return bool(original)
