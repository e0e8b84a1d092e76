"""The arguments of `Collate`, checked."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from jagcheck import _native

Options = dict[str, Any]

# The keywords that move items or change a width, each with the value that does neither.
NO_LAYOUT = {
    "shape": None,
    "pad_side": "right",
    "cut_side": "right",
    "max_width": None,
    "width_multiple": 1,
}
WIDTHS = {"shape", "max_width", "width_multiple"}
ITEM_KEYWORDS = {"default", "dtype", "null_items"}
PADDING_KEYWORDS = {*NO_LAYOUT, *ITEM_KEYWORDS, "ragged_rank"}
PACKING_KEYWORDS = PADDING_KEYWORDS - {"shape", "pad_side", "width_multiple"}


@dataclass(frozen=True)
class Settings:
    shared: Options
    own: dict[str, Options]
    main: str | None
    masks: dict[str, str] | None
    packed: bool | Literal["transformers"]
    first_position: int
    keep_first_label: bool
    framework: Literal["numpy", "torch"]

    def __post_init__(self) -> None:
        if self.packed not in (False, True, "transformers"):
            raise ValueError(f'packed is {self.packed!r}, not False, True or "transformers"')
        if self.packed and self.masks:
            raise TypeError("a packed batch has no masks, so leave out 'masks'")
        if not isinstance(self.first_position, int | np.integer) or self.first_position < 0:
            raise ValueError(
                f"first_position is {self.first_position!r}, not a whole number from 0"
            )
        names = [name for pair in (self.masks or {}).items() for name in pair]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"masks has the name {repeated[0]!r} twice")
        self._validate(self.shared)
        for name, own in self.own.items():
            with naming(name):
                self._validate(own)

    def export(self, array: Any) -> Any:
        """A NumPy array as the framework's."""
        if self.framework == "numpy":
            return array
        from jagcheck._containers.torch import tensor_of

        return tensor_of(array)

    def _validate(self, options: Options) -> None:
        """Pads no rows, so that a bad value is refused now and not in a loader's worker."""
        known = PACKING_KEYWORDS if self.packed else PADDING_KEYWORDS
        if unknown := sorted(options.keys() - known):
            raise TypeError(f"{unknown[0]!r} is not one of the keywords, {sorted(known)}")
        # Whether a default fits depends on the rows, unless it is one number of a given dtype.
        if "dtype" not in options or np.ndim(options.get("default", 0)):
            options = {key: value for key, value in options.items() if key != "default"}
        _native.to_dense([], framework=self.framework, **options)


def only(options: Options, keys: set[str]) -> Options:
    return {key: options[key] for key in options.keys() & keys}


def layout_in(options: Options) -> Options:
    """Those of the options that move items or change a width."""
    return {
        key: value
        for key, value in options.items()
        if key in NO_LAYOUT and value is not None and (key == "shape" or value != NO_LAYOUT[key])
    }


class naming:
    """Puts a field's name in the errors of a block. A generator would cost a tenth of a batch."""

    def __init__(self, field: str) -> None:
        self._field = field

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error is not None and isinstance(error, TypeError | ValueError):
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"field {self._field!r}: {error}") from error
