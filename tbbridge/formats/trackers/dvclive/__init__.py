"""DVCLive's folders: a TSV file for each curve, such as `plots/metrics/train/loss.tsv`, and `params.yaml`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from tbbridge import storage
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.trackers.folders import Listings, above, by_path, files_below, listings_of
from tbbridge.model import Run
from tbbridge.storage import File
from tbbridge.storage.locations import segments

SUMMARY, SETTINGS, SUFFIX = "metrics.json", "params.yaml", ".tsv"
#: Where the curves lie below the run's folder: since version 1, before it, and at first.
CURVE_FOLDERS = (("plots", "metrics"), ("scalars",), ())
_USUAL_NAME = "dvclive"
_OWN_FILES = (SUMMARY, SETTINGS, "dvc.yaml", "report.md", "report.html")
_OWN_FOLDERS = tuple(("plots", kind) for kind in ("metrics", "images", "sklearn", "custom"))
_HEADER = re.compile(rb"(timestamp\t)?step(?:\t([^\t\r\n]+))?\r?\n")


def _folder_of_curve(file: File) -> str | None:
    """The run's folder, if the file lies where DVCLive puts curves."""
    path = segments(file.location)
    for inner in CURVE_FOLDERS:
        marker = inner or (_USUAL_NAME,)
        for start in reversed(range(len(path) - len(marker))):
            if path[start : start + len(marker)] == marker:
                return above(file.location, len(path) - start - (not inner))
    return None


def _is_curve(probe: Probe) -> bool:
    """The header names the curve as the file's name does. Before version 1 it always began with `timestamp`."""
    header = _HEADER.match(probe.head)
    if not header or not _folder_of_curve(probe.file):
        return False
    column = (header[2] or b"step").decode(errors="replace").strip('"').rpartition("/")[2]
    is_in_place = header[1] is not None or CURVE_FOLDERS[0][-1] in segments(probe.file.location)
    return is_in_place and column + SUFFIX == probe.name


class DvcLiveFormat(Format):
    name = "dvclive"
    description = "DVCLive folders"
    is_store = True
    holds_hparams = True

    def recognise(self, probe: Probe) -> Match:
        """By name, the summary stands for the run, and one curve's file is a table like any other."""
        if probe.named:
            curves = storage.join(storage.parent(probe.file.location), *CURVE_FOLDERS[0])
            is_run = probe.name == SUMMARY and not storage.is_url(curves) and storage.stat(curves)
            return Match.CERTAIN if is_run else Match.NO
        return Match.CERTAIN if probe.name.endswith(SUFFIX) and _is_curve(probe) else Match.NO

    def group(self, recognised: Sequence[File], folders: Listings) -> list[Input]:
        if recognised[0].name == SUMMARY:
            roots = [storage.parent(recognised[0].location)]
            folders = listings_of(storage.join(roots[0], CURVE_FOLDERS[0][0]))
        else:
            roots = [_folder_of_curve(file) or storage.parent(file.location) for file in recognised]
        curves, inputs = set(recognised), []
        for root, below in files_below(roots, folders).items():
            around = by_path(below if root in folders else [*below, *storage.list_files(root)], root)
            own = (
                file
                for path, file in around.items()
                if file in curves or path[0] in _OWN_FILES or path[:2] in _OWN_FOLDERS
            )
            inputs.append(Input(root, tuple(own), is_folder=True))
        return inputs

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.trackers.dvclive.reader import read_run

        yield read_run(source, context)


FORMAT = DvcLiveFormat()
