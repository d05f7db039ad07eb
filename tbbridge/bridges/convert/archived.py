"""What an update would give up, if it put a new version of a run in place of the archived one."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from tbbridge import storage
from tbbridge.bridges.output.omissions import count_besides_curves
from tbbridge.bridges.output.writer import PreparedRun
from tbbridge.errors import TbbridgeError
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.overlap import beyond, starts_with
from tbbridge.model import Run, Series, join_runs
from tbbridge.notices import Reporter
from tbbridge.storage import File
from tbbridge.storage.backend import COPY_SIZE
from tbbridge.wording import counted, counted_names, counted_values, listed


@dataclass(frozen=True)
class Replacement:
    """`copied` counts the new version's media by kind. If it `may_rename`, a curve can go on under a new tag."""

    target: Format
    copied: Mapping[str, int]
    may_rename: bool

    def gives_up(self, old: Run, new: Run) -> str:
        """In words, what `old` holds and `new` lacks; empty for nothing."""
        curves = {tag: self.target.precision.apply(series) for tag, series in new.series.items()}
        lost = beyond(old, Run(new.name, curves))
        fresh = [series for tag, series in curves.items() if self.may_rename and tag not in old.series]
        for tag in lost.series.keys() - curves.keys():
            if any(starts_with(series, old.series[tag]) for series in fresh):
                del lost.series[tag]
        points = f"{lost.points:,} of its {counted(old.points, 'point')} (in {listed(lost.series)})"
        parts = [points] if lost.points else []
        media = Counter(count_besides_curves(old, hparams=False)) - Counter(self.copied)
        parts += [counted_values(count, kind) for kind, count in media.items()]
        stored = self.target.stored_hparams(new.hparams)
        if hparams := [name for name in old.hparams if name not in stored]:
            parts.append(counted_names(hparams, "hparam"))
        return ", ".join(parts)

    def gives_up_by_files(self, present: Mapping[str, File], staged: Mapping[str, File]) -> str:
        """As `gives_up`, for the two versions of a run as files by name."""
        if all(starts_with_file(staged.get(name), file) for name, file in present.items()):
            return ""
        try:
            return self.gives_up(_read(present.values(), self.target), _read(staged.values(), self.target))
        except TbbridgeError:
            return "points for all that can be told, since its files cannot be read back"


def _read(files: Iterable[File], target: Format) -> Run:
    files = tuple(files)
    source = Input(storage.parent(files[0].location), files, is_folder=True)
    runs = list(target.read(source, Context(Reporter(), {})))
    # Files that are read one by one, as columns without a header are, give the same tags.
    for number, run in enumerate(runs[1:]):
        run.series = {f"{tag} ({number + 2})": series for tag, series in run.series.items()}
    return join_runs("", runs)


def starts_with_file(file: File | None, start: File) -> bool:
    if file is None or file.size < start.size:
        return False
    with start.open(Reporter(), limit=None) as one, file.open(Reporter(), limit=None) as other:
        return all(block == other.read(len(block)) for block in iter(lambda: one.read(COPY_SIZE), b""))


class WaitingRuns:
    """New runs by stored name. Their points wait on disk until a one-file output shows what they would replace."""

    def __init__(self) -> None:
        self._spill: IO[bytes] | None = None
        self._waiting: dict[str, tuple[PreparedRun, list[str], int]] = {}

    def names(self) -> list[str]:
        return list(self._waiting)

    def put(self, name: str, prepared: PreparedRun) -> None:
        run = prepared.staged
        assert isinstance(run, Run)
        with storage.writing(tempfile.gettempdir()):
            spill = self._spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
            self._waiting[name] = prepared._replace(staged=replace(run, series={})), list(run.series), spill.tell()
            for series in run.series.values():
                for column in (series.steps, series.wall_times, series.values):
                    np.save(spill, column)

    def take(self, name: str) -> PreparedRun | None:
        """No run can be put after the first is taken."""
        if self._spill is None or name not in self._waiting:
            return None
        prepared, tags, offset = self._waiting.pop(name)
        assert isinstance(prepared.staged, Run)
        self._spill.seek(offset)
        series = {tag: Series(*(np.load(self._spill) for _ in range(3))) for tag in tags}
        return prepared._replace(staged=replace(prepared.staged, series=series))

    def close(self) -> None:
        if self._spill:
            self._spill.close()
