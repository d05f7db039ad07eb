"""Opening an HDF5 file, and reading our own layout a run at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import h5py

from tbbridge.errors import raise_if_out_of_memory
from tbbridge.formats.hdf5 import layout
from tbbridge.formats.hdf5.tree import FAULTS, Group, GroupTree, cause, text
from tbbridge.formats.inputs import HEAD_SIZE, Context, Input
from tbbridge.formats.tables import archives
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed

_COLUMNS = [name.encode() for name in layout.COLUMNS]


def read_file(source: Input, context: Context) -> Iterator[Run]:
    (file,) = source.files
    is_ours = layout.is_ours(file.head(HEAD_SIZE))
    if not is_ours:
        archives.check_worth_fetching(source)
    with file.local_path(context.reporter) as path, contextlib.ExitStack() as stack:
        try:
            # No lock: it would fail on network disks, and get in the way of a job that is still writing.
            opened = stack.enter_context(h5py.File(path, "r", locking=False))
            version = opened.attrs.get(archives.VERSION_KEY)
        except FAULTS as error:
            raise_if_out_of_memory(error)
            archives.report_unreadable("HDF5", cause(error), source, context, is_ours=is_ours)
            return
        if version is None:
            from tbbridge.formats.hdf5.foreign import read_columns

            yield from read_columns(opened, source, context)
        else:
            archives.check_version(version, layout.VERSION, file.label)
            tree = GroupTree(opened, file.label, (layout.RUN, layout.TAG, layout.HPARAMS, layout.POSITION))
            yield from _read_runs(tree, context.reporter)


def _read_runs(tree: GroupTree, reporter: Reporter) -> Iterator[Run]:
    runs: dict[bytes, tuple[Group, list[Group]]] = {}
    owners: list[bytes | None] = []
    strays = []
    for group in tree.groups:
        owner = None if group.parent is None else owners[group.parent]
        if layout.RUN in group.attributes:
            owner = group.path
            runs[owner] = (group, [])
        owners.append(owner)
        columns = []
        if owner is not None and layout.TAG in group.attributes:
            runs[owner][1].append(group)
            columns = _COLUMNS
        strays += [text(group.child(name)) for name in group.datasets if name not in columns]
    if strays:
        message = f"what lies outside tbbridge's layout is not read: {listed(strays)}"
        reporter.notify(NoticeKind.LEFT_OUT, message, path=tree.label)
    for group, curves in sorted(runs.values(), key=lambda run: _position(run[0])):
        yield _run(tree, group, sorted(curves, key=_position))
    tree.report_faults(reporter)


def _position(group: Group) -> int:
    position = group.attributes.get(layout.POSITION, "")
    return int(position) if position.isdecimal() else 0


def _run(tree: GroupTree, group: Group, curves: list[Group]) -> Run:
    run = Run(group.attributes[layout.RUN])
    with tree.noting_faults(group.child(b"hparams")):
        run.hparams = archives.checked_hparams(archives.from_json(group.attributes.get(layout.HPARAMS, "{}")))
    for curve in curves:
        tag = curve.attributes[layout.TAG]
        with tree.noting_faults(curve.path):
            if tag in run.series:
                raise ValueError(f"another group has the tag {tag!r} too")
            if not set(_COLUMNS) <= set(curve.datasets):
                raise ValueError("it lacks step, wall_time or value")
            run.series[tag] = Series(*(tree.read(tree.dataset(curve, name)) for name in _COLUMNS))
    return run
