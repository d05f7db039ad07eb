"""Writing runs as the modes of a VisualDL 1.x folder."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge import storage
from tbbridge.errors import OutputError
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.records.writing import warn_of_narrowing
from tbbridge.formats.sinks import Sink, require_folder
from tbbridge.formats.visualdl1 import layout
from tbbridge.formats.visualdl1.messages import Storage, Tablet, parse_intact
from tbbridge.formats.visualdl1.reader import read_folder
from tbbridge.formats.visualdl1.tablets import TabletFile
from tbbridge.model import Run, RunFiles, Series
from tbbridge.notices import Reporter
from tbbridge.storage import File, Output
from tbbridge.storage.filenames import folded
from tbbridge.storage.replacing import LogStaging

_BATCH = 1 << 13
_VARINT_SHIFTS = np.arange(0, 64, 7, dtype=np.uint64)
_STEPS = np.iinfo(np.int32)


class StorageSink(Sink):
    """New modes join the index that is there. A mode that is written again loses its old tablets and images."""

    def __init__(self, output: Output, context: Context) -> None:
        require_folder(output)
        self._output = output
        self._reporter = context.reporter
        self._index_location = storage.join(output.location, layout.INDEX)
        self._staging = LogStaging(output.location, context.reporter)
        self._written: dict[str, list[str]] = {}
        self._replaced: set[str] = set()
        self._start_times: list[int] = []
        self._blob_folder = storage.join(output.location, layout.BLOB_FOLDER)
        try:
            for folder in (output.location, self._blob_folder):
                self._staging.settle(folder)
            self._present = {storage.base_name(file.location): file for file in storage.list_files(output.location)}
            self._listed: dict[str, set[str]] = {}
            index = self._read_index()
            for name in map(layout.to_text, index.tags):
                self._listed.setdefault(layout.mode_of(name), set()).add(name)
            self._our_modes = set(map(layout.to_text, index.our_modes))
        except BaseException:
            self.abort()
            raise
        self._spellings = {folded(name): name for name in self._present}

    def add(self, run: Run) -> None:
        curves = {tag: series for tag, series in run.series.items() if len(series)}
        if not curves and not run.originals:
            return
        for name in self._tablets_of(run.name):
            self._replace(name, f"already holds a curve of the run {run.name!r}")
        tablets = self._written[run.name] = []
        for path, chunks in run.originals.files(run) if run.originals else self._encode(run, curves):
            if "/" in path:  # an image or a sound that a copied tablet refers to
                location = storage.join(self._output.location, *path.split("/"))
                if storage.stat(location):
                    self._output.check_replaceable(location)
            else:
                location = self._claim(path)
                tablets.append(path)
            self._staging.place(self._staging.stage(chunks), location)
        self._start_times += [int(_seconds(series.wall_times[:1])[0]) for series in curves.values()]

    def present_version(self, run: Run) -> Run | None:
        files = tuple(self._present[name] for name in self._tablets_of(run.name) if self._is_ours(name))
        return next(read_folder(Input(self._output.location, files, named=True), Context(Reporter(), {})), None)

    def _tablets_of(self, mode: str) -> list[str]:
        return sorted(filter(self._present.__contains__, self._listed.get(mode, ())))

    def _encode(self, run: Run, curves: dict[str, Series]) -> RunFiles:
        warn_of_narrowing(run, self._reporter)
        for tag, series in curves.items():
            _check_range(run.name, tag, series)
            name = layout.encode_name(run.name, tag)
            yield name, _tablet(run.name, name, series)

    def _claim(self, name: str) -> str:
        """Where the tablet `name` goes, having checked what is there."""
        location = storage.join(self._output.location, name)
        look_alike = self._spellings.setdefault(folded(name), name)
        if name in self._present:
            self._replace(name, "already exists")
        elif look_alike != name:
            raise OutputError(
                f"{storage.redact(location)}: would be one file with {look_alike!r} on a case-blind disk; "
                "change it with --rename or --rename-run"
            )
        elif not storage.is_url(location) and storage.stat(location):
            raise OutputError(f"{location}: is in the way and is not a file; choose another output with -o")
        return location

    def _replace(self, name: str, refusal: str) -> None:
        output, is_ours = self._output, self._is_ours(name)
        if output.only_ours and not is_ours:
            output, refusal = output._replace(force=False), "tbbridge did not write this file"
        output.check_replaceable(storage.join(output.location, name), refusal)
        if name not in self._replaced:
            self._replaced.add(name)
            self._remove(self._present[name], is_ours)

    def _is_ours(self, name: str) -> bool:
        mode = layout.mode_of(name)
        return mode in self._our_modes and name in self._listed.get(mode, ())

    def _remove(self, file: File, is_ours: bool) -> None:
        if is_ours:
            self._staging.remove(file.location)
        else:
            self._staging.remove_foreign(file)

    def _read_index(self) -> Any:
        entry = storage.stat(self._index_location)
        if entry is None:
            return Storage()
        # Adding to the index destroys nothing and so needs no --force, but a source stays as it is.
        self._output._replace(force=True).check_replaceable(self._index_location)
        label = storage.redact(self._index_location)
        data = storage.File(entry.location, entry.size, label).read(Reporter())
        index, intact = parse_intact(Storage, data)
        if intact < len(data):
            raise OutputError(f"{label}: is not a sound VisualDL index, so no run can join it; choose another -o")
        return index

    def _remove_unused_blobs(self) -> None:
        """The images and sounds of the replaced tablets go, unless another tablet, listed or not, may use them."""
        blobs = storage.list_files(self._blob_folder)
        unused: set[bytes] = set()
        used: set[bytes] = set()
        for name, file in self._present.items() if blobs else ():
            if layout.SEPARATOR in name and layout.starts_like_media(file.head(2)):
                tablet = TabletFile(name, file, Reporter())
                if name not in self._replaced and not tablet.condition.is_sound:
                    return
                (unused if name in self._replaced else used).update(tablet.blobs)
        unused -= used
        all_ours = all(map(self._is_ours, self._replaced))
        for blob in blobs:
            if layout.to_bytes(storage.base_name(blob.location)) in unused:
                self._remove(blob, all_ours)

    def commit(self) -> None:
        if self._replaced:
            self._remove_unused_blobs()
        # Read afresh, in case another command has added a mode meanwhile.
        index = self._read_index()
        names = [name for name in map(layout.to_text, index.tags) if layout.mode_of(name) not in self._written]
        names += [name for written in self._written.values() for name in written]
        modes = dict.fromkeys([*map(layout.to_text, index.modes), *map(layout.mode_of, names)])
        index.modes[:] = map(layout.to_bytes, modes)
        index.tags[:] = map(layout.to_bytes, names)
        index.our_modes[:] = dict.fromkeys([*index.our_modes, *map(layout.to_bytes, self._written)])
        index.timestamp = index.timestamp or min(filter(None, self._start_times), default=0)
        # The index moves last: the viewer fails on one that lists a missing tablet.
        self._staging.place(self._staging.stage([index.SerializeToString()]), self._index_location)
        self._staging.commit()
        self._staging.close()

    def abort(self) -> None:
        self._staging.close()


def _check_range(run: str, tag: str, series: Series) -> None:
    beyond = (series.steps < _STEPS.min) | (series.steps > _STEPS.max)
    if beyond.any():
        raise OutputError(
            f"run {run!r}: {tag!r} has step {series.steps[beyond][0]}, and VisualDL 1.x keeps steps in 32 bits; "
            "shrink them with --step-scale or --step-from index, or use --to visualdl"
        )
    beyond = np.isfinite(series.wall_times) & (np.abs(series.wall_times) >= 2.0**63)
    if beyond.any():
        raise OutputError(
            f"run {run!r}: {tag!r} has the wall time {series.wall_times[beyond][0]:g}, "
            "which VisualDL 1.x cannot hold; use --to parquet"
        )


def _seconds(wall_times: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.rint(np.where(np.isfinite(wall_times), wall_times, 0.0)).astype(np.int64)


def _tablet(mode: str, name: str, series: Series) -> Iterator[bytes]:
    """Protobuf messages concatenate, so the records can go between the other fields a batch at a time."""
    yield Tablet(total_records=len(series)).SerializeToString()
    for start in range(0, len(series), _BATCH):
        yield _records(series.take(slice(start, start + _BATCH)))
    yield Tablet(tag=layout.to_bytes(name), captions=[layout.to_bytes(mode)]).SerializeToString()


def _records(series: Series) -> bytes:
    """The bytes that VisualDL writes for float scalars: a row for each record, less the bytes it does not use."""
    with np.errstate(over="ignore", under="ignore"):
        values = series.values.astype("<f4")
    has_value = values.view("<u4") != 0
    rows = np.zeros((len(series), 33), np.uint8)
    used = np.ones(rows.shape, bool)
    # records { data { dtype: FLOAT, f: ...
    rows[:, :7] = np.frombuffer(b"\x22\0\x0a\0\x08\x02\x35", np.uint8)
    rows[:, 3] = np.where(has_value, 7, 2)
    rows[:, 7:11] = values.view(np.uint8).reshape(-1, 4)
    used[:, 6:11] = has_value[:, None]
    for column, key, numbers in ((11, 0x10, _seconds(series.wall_times)), (22, 0x18, series.steps)):
        rest = numbers.astype(np.uint64)[:, None] >> _VARINT_SHIFTS
        rows[:, column], used[:, column] = key, numbers != 0
        rows[:, column + 1 : column + 11] = np.where(rest > 0x7F, rest | 0x80, rest).astype(np.uint8)
        used[:, column + 1 : column + 11] = rest != 0
    rows[:, 1] = used.sum(axis=1) - 2
    return rows[used].tobytes()
