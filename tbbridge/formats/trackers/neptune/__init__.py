"""What Neptune's exporter writes: `data/<project>/<run>_part_<n>.parquet`, with a row for each value."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tbbridge import storage
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import HEAD_SIZE, Context, Input, Match, Probe, by_folder
from tbbridge.formats.trackers.folders import above, files_below
from tbbridge.lazy import lazy_regex
from tbbridge.model import Run
from tbbridge.storage import File

_COLUMNS = (b"attribute_path", b"attribute_type", b"float_value")
#: The exporter takes `.tmp` off the parts of a run when it has written them all.
_PART = lazy_regex(r"(.*)_part_(\d+)\.parquet(?:\.tmp)?")


class Neptune(Format):
    name = "neptune"
    description = "Neptune's export to Parquet"
    is_store = True
    is_binary = True
    holds_hparams = True

    def recognise(self, probe: Probe) -> Match:
        footer = probe.file.tail(HEAD_SIZE) if probe.head.startswith(b"PAR1") else b""
        return Match.CERTAIN if all(column in footer for column in _COLUMNS) else Match.NO

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        """An input for each project. One part of a run brings the others, and a project its uploaded files."""
        projects, inputs = by_folder(recognised), []
        uploads = files_below(map(_uploads_of, projects), folders)
        for folder, files in projects.items():
            runs = {_run_and_part(file)[0] for file in files}
            parts = (file for file in folders[folder] if _run_and_part(file)[0] in runs)
            taken = dict.fromkeys((*files, *parts, *uploads.get(_uploads_of(folder), ())))
            inputs.append(Input(folder, tuple(taken), is_folder=True))
        return inputs

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.trackers.neptune.reader import read_export

        runs: dict[str, list[tuple[int | None, File]]] = {}
        for file in by_folder(source.files)[storage.parent(source.files[0].location)]:
            run, part = _run_and_part(file)
            runs.setdefault(run, []).append((part, file))
        # DEM-9 is older than DEM-10.
        in_order = (sorted(runs[run]) for run in sorted(runs, key=lambda run: (len(run), run)))
        return read_export(list(in_order), storage.redact(source.location), context.reporter)


def _uploads_of(project: str) -> str:
    return storage.join(storage.join(above(project, 2), "files"), storage.base_name(project))


def _run_and_part(file: File) -> tuple[str, int | None]:
    """A file that was renamed stands alone."""
    found = _PART.fullmatch(file.name)
    return (found[1], int(found[2])) if found else (file.label, None)


FORMAT = Neptune()
