"""The protocol's values as Python and NumPy hold them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

Shape = list[int | str | None] | None
"""None for unknown rank. A size is a number, None if it is unknown, or the name of an unknown."""

DTYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128", "string"),
)
"""Those that NumPy has by itself. For "bfloat16", import `ml_dtypes` and add the name."""

_OPS_OF_ONE_TENSOR = {
    *("ragged_to_dense", "dense_to_ragged", "frame"),
    *("row_reduce", "row_softmax", "row_cumsum", "row_matmul", "row_contract", "attention"),
}


class Partition(NamedTuple):
    """One level of a ragged tensor, such as "ROW_SPLITS" and its int32 or int64 indices."""

    type: str
    data: Array


@dataclass
class Ragged:
    """Flat values under zero or more levels of row splits, outermost first."""

    values: Array
    splits: list[Array]


class Arguments:
    """The arguments of one case, which can tell afterwards whether they were written to."""

    def __init__(
        self, fields: dict[str, Any], place: Callable[[str, Array], Array] = lambda _, it: it
    ) -> None:
        """`place` takes an argument's name and one of its arrays, and returns the array to pass."""
        self._place, self._name = place, ""
        self._originals: list[tuple[Array, bytes]] = []
        self.by_name = self._fields(fields)

    def have_changed(self) -> bool:
        return any(array.tobytes() != original for array, original in self._originals)

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        def indices(data: list[int]) -> Array:
            return self._placed(np.array(data, fields["index_dtype"]))

        def field(name: str, value: Any) -> Any:
            self._name = name
            match name:
                case "splits":
                    return [indices(level) for level in value]
                case "partitions":
                    return [Partition(level["type"], indices(level["data"])) for level in value]
                case "offsets" | "q_offsets" | "k_offsets":
                    return indices(value)
                case "scale":
                    return _float(value)
                case "hex":
                    return bytes.fromhex(value)
            return self._value(value)

        return {name: field(name, it) for name, it in fields.items() if name != "index_dtype"}

    def _value(self, value: Any) -> Any:
        match value:
            case {"dtype": "string", "shape": shape, "data": data}:
                strings = [
                    it.encode() if isinstance(it, str) else bytes.fromhex(it["hex"]) for it in data
                ]
                return self._placed(np.array(strings, object).reshape(shape))
            case {"dtype": dtype, "shape": shape, "hex": digits}:
                return self._placed(np.frombuffer(bytearray.fromhex(digits), dtype).reshape(shape))
            case {"splits": _}:
                return Ragged(**self._fields(value))
            case {"dict": entries}:
                return {key: self._value(child) for key, child in entries.items()}
            case {"tuple": items}:
                return tuple(self._value(items))
            case {"list": items} | [*items]:
                return [self._value(item) for item in items]
        return value

    def _placed(self, array: Array) -> Array:
        array = self._place(self._name, array)
        self._originals.append((array, array.tobytes()))
        return array


def _float(value: float | str) -> float:
    """A float64, which is a string if it is not finite: its name, or its exact bits."""
    if isinstance(value, str) and value.startswith("0x"):
        return float(np.uint64(int(value, 16)).view(np.float64))
    return float(value)


def to_json(op: str, result: Any) -> Any:
    """The result of `op` in the protocol's form. Raises TypeError if it has none."""
    match op:
        case "nest_pack":
            return _nest(result)
        case "tensor_pool":
            return [_nest(sample) for sample in result]
        case "variant_encode":
            return bytes.hex(result)
        case "split_v" | "nest_flatten" | "padding_mask":
            return [_tensor(piece) for piece in result]
    return _tensor(result) if op in _OPS_OF_ONE_TENSOR else _plain(result)


def _plain(value: Any) -> Any:
    match value:
        case Ragged(values, splits):
            if any(level.dtype != splits[0].dtype for level in splits):
                raise TypeError("the levels of splits differ in dtype")
            return {
                "values": _tensor(values),
                "splits": [level.tolist() for level in splits],
                "index_dtype": splits[0].dtype.name if splits else None,
            }
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case np.generic():
            return value.item()
    return value


def _nest(nest: Any) -> Any:
    match nest:
        case dict():
            return {"dict": {key: _nest(child) for key, child in nest.items()}}
        case list():
            return {"list": [_nest(child) for child in nest]}
        case tuple():
            return {"tuple": [_nest(child) for child in nest]}
    return _tensor(nest)


def _tensor(tensor: Any) -> Any:
    # Indexing gives scalars in place of arrays of rank 0.
    if not isinstance(tensor, np.ndarray | np.generic | bytes):
        raise TypeError(f"expected a NumPy array, not {type(tensor).__name__}")
    array = np.asarray(tensor, object if isinstance(tensor, bytes) else None)
    if array.dtype.kind in "OS":
        data = [{"hex": bytes.hex(string)} for string in array.flat]
        return {"dtype": "string", "shape": array.shape, "data": data}
    native = array if array.dtype.isnative else array.byteswap()
    return {"dtype": array.dtype.name, "shape": array.shape, "hex": native.tobytes().hex()}
