"""The numbers in a tensor message, and the value of an hparam."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.model import HParam
from tbbridge.native import wire

FLOAT32, FLOAT64, STRING, INT64, BFLOAT16, FLOAT16, UINT64 = 1, 2, 7, 9, 14, 19, 23
# The numbers of the fields that list a tensor's items, if it has no `tensor_content`.
FLOAT_VAL, DOUBLE_VAL, _HALF_VAL = 5, 6, 13
_INT_VAL, _INT64_VAL, _BOOL_VAL, _UINT32_VAL, _UINT64_VAL = 7, 10, 11, 16, 17
#: By dtype: the NumPy type of the items in `tensor_content`, and the field that lists them otherwise.
#: `half_val` holds bit patterns, and a bfloat16 is the upper half of a float32.
NUMBER_TYPES = {
    FLOAT32: ("<f4", FLOAT_VAL),
    FLOAT64: ("<f8", DOUBLE_VAL),
    FLOAT16: ("<u2", _HALF_VAL),
    BFLOAT16: ("<u2", _HALF_VAL),
    3: ("<i4", _INT_VAL),
    4: ("u1", _INT_VAL),
    5: ("<i2", _INT_VAL),
    6: ("i1", _INT_VAL),
    INT64: ("<i8", _INT64_VAL),
    10: ("?", _BOOL_VAL),
    17: ("<u2", _INT_VAL),
    22: ("<u4", _UINT32_VAL),
    UINT64: ("<u8", _UINT64_VAL),
}


def numbers_in(tensor: Any) -> NDArray[Any] | None:
    """The numbers that a tensor stores, flat; None if it is of another type or its bytes do not add up."""
    if tensor.dtype not in NUMBER_TYPES:
        return None
    stored, number = NUMBER_TYPES[tensor.dtype]
    field = tensor.DESCRIPTOR.fields_by_number[number].name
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


def setting(value: HParam) -> bytes:
    """An encoded `SettingValue` of messages.py."""
    if isinstance(value, str):
        return wire.sized(3, value.encode())
    return wire.integer(4, value) if isinstance(value, bool) else wire.double(2, value)
