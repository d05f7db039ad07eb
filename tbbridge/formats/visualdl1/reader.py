"""Reading a VisualDL 1.x folder: which tablets there are, and what they hold."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge import storage
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.visualdl1 import layout
from tbbridge.formats.visualdl1.media import Blobs, indexed_media, read_media
from tbbridge.formats.visualdl1.messages import KINDS, DataType, Storage, Tablet, parse_intact
from tbbridge.formats.visualdl1.rows import has_types, is_unfinished, rows_of
from tbbridge.model import Content, Key, Media, Medium, Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import counted, listed


def read_folder(source: Input, context: Context) -> Iterator[Run]:
    reporter, blobs = context.reporter, Blobs(source.location)
    modes: dict[str, dict[str, File]] = {}
    for name, file in find_tablets(source, reporter).items():
        mode, tag = layout.decode_name(name)
        modes.setdefault(mode, {})[tag] = file
    for mode, tablets in modes.items():
        run, media = Run(mode), []
        for tag, file in tablets.items():
            tablet, kind = _read_tablet(file, tag, run, reporter)
            if context.with_media and kind != "scalar" and tablet.records:
                media.append(indexed_media(tablet, Key(tag, kind), file, blobs))
        run.media = Media.concatenate(media)
        yield run


def read_all_media(source: Input, reporter: Reporter) -> Iterator[Medium]:
    blobs = Blobs(source.location)
    for name, file in find_tablets(source, reporter).items():
        mode, tag = layout.decode_name(name)
        if layout.starts_like_media(file.head(1)):
            tablet, kind = _read_tablet(file, tag, Run(mode), reporter)
            yield from (medium._replace(run=mode) for medium in read_media(tablet, Key(tag, kind), blobs))


def find_tablets(source: Input, reporter: Reporter) -> dict[str, File]:
    """The tablets to read, by name: those that the index lists, or all of them where there is no sound index."""
    index = layout.find_index(source.files)
    files = layout.tablets_among(source.files) if index else list(source.files)
    if index is None:
        if not source.named:
            message = f"has no sound {layout.INDEX}, so VisualDL shows nothing here; its tablets are read all the same"
            reporter.notify(NoticeKind.CAUTION, message, path=storage.redact(source.location))
        return {_stored_name(file): file for file in files}
    data = index.read(reporter)
    message, intact = parse_intact(Storage, data)
    names = [layout.to_text(name) for name in dict.fromkeys(message.tags)]
    tablets = _match_files(names, files)
    taken = set(tablets.values())
    unlisted = {
        _stored_name(file): file for file in files if file not in taken and layout.starts_like_tablet(file.head(1024))
    }
    if missing := [name for name in names if name not in tablets]:
        reporter.notify(
            NoticeKind.DAMAGED,
            f"lists {counted(len(missing), 'tablet')} that the folder does not hold: {listed(missing)}",
            path=index.label,
        )
    if intact < len(data) or (unlisted and not data):
        reporter.notify(
            NoticeKind.DAMAGED,
            f"the index is cut or corrupt after {counted(intact, 'byte')}; every tablet in the folder is read",
            path=index.label,
            span=(intact, len(data)),
        )
        return unlisted | tablets
    if unlisted:
        reporter.notify(
            NoticeKind.LEFT_OUT,
            f"does not list {listed(unlisted)}, perhaps left by an earlier job; to read such a tablet, give its path",
            path=index.label,
        )
    return tablets


def _stored_name(file: File) -> str:
    """The tablet's name. A tag may itself end in `.gz`, so such a suffix is removed only if the file is compressed."""
    name = storage.base_name(file.label)
    return file.name if name != file.name and file.is_compressed else name


def _match_files(names: Sequence[str], files: Sequence[File]) -> dict[str, File]:
    """The file of each name that has one. Names are only ever looked up, so none can lead out of the folder."""
    exact = {_stored_name(file): file for file in files}
    # A copy that passed through a Mac has its accents decomposed.
    respelled = {unicodedata.normalize("NFC", name): exact[name] for name in exact.keys() - set(names)}
    found = {name: exact.get(name) or respelled.get(unicodedata.normalize("NFC", name)) for name in names}
    return {name: file for name, file in found.items() if file}


def _read_tablet(file: File, tag: str, run: Run, reporter: Reporter) -> tuple[Any, str]:
    """Add a tablet to `run`. Returns its message and its kind."""
    data = file.read(reporter)
    tablet, intact = parse_intact(Tablet, data)
    kind, count = KINDS.get(tablet.component, "unknown"), len(tablet.records)
    # The tag is stored after the records, so a tablet without one has lost its end.
    if intact < len(data) or (data and not tablet.tag):
        of_all = f" of {tablet.total_records:,}" if tablet.total_records > count else ""
        reporter.notify(
            NoticeKind.DAMAGED,
            f"cut or corrupt at byte {intact:,}; what precedes that is read ({counted(count, 'record')}{of_all})",
            path=file.label,
            span=(intact, len(data)),
        )
    if kind == "scalar":
        series = _scalars(rows_of(tablet.records, data[:intact]), file.label, reporter)
        count = len(series)
        if count:
            run.series[tag] = series
    run.contents.append(Content(tag, kind, count, len(data)))
    return tablet, kind


def _scalars(rows: NDArray[Any], label: str, reporter: Reporter) -> Series:
    """The curve in the rows of a scalar tablet, without the records that hold no number."""
    unfinished = is_unfinished(rows, zero_is_value=len(rows) > 1 and not has_types(rows))
    if unfinished.any():
        reporter.notify(
            NoticeKind.CUT_TAIL,
            f"skipped {counted(int(unfinished.sum()), 'unfinished record')}, saved before the value was filled in "
            f"(step {rows['step'][unfinished][0]})",
            path=label,
        )
    numeric = (rows["type"] >= DataType.INT32) & (rows["type"] <= DataType.DOUBLE)
    if others := int((~numeric & ~unfinished).sum()):
        reporter.notify(NoticeKind.DAMAGED, f"skipped {counted(others, 'record')} with no number", path=label)
    rows = rows[numeric & ~unfinished]
    if any(int(float(whole)) != whole for whole in rows["whole"][np.abs(rows["whole"]) > 2**53].tolist()):
        reporter.notify(NoticeKind.PRECISION, "integers beyond 2^53 are rounded to the nearest float64", path=label)
    values = np.where(rows["type"] < DataType.FLOAT, rows["whole"], rows["real"])
    is_float32 = (rows["type"] == DataType.FLOAT).all()
    return Series(rows["step"].copy(), rows["time"].copy(), values.astype(np.float32) if is_float32 else values)
