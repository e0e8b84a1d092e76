"""Triton's IR in generic form, one op to a line."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

_OP = re.compile(
    r'\s*(?:(?P<result>%\S+) = )?"(?P<name>[\w.]+)"\((?P<operands>[^)]*)\)(?P<attributes>.*?)'
    r"(?: : \((?P<types>.*)\) -> (?P<result_type>.*?) (?P<location>loc\(.*\))| \(\{)"
)
_END_OF_REGIONS = re.compile(r"\s*\}\).* : \((?P<types>.*)\) -> .*? (?P<location>loc\(.*\))")


@dataclass(frozen=True)
class Op:
    number: int
    """Of its line in the text."""
    result: str
    name: str
    operands: tuple[str, ...]
    attributes: str
    types: tuple[str, ...]
    result_type: str
    location: str
    parent: str
    """The name of the op whose region it is in."""
    place: str = ""
    """Its calls in the source, and its number among its like there. Most specializations share it."""

    def __str__(self) -> str:
        start = (
            f"{self.result} = " * bool(self.result) + f'"{self.name}"({", ".join(self.operands)})'
        )
        if not self.result_type:
            return f"{start}{self.attributes} ({{"
        return f"{start}{self.attributes} : ({', '.join(self.types)}) -> {self.result_type} {self.location}"

    def with_operand(self, at: int, operand: str) -> "Op":
        return replace(self, operands=(*self.operands[:at], operand, *self.operands[at + 1 :]))

    def integer(self, name: str) -> int:
        return int(self.attributes.split(f"{name} = ")[1].split(" ")[0])


def ops_of(lines: list[str]) -> list[Op]:
    aliases = dict(line.split(" = ", 1) for line in lines if line.startswith("#loc"))
    ops, counts = [], Counter[str]()
    for op in sorted(_parsed(lines), key=lambda it: it.number):
        place = f"{'<'.join(_frames(op.location, aliases))} {op.name}"
        counts[place] += 1
        ops.append(replace(op, place=place + f"#{counts[place]}" * (counts[place] > 1)))
    return ops


def element_of(kind: str) -> str:
    return re.sub(r"^tensor<(?:\d+x)*(.*)>$", r"\1", kind)


def with_element(kind: str, element: str) -> str:
    return element.join(kind.rsplit(element_of(kind), 1))


def _parsed(lines: list[str]) -> Iterator[Op]:
    unfinished: list[Op] = []
    for number, line in enumerate(lines):
        if found := _OP.fullmatch(line):
            fields = {name: text or "" for name, text in found.groupdict().items()}
            lists = {name: _items(fields.pop(name)) for name in ("operands", "types")}
            op = Op(number, parent=unfinished[-1].name if unfinished else "", **fields, **lists)  # type: ignore[arg-type]
            if op.result_type:
                yield op
            else:
                unfinished.append(op)
        elif found := _END_OF_REGIONS.fullmatch(line):
            yield replace(
                unfinished.pop(), types=_items(found["types"]), location=found["location"]
            )


def _items(text: str) -> tuple[str, ...]:
    return tuple(text.split(", ")) if text else ()


def _frames(location: str, aliases: dict[str, str]) -> list[str]:
    frames = []
    for alias, file, line in re.findall(r'(#loc\d*)|"([^"]*)":(\d+:\d+)', location):
        frames += _frames(aliases[alias], aliases) if alias else [f"{Path(file).stem}:{line}"]
    return frames
