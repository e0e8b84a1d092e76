"""A collate function for data loaders."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from jagcheck import _native

PACKING_KEYWORDS = {"default", "dtype", "cut_side", "max_width", "null_items"}
PADDING_KEYWORDS = PACKING_KEYWORDS | {"shape", "ragged_rank", "pad_side", "width_multiple"}
TOKENS, MASK = "input_ids", "attention_mask"


class Collate:
    """Makes a batch of a list of dicts. It can be pickled, and so sent to a loader's workers.

    A field of rows is padded, one of numbers becomes an array, and any other stays a list.

    `fields` gives a field its default, or a dict of keywords of `to_dense`. `options` are such
    keywords for all fields of rows. `masks` maps fields to the names of their masks. Without it,
    "attention_mask" is the mask of "input_ids", or else of the first field of rows.

    With `packed`, rows are put end to end, and the batch has "cu_seqlens", "max_length" and
    "position_ids" in place of a mask.

    >>> samples = [{"input_ids": [5, 6], "labels": [1, 2]}, {"input_ids": [7], "labels": [3]}]
    >>> batch = Collate({"labels": -100})(samples)
    >>> batch["labels"].tolist(), batch["attention_mask"].tolist()
    ([[1, 2], [3, -100]], [[True, True], [True, False]])
    """

    def __init__(
        self,
        fields: Mapping[str, Any] | None = None,
        *,
        masks: Mapping[str, str] | None = None,
        packed: bool = False,
        framework: Literal["numpy", "torch"] = "numpy",
        **options: Any,
    ) -> None:
        self._shared: dict[str, Any] = {**options, "framework": framework}
        self._fields = {
            name: dict(own) if isinstance(own, Mapping) else {"default": own}
            for name, own in (fields or {}).items()
        }
        self._masks = None if masks is None else dict(masks)
        self._is_packed = packed
        known = PACKING_KEYWORDS if packed else PADDING_KEYWORDS
        given = {key for it in [options, *self._fields.values()] for key in it}
        if unknown := sorted(given - known) + ["masks"] * bool(packed and masks):
            raise TypeError(f"{unknown[0]!r} is not one of the keywords, {sorted(known)}")

    def __call__(self, samples: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        columns = _columns(list(samples))
        if absent := [it for it in [*self._fields, *(self._masks or {})] if it not in columns]:
            raise ValueError(f"no sample has the field {absent[0]!r}; there are {list(columns)}")
        batch: dict[str, Any] = {}
        # For each field of rows, its mask, or its lengths if it is packed.
        extents: dict[str, Any] = {}
        for name, column in columns.items():
            try:
                batch[name], extent = self._field(name, column)
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"field {name!r}: {error}") from error
            if extent is not None:
                extents[name] = extent
        added = self._boundaries(batch, extents) if self._is_packed else self._named_masks(extents)
        # What the samples bring themselves, such as a tokenizer's mask, is kept.
        return batch | {name: it for name, it in added.items() if name not in batch}

    def _field(self, name: str, column: list[Any]) -> tuple[Any, Any]:
        own = self._fields.get(name, {})
        # A field that was named has rows even in a batch where all are missing.
        is_named = name in self._fields or name in (self._masks or [TOKENS])
        kind = _native.kind_of(column) or ("rows" if is_named else "other")
        if kind == "other" and name not in self._fields:
            return column, None
        if kind == "numbers":
            options = {key: own[key] for key in own.keys() & {"default", "dtype", "null_items"}}
            rows = [[number] for number in column]
            return _native.pack(rows, framework=self._shared["framework"], **options)[0], None
        if self._is_packed:
            return _native.pack(column, **self._shared | own)
        dense, mask = _native.to_dense(column, return_mask=True, **self._shared | own)
        return dense, mask

    def _named_masks(self, masks: dict[str, Any]) -> dict[str, Any]:
        names = self._masks
        if names is None:
            names = {_main_field(masks): MASK} if masks else {}
        if flat := [field for field in names if field not in masks]:
            raise ValueError(f"field {flat[0]!r} has no rows, and so no mask")
        return {name: masks[field] for field, name in names.items()}

    def _boundaries(self, batch: dict[str, Any], lengths: dict[str, Any]) -> dict[str, Any]:
        if not lengths:
            raise ValueError("no field has rows to pack")
        main = _main_field(lengths)
        shared = lengths[main]
        for name, own in lengths.items():
            if (own != shared).any():
                row = (own != shared).argmax()
                raise ValueError(
                    f"row {row} has {own[row]} items in {name!r}, but {shared[row]} in {main!r}"
                )
        # A model that is given a mask takes the whole batch for one row.
        if MASK in lengths and not batch.pop(MASK).all():
            raise ValueError(f"the samples are padded already, as their {MASK!r} shows")
        ends = np.cumsum(shared)
        positions = np.arange(ends[-1]) - np.repeat(ends - shared, shared)
        framework = self._shared["framework"]
        return {
            "cu_seqlens": _native.pack([[0], ends], dtype="int32", framework=framework)[0],
            "max_length": int(shared.max()),
            "position_ids": _native.pack([positions], framework=framework)[0],
        }


def _columns(samples: list[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """A field that a sample leaves out is a null there."""
    if not samples:
        raise ValueError("a batch needs at least one sample")
    names: dict[str, Any] = {}
    for position, sample in enumerate(samples):
        if not isinstance(sample, dict | Mapping):
            raise TypeError(f"sample {position} is a {type(sample).__name__}, not a dict")
        names.update(sample)
    return {name: [sample.get(name) for sample in samples] for name in names}


def _main_field(fields: Mapping[str, Any]) -> str:
    return TOKENS if TOKENS in fields else next(iter(fields))
