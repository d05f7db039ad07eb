"""Writing runs into one HDF5 file. It uses h5py's low-level calls, which cost less for each dataset."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import h5py
import numpy as np
from h5py import h5a, h5d, h5f, h5fd, h5g, h5p, h5s, h5t
from numpy.typing import NDArray

from tbbridge.formats.hdf5 import layout
from tbbridge.formats.inputs import Context
from tbbridge.formats.sinks import FileSink
from tbbridge.formats.tables.archives import VERSION_KEY, to_json
from tbbridge.model import Run
from tbbridge.storage import Output
from tbbridge.storage.staging import interrupts_held

# Shorter columns lie inside their dataset's header: a chunk's overhead would outweigh what compression saves.
_SHORTEST_COMPRESSED = 64
_CHUNK_LENGTH = 1 << 16
_DEFLATE_LEVEL = 1
_SCALAR = h5s.create(h5s.SCALAR)
_LINK_OPTIONS = h5p.create(h5p.LINK_CREATE)
_LINK_OPTIONS.set_char_encoding(h5t.CSET_UTF8)
_GROUP_OPTIONS = h5p.create(h5p.GROUP_CREATE)
_GROUP_OPTIONS.set_obj_track_times(False)


class HDF5Sink(FileSink):
    """The file holds no clock times, so that the same runs give the same bytes."""

    seekable = True

    def __init__(self, output: Output, context: Context) -> None:
        super().__init__(output, context)
        self._unfailing = _UnfailingFile(self.stream)
        self._root = layout.GroupPath()
        self._runs = 0
        self._archive: Any = None
        self._paths = {""}
        try:
            with self._inside_library():
                self._archive = _create(self._unfailing)
                self._add_group("", {VERSION_KEY: layout.VERSION})
        except BaseException:
            self.abort()
            raise

    @contextlib.contextmanager
    def _inside_library(self) -> Iterator[None]:
        """HDF5 does not survive an exception in the midst of a write, so Ctrl-C and disk errors wait for the end."""
        with interrupts_held():
            yield
        if self._unfailing.failure:
            raise self._unfailing.failure

    def add(self, run: Run) -> None:
        place = self._root.for_run(run.name)
        with self._inside_library():
            attributes = {layout.RUN: run.name, layout.POSITION: self._runs, layout.HPARAMS: to_json(run.hparams)}
            self._add_group(place.path, attributes)
        self._runs += 1
        for position, (tag, path) in enumerate(zip(run.series, place.for_curves(run.series), strict=True)):
            series = run.series[tag]
            with self._inside_library():
                group = self._add_group(path, {layout.TAG: tag, layout.POSITION: position})
                for name, column in zip(layout.COLUMNS, (series.steps, series.wall_times, series.values), strict=True):
                    _add_dataset(group, name, np.ascontiguousarray(column))

    def _add_group(self, path: str, attributes: dict[str, Any]) -> Any:
        """The group at `path`, made with its parents if it is new, and given these attributes."""
        if path in self._paths:
            group = h5g.open(self._archive.id, path.encode() or b"/")
        else:
            parent, _, link = path.rpartition("/")
            self._paths.add(path)
            group = h5g.create(self._add_group(parent, {}), link.encode(), _LINK_OPTIONS, _GROUP_OPTIONS)
        for name, value in attributes.items():
            held = _fixed_text(value) if isinstance(value, str) else np.array(value, np.int64)
            h5a.create(group, name.encode(), h5t.py_create(held.dtype), _SCALAR).write(held)
        return group

    def finish(self) -> None:
        with self._inside_library():
            self._archive.close()

    def abort(self) -> None:
        with interrupts_held():
            if self._archive is not None:
                self._archive.close()
            super().abort()


def _create(stream: _UnfailingFile) -> Any:
    creation, access = h5p.create(h5p.FILE_CREATE), h5p.create(h5p.FILE_ACCESS)
    creation.set_obj_track_times(False)
    access.set_fileobj_driver(h5fd.fileobj_driver, stream)
    # Version 1.10 of the format has checksums on its metadata, and little overhead for a dataset.
    access.set_libver_bounds(h5f.LIBVER_V110, h5f.LIBVER_V110)
    return h5py.File(h5f.create(repr(stream).encode(), h5f.ACC_TRUNC, creation, access))


def _fixed_text(text: str) -> NDArray[Any]:
    """A string of fixed length. Others lie in a heap that has no checksum, where one wrong bit can hang HDF5."""
    encoded = text.encode()
    return np.array(encoded, h5py.string_dtype(length=max(len(encoded), 1)))


def _add_dataset(group: Any, name: str, column: NDArray[Any]) -> None:
    options = h5p.create(h5p.DATASET_CREATE)
    options.set_obj_track_times(False)
    if len(column) >= _SHORTEST_COMPRESSED:
        options.set_chunk((min(len(column), _CHUNK_LENGTH),))
        options.set_shuffle()
        options.set_deflate(_DEFLATE_LEVEL)
    elif len(column):
        options.set_layout(h5d.COMPACT)
    stored = h5t.py_create(column.dtype)
    dataset = h5d.create(group, name.encode(), stored, h5s.create_simple(column.shape), dcpl=options)
    dataset.write(h5s.ALL, h5s.ALL, column, stored)


class _UnfailingFile(io.RawIOBase):
    """A file that never fails. After an error, kept in `failure`, it holds writes in memory until HDF5 has closed."""

    def __init__(self, stream: BinaryIO) -> None:
        self.failure: OSError | None = None
        # Unbuffered, so that a write fails at once and not during a later seek.
        self._raw: Any = getattr(stream, "raw", stream)
        self._unwritten: list[tuple[int, bytes]] = []
        self._position = self._size = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            self._raw.seek(self._position)
            while rest and not self.failure:
                rest = rest[self._raw.write(rest) :]
        except OSError as error:
            self.failure = self.failure or error
        if self.failure:
            self._unwritten.append((self._position, bytes(whole)))
        self._position += len(whole)
        self._size = max(self._size, self._position)
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        target[:] = bytes(len(target))
        start, end = self._position, self._position + len(target)
        try:
            self._raw.seek(start)
            self._raw.readinto(target)
        except OSError as error:
            self.failure = self.failure or error
        for offset, data in self._unwritten:
            low, high = max(start, offset), min(end, offset + len(data))
            if low < high:
                target[low - start : high - start] = data[low - offset : high - offset]
        self._position = end
        return len(target)

    def truncate(self, size: int | None = None) -> int:
        self._size = self._position if size is None else size
        try:
            self._raw.truncate(self._size)
        except OSError as error:
            self.failure = self.failure or error
        return self._size
