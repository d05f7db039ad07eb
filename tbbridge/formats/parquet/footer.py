"""What our Parquet files keep in their footer: the layout's version, and all about a run that rows cannot say."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tbbridge.formats.tables.archives import VERSION_KEY, checked_hparams, from_json, to_json
from tbbridge.model import HParam, Run
from tbbridge.storage import File

VERSION = 1
_RUNS_KEY = "tbbridge_runs"
# Parquet has checksums for its pages, but none for its footer.
_CHECKSUM_KEY = "tbbridge_runs_crc32"
_TAIL_SIZE = 4096


class RunInfo(NamedTuple):
    """What the footer says of one run. The names of the fields are stored."""

    name: str
    hparams: dict[str, HParam]
    points: int
    float32: bool | list[str]  # all tags, or those listed
    empty_tags: list[str]

    @classmethod
    def of(cls, run: Run) -> RunInfo:
        narrow = [tag for tag, series in run.series.items() if series.values.dtype == np.float32]
        empty = [tag for tag, series in run.series.items() if not len(series)]
        return cls(run.name, dict(run.hparams), run.points, len(narrow) == len(run.series) or narrow, empty)


def encode(infos: Sequence[RunInfo]) -> dict[str, str]:
    runs = to_json([info._asdict() for info in infos])
    # The version goes last, where `is_ours` looks for it.
    return {_RUNS_KEY: runs, _CHECKSUM_KEY: str(zlib.crc32(runs.encode())), VERSION_KEY: str(VERSION)}


def decode(metadata: Mapping[bytes, bytes]) -> list[RunInfo]:
    """The runs that a footer lists; none in a file without our keys. Raises ValueError."""
    if not any(key.startswith(b"tbbridge_") for key in metadata):
        return []
    try:
        runs = metadata[_RUNS_KEY.encode()]
        if zlib.crc32(runs) != int(metadata[_CHECKSUM_KEY.encode()]):
            raise ValueError("wrong checksum")
        return [_run_info(entry) for entry in from_json(runs)]
    except (KeyError, TypeError, OverflowError) as error:
        raise ValueError(error) from error


def _run_info(entry: Any) -> RunInfo:
    float32 = entry["float32"] is True or list(map(str, entry["float32"]))
    empty_tags = list(map(str, entry["empty_tags"]))
    return RunInfo(str(entry["name"]), checked_hparams(entry["hparams"]), int(entry["points"]), float32, empty_tags)


def is_ours(file: File) -> bool:
    return VERSION_KEY.encode() in file.tail(_TAIL_SIZE)
