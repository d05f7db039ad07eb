"""The plain data in a pickle, built by following its instructions. Nothing that it names is imported or called.

Tuples become lists and keys become text, so nothing from the file is hashed but text.
"""

from __future__ import annotations

import io
import math
import pickletools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tbbridge.formats.tables.parse.saved import UNFOLDS, Saved, TooLargeError, Unloaded, unless_curves
from tbbridge.wording import clipped

#: A pickle can refer to one value many times. For each of its bytes, so many items or bytes are copied at most.
_COPIES_PER_BYTE, _FREE_COPIES = 4, 10**6
_LONGEST_TUPLE_KEY, _LONGEST_KEY, _MOST_AXES = 8, 1000, 32
#: Before version 1.6, `torch.save` wrote so many pickles of its own ahead of the value.
_OLD_TORCH_MARK, _OLD_TORCH_HEADERS = b"\x80\x02\x8a\x0al\xfc\x9cF", 3
_DTYPE_CODE = re.compile(r"[biufOSUV]\d{1,6}")
_OLD_MODULES = re.compile(r"^(?:__builtin__|copy_reg|numpy\.core)(?=\.)")
_NEW_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg", "numpy.core": "numpy._core"}
#: These stand as arguments, such as that of `defaultdict(list)`.
_ARGUMENTS = {"numpy.ndarray", "copyreg._reconstructor", "builtins.float", "builtins.int", "builtins.object"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "EMPTY_LIST": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_MEMO_KEYS = 2**32 - 1  # larger keys could be chosen to have one hash
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, OverflowError)


def _reader_of(code: pickletools.OpcodeInfo) -> Callable[[io.BytesIO], Any] | None:
    """Python 2's strings stay bytes, since they hold the numbers of its arrays too."""
    if code.arg is None:
        return None
    read = code.arg.reader
    if code.name == "STRING":  # pickletools allows only ASCII here
        return lambda stream: stream.readline().rstrip()[1:-1].decode("unicode_escape").encode("latin-1")
    return (lambda stream: read(stream).encode("latin-1")) if code.name.endswith("BINSTRING") else read


_INSTRUCTIONS = {code.code.encode("latin-1"): (code.name, _reader_of(code)) for code in pickletools.opcodes}


def instructions(stream: io.BytesIO) -> Iterator[tuple[str, Any]]:
    """The name and the argument of each instruction. Raises ValueError at an unknown instruction."""
    while code := stream.read(1):
        if code not in _INSTRUCTIONS:
            raise ValueError("no such instruction")
        name, read = _INSTRUCTIONS[code]
        yield name, read and read(stream)


def unpickle(pickled: bytes, *, as_cells: bool = False) -> Saved:
    """The value in a pickle; a list, if several were written one after another. Raises ValueError.

    With `as_cells`, an array of objects gives one list of all its cells, whatever its shape and their size.
    """
    stream, builder = io.BytesIO(pickled), _ValueBuilder(_FREE_COPIES + _COPIES_PER_BYTE * len(pickled), as_cells)
    values, end = [], 0
    try:
        for name, argument in instructions(stream):
            if name == "STOP":
                values.append(builder.finish())
                end = stream.tell()
            else:
                builder.follow(name, argument)
    except TooLargeError:
        raise
    except _FAULTS:
        pass  # the position in the stream tells the cause
    refused = list(builder.refused)
    if pickled.startswith(_OLD_TORCH_MARK) and len(values) > _OLD_TORCH_HEADERS:
        return Saved(values[_OLD_TORCH_HEADERS], refused)
    if values and not pickled[end:].strip():
        return Saved(values[0] if len(values) == 1 else values, refused)
    # joblib and PyTorch put raw arrays among the instructions.
    if refused and (stream.tell() < len(pickled) or any("joblib" in name for name in refused)):
        return Saved(Unloaded(refused[0]), refused)
    if stream.tell() >= len(pickled):
        raise ValueError("is cut short: the pickle has no end")
    raise ValueError(f"is damaged near byte {stream.tell():,}" if stream.tell() > 1 else "is not a pickle")


def text_of(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _key(value: Any) -> str:
    """`("train", "loss")` is `train/loss`."""
    if type(value) is str:
        return clipped(value, _LONGEST_KEY)
    parts = value if isinstance(value, list) and len(value) <= _LONGEST_TUPLE_KEY else [value]
    if not all(part is None or isinstance(part, str | bytes | int | float | np.generic) for part in parts):
        return f"key{id(value)}"
    return "/".join(text_of(part[:_LONGEST_KEY] if isinstance(part, str | bytes) else part) for part in parts)


@dataclass
class _Unbuilt:
    """An array, or the dtype of this `code`, whose state is still to come."""

    code: str | None = None
    memo_keys: list[int] = field(default_factory=list)


class _ValueBuilder:
    """The stack machine of pickles, which knows how plain data and NumPy's arrays are stored and nothing else."""

    def __init__(self, copies: int, as_cells: bool) -> None:
        self.refused: dict[str, None] = {}
        self._copies, self._as_cells = copies, as_cells
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}
        self._makers: dict[str, Callable[..., Any]] = {
            "builtins.dict": self._dict,
            "collections.OrderedDict": self._dict,
            "collections.defaultdict": lambda *factory: {},
            "builtins.list": self._list,
            "collections.deque": self._list,
            "builtins.range": self._range,
            "builtins.xrange": self._range,
            "builtins.set": lambda *items: Unloaded("a set"),
            "builtins.bytes": lambda: b"",
            "_codecs.encode": lambda text, encoding: self._bytes(text),
            "numpy.dtype": lambda code, *flags: _Unbuilt(clipped(_key(code), 20)),
            "numpy._core.multiarray._reconstruct": lambda *placeholders: _Unbuilt(),
            "numpy._core.multiarray.scalar": self._scalar,
            "numpy._core.numeric._frombuffer": lambda data, dtype, shape, order, *axes: self._array(
                shape, dtype, order == "F", data
            ),
        }

    def finish(self) -> Any:
        value = self._stack.pop()
        self._stack, self._marks, self._memo = [], [], {}
        return value

    def follow(self, name: str, argument: Any) -> None:
        stack = self._stack
        match name:
            case "BINFLOAT" | "BININT1" | "BININT2" | "BININT":
                stack.append(argument)
            case "MEMOIZE" | "BINPUT" | "LONG_BINPUT" | "PUT":
                key = len(self._memo) if argument is None else argument & _MEMO_KEYS
                self._memo[key] = stack[-1]
                if isinstance(stack[-1], _Unbuilt):
                    stack[-1].memo_keys.append(key)
            case "BINGET" | "LONG_BINGET" | "GET":
                stack.append(self._memo[argument])
            case "MARK":
                self._marks.append(len(stack))
            case "TUPLE" | "LIST":
                stack.append(self._marked())
            case _ if name in _TUPLE_SIZES:
                stack.append(self._taken(_TUPLE_SIZES[name]))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                maker, arguments, *_ = self._taken(3 if name == "NEWOBJ_EX" else 2)
                stack.append(self._made(maker, arguments))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._taken(1) if name == "APPEND" else self._marked()
                if not isinstance(stack[-1], Unloaded):
                    stack[-1].extend(items)
            case "EMPTY_DICT":
                stack.append({})
            case "SETITEM" | "SETITEMS" | "DICT":
                items = self._taken(2) if name == "SETITEM" else self._marked()
                if name == "DICT":
                    stack.append({})
                if not isinstance(stack[-1], Unloaded):
                    stack[-1].update(self._dict(list(zip(items[::2], items[1::2], strict=True))))
            case "BUILD":
                self._build(stack.pop())
            case "GLOBAL":
                stack.append(self._named(*argument.split(" ", 1)))
            case "STACK_GLOBAL":
                stack.append(self._named(*self._taken(2)))
            case "INST":
                stack.append(self._made(self._named(*argument.split(" ", 1)), self._marked()))
            case "OBJ":
                maker, *arguments = self._marked()
                stack.append(self._made(maker, arguments))
            case "EMPTY_SET" | "FROZENSET":
                if name == "FROZENSET":
                    self._marked()
                stack.append(Unloaded("a set"))
            case "BINPERSID" | "PERSID" | "EXT1" | "EXT2" | "EXT4" | "NEXT_BUFFER":
                self._taken(int(name == "BINPERSID"))
                stack.append(Unloaded("an object that is stored elsewhere"))
            case "POP" if self._marks[-1:] != [len(stack)]:
                stack.pop()
            case "POP" | "POP_MARK":
                self._marked()
            case "DUP":
                stack.append(stack[-1])
            case "PROTO" | "FRAME" | "READONLY_BUFFER":
                pass
            case _:
                is_huge = isinstance(argument, int) and argument.bit_length() > 63 and not self._as_cells
                stack.append(Unloaded("a huge whole number") if is_huge else _CONSTANTS.get(name, argument))

    def _taken(self, count: int) -> list[Any]:
        return self._from(len(self._stack) - count)

    def _marked(self) -> list[Any]:
        return self._from(self._marks.pop())

    def _from(self, start: int) -> list[Any]:
        if start < 0:
            raise ValueError("too few values")
        items, self._stack[start:] = self._stack[start:], []
        return items

    def _spend(self, copies: int) -> None:
        self._copies -= copies
        if self._copies < 0:
            raise TooLargeError(UNFOLDS)

    def _named(self, module: str, name: str) -> Unloaded:
        full_name = _OLD_MODULES.sub(lambda old: _NEW_MODULES[old[0]], clipped(module, 100) + "." + clipped(name, 100))
        if full_name not in self._makers and full_name not in _ARGUMENTS:
            self.refused[full_name] = None
        return Unloaded(full_name)

    def _made(self, maker: Unloaded, arguments: list[Any]) -> Any:
        if maker.what in self._makers:
            self._spend(len(arguments))
            return self._makers[maker.what](*arguments)
        return arguments[0] if maker.what == "copyreg._reconstructor" else maker

    def _build(self, state: Any) -> None:
        unbuilt = self._stack[-1]
        if isinstance(unbuilt, _Unbuilt):
            self._spend(len(state))
            self._stack[-1] = self._array(*state[-4:]) if unbuilt.code is None else self._dtype(unbuilt.code, *state)
            while unbuilt.memo_keys:
                self._memo[unbuilt.memo_keys.pop()] = self._stack[-1]

    def _dict(self, pairs: Any = ()) -> dict[str, Any]:
        self._spend(len(pairs))
        return {_key(key): value for key, value in pairs}

    def _list(self, items: Any = (), longest: Any = None) -> list[Any]:
        self._spend(len(items))
        return list(items)

    def _range(self, *limits: int) -> list[int]:
        return self._list(range(*limits))

    def _bytes(self, data: Any) -> bytes:
        self._spend(len(data))
        return data.encode("latin-1") if isinstance(data, str) else b"" + data

    def _dtype(self, code: str, version: int, order: Any, inner: Any, names: Any, fields: Any, *sizes: Any) -> Any:
        """A dtype made from checked parts, so never from flags that the file states."""
        if not _DTYPE_CODE.fullmatch(code) or (code[0] == "V" and not names):
            return Unloaded(f"NumPy values of type {code}")
        if code[0] != "V":
            return np.dtype("O" if code[0] == "O" else code).newbyteorder(">" if order in (">", b">") else "<")
        self._spend(len(names))
        members = [(_key(name), fields[_key(name)][0]) for name in names]
        if not all(isinstance(dtype, np.dtype) and not dtype.names for _, dtype in members):
            return Unloaded("NumPy records with nested fields")
        packed = np.dtype(members)
        return packed if packed.itemsize == int(code[1:]) else np.dtype(members, align=True)

    def _scalar(self, dtype: Any, data: Any) -> Any:
        return dtype if isinstance(dtype, Unloaded) else np.frombuffer(self._bytes(data), dtype)[0]

    def _array(self, shape: list[int], dtype: Any, is_fortran: bool, data: Any) -> Any:
        if len(shape) > _MOST_AXES or not all(type(side) is int and side >= 0 for side in shape):
            raise ValueError("no shape")
        if self._as_cells and isinstance(data, list):
            return data
        if unloaded := dtype if isinstance(dtype, Unloaded) else unless_curves(shape):
            return unloaded
        if not dtype.hasobject:
            return np.frombuffer(self._bytes(data), dtype).reshape(shape, order="F" if is_fortran else "C")
        # Objects are kept in lists, which Python frees without recursion.
        cells = self._list(data)
        if len(cells) != math.prod(shape):
            raise ValueError("wrong size")
        if dtype.names:
            cells = [self._dict(list(zip(dtype.names, cell, strict=True))) for cell in cells]
        sides = [side for side in shape if side != 1]
        if len(sides) == 2 and cells:
            return [cells[start : start + sides[1]] for start in range(0, len(cells), sides[1])]
        return cells if shape else cells[0]
