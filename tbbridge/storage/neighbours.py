"""Looking at what lies beside and above a source, which the user did not give."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence

from tbbridge.errors import SourceError
from tbbridge.storage.files import File, backend_for, file_at
from tbbridge.storage.locations import base_name, is_url, is_web, parent, segments


class Neighbours:
    """Asks each question once, however many sources share a folder. What cannot be read counts as absent."""

    def __init__(self) -> None:
        self.file = functools.cache(_file)
        self._step_up = functools.cache(_step_up)

    def way_up(self, folder: str) -> Iterator[tuple[str, str]]:
        """The name of `folder` and the folder around it, and so on up to the root."""
        while step := self._step_up(folder):
            yield step
            folder = step[1]


def _step_up(folder: str) -> tuple[str, str] | None:
    is_named = is_url(folder) or base_name(folder) not in ("", os.curdir, os.pardir)
    above = parent(folder) if is_named else os.path.normpath(os.path.join(folder, os.pardir))
    names = segments(folder)
    return (names[-1], above) if 0 < len(segments(above)) < len(names) else None


def names_in(folder: str) -> Sequence[str]:
    """The names in a folder, without a look at each file. There are none if it cannot be listed."""
    with contextlib.suppress(OSError, SourceError):
        if is_web(folder):
            from tbbridge.storage.web import WebBackend

            return WebBackend().names(folder)
        return (
            [base_name(each.location) for each in backend_for(folder).list(folder)]
            if is_url(folder)
            else os.listdir(folder)
        )
    return ()


def _file(location: str) -> File | None:
    with contextlib.suppress(SourceError):
        return file_at(location)
    return None
