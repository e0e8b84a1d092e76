"""The padded form of a batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from jagcheck import _native
from jagcheck._collate.alignment import Alignment
from jagcheck._collate.field import Field, Length
from jagcheck._collate.names import LABELS, POSITIONS, TOKENS
from jagcheck._collate.settings import (
    ITEM_KEYWORDS,
    WIDTHS,
    Options,
    Settings,
    naming,
    only,
)


def pad(alignment: Alignment, settings: Settings) -> dict[str, Any]:
    """The fields of rows, and after them the masks and positions that the samples lack."""
    batch: dict[str, Any] = {}
    # For each field that leads or gets a mask, which cells hold its items.
    masks: dict[str, Any] = {}
    for field in alignment.fields:
        with naming(field.name):
            rows, options = _rows(field, settings), _options(field, batch, settings)
            if field is alignment.main or field.role == TOKENS or field.name in alignment.masks:
                batch[field.name], masks[field.name] = _native.to_dense(
                    rows, return_mask=True, **options
                )
            else:
                batch[field.name] = _native.to_dense(rows, **options)
            if (
                field.leader
                and field.layout != field.leader.layout
                and alignment.must_follow(field)
            ):
                _check_same_places(field, field.leader, batch)
    for owner, name in alignment.masks.items():
        # A mask that the samples bring is the truer one, since they may be padded already. One over
        # pairs of tokens is not.
        if batch.setdefault(name, masks[owner]).ndim <= masks[owner].ndim:
            masks[owner] = batch[name]

    main = alignment.main
    if main and POSITIONS not in batch and (_is_left_padded(main) or settings.first_position):
        is_real = np.asarray(masks[main.name] != 0)
        # Padding comes before the first position, which is where RoBERTa has it.
        positions = is_real.cumsum(-1) * is_real + (settings.first_position - 1)
        batch[POSITIONS] = settings.export(positions.clip(0))
    for field in alignment.fields:
        if field.role == LABELS and field.leader and not settings.keep_first_label:
            _ignore_label_after_padding(field, field.leader, batch, masks[field.leader.name])
    return batch


def _options(field: Field, batch: dict[str, Any], settings: Settings) -> Options:
    options: Options = field.options | {"framework": settings.framework}
    leader = field.leader
    if not leader or field.layout:
        options["ragged_rank"] = field.ragged_rank
    if leader and only(field.layout, WIDTHS) == only(leader.layout, WIDTHS):
        # Its own longest row may be shorter, where a sample leaves it out.
        leaders_shape = batch[leader.name].shape
        shape: list[int | None] = [leaders_shape[0], *[None] * max(field.rank, field.axis)]
        if field.axis == leader.axis:
            shape[: field.axis] = leaders_shape[: field.axis]
        shape[field.axis] = leaders_shape[leader.axis]
        options["shape"] = shape
    return options


def _rows(field: Field, settings: Settings) -> list[Any]:
    """With items that differ in size, such as the letters of words, those are padded first."""
    if not (field.leader and field.layout and field.has_ragged_items()):
        return field.rows

    def trimmed(row: Any, length: Length) -> Any:
        return row[:length] if isinstance(length, int) else list(map(trimmed, row, length))

    options = only(field.options, ITEM_KEYWORDS)
    dense = _native.to_dense(field.rows, framework=settings.framework, **options)
    return list(map(trimmed, dense, field.lengths(field.axis)))


def _check_same_places(field: Field, leader: Field, batch: dict[str, Any]) -> None:
    def places(it: Field) -> tuple[object, ...]:
        sides = [it.options.get(side, "right") for side in ("pad_side", "cut_side")]
        return batch[it.name].shape[it.axis], *sides

    if places(field) != places(leader):
        raise ValueError(f"its options give it another width or side than {leader.name!r} has")


def _is_left_padded(field: Field) -> bool:
    return field.options.get("pad_side") == "left"


def _ignore_label_after_padding(
    field: Field, tokens: Field, batch: dict[str, Any], mask: Any
) -> None:
    """A language model predicts each label from the cell before, which must not be padding.

    Its labels are known by being the tokens. Tags, and labels that are shifted already, are not.
    """
    if not all(_is_left_padded(it) and it.holds_integers() for it in (field, tokens)):
        return
    labels: NDArray[Any] = np.asarray(batch[field.name])
    ids, is_real = np.asarray(batch[tokens.name]), np.asarray(mask != 0)
    if not labels.shape == ids.shape == is_real.shape:
        return
    ignored = field.options["default"]
    counts = is_real & (labels != ignored)
    if 2 * np.count_nonzero(counts & (labels == ids)) > np.count_nonzero(counts):
        labels[..., 1:][is_real[..., 1:] & ~is_real[..., :-1]] = ignored
