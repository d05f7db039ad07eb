"""What an update would give up, if it put a new version of a run in place of the archived one."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import IO

import numpy as np

from tbbridge import storage
from tbbridge.bridges.output.omissions import count_besides_curves
from tbbridge.bridges.output.writer import PreparedRun
from tbbridge.errors import TbbridgeError
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.overlap import beyond
from tbbridge.model import Run, Series, join_runs
from tbbridge.notices import Reporter
from tbbridge.storage import File
from tbbridge.storage.backend import COPY_SIZE
from tbbridge.wording import counted, listed


def given_up(old: Run, new: Run, copied: Mapping[str, int], target: Format) -> str:
    """In words, what `old` holds and `new` lacks; empty for nothing. `copied` counts the media of `new` by kind."""
    stored = Run(new.name, {tag: target.precision.apply(series) for tag, series in new.series.items()})
    lost = beyond(old, stored)
    parts = [f"{lost.points:,} of its {counted(old.points, 'point')} (in {listed(lost.series)})"] if lost.points else []
    media = Counter(count_besides_curves(old, hparams=False))
    parts += [counted(count, f"{kind} record") for kind, count in (media - Counter(copied)).items()]
    if hparams := [name for name in old.hparams if name not in target.stored_hparams(new.hparams)]:
        parts.append(f"{counted(len(hparams), 'hparam')} ({listed(hparams)})")
    return ", ".join(parts)


def given_up_by_files(
    present: Mapping[str, File], staged: Mapping[str, File], copied: Mapping[str, int], target: Format
) -> str:
    """As `given_up`, for the two versions of a run as files by name."""
    if all(starts_with_file(staged.get(name), file) for name, file in present.items()):
        return ""
    try:
        return given_up(_read(present.values(), target), _read(staged.values(), target), copied, target)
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
    with start.open(Reporter()) as one, file.open(Reporter()) as other:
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
