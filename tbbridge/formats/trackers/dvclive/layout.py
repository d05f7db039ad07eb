"""Where DVCLive puts its files."""

from __future__ import annotations

import itertools

from tbbridge import storage
from tbbridge.formats.inputs import Probe
from tbbridge.formats.trackers.folders import above, listings_of
from tbbridge.lazy import lazy_regex
from tbbridge.storage import File
from tbbridge.storage.locations import segments

SUMMARY, SETTINGS, SUFFIX = "metrics.json", "params.yaml", ".tsv"
#: Where the curves lie below the run's folder: since version 1, before it, and at first.
CURVE_FOLDERS = (("plots", "metrics"), ("scalars",), ())
_USUAL_NAME = "dvclive"
OWN_FILES = (SUMMARY, SETTINGS, "dvc.yaml", "report.md", "report.html")
OWN_FOLDERS = tuple(("plots", kind) for kind in ("images", "sklearn", "custom"))
_HEADER = lazy_regex(rb"(timestamp\t)?step(?:\t([^\t\r\n]+))?\r?\n")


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
    """Before version 1 the folders had common names, but a header always had `timestamp` and the file's name."""
    header = probe.name.endswith(SUFFIX) and _HEADER.match(probe.head)
    if not header or not folder_of_curve(probe.file):
        return False
    if CURVE_FOLDERS[0] in itertools.pairwise(segments(probe.file.location)):
        return True
    column = (header[2] or b"").decode(errors="replace").rpartition("/")[2]
    return header[1] is not None and column + SUFFIX == probe.name


def curves_beside(summary: File) -> list[File]:
    listings = listings_of(storage.join(storage.parent(summary.location), *CURVE_FOLDERS[0]))
    return [file for files in listings.values() for file in files if is_curve(Probe(file))]
