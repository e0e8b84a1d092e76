"""Choosing the main field of a batch, whatever the order of its keys."""

from jagcheck._collate.field import Field
from jagcheck._collate.names import IMAGES, MASK, OTHER_INPUTS, TOKENS
from jagcheck._collate.settings import Settings, layout_in


def main_field(fields: dict[str, Field], settings: Settings) -> Field | None:
    if settings.main is not None:
        if settings.main not in fields:
            raise ValueError(f"field {settings.main!r} has no rows, so it cannot be the main one")
        return fields[settings.main]
    if TOKENS in fields:
        return fields[TOKENS]

    is_needed = bool(settings.shared or settings.packed or settings.first_position)
    candidates = _candidates(fields, settings)
    if not candidates:
        if fields and is_needed:
            raise ValueError(
                f"none of {sorted(fields, key=str)} is a sequence, unless `main` names it"
            )
        return None
    # Fields that line up give the same batch whichever leads, but for their own options and axes.
    first, *others = sorted(
        candidates,
        key=lambda it: (not layout_in(settings.own.get(it.name, {})), it.rank, str(it.name)),
    )
    mismatch = next(filter(None, (other.mismatch(1, first, 1) for other in others)), None)
    if mismatch and (is_needed or settings.masks is None):
        raise ValueError(f"{mismatch}, so say which is the main field, as in main={first.name!r}")
    return None if mismatch else first


def _candidates(fields: dict[str, Field], settings: Settings) -> list[Field]:
    candidates, masks = list(fields.values()), settings.masks or {}
    if masked := [it for it in candidates if masks.get(it.name) == MASK]:
        return masked
    # Beside images, labels are a decoder's, which the main input's mask would not suit.
    has_images = any(it.role == IMAGES for it in candidates)
    inputs = [it for it in candidates if it.role in (None, TOKENS)]
    candidates = inputs if inputs or has_images else candidates
    for is_likelier in (
        lambda it: it.name in OTHER_INPUTS,
        lambda it: it.name in masks,
        lambda it: MASK in fields and not fields[MASK].mismatch(1, it, 1),
    ):
        candidates = list(filter(is_likelier, candidates)) or candidates
    return candidates
