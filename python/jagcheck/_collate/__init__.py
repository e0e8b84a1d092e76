"""A collate function for data loaders."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from jagcheck import _native
from jagcheck._collate.alignment import Alignment
from jagcheck._collate.field import Field
from jagcheck._collate.names import MASK, PER_TOKEN, TOKENS, role_of
from jagcheck._collate.packing import pack
from jagcheck._collate.padding import pad
from jagcheck._collate.settings import ITEM_KEYWORDS, Settings, naming, only


class Collate:
    """Makes a batch of a list of dicts. It can be pickled, and so sent to a loader's workers.

    A field of rows is padded, one of numbers becomes an array, and any other stays a list.

    One field is the `main` one: "input_ids", or else the only sequence. `options` are keywords of
    `to_dense` for it and for the fields that run along it. `fields` gives a field its default, or a
    dict of keywords of its own. `masks` maps fields to the names of their masks; without it, the
    main field's is "attention_mask". Integer "labels" are padded with -100.

    With `packed=True`, rows are put end to end, and the batch has "cu_seqlens" and "max_length" in
    place of a mask. `packed="transformers"` gives the form that transformers' causal models take.

    Packed and left-padded batches have "position_ids", which count from `first_position`. In them,
    a label that would be predicted from outside its row is ignored, unless `keep_first_label`.

    >>> samples = [{"input_ids": [5, 6], "labels": [1, 2]}, {"input_ids": [7], "labels": [3]}]
    >>> batch = Collate()(samples)
    >>> batch["labels"].tolist(), batch["attention_mask"].tolist()
    ([[1, 2], [3, -100]], [[True, True], [True, False]])
    """

    def __init__(
        self,
        fields: Mapping[str, Any] | None = None,
        *,
        main: str | None = None,
        masks: Mapping[str, str] | None = None,
        packed: bool | Literal["transformers"] = False,
        first_position: int = 0,
        keep_first_label: bool = False,
        framework: Literal["numpy", "torch"] | None = None,
        **options: Any,
    ) -> None:
        self._settings = Settings(
            shared=options,
            own={
                name: dict(own) if isinstance(own, Mapping) else {"default": own}
                for name, own in (fields or {}).items()
            },
            main=main,
            masks=None if masks is None else dict(masks),
            packed=packed,
            first_position=first_position,
            keep_first_label=keep_first_label,
            framework=framework or ("torch" if packed == "transformers" else "numpy"),
        )

    def __call__(self, samples: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        settings, columns = self._settings, _columns(list(samples))
        masks = settings.masks or {}
        named = [name for name in (*settings.own, *masks, settings.main) if name is not None]
        if absent := [name for name in named if name not in columns]:
            raise ValueError(f"no sample has the field {absent[0]!r}; there are {list(columns)}")
        batch: dict[str, Any] = {}
        fields: dict[str, Field] = {}
        for name, column in columns.items():
            role = MASK if name in masks.values() else role_of(name)
            with naming(name):
                # These have rows even in a batch where every sample's is null.
                is_known = name in named or name == TOKENS or role in PER_TOKEN
                kind = _native.kind_of(column) or ("rows" if is_known else "other")
                if kind == "numbers":
                    batch[name] = self._numbers(name, column)
                elif kind == "rows" or name in settings.own:
                    fields[name] = Field(name, role, column)
                else:
                    batch[name] = column
        # What the samples bring themselves is kept.
        batch = (pack if settings.packed else pad)(Alignment(fields, settings), settings) | batch
        return {name: batch[name] for name in columns if name in batch} | batch

    def _numbers(self, name: str, column: list[Any]) -> Any:
        options = only(self._settings.own.get(name, {}), ITEM_KEYWORDS)
        rows = [[number] for number in column]
        return _native.pack(rows, framework=self._settings.framework, **options)[0]


def _columns(samples: list[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """A field that a sample leaves out is a null there."""
    if not samples:
        raise ValueError("a batch needs at least one sample")
    names: dict[str, Any] = {}
    for position, sample in enumerate(samples):
        if type(sample) is not dict and not isinstance(sample, Mapping):
            raise TypeError(f"sample {position} is a {type(sample).__name__}, not a dict")
        names.update(sample)
    return {name: [sample.get(name) for sample in samples] for name in names}
