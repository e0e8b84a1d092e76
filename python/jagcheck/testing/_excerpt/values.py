"""What is known of the values in a call that is only walked, and not run."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

UNKNOWN: Any = object()
"""A value that only running the code would give."""


class Level(enum.IntEnum):
    """Whether a value was read, or a piece of code ran."""

    UNREAD = 0
    MAYBE = 1
    SURE = 2


class Arguments(NamedTuple):
    positional: list[Any]
    keywords: dict[str, Any]
    is_open: bool = False
    """Whether there may be others."""

    def after(self, positional: Sequence[Any], keywords: Mapping[str, Any]) -> "Arguments":
        """As `partial` adds its own."""
        return Arguments(
            [*positional, *self.positional], {**keywords, **self.keywords}, self.is_open
        )

    def values(self) -> list[Any]:
        return [*self.positional, *self.keywords.values()]
