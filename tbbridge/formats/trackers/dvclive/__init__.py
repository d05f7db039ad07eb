"""DVCLive's folders: a TSV file for each curve, such as `plots/metrics/train/loss.tsv`, and `params.yaml`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tbbridge import storage
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.trackers.dvclive.layout import (
    CURVE_FOLDERS,
    OWN_FILES,
    OWN_FOLDERS,
    SUMMARY,
    curves_beside,
    folder_of_curve,
    is_curve,
)
from tbbridge.formats.trackers.folders import Listings, by_path, files_below, listings_of
from tbbridge.model import Run
from tbbridge.storage import File


class DvcLiveFormat(Format):
    name = "dvclive"
    description = "DVCLive folders"
    is_store = True
    holds_hparams = True

    def recognise(self, probe: Probe) -> Match:
        """By name, the summary stands for the run, and one curve's file is a table like any other."""
        is_ours = (probe.name == SUMMARY and curves_beside(probe.file)) if probe.named else is_curve(probe)
        return Match.CERTAIN if is_ours else Match.NO

    def group(self, recognised: Sequence[File], folders: Listings) -> list[Input]:
        if recognised[0].name == SUMMARY:
            folders = listings_of(storage.join(storage.parent(recognised[0].location), CURVE_FOLDERS[0][0]))
            recognised = curves_beside(recognised[0]) or recognised
        roots = [folder_of_curve(file) or storage.parent(file.location) for file in recognised]
        curves, inputs = set(recognised), []
        for root, below in files_below(roots, folders).items():
            around = by_path(below if root in folders else [*below, *storage.list_files(root)], root)
            own = (
                file
                for path, file in around.items()
                if file in curves or path[0] in OWN_FILES or path[:2] in OWN_FOLDERS
            )
            inputs.append(Input(root, tuple(own), is_folder=True))
        return inputs

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.trackers.dvclive.reader import read_run

        yield read_run(source, context)


FORMAT = DvcLiveFormat()
