"""The plain values in a pickled list, found by listing the pickle's instructions. Nothing is imported or called."""

from __future__ import annotations

import pickletools

#: Stands for anything but text, a number and None.
OBJECT = object()

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = ("str", "bytes_or_str", "int", "int_or_bool", "float")


def first_list(pickled: bytes) -> list[object]:
    """The items of the first list in the pickle. In a NumPy array of objects those are its cells, row after row."""
    items: list[object] | None = None
    stack: list[object] = []
    marks: list[int] = []
    memo: dict[object, object] = {}
    for code, argument, _ in pickletools.genops(pickled):
        if code.name == "MARK":
            marks.append(len(stack))
        elif code.name == "MEMOIZE" or code.name.endswith("PUT"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif code.name.endswith("GET"):
            stack.append(memo[argument])
        elif code.name in _CONSTANTS or any(kind.name in _LITERALS for kind in code.stack_after):
            stack.append(_CONSTANTS.get(code.name, argument))
        else:
            before = code.stack_before
            has_mark = pickletools.markobject in before
            start = marks.pop() - before.index(pickletools.markobject) if has_mark else len(stack) - len(before)
            taken, stack[start:] = stack[start:], [OBJECT] * len(code.stack_after)
            if code.name in ("EMPTY_LIST", "LIST") and items is None:
                stack[-1] = items = taken
            elif code.name in ("APPEND", "APPENDS") and items is not None and taken[0] is items:
                items += [OBJECT if item is items else item for item in taken[1:]]
                stack[-1] = items
    return items or []
