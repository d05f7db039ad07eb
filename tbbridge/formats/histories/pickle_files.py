"""Pickles as files: a glimpse of their keys, and loading them within a limit."""

from __future__ import annotations

import contextlib
import io
import itertools
from typing import IO

from tbbridge.formats.histories.saved import Glimpse, Saved, check_size
from tbbridge.formats.histories.unpickling import instructions, text_of, unpickle
from tbbridge.notices import Reporter
from tbbridge.storage import File

#: Following the instructions takes about a second for each 10 MB of numbers.
MOST_PICKLED_BYTES = 100 * 10**6
_GLIMPSED_INSTRUCTIONS = 2000
_LONGEST_KEY = 100
_BOOKKEEPING = ("PUT", "MEMOIZE", "FRAME")
#: The value of a key that may have curves starts with one of these. In a vocabulary, whole numbers follow the words.
_CURVE_STARTS = ("LIST", "DICT", "MARK", "FLOAT", "GLOBAL", "GET")


def glimpse_pickle(head: bytes) -> Glimpse | None:
    steps = []
    stream = io.BytesIO(head)
    with contextlib.suppress(ValueError):
        for name, argument in itertools.islice(instructions(stream), _GLIMPSED_INSTRUCTIONS):
            if not name.endswith(_BOOKKEEPING):
                steps.append((name, argument))
    if len(steps) < 3 and stream.tell() < len(head):
        return None
    keys = [
        text_of(text)
        for (_, text), (name, after) in itertools.pairwise(steps)
        if isinstance(text, str | bytes)
        and len(text) <= _LONGEST_KEY
        and (name.endswith(_CURVE_STARTS) or str(after).startswith(("numpy", "collections")))
    ]
    # Where the keys are those of an object, as in a model, only the file's name can speak for it.
    first = next((argument or name for name, argument in steps if name not in ("PROTO", "MARK")), "")
    is_object = isinstance(first, str) and not first.isupper() and not first.startswith(("numpy", "collections"))
    has_dicts = any(name.endswith("DICT") or str(argument).startswith("collections") for name, argument in steps)
    return Glimpse(() if is_object else keys, is_nameless=not (has_dicts or is_object))


def load_pickle(file: File, reporter: Reporter) -> Saved:
    check_size(file.size, MOST_PICKLED_BYTES)
    with file.open(reporter) as stream:
        return read_pickle(stream)


def read_pickle(stream: IO[bytes]) -> Saved:
    pickled = stream.read(MOST_PICKLED_BYTES + 1)
    check_size(len(pickled), MOST_PICKLED_BYTES)
    return unpickle(pickled)
