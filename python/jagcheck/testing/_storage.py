"""How a kernel gets a tensor that lies in a pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ._op import as_list


@dataclass(frozen=True)
class Paged:
    """For a `Packed` tensor: a pool [pages, page size, …], with one of these page sizes.

    The kernel may name `page_table`, `page_ids`, `page_offsets`, `slots` and `page_size`. With
    `skip`, some rows are padding, and the slots of their items are that index.
    """

    size: Sequence[int]
    skip: int | None = None


@dataclass(frozen=True, kw_only=True)
class Pooled:
    """For a `PerRow` tensor: a pool [slots, …]. The kernel names `row_slots`.

    With `skip`, some rows are padding, and their slot is that index.
    """

    skip: int | None = None


def storage_forms(storage: object) -> dict[str, object] | None:
    """As the harness reads it."""
    if storage is None:
        return None
    if not isinstance(storage, Mapping):
        raise TypeError('storage must be a dict by argument, as {"k": Paged(size=[16])}')
    return {name: _form_of(name, kind) for name, kind in storage.items()}


def _form_of(name: str, kind: object) -> dict[str, object]:
    if not isinstance(kind, Paged | Pooled):
        raise TypeError(f"in storage, {name} must be Paged(size=[…]) or Pooled(), not {kind!r}")
    sizes = as_list("size", kind.size) if isinstance(kind, Paged) else None
    return {"page_sizes": sizes, "skip": kind.skip}
