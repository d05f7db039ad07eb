"""Multiplying stored numbers without changing their type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import Floats
from tbbridge.formats.rewriting import Tally, UnfitError


class Scaler(NamedTuple):
    """Multiplies the numbers of one tag by `factor`. Raises UnfitError if their type cannot hold the product."""

    tag: str
    factor: float
    tally: Tally

    def stored_float(self, stored: bytes, dtype: str = "<f4", *, is_bfloat16: bool = False) -> bytes:
        values = np.frombuffer(stored, dtype)
        factors, tags = np.full(len(values), self.factor), [self.tag] * len(values)
        return scaled_floats(values, factors, tags, self.tally, is_bfloat16=is_bfloat16).tobytes()

    def stored_bfloat16(self, stored: bytes) -> bytes:
        """One bfloat16, which is the upper half of a float32."""
        return self.stored_float(bytes(2) + stored, is_bfloat16=True)[2:]

    def integer(self, value: int, dtype: str) -> int:
        from fractions import Fraction

        # Use the decimal that the user typed, so that 300 times 0.01 is exactly 3.
        product = value * Fraction(repr(self.factor))
        kind = np.dtype(dtype)
        lowest, highest = (0, 1) if kind == np.bool_ else (np.iinfo(kind).min, np.iinfo(kind).max)
        if product.denominator != 1 or not lowest <= product <= highest:
            raise UnfitError(
                f"{self.tag!r} is stored as {kind.name}, which cannot hold {value} times {self.factor:g}; "
                "`tbbridge convert --rescale` to a table can"
            )
        return int(product)


def scaled_floats(
    values: Floats, factors: Floats, tags: Sequence[str] | NDArray[Any], tally: Tally, *, is_bfloat16: bool = False
) -> Floats:
    """`values` times `factors`, rounded to their own type. There is a factor and a tag for each value.

    A NaN keeps its bits. Overflow raises UnfitError, and tags with a value that rounds to zero go into `tally`.
    """
    with np.errstate(all="ignore"):
        products = (values.astype(np.float64) * factors).astype(values.dtype)
    if is_bfloat16:
        bits = products.view(np.uint32)
        products = ((bits + np.uint32(0x7FFF) + (bits >> 16 & 1)) >> 16 << 16).view(np.float32)  # ties go to even
    for place in np.flatnonzero(np.isinf(products) & np.isfinite(values)).tolist():
        type_name = "bfloat16" if is_bfloat16 else values.dtype.name
        raise UnfitError(
            f"{values[place]:g} times {factors[place]:g} overflows {type_name} in {tags[place]!r}; use a smaller factor"
        )
    vanished = np.flatnonzero((products == 0) & (values != 0) & (factors != 0))
    tally.vanished.update(tags[place] for place in vanished.tolist())
    return np.where(np.isnan(values), values, products)
