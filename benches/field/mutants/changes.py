"""The changes that can be made to a kernel. Each replaces one line of its IR."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from .ir import Op, element_of, ops_of, with_element

_FLOATS = ("f32", "bf16", "f16")
_OPPOSITE_PREDICATES = {
    "arith.cmpi": {0: 1, 1: 0, 2: 4, 4: 2, 3: 5, 5: 3},
    "arith.cmpf": {1: 6, 6: 1, 2: 4, 4: 2, 3: 5, 5: 3, 8: 13, 13: 8},
}
_MASKS = {"tt.load": 1, "tt.store": 2, "tt.atomic_rmw": 2}
_ATOMIC_SUMS = {4: "arith.addi", 5: "arith.addf"}


class Mutant(NamedTuple):
    kind: str
    detail: str
    place: str

    def __str__(self) -> str:
        return " ".join(filter(None, (self.place, self.kind, self.detail)))


Change = tuple[str, str, list[Op]]
"""A kind, a detail, and the ops to put in the place of one."""


def mutants_of(text: str) -> dict[Mutant, tuple[int, str]]:
    """Each with the number of a line, and what replaces that."""
    lines = text.splitlines()
    ops, mutants = ops_of(lines), {}
    for op in ops:
        for kind, detail, new in _changes(op):
            mutants[Mutant(kind, detail, op.place)] = op.number, "\n".join(map(str, new))
    function = next(op for op in ops if op.name == "tt.func")
    header = lines[function.number + 1]
    for (a, a_type), (b, b_type) in combinations(re.findall(r"(%\w*stride\w*): (i\d+)", header), 2):
        if a_type == b_type:
            swapped = header.replace(f"{a}:", "\0").replace(f"{b}:", f"{a}:").replace("\0", f"{b}:")
            mutant = Mutant("swap-strides", f"{a[1:]} {b[1:]}", function.place)
            mutants[mutant] = function.number + 1, swapped
    return mutants


def mutated(text: str, change: tuple[int, str]) -> str:
    lines = text.splitlines()
    lines[change[0]] = change[1]
    return "\n".join(lines)


def _changes(op: Op) -> Iterator[Change]:
    element = element_of(op.result_type)
    if len(op.operands) > (mask := _MASKS.get(op.name, len(op.operands))):
        yield "drop-mask", "", _with_constant(op, mask, 1)
    if op.name == "tt.load" and len(op.operands) == 3 and element in (*_FLOATS, "i32", "i64"):
        yield "change-other", "", _with_constant(op, 2, 1)
    if op.name == "arith.andi" and element == "i1":
        yield from _dropping(op, "drop-part-of-mask", ["right", "left"])
    if op.name in ("arith.addi", "arith.addf"):
        yield from _dropping(op, "drop-term", ["right", "left"])
    if op.name in ("arith.subi", "arith.subf"):
        yield from _dropping(op, "drop-term", ["right"])
    if op.name in ("arith.mulf", "arith.divf"):
        yield from _dropping(op, "drop-factor", ["right", "left"][: 1 + (op.name == "arith.mulf")])
    if op.name in _OPPOSITE_PREDICATES and element_of(op.types[0]) != "i1":
        yield from _of_comparison(op)
    if op.name == "scf.for":
        for detail, at, step in [("start+1", 0, 1), ("end-1", 1, -1), ("end+1", 1, 1)]:
            yield "move-bound", detail, _moved(op, at, step)
    if op.name == "scf.yield" and op.parent == "scf.for":
        for at in (at for at, kind in enumerate(op.types) if element_of(kind) == "f32"):
            yield "narrow-accumulator", str(at), _through(op, at, "bf16", "truncf", "extf")
    if op.name == "arith.muli" and element == "i64":
        yield "narrow-index", "", _in_32_bits(op)
    if op.name == "tt.atomic_rmw" and (add := _ATOMIC_SUMS.get(op.integer("atomic_rmw_op"))):
        yield "plain-atomic", "", _plain_sum(op, add)


def _new(
    op: Op, result: str, name: str, operands: dict[str, str], kind: str, attributes: str = ""
) -> Op:
    """An op beside `op`. The operands are given with their types."""
    fields = {"result": result, "name": name, "result_type": kind, "attributes": attributes}
    return replace(op, operands=(*operands,), types=(*operands.values(),), **fields)  # type: ignore[arg-type]


def _constant(op: Op, kind: str, number: int) -> Op:
    element = element_of(kind)
    text = "true" if element == "i1" else f"{number:e}" if element in _FLOATS else str(number)
    value = f"dense<{text}> : {kind}" if kind != element else text + f" : {kind}" * (kind != "i1")
    return _new(op, "%mutant.constant", "arith.constant", {}, kind, f" <{{value = {value}}}>")


def _with_constant(op: Op, at: int, number: int) -> list[Op]:
    constant = _constant(op, op.types[at], number)
    return [constant, op.with_operand(at, constant.result)]


def _dropping(op: Op, kind: str, sides: list[str]) -> Iterator[Change]:
    for kept, side in zip(op.operands, sides):
        yield (
            kind,
            side,
            [_new(op, op.result, "tt.bitcast", {kept: op.result_type}, op.result_type)],
        )


def _moved(op: Op, at: int, step: int) -> list[Op]:
    constant, kind = _constant(op, op.types[at], step), op.types[at]
    total = _new(
        op, "%mutant", "arith.addi", dict.fromkeys([op.operands[at], constant.result], kind), kind
    )
    return [constant, total, op.with_operand(at, total.result)]


def _of_comparison(op: Op) -> Iterator[Change]:
    predicate = op.integer("predicate")
    if (opposite := _OPPOSITE_PREDICATES[op.name].get(predicate)) is not None:
        attributes = op.attributes.replace(f"predicate = {predicate} ", f"predicate = {opposite} ")
        yield "swap-comparison", "", [replace(op, attributes=attributes)]
    if op.name == "arith.cmpi":
        yield from (("move-bound", f"{step:+}", _moved(op, 1, step)) for step in (-1, 1))


def _through(op: Op, at: int, element: str, there: str, back: str) -> list[Op]:
    wide, narrow = op.types[at], with_element(op.types[at], element)
    return [
        _new(op, "%mutant.narrow", f"arith.{there}", {op.operands[at]: wide}, narrow),
        _new(op, "%mutant", f"arith.{back}", {"%mutant.narrow": narrow}, wide),
        op.with_operand(at, "%mutant"),
    ]


def _in_32_bits(op: Op) -> list[Op]:
    wide, narrow = op.result_type, with_element(op.result_type, "i32")
    factors = [
        _new(op, f"%mutant.{side}", "arith.trunci", {it: wide}, narrow)
        for side, it in zip("ab", op.operands)
    ]
    product = _new(op, "%mutant", op.name, {it.result: narrow for it in factors}, narrow)
    return [*factors, product, _new(op, op.result, "arith.extsi", {product.result: narrow}, wide)]


def _plain_sum(op: Op, add: str) -> list[Op]:
    (pointer, value, *mask), kind = zip(op.operands, op.types), op.result_type
    return [
        _new(op, op.result, "tt.load", dict([pointer, *mask]), kind),
        _new(op, "%mutant", add, dict([(op.result, kind), value]), kind),
        _new(op, "", "tt.store", dict([pointer, ("%mutant", kind), *mask]), "()"),
    ]
