"""How the extension reads whatever is given where it expects an array."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .errors import InvalidInput


def contiguous(given: ArrayLike, dtype: DTypeLike, what: str) -> NDArray[Any]:
    """`given` as a C-ordered array of `dtype`, copied only if it must be. No number changes by more than rounding."""
    if np.ma.is_masked(given):
        raise InvalidInput(f"{what}: some entries are masked; fill them first")
    array = np.asarray(given)
    target = np.dtype(dtype)
    whole = target.kind != "f"
    if array.dtype.kind not in ("biu" if whole and array.size > 0 else "biuf"):
        raise TypeError(f"{what} must be {'whole numbers' if whole else 'real numbers'}, not {array.dtype}")
    if whole and array.size > 0 and not np.can_cast(array.dtype, target):
        for extreme in int(array.min()), int(array.max()):
            if not np.iinfo(target).min <= extreme <= np.iinfo(target).max:
                raise InvalidInput(f"{what}: {extreme} is out of range")
    try:
        with np.errstate(over="raise"):
            return np.require(array, target, ["C_CONTIGUOUS", "ALIGNED"])
    except FloatingPointError:
        raise InvalidInput(f"{what}: a number is too large for {target}") from None


def indices(given: ArrayLike, what: str) -> NDArray[Any]:
    """`given` as an array, unless it is a mask."""
    array = np.asanyarray(given)
    if array.dtype == bool:
        raise TypeError(f"{what} must be whole numbers, not a mask: see numpy.flatnonzero")
    return array
