"""The registry of formats. Each loads on first use."""

from __future__ import annotations

import contextlib
import functools
import os
import pkgutil
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING

from tbbridge.errors import TbbridgeError, UsageError, raise_if_out_of_memory, reason
from tbbridge.formats.base import Format
from tbbridge.lazy import lazy_regex
from tbbridge.notices import NoticeKind, Reporter

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "tbbridge.formats"
_OTHERS_METADATA = lazy_regex(r"(?i)(?!tbbridge(?:-\d|\.egg-info)).*-info$")

# The entry points of pyproject.toml, in the order that breaks ties in recognition. Listing them here spares
# the usual command a scan of every installed package, which takes longer than reading a small run.
BUILT_IN = {
    "tfevents": "tbbridge.formats.tfevents:FORMAT",
    "visualdl": "tbbridge.formats.visualdl:FORMAT",
    "visualdl1": "tbbridge.formats.visualdl1:FORMAT",
    "wandb": "tbbridge.formats.wandb:FORMAT",
    "mlflow": "tbbridge.formats.mlflow:FORMAT",
    "aim": "tbbridge.formats.trackers.aim:FORMAT",
    "dvclive": "tbbridge.formats.trackers.dvclive:FORMAT",
    "swanlab": "tbbridge.formats.trackers.swanlab:FORMAT",
    "trackio": "tbbridge.formats.trackers.trackio:FORMAT",
    "comet": "tbbridge.formats.trackers.comet:FORMAT",
    "clearml": "tbbridge.formats.trackers.clearml:FORMAT",
    "neptune": "tbbridge.formats.trackers.neptune:FORMAT",
    "ipynb": "tbbridge.formats.ipynb:FORMAT",
    "npy": "tbbridge.formats.histories:NPY",
    "npz": "tbbridge.formats.histories:NPZ",
    "pickle": "tbbridge.formats.histories:PICKLE",
    "mat": "tbbridge.formats.histories:MAT",
    "xlsx": "tbbridge.formats.xlsx:FORMAT",
    "parquet": "tbbridge.formats.parquet:FORMAT",
    "hdf5": "tbbridge.formats.hdf5:FORMAT",
    "columns": "tbbridge.formats.columns:FORMAT",
    "json": "tbbridge.formats.jsonl:DOCUMENT",
    "jsonl": "tbbridge.formats.jsonl:FORMAT",
    "csv": "tbbridge.formats.delimited:CSV",
    "tsv": "tbbridge.formats.delimited:TSV",
    "log": "tbbridge.formats.log:FORMAT",
}


def _may_have_plug_ins() -> bool:
    """A quick look at the installed packages. Importing `importlib.metadata` takes longer than reading a small log."""
    finders = (finder for finder in sys.meta_path if finder is not PathFinder)
    if any(hasattr(finder, "find_distributions") for finder in finders) or any(map(os.path.isfile, sys.path)):
        return True  # packages in a frozen program or a zip archive
    for folder in sys.path:
        with contextlib.suppress(OSError):
            for name in filter(_OTHERS_METADATA.match, os.listdir(folder or ".")):
                with contextlib.suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                    if ENTRY_POINT_GROUP.encode() in file.read():
                        return True
    return False


@functools.cache
def _plug_ins() -> dict[str, EntryPoint]:
    if not _may_have_plug_ins():
        return {}
    from importlib.metadata import entry_points

    points = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: (point.name, point.value))
    return {point.name: point for point in points if point.name not in BUILT_IN}


@functools.cache
def _load(name: str) -> Format | str:
    """The format, or why it does not load."""
    if name in BUILT_IN:
        built_in: Format = pkgutil.resolve_name(BUILT_IN[name])
        return built_in
    try:
        found = _plug_ins()[name].load()
        loaded = found() if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise_if_out_of_memory(error)
        return f"{type(error).__name__}: {reason(error)}"
    if not isinstance(loaded, Format) or getattr(loaded, "name", None) != name:
        return f"{_plug_ins()[name].value} is not a tbbridge.Format named {name!r}"
    return loaded


def names() -> Iterator[str]:
    """The built-in formats come first, so that a caller who stops early spares the search for plug-ins."""
    yield from BUILT_IN
    yield from _plug_ins()


def get(name: str) -> Format:
    if name not in names():
        import difflib

        nearest = difflib.get_close_matches(name.lower(), list(names()), n=1)
        guess = f"did you mean {nearest[0]!r}? " if nearest else ""
        raise UsageError(f"unknown format {name!r}; {guess}the formats are {', '.join(names())}")
    loaded = _load(name)
    if isinstance(loaded, str):
        raise TbbridgeError(f"the {name} format does not load: {loaded}")
    return loaded


def each(reporter: Reporter) -> Iterator[Format]:
    """Every format, loaded as the caller gets to it. One that does not load costs a warning, once."""
    for name in names():
        loaded = _load(name)
        if isinstance(loaded, Format):
            yield loaded
        else:
            warn_once(reporter, f"the {name} format does not load and is skipped: {loaded}")


def warn_once(reporter: Reporter, message: str) -> None:
    if message not in reporter.said_once:
        reporter.said_once.add(message)
        reporter.notify(NoticeKind.CAUTION, message)
