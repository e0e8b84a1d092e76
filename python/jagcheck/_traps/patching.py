"""Replacing a library's function for a while."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any


class Patches(ExitStack):
    def replace(self, owner: Any, name: str, value: Any) -> None:
        """Sets an attribute until the exit. The owner need not have one of its own."""
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(delattr, owner, name)
        setattr(owner, name, value)

    def wrap(self, owner: Any, name: str, wrapper: Callable[..., Any], *settings: Any) -> bool:
        """Replaces it by `wrapper(original, *settings)` until the exit. False if there is none."""
        original = getattr(owner, name, None)
        if original:
            setattr(owner, name, wrapper(original, *settings))
            self.callback(setattr, owner, name, original)
        return bool(original)
