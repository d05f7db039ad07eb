"""Aim's repositories. Only Aim can read their RocksDB databases, so they are named and kept from other readers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tbbridge import storage
from tbbridge.errors import SourceError
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.trackers.folders import Listings, above
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
from tbbridge.storage import File
from tbbridge.storage.locations import segments

_FOLDER = ".aim"
_EXPORT = (
    "import aim; aim.Repo('.').query_metrics().dataframe()"
    ".filter(regex='^(step|value|time|metric|run.hash)').to_csv('aim.csv', index=False)"
)
_MESSAGE = (
    "is an Aim repository, which only Aim can read. To export its curves as aim.csv, run this in the folder that "
    f'holds .aim: aim storage reindex && python -c "{_EXPORT}"'
)


def _repository_of(file: File) -> str | None:
    outwards = segments(file.location)[-2::-1]
    return above(file.location, outwards.index(_FOLDER) + 1) if _FOLDER in outwards else None


class AimFormat(Format):
    name = "aim"
    description = "Aim repositories, which are only named, with the way to export them"
    is_store = True

    def recognise(self, probe: Probe) -> Match:
        return Match.CERTAIN if _repository_of(probe.file) else Match.NO

    def group(self, recognised: Sequence[File], folders: Listings) -> list[Input]:
        repositories: dict[str, list[File]] = {}
        for file in recognised:
            repositories.setdefault(_repository_of(file) or storage.parent(file.location), []).append(file)
        return [Input(folder, tuple(files), is_folder=True) for folder, files in repositories.items()]

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        label = storage.redact(source.location)
        if source.named:
            raise SourceError(f"{label}: {_MESSAGE}")
        context.reporter.notify(NoticeKind.LEFT_OUT, _MESSAGE, path=label)
        return iter(())


FORMAT = AimFormat()
