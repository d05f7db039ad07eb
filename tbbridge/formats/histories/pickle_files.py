"""Pickles as files: a glimpse of their keys, and loading them within a limit."""

from __future__ import annotations

import contextlib
import io
import itertools
import re
import zlib
from typing import IO

from tbbridge import limits
from tbbridge.formats.inputs import HEAD_SIZE
from tbbridge.formats.tables.parse.saved import Glimpse, Saved, check_size
from tbbridge.formats.tables.parse.unpickling import instructions, text_of, unpickle
from tbbridge.notices import Reporter
from tbbridge.storage import File
from tbbridge.storage.zips import opened_zip

#: Following the instructions takes a second or more for each 10 MB of numbers.
MOST_PICKLED_BYTES = 100 * 10**6
_GLIMPSED_INSTRUCTIONS = 1000
#: A glimpse skips long rows of floats, to get to the keys behind them.
_FLOATS = re.compile(rb"(?s)G.{8}(?:G.{8}){7,}")
_LONGEST_KEY = 100
_BOOKKEEPING = ("PUT", "MEMOIZE", "FRAME", "PROTO")
_PLAIN_MODULES = ("numpy", "collections")
#: `torch.save` makes a zip file whose first member is the pickle, not compressed.
_TORCH_ZIP = re.compile(rb"(?s)PK\x03\x04.{24}(?P<padding>..)[^\x00]{0,300}?/data\.pkl")
_ZIP_HEADER_SIZE = 512
#: The value of a key that may have curves starts with one of these. In a vocabulary, whole numbers follow the words.
_CURVE_STARTS = ("LIST", "DICT", "MARK", "FLOAT", "GLOBAL", "GET")


def glimpse_pickle(head: bytes) -> Glimpse | None:
    head = _inflated(head, HEAD_SIZE)
    stream, steps = io.BytesIO(_FLOATS.sub(b"", head)), []
    if zipped := _TORCH_ZIP.match(head):
        stream.seek(zipped.end() + int.from_bytes(zipped["padding"], "little"))
    with contextlib.suppress(ValueError):
        for name, argument in itertools.islice(instructions(stream), _GLIMPSED_INSTRUCTIONS):
            if not name.endswith(_BOOKKEEPING):
                steps.append((name, text_of(argument[:_LONGEST_KEY]) if isinstance(argument, str | bytes) else ""))
    if len(steps) < 2:
        return None
    keys = [
        text
        for (kind, text), (name, after) in itertools.pairwise(steps)
        if text and kind != "GLOBAL" and (name.endswith(_CURVE_STARTS) or after.startswith(_PLAIN_MODULES))
    ]
    # The class of an object, such as a model or a scaler, comes before all else.
    first = next((text for name, text in steps if name != "MARK"), "")
    if first and not first.startswith(_PLAIN_MODULES):
        return Glimpse(may_hold_curves=False)
    has_dicts = any(name.endswith("DICT") or text.endswith(("OrderedDict", "defaultdict")) for name, text in steps)
    return Glimpse(keys, is_nameless=not has_dicts)


def load_pickle(file: File, reporter: Reporter) -> Saved:
    if _TORCH_ZIP.match(file.head(_ZIP_HEADER_SIZE)):
        with opened_zip(file, reporter) as archive:
            for first in archive.infolist()[:1]:
                with archive.open(first) as member:
                    return read_pickle(member)
    check_size(file.size, MOST_PICKLED_BYTES)
    with file.open(reporter) as stream:
        return read_pickle(stream)


def read_pickle(stream: IO[bytes]) -> Saved:
    most = limits.allowed(MOST_PICKLED_BYTES)
    # A read sets aside as much memory as it asks for.
    pickled = _inflated(stream.read(most + 1 if most == MOST_PICKLED_BYTES else -1), most + 1)
    check_size(len(pickled), MOST_PICKLED_BYTES)
    return unpickle(pickled)


def _inflated(stored: bytes, most: int) -> bytes:
    """`joblib.dump(..., compress=3)` wraps a pickle in zlib, whose header no pickle starts with."""
    try:
        return zlib.decompressobj().decompress(stored, most) or stored
    except zlib.error:
        return stored
