"""The numbers in a tensor message."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


class NumberType(NamedTuple):
    """`stored` is the NumPy type of the items in `tensor_content`. A tensor without content lists them in `field`."""

    stored: str
    field: str


FLOAT32, FLOAT64, INT64, BFLOAT16, FLOAT16, UINT64 = 1, 2, 9, 14, 19, 23
#: By dtype. `half_val` holds bit patterns, and a bfloat16 is the upper half of a float32.
NUMBER_TYPES = {
    FLOAT32: NumberType("<f4", "float_val"),
    FLOAT64: NumberType("<f8", "double_val"),
    FLOAT16: NumberType("<u2", "half_val"),
    BFLOAT16: NumberType("<u2", "half_val"),
    3: NumberType("<i4", "int_val"),
    4: NumberType("u1", "int_val"),
    5: NumberType("<i2", "int_val"),
    6: NumberType("i1", "int_val"),
    INT64: NumberType("<i8", "int64_val"),
    10: NumberType("?", "bool_val"),
    17: NumberType("<u2", "int_val"),
    22: NumberType("<u4", "uint32_val"),
    UINT64: NumberType("<u8", "uint64_val"),
}


def numbers_in(tensor: Any) -> NDArray[Any] | None:
    """The numbers that a tensor stores, flat; None if it is of another type or its bytes do not add up."""
    if tensor.dtype not in NUMBER_TYPES:
        return None
    stored, field = NUMBER_TYPES[tensor.dtype]
    content = tensor.tensor_content
    if len(content) % np.dtype(stored).itemsize:
        return None
    numbers = np.frombuffer(content, stored) if content else np.array(getattr(tensor, field)[:]).astype(stored)
    if tensor.dtype == BFLOAT16:
        return (numbers.astype(np.uint32) << 16).view(np.float32)
    return numbers.view("<f2") if tensor.dtype == FLOAT16 else numbers


def single_number(tensor: Any) -> float | None:
    """The number in a tensor that holds exactly one, whatever its rank."""
    if any(dimension.size != 1 for dimension in tensor.tensor_shape.dim):
        return None
    numbers = numbers_in(tensor)
    return float(numbers.item()) if numbers is not None and len(numbers) == 1 else None
