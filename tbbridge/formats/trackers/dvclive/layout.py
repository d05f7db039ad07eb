"""Where DVCLive puts its files."""

from __future__ import annotations

import re

from tbbridge.formats.inputs import Probe
from tbbridge.formats.trackers.folders import above
from tbbridge.storage import File
from tbbridge.storage.locations import segments

SUMMARY, SETTINGS, SUFFIX = "metrics.json", "params.yaml", ".tsv"
#: Where the curves lie below the run's folder: since version 1, before it, and at first.
CURVE_FOLDERS = (("plots", "metrics"), ("scalars",), ())
_USUAL_NAME = "dvclive"
OWN_FILES = (SUMMARY, SETTINGS, "dvc.yaml", "report.md", "report.html")
OWN_FOLDERS = tuple(("plots", kind) for kind in ("metrics", "images", "sklearn", "custom"))
_HEADER = re.compile(rb"(timestamp\t)?step(?:\t([^\t\r\n]+))?\r?\n")


def folder_of_curve(file: File) -> str | None:
    """The run's folder, if the file lies where DVCLive puts curves."""
    path = segments(file.location)
    for inner in CURVE_FOLDERS:
        marker = inner or (_USUAL_NAME,)
        for start in reversed(range(len(path) - len(marker))):
            if path[start : start + len(marker)] == marker:
                return above(file.location, len(path) - start - (not inner))
    return None


def is_curve(probe: Probe) -> bool:
    """The header names the curve as the file's name does. Before version 1 it always began with `timestamp`."""
    header = _HEADER.match(probe.head)
    if not header or not folder_of_curve(probe.file):
        return False
    column = (header[2] or b"step").decode(errors="replace").strip('"').rpartition("/")[2]
    is_in_place = header[1] is not None or CURVE_FOLDERS[0][-1] in segments(probe.file.location)
    return is_in_place and column + SUFFIX == probe.name
