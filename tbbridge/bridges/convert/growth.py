"""Telling a source that has only grown, and so still holds all that was read from it, from one that has changed."""

from __future__ import annotations

import zlib

from tbbridge.bridges.sources.jobs import Job
from tbbridge.errors import SourceError
from tbbridge.storage import File
from tbbridge.storage.locations import segments

#: For each file of a job: its size, its version, and a checksum of its last bytes.
Marks = dict[str, tuple[int, str, int | None]]

_END_SIZE = 4096


def marks_of(job: Job) -> Marks:
    return {key: (file.size, file.version, _end_checksum(file)) for key, file in _keyed(job).items()}


def has_only_grown(job: Job, marks: Marks) -> bool:
    """Whether each file that `marks` lists is still in `job`, as it was or with more at its end."""
    files = _keyed(job)
    return bool(marks) and all(key in files and _holds(files[key], *mark) for key, mark in marks.items())


def _holds(file: File, size: int, version: str, end: int | None) -> bool:
    if file.size > size:
        return end is not None and _end_checksum(file._replace(size=size)) == end
    return version != "" and (file.size, file.version) == (size, version)


def _keyed(job: Job) -> dict[str, File]:
    settings = {f"settings/{number}/{file.name}": file for number, file in enumerate(job.settings)}
    return settings | {
        "/".join([str(number), *segments(file.location)[len(segments(part.input.location)) :]]): file
        for number, part in enumerate(job.parts)
        for file in part.input.files
    }


def _end_checksum(file: File) -> int | None:
    """None for a file whose growth cannot be checked: one that is compressed, unreadable or has no version."""
    try:
        return zlib.crc32(file.tail(_END_SIZE)) if file.version and not file.is_compressed else None
    except SourceError:
        return None
