"""Which fields of a batch follow which, and so what the options of each are.

A field *follows* its *leader* if it is as long in every sample, and then takes the leader's sides
and width. The leader is the main field, unless a name says otherwise, as "decoder_attention_mask"
does. A field whose name promises an item for each token must follow. Where the lengths cannot tell,
and a guess could change the result, the batch is refused.
"""

import operator

import numpy as np

from jagcheck._collate.field import Field
from jagcheck._collate.names import (
    EMBEDDINGS,
    FLAGS,
    IGNORED_LABEL,
    IMAGES,
    LABELS,
    MASK,
    OTHER_INPUTS,
    OTHER_LABELS,
    PER_TOKEN,
    POSITIONS,
    TOKENS,
    WAVEFORM,
)
from jagcheck._collate.settings import (
    ITEM_KEYWORDS,
    WIDTHS,
    Options,
    Settings,
    layout_in,
    naming,
    only,
)
from jagcheck._containers import numpy_dtype


class Alignment:
    def __init__(self, fields: dict[str, Field], settings: Settings) -> None:
        self._settings = settings
        self.main = _main_field(fields, settings)
        # For each field that gets a mask, the name of that mask.
        self.masks = settings.masks or {}
        if settings.masks is None and self.main:
            self.masks = {self.main.name: MASK}
        if flat := [name for name in self.masks if name not in fields]:
            raise ValueError(f"field {flat[0]!r} has no rows, and so no mask")
        # For each field, the one that it belongs to by its name.
        self.owners = {field: self._owner_of(field, fields) for field in fields.values()}
        # Each comes after its leader.
        self.fields: list[Field] = []
        for field in fields.values():
            self._resolve(field)

    def must_follow(self, field: Field) -> bool:
        return field.role in PER_TOKEN and self.owners[field] is not None

    def _owner_of(self, field: Field, fields: dict[str, Field]) -> Field | None:
        if field is self.main or field.role in (None, TOKENS):
            return None
        for owner, mask in self.masks.items():
            if mask == field.name:
                return fields[owner]
        if field.name in (field.role, *OTHER_LABELS):
            return None if field.role == MASK else self.main
        return fields.get(field.name.replace(str(field.role), TOKENS))

    def _resolve(self, field: Field) -> None:
        if field in self.fields:
            return
        leader = None if field is self.main else self.owners[field] or self.main
        if leader:
            self._resolve(leader)
        own = self._settings.own.get(field.name, {})
        with naming(field.name):
            if leader and (axis := self._axis_along(field, leader, own)):
                field.leader, field.ragged_rank = leader, axis
            field.options = self._options(field, own)
            field.layout = layout_in(field.options)
            if field.leader:
                self._check_not_by_chance(field, field.leader, own)
            else:
                field.ragged_rank = self._own_ragged_rank(field)
                if leader and leader.options.get("pad_side") == "left" and "pad_side" not in own:
                    _check_not_nearly_along(field, leader)
        if field.role == MASK:
            field.fill_null_rows(lambda length: np.ones(length, bool))
        elif field.role == POSITIONS:
            field.fill_null_rows(lambda length: np.arange(length) + self._settings.first_position)
        self.fields.append(field)

    def _axis_along(self, field: Field, leader: Field, own: Options) -> int | None:
        """The axis on which `field` is as long as `leader`, if there is one."""
        axes = [min(leader.axis, field.rank), 1]
        if own.get("ragged_rank"):
            axes = [own["ragged_rank"]]
        elif self.must_follow(field):
            axes += range(2, field.rank + 1)
        for axis in axes:
            if not field.mismatch(axis, leader, leader.axis):
                return axis
        if self.must_follow(field):
            raise ValueError(field.mismatch(axes[0], leader, leader.axis))
        return None

    def _options(self, field: Field, own: Options) -> Options:
        shared, options = self._settings.shared, {}
        if field is self.main:
            options = dict(shared)
        elif field.leader:
            options = dict(field.leader.layout)
            if self.main and field.runs_along(self.main):
                options |= only(shared, ITEM_KEYWORDS)
        if field.role == TOKENS and "default" in shared:
            options["default"] = shared["default"]
        elif field.role in PER_TOKEN or field.role == FLAGS:
            options["default"] = PER_TOKEN.get(field.role, 0)
        elif field.role == LABELS:
            options |= _for_labels(field, options, own)
        return options | own

    def _own_ragged_rank(self, field: Field) -> int | None:
        """For a field that follows none. With `None`, no option depends on it."""
        if given := field.options.get("ragged_rank"):
            return int(given)
        if field.rank == 1:
            return 1
        for mask, owner in self.owners.items():
            if owner is field and mask.role == MASK and mask.rank <= field.rank:
                axes = [
                    it for it in {mask.rank, field.rank} if not mask.mismatch(mask.rank, field, it)
                ]
                if len(axes) == 1:
                    return axes[0]
        if field.name == EMBEDDINGS:
            return field.rank - 1
        # Tokens and samples of sound are single numbers, so they run along the last axis.
        if (field.role == TOKENS or field.name == WAVEFORM) and (
            field.seen_ragged_rank == field.rank or field.has_leading_ones()
        ):
            return field.rank
        if field is self.main and self._settings.packed:
            if not field.has_leading_ones():
                return 1
        elif not field.layout.keys() - {"shape"}:
            return None
        raise ValueError(
            f"its rows have {field.rank} axes, so say which they run along:"
            f" ragged_rank=1 for the first, or ragged_rank={field.rank} for the last"
        )

    def _check_not_by_chance(self, field: Field, leader: Field, own: Options) -> None:
        """Refuses a follower that might only be as long as its leader in this one batch."""
        if not field.layout or (field.rank == 1 and field.is_like_tokens()):
            return
        length = leader.only_length()
        is_square = field.rank > field.axis and not field.mismatch(
            field.axis + 1, leader, leader.axis
        )
        if is_square and (length is None or field.role == MASK):
            raise ValueError(
                f"it runs along {leader.name!r} on two axes, but sides and widths act on only one"
            )
        if length is None or "default" in own or field.is_like_tokens() or self.must_follow(field):
            return
        inherited = only(field.layout, WIDTHS - own.keys())
        if (
            "shape" in inherited
            or length > inherited.get("max_width", length)
            or length % inherited.get("width_multiple", 1)
        ):
            raise ValueError(
                f"it has {length} items, as every row of {leader.name!r} has, which may be chance."
                f" If it has one for each of those, give it a default in `fields`."
                f" If not, give it {dict.fromkeys(sorted(inherited))}"
            )


def _main_field(fields: dict[str, Field], settings: Settings) -> Field | None:
    """The choice does not depend on the order of the keys."""
    if settings.main is not None:
        if settings.main not in fields:
            raise ValueError(f"field {settings.main!r} has no rows, so it cannot be the main one")
        return fields[settings.main]
    if TOKENS in fields:
        return fields[TOKENS]

    is_needed = bool(settings.shared or settings.packed or settings.first_position)
    candidates = _main_candidates(fields, settings)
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


def _main_candidates(fields: dict[str, Field], settings: Settings) -> list[Field]:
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


def _check_not_nearly_along(field: Field, leader: Field) -> None:
    """One bad sample would put a whole field on the other side from its tokens."""
    own, expected = field.lengths(1), leader.lengths(1)
    matches = sum(map(operator.eq, own, expected))
    if len(set(own)) > 1 and len(own) <= 2 * matches < 2 * len(own):
        raise ValueError(
            f"{field.mismatch(1, leader, 1)}, though others line up."
            " If it is a sequence of its own, give it its own pad_side"
        )


def _for_labels(field: Field, options: Options, own: Options) -> Options:
    """Whole labels are padded with what the loss ignores, and so may need a sign."""
    if not field.holds_integers():
        return {}
    default, dtype = own.get("default", IGNORED_LABEL), options.get("dtype", field.dtype)
    if dtype is not None and numpy_dtype(dtype).kind == "u" and np.any(np.less(default, 0)):
        return {"default": default, "dtype": "int64"}
    return {"default": default}
