"""Walking and reading an HDF5 file that may be damaged or hostile. Links to other files are never followed."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5l, h5o, h5s, h5z
from numpy.typing import NDArray

from tbbridge.errors import SourceError, raise_if_out_of_memory, reason
from tbbridge.formats.tables.archives import AXES_SIZE
from tbbridge.limits import IN_BULK
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed

#: h5py picks the class by the library's error code, so damage comes as any of these.
FAULTS = (OSError, LookupError, RuntimeError, ValueError, TypeError, OverflowError)
_DEEPEST = 100


class Group(NamedTuple):
    """`path` is empty for the root. `parent` is a position in the list of groups."""

    path: bytes
    parent: int | None
    attributes: dict[str, str]
    datasets: list[bytes]

    def child(self, name: bytes) -> bytes:
        """The path of a dataset or group in this one."""
        return self.path + b"/" + name


def text(stored: object) -> str:
    """A name or an attribute as text. h5py gives bytes or text, depending on how it was stored."""
    return stored.decode("utf-8", "backslashreplace") if isinstance(stored, bytes) else str(stored)


class GroupTree:
    """`groups` lists every group once, parents first, with those of its attributes that are in `wanted`."""

    def __init__(self, file: Any, label: str, wanted: tuple[str, ...]) -> None:
        self.label = label
        self.groups: list[Group] = []
        self._id = file.id
        self._size = file.id.get_filesize()
        self._wanted = wanted
        self._seen: set[int] = {h5o.get_info(h5g.open(file.id, b"/")).addr}
        self._aliases: list[tuple[Group, bytes]] = []
        self._faults: dict[str, str] = {}
        self._unpacked = 0
        waiting: list[tuple[bytes, int | None]] = [(b"", None)]
        while waiting:
            path, parent = waiting.pop()
            with self.noting_faults(path):
                waiting += [(child, len(self.groups) - 1) for child in reversed(self._visit(path, parent))]
        # A soft link may lead through an external one, so it is followed only once the walk has found none.
        for group, name in self._aliases if not self._faults else ():
            with contextlib.suppress(*FAULTS):  # a link to nothing holds no data
                if h5o.get_info(self._id, group.child(name)).type == h5o.TYPE_DATASET:
                    group.datasets.append(name)

    def _visit(self, path: bytes, parent: int | None) -> list[bytes]:
        """Add the group at `path` to `groups`, and return the paths of the groups in it."""
        if path.count(b"/") > _DEEPEST:
            raise SourceError(f"{self.label}: its groups nest more than {_DEEPEST} deep")
        handle = h5g.open(self._id, path or b"/")
        links: list[tuple[bytes, int, int]] = []
        handle.links.iterate(lambda name, info: links.append((name, info.type, info.u)), info=True)
        group = Group(path, parent, self._attributes(handle), [])
        children = []
        for name, link_type, address in links:
            if link_type == h5l.TYPE_SOFT:
                self._aliases.append((group, name))
                continue
            if link_type != h5l.TYPE_HARD:
                raise self._refusal(group.child(name), "is a link to another file")
            with self.noting_faults(group.child(name)):
                kind = h5g.get_objinfo(handle, name).type
                if kind == h5g.DATASET:
                    group.datasets.append(name)
                elif kind == h5g.GROUP and address not in self._seen:
                    self._seen.add(address)
                    children.append(group.child(name))
        self.groups.append(group)
        return children

    def _attributes(self, handle: Any) -> dict[str, str]:
        present = [name for name in self._wanted if h5a.exists(handle, name.encode())]
        attributes = h5py.AttributeManager(h5py.Group(handle))
        return {name: text(attributes[name]) for name in present}

    def _refusal(self, path: bytes, what: str) -> SourceError:
        return SourceError(
            f"{self.label}: {text(path)!r} {what}, which is never followed; "
            "read that file itself, or copy the data in with h5py"
        )

    def dataset(self, group: Group, name: bytes) -> Any:
        """The low-level handle, whose `shape` and `dtype` are safe to ask for."""
        path = group.child(name)
        dataset = h5d.open(self._id, path)
        options = dataset.get_create_plist()
        if options.get_external_count() or options.get_layout() == h5d.VIRTUAL:
            raise self._refusal(path, "keeps its data in another file")
        if options.get_layout() == h5d.CHUNKED:
            chunk_size = math.prod(options.get_chunk()) * dataset.dtype.itemsize
            IN_BULK.check(self.label, chunk_size, self._size)
        return dataset

    def read(self, dataset: Any) -> NDArray[Any]:
        shape, dtype = dataset.shape, dataset.dtype
        self._unpacked += math.prod(shape) * max(dtype.itemsize, 8)
        IN_BULK.check(self.label, self._unpacked + AXES_SIZE * max(shape, default=0), self._size)
        array = np.zeros(shape, dtype)
        try:
            if array.size:
                dataset.read(h5s.ALL, h5s.ALL, array)
        except OSError as error:
            raise_if_out_of_memory(error)
            options = dataset.get_create_plist()
            for code, _, _, name in map(options.get_filter, range(options.get_nfilters())):
                if not h5z.filter_avail(code):
                    raise ValueError(f"it needs the {text(name) or code} filter on HDF5_PLUGIN_PATH") from error
            raise
        return array

    @contextlib.contextmanager
    def noting_faults(self, path: bytes) -> Iterator[None]:
        """Damage ends the block, and is kept for `report_faults` as a fault of `path`."""
        try:
            yield
        except FAULTS as error:
            raise_if_out_of_memory(error)
            self._faults[text(path) or "/"] = cause(error)

    def report_faults(self, reporter: Reporter) -> None:
        if self._faults:
            message = f"cannot read {listed(self._faults)} ({next(iter(self._faults.values()))}); the rest is read"
            reporter.notify(NoticeKind.DAMAGED, message, path=self.label)


def cause(error: Exception) -> str:
    """What went wrong, which HDF5 puts in brackets after what it was doing."""
    message = str(error.args[0]) if isinstance(error, KeyError) else reason(error)
    return message.partition("(")[2].removesuffix(")").partition(":")[0] or message
