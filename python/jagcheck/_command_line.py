"""What the package must know of the `jagcheck` command in order to run it."""

from collections.abc import Iterable, Mapping

# It tells a target the number of its job, from 0.
JOB_VARIABLE = "JAGCHECK_JOB"


def to_flags(keywords: Mapping[str, object]) -> list[str]:
    """Keywords as flags: `small=True` is `--small`, and a list repeats its flag."""
    return [flag for name, value in keywords.items() for flag in _flags(name, value)]


def _flags(name: str, value: object) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [f"{flag}={value}"]
    if repeated := [f"{flag}={item}" for item in value]:
        return repeated
    raise ValueError(f"{name} is empty; pass None for its default")
