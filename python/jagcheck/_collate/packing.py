"""The packed forms of a batch, whose rows lie end to end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from jagcheck import _native
from jagcheck._collate.alignment import Alignment
from jagcheck._collate.field import Field
from jagcheck._collate.names import LABELS, MASK, POSITIONS
from jagcheck._collate.settings import PACKING_KEYWORDS, Options, Settings, naming, only

Indices = NDArray[np.int64]


def pack(alignment: Alignment, settings: Settings) -> dict[str, Any]:
    """The fields of rows but for the mask, and after them the boundaries and positions."""
    main = alignment.main
    if main is None:
        raise ValueError("no field has rows to pack")
    flat: dict[str, Any] = {}
    stacked: dict[str, Any] = {}
    lengths: dict[str, Indices] = {}
    for field in alignment.fields:
        with naming(field.name):
            if not field.runs_along(main):
                stacked[field.name] = _stack(field, main, settings)
                continue
            options = only(field.options, PACKING_KEYWORDS - {"ragged_rank"})
            flat[field.name], lengths[field.name] = _native.pack(
                _innermost_rows(field), framework=settings.framework, **options
            )
            if field is not main:
                _check_same_cut(field, main, lengths)

    splits = np.concatenate([[0], lengths[main.name].cumsum()])
    if MASK in flat or POSITIONS in flat:
        # A model that is given a mask takes the whole batch for one row.
        splits = _with_documents(splits, flat.pop(MASK, None), flat.get(POSITIONS))
    sizes = splits[1:] - splits[:-1]
    starts = splits[:-1][sizes > 0]
    for field, owner in alignment.owners.items():
        is_label = field.role == LABELS and owner is main and field.name in flat
        if is_label and field.holds_integers() and not settings.keep_first_label:
            # A model that shifts its labels would predict this one from the row before.
            np.asarray(flat[field.name])[starts] = field.options["default"]

    positions = np.arange(splits[-1]) - np.repeat(splits[:-1] - settings.first_position, sizes)
    flat.setdefault(POSITIONS, settings.export(positions))
    if settings.packed == "transformers":
        return stacked | _for_transformers(flat, starts, settings)
    boundaries = {"cu_seqlens": settings.export(_as_int32(splits)), "max_length": int(sizes.max())}
    return stacked | boundaries | flat


def _stack(field: Field, main: Field, settings: Settings) -> Any:
    """A vector or an image for each sample. Anything else was meant to run along the main field."""
    if field.is_like_tokens() or (field.rank <= 2 and len(set(field.lengths(1))) > 1):
        raise ValueError(field.mismatch(1, main, main.axis) or f"it does not follow {main.name!r}")
    options: Options = field.options | {"ragged_rank": field.ragged_rank}
    return _native.to_dense(field.rows, framework=settings.framework, **options)


def _innermost_rows(field: Field) -> list[Any]:
    rows = field.rows
    for _ in range(field.axis - 1):
        if any(row is not None and len(row) != 1 for row in rows):
            raise ValueError(
                "a sample has several rows, which cannot be packed as one."
                " If its items are vectors, give ragged_rank=1"
            )
        rows = [row if row is None else row[0] for row in rows]
    return rows


def _check_same_cut(field: Field, main: Field, lengths: dict[str, Indices]) -> None:
    own, expected = lengths[field.name], lengths[main.name]
    if (own != expected).any():
        row = (own != expected).argmax()
        raise ValueError(
            f"row {row} has {own[row]} items in {field.name!r}, but {expected[row]} in {main.name!r}"
        )
    if field.options.get("cut_side", "right") != main.options.get("cut_side", "right"):
        raise ValueError(f"it is cut on another side than {main.name!r} is")


def _with_documents(splits: Indices, mask: Any, positions: Any) -> Indices:
    """A sample may hold several documents. Its mask numbers them, or its positions start again."""
    is_start = np.zeros(splits[-1], bool)
    if mask is not None:
        numbers = _one_for_each_item(MASK, mask)
        if not numbers.all():
            raise ValueError(f"the samples are padded already, as their {MASK!r} shows")
        is_start[1:] |= numbers[1:] != numbers[:-1]
    if positions is not None:
        numbers = _one_for_each_item(POSITIONS, positions)
        is_start[1:] |= numbers[1:] <= numbers[:-1]
    is_start[splits[splits < splits[-1]]] = False
    return np.sort(np.concatenate([splits, np.flatnonzero(is_start)]))


def _one_for_each_item(name: str, values: Any) -> NDArray[Any]:
    if values.ndim != 1:
        raise ValueError(f"field {name!r} must have one number for each item to be packed")
    return np.asarray(values)


def _for_transformers(flat: dict[str, Any], starts: Indices, settings: Settings) -> dict[str, Any]:
    positions = np.asarray(flat[POSITIONS]).astype(np.int64)
    # This is how its models find the rows, unless their attention takes the boundaries.
    found = np.flatnonzero(np.diff(positions) != 1) + 1
    if not np.array_equal(found, starts[1:]):
        raise ValueError(
            f"field {POSITIONS!r} must count up by 1 within each row and start again after it,"
            " since that is all that a model knows of the rows"
        )
    splits = np.append(starts, len(positions))
    sizes = np.diff(splits)
    cu_seqlens, longest = settings.export(_as_int32(splits)), int(sizes.max(initial=0))
    row_numbers = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return {name: values[None] for name, values in flat.items()} | {
        "seq_idx": settings.export(row_numbers[None]),
        "cu_seq_lens_q": cu_seqlens,
        "cu_seq_lens_k": cu_seqlens,
        "max_length_q": longest,
        "max_length_k": longest,
        # With a cache, a model takes the batch for one row.
        "use_cache": False,
    }


def _as_int32(splits: Indices) -> NDArray[np.int32]:
    if splits[-1] >= 1 << 31:
        raise ValueError(f"the batch has {splits[-1]} items, which int32 boundaries cannot count")
    return splits.astype(np.int32)
