from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Unpack

class _ArrowArray(Protocol):
    def __arrow_c_array__(self) -> tuple[object, object]: ...

class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...

class _DLPack(Protocol):
    def __dlpack__(self) -> object: ...

_Array: TypeAlias = NDArray[Any]
# A `torch.Tensor`, which cannot be named where PyTorch is not installed.
_Tensor: TypeAlias = Any
_Mask: TypeAlias = NDArray[np.bool_]
_Lengths: TypeAlias = NDArray[np.int64]
_Values: TypeAlias = ArrayLike | Iterable[Any] | _ArrowArray | _ArrowStream | _DLPack
_Splits: TypeAlias = Iterable[_Values]
_Side: TypeAlias = Literal["left", "right"]
_NumPy: TypeAlias = Literal["numpy"]
_Torch: TypeAlias = Literal["torch"]
_Reduction: TypeAlias = Literal["sum", "mean", "max", "min"]
_Shape: TypeAlias = tuple[int | str | None, ...] | None
_ShapeLike: TypeAlias = Iterable[int | str | None] | None
_Sample = TypeVar("_Sample")
_Result = TypeVar("_Result")

class _Options(TypedDict, total=False):
    shape: _ShapeLike
    default: ArrayLike | None
    dtype: Any
    ragged_rank: int | None
    pad_side: _Side
    cut_side: _Side
    max_width: int | None
    width_multiple: int | None
    null_items: Literal["error", "default"]
    threads: int

__version__: str

def set_cache_limit(bytes: int) -> int: ...
@overload
def to_dense(
    values: _Values,
    splits: _Splits | None = None,
    *,
    out: _Array | None = None,
    framework: _NumPy = "numpy",
    return_mask: Literal[False] = False,
    return_lengths: Literal[False] = False,
    **options: Unpack[_Options],
) -> _Array: ...
@overload
def to_dense(
    values: _Values,
    splits: _Splits | None = None,
    *,
    out: _Array | None = None,
    framework: _NumPy = "numpy",
    return_mask: Literal[True],
    return_lengths: Literal[False] = False,
    **options: Unpack[_Options],
) -> tuple[_Array, _Mask]: ...
@overload
def to_dense(
    values: _Values,
    splits: _Splits | None = None,
    *,
    out: _Array | None = None,
    framework: _NumPy = "numpy",
    return_mask: Literal[False] = False,
    return_lengths: Literal[True],
    **options: Unpack[_Options],
) -> tuple[_Array, _Lengths]: ...
@overload
def to_dense(
    values: _Values,
    splits: _Splits | None = None,
    *,
    out: _Array | None = None,
    framework: _NumPy = "numpy",
    return_mask: Literal[True],
    return_lengths: Literal[True],
    **options: Unpack[_Options],
) -> tuple[_Array, _Mask, _Lengths]: ...
@overload
def to_dense(
    values: _Values,
    splits: _Splits | None = None,
    *,
    out: _Tensor = None,
    framework: _NumPy | _Torch = "numpy",
    return_mask: bool = False,
    return_lengths: bool = False,
    **options: Unpack[_Options],
) -> Any: ...
@overload
def from_dense(
    dense: _Values,
    splits: _Splits,
    *,
    pad_side: _Side = "right",
    cut_side: _Side | None = None,
    framework: _NumPy = "numpy",
    threads: int = 1,
) -> _Array: ...
@overload
def from_dense(
    dense: _Values,
    splits: _Splits,
    *,
    pad_side: _Side = "right",
    cut_side: _Side | None = None,
    framework: _Torch,
    threads: int = 1,
) -> _Tensor: ...
@overload
def split(
    value: _Values,
    sizes: Iterable[int],
    axis: int = 0,
    *,
    framework: _NumPy = "numpy",
    threads: int = 1,
) -> list[_Array]: ...
@overload
def split(
    value: _Values, sizes: Iterable[int], axis: int = 0, *, framework: _Torch, threads: int = 1
) -> list[_Tensor]: ...
@overload
def add(
    inputs: Sequence[tuple[_Values, _Splits]], *, framework: _NumPy = "numpy", threads: int = 1
) -> tuple[_Array, list[_Array]]: ...
@overload
def add(
    inputs: Sequence[tuple[_Values, _Splits]], *, framework: _Torch, threads: int = 1
) -> tuple[_Tensor, list[_Tensor]]: ...
@overload
def row_reduce(
    values: _Values,
    offsets: _Values,
    reduction: _Reduction,
    *,
    framework: _NumPy = "numpy",
    threads: int = 1,
) -> _Array: ...
@overload
def row_reduce(
    values: _Values, offsets: _Values, reduction: _Reduction, *, framework: _Torch, threads: int = 1
) -> _Tensor: ...
@overload
def row_softmax(
    values: _Values, offsets: _Values, *, framework: _NumPy = "numpy", threads: int = 1
) -> _Array: ...
@overload
def row_softmax(
    values: _Values, offsets: _Values, *, framework: _Torch, threads: int = 1
) -> _Tensor: ...
@overload
def row_cumsum(
    values: _Values, offsets: _Values, *, framework: _NumPy = "numpy", threads: int = 1
) -> _Array: ...
@overload
def row_cumsum(
    values: _Values, offsets: _Values, *, framework: _Torch, threads: int = 1
) -> _Tensor: ...
@overload
def row_matmul(
    values: _Values,
    offsets: _Values,
    weights: _Values,
    *,
    framework: _NumPy = "numpy",
    threads: int = 1,
) -> _Array: ...
@overload
def row_matmul(
    values: _Values, offsets: _Values, weights: _Values, *, framework: _Torch, threads: int = 1
) -> _Tensor: ...
@overload
def row_contract(
    a: _Values, b: _Values, offsets: _Values, *, framework: _NumPy = "numpy", threads: int = 1
) -> _Array: ...
@overload
def row_contract(
    a: _Values, b: _Values, offsets: _Values, *, framework: _Torch, threads: int = 1
) -> _Tensor: ...
@overload
def attention(
    q: _Values,
    k: _Values,
    v: _Values,
    q_offsets: _Values,
    k_offsets: _Values,
    *,
    scale: float | None = None,
    causal: bool = False,
    window: int | None = None,
    framework: _NumPy = "numpy",
    threads: int = 1,
) -> _Array: ...
@overload
def attention(
    q: _Values,
    k: _Values,
    v: _Values,
    q_offsets: _Values,
    k_offsets: _Values,
    *,
    scale: float | None = None,
    causal: bool = False,
    window: int | None = None,
    framework: _Torch,
    threads: int = 1,
) -> _Tensor: ...

@final
class TensorPool:
    def __new__(
        cls,
        pool_size: int = 50,
        probability: float = 0.5,
        *,
        seed: int | Sequence[Sequence[int]] | None = None,
    ) -> TensorPool: ...
    def query(self, sample: _Sample) -> _Sample: ...

def merge(a: _ShapeLike, b: _ShapeLike) -> _Shape: ...
def join(a: _ShapeLike, b: _ShapeLike) -> _Shape: ...
def broadcast(a: _ShapeLike, b: _ShapeLike) -> _Shape: ...
def concat(a: _ShapeLike, b: _ShapeLike) -> _Shape: ...
def refines(a: _ShapeLike, b: _ShapeLike) -> bool: ...
def compatible(a: _ShapeLike, b: _ShapeLike) -> bool: ...
def split_shapes(
    shape: _ShapeLike,
    sizes: Iterable[int] | None,
    axis: int | None = 0,
    *,
    num_split: int | None = None,
) -> list[_Shape]: ...
def dense_shape(
    values: _ShapeLike,
    ragged_rank: int = 1,
    *,
    shape: _ShapeLike = None,
    default: _ShapeLike = None,
) -> _Shape: ...
def run_command(command_line: Sequence[str]) -> int: ...
def check_adapter(run: object, hello: str, flags: Sequence[str]) -> tuple[int, str]: ...

# For Collate alone.

def kind_of(column: list[Any]) -> Literal["rows", "numbers", "other"] | None: ...
def rereadable(rows: list[Any]) -> list[Any]: ...
def measure(
    rows: list[Any], ragged_rank: int | None = None
) -> tuple[np.dtype[Any] | None, int, list[list[int]]]: ...
def pack(rows: _Values, **options: Any) -> tuple[Any, _Lengths]: ...

# For jagcheck.testing and jagcheck.adapter alone.

@final
class GuardedBuffer:
    @property
    def __array_interface__(self) -> dict[str, Any]: ...
    @property
    def address(self) -> int: ...
    @property
    def start(self) -> int: ...
    @property
    def stop(self) -> int: ...
    @property
    def runs(self) -> list[tuple[int, int]]: ...
    def align(self, alignment: int) -> None: ...

@final
class Traps:
    def guarded_copy(
        self, name: str, tensor: tuple[str, Sequence[int], bytes], has_gaps: bool
    ) -> tuple[GuardedBuffer, list[int]]: ...
    def allocate(
        self, name: str, count: int, item_bytes: int, alignment: int, is_zeroed: bool
    ) -> GuardedBuffer: ...
    @property
    def poison(self) -> int: ...
    def restore_inputs(self) -> None: ...
    def around_numpy(self, function: Callable[[], _Result]) -> _Result: ...
    def stray_access(self) -> str | None: ...

def widen(tensor: tuple[str, Sequence[int], bytes]) -> list[float]: ...

@final
class LaunchTrace:
    def last_write(self, address: int) -> str | None: ...
    def first_changes(self) -> list[tuple[int, str]]: ...
    def lossy_dot(self) -> str | None: ...
    def sites(self) -> bytes: ...
    def ways(self) -> list[int]: ...
    def margins(self) -> list[tuple[int, int]]: ...
    def products(self) -> list[tuple[str, int]]: ...

@final
class SimulatedKernel:
    def __new__(
        cls, text: str, name_site: Callable[[list[tuple[str, int]]], str]
    ) -> SimulatedKernel: ...
    def launch(
        self,
        grid: Sequence[int],
        arguments: Sequence[object],
        schedule: tuple[int, int, bool, bool],
        storage_at: Callable[[int], tuple[int, int] | None],
    ) -> LaunchTrace | tuple[str, str]: ...

@final
class Harness:
    def __new__(cls, request: str, host: object, terminal: int) -> Harness: ...
    def sizes(self) -> list[str]: ...
    def differentiated(self) -> tuple[list[int], list[int]]: ...
    def run(self) -> tuple[int, str, str]: ...
    def run_part(self, shard: str, report: Path) -> int | None: ...
    def merge(self, reports: list[Path]) -> tuple[int, str, str]: ...
    def serve(self, request: str) -> str: ...
    def sample(self, workload: str, names: list[str] | None) -> tuple[str, list[GuardedBuffer]]: ...
