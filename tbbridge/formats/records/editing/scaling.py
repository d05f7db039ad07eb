"""Multiplying stored numbers without changing their type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tbbridge.arrays import Floats
from tbbridge.formats.rewriting import Tally, UnfitError

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Scaler(NamedTuple):
    """Multiplies single numbers of one tag by `factor`. Raises UnfitError if their type cannot hold the product."""

    tag: str
    factor: float
    tally: Tally

    def stored_float(self, stored: bytes, dtype: str = "<f4") -> bytes:
        return scaled_floats(np.frombuffer(stored, dtype), np.array([self.factor]), [self.tag], self.tally).tobytes()

    def stored_bfloat16(self, stored: bytes) -> bytes:
        values = (np.frombuffer(stored, "<u2").astype(np.uint32) << 16).view(np.float32)
        with np.errstate(all="ignore"):
            bits = (values.astype(np.float64) * self.factor).astype(np.float32).view(np.uint32)
        nearest_even = (bits + np.uint32(0x7FFF) + (bits >> 16 & 1)) >> 16 << 16
        products = _checked(
            values, nearest_even.view(np.float32), "bfloat16", np.array([self.factor]), [self.tag], self.tally
        )
        return (products.view(np.uint32) >> 16).astype("<u2").tobytes()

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


def scaled_floats(values: Floats, factors: Floats, tags: Sequence[str] | NDArray[Any], tally: Tally) -> Floats:
    """`values` times `factors`, rounded once to their own type. There is a factor and a tag for each value."""
    with np.errstate(all="ignore"):
        products = (values.astype(np.float64) * factors).astype(values.dtype)
    return _checked(values, products, values.dtype.name, factors, tags, tally)


def _checked(
    values: Floats, products: Floats, type_name: str, factors: Floats, tags: Sequence[str] | NDArray[Any], tally: Tally
) -> Floats:
    """`products`, with the bits of each NaN kept. Overflow raises, and tags that round to zero go into `tally`."""
    for place in np.flatnonzero(np.isinf(products) & np.isfinite(values)).tolist():
        raise UnfitError(
            f"{values[place]:g} times {factors[place]:g} overflows {type_name} in {tags[place]!r}; use a smaller factor"
        )
    vanished = np.flatnonzero((products == 0) & (values != 0) & (factors != 0))
    tally.vanished.update(tags[place] for place in vanished.tolist())
    return np.where(np.isnan(values), values, products)
