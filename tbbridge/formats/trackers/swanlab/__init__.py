"""SwanLab's local folders: `swanlog/run-<date>_<time>-<id>/` for each run, and maybe `swanlog/runs.swanlab`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tbbridge import storage
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.records.leveldb import SWANLAB
from tbbridge.formats.trackers.folders import Listings, above, by_path, files_below, listings_of
from tbbridge.formats.trackers.swanlab.layout import (
    DATABASE,
    METADATA,
    RUN_ENTRIES,
    SUFFIX,
    folder_told_by,
    is_run_folder,
)
from tbbridge.model import Run
from tbbridge.storage import File
from tbbridge.storage.locations import segments


class SwanLabFormat(Format):
    name = "swanlab"
    description = "SwanLab folders and *.swanlab files"
    is_store = True
    holds_hparams = True

    def recognise(self, probe: Probe) -> Match:
        """By name, only the record file and the database stand for runs."""
        if probe.head.startswith(SWANLAB.magic) or (not probe.named and folder_told_by(probe.file)):
            return Match.CERTAIN
        return Match.BY_NAME if probe.name.endswith(SUFFIX) else Match.NO

    def group(self, recognised: Sequence[File], folders: Listings) -> list[Input]:
        """An input for each folder of runs, since a resumed run has several folders there and names may repeat."""
        databases = [storage.parent(file.location) for file in recognised if file.name == DATABASE]
        homes = {file: storage.parent(file.location) for file in recognised if file.name != DATABASE}
        runs = {folder for file in homes if (folder := folder_told_by(file))}
        runs.update(filter(is_run_folder, homes.values()))
        if len(folders) == 1:  # a file was given, so the folders below it are not listed yet
            runs.update(home for home in homes.values() if storage.file_at(storage.join(home, *METADATA)))
            folders = {key: files for root in (*databases, *runs) for key, files in listings_of(root).items()}
        runs.update(each for each in folders if is_run_folder(each) and above(each, 1) in databases)
        stores: dict[str, list[File]] = {folder: [] for folder in databases}
        for run, below in files_below(sorted(runs), folders).items():
            paths = by_path(below, run)
            own = [file for path, file in paths.items() if path[0] in RUN_ENTRIES or path[0].endswith(SUFFIX)]
            stores.setdefault(above(run, 1), []).extend(own)
        inputs = []
        for store, files in stores.items():
            names = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm")
            database = filter(None, (storage.file_at(storage.join(store, name)) for name in names))
            inputs.append(Input(store, (*files, *database), is_folder=True))
        taken = {segments(file.location) for each in inputs for file in each.files}
        return inputs + [Input(file.location, (file,)) for file in homes if segments(file.location) not in taken]

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.trackers.swanlab.reader import read_runs

        return read_runs(source, context)


FORMAT = SwanLabFormat()
