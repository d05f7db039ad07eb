"""VisualDL 0.x and 1.x: a folder with an index, `storage.meta`, and a tablet for each mode and tag."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from tbbridge.formats.base import Format, Precision
from tbbridge.formats.inputs import Context, Input, Match, Probe, by_folder
from tbbridge.formats.visualdl1 import layout
from tbbridge.lazy import lazy_regex
from tbbridge.model import Medium, Run
from tbbridge.storage import File, Output, join
from tbbridge.storage.filenames import folded
from tbbridge.storage.locations import PRIVATE_PREFIX

if TYPE_CHECKING:
    from tbbridge.formats.rewriting import Rewriter
    from tbbridge.formats.sinks import Sink

# Mode and tag share the 255 bytes of one file name, with room for the suffixes that keep mapped names apart.
_LONGEST_MODE = 90
_LONGEST_TAG = 150
_NOT_IN_FILE_NAMES = lazy_regex(
    r"[\x00-\x1f\\\ud800-\udfff]" + (r'|[<>:"|?*]|[. ]\Z' if sys.platform == "win32" else "")
)


class VisualDL1(Format):
    name = "visualdl1"
    description = "VisualDL 1.x folders (storage.meta); a mode is a run"
    is_event_log = True
    is_binary = True
    # VisualDL itself turns -0.0 into 0.0, but the format can hold the sign, and we keep it.
    precision = Precision(float32=True, ticks_per_second=1, unknown_time_is_zero=True)

    def recognise(self, probe: Probe) -> Match:
        if probe.name == layout.INDEX:
            return Match.CERTAIN if layout.starts_like_index(probe.head) else Match.NO
        return Match.CERTAIN if layout.SEPARATOR in probe.name and layout.starts_like_tablet(probe.head) else Match.NO

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        """One input a folder. Beside an index, any file named like a tablet counts, even if empty or damaged.

        So do the files of images and sounds.
        """
        together = by_folder(recognised)
        for folder, files in together.items():
            if index := layout.find_index(files):
                files[:] = [index, *layout.tablets_among(folders.get(folder, files))]
                blobs = folders.get(join(folder, layout.BLOB_FOLDER), ())
                files += [file for file in blobs if layout.SEPARATOR not in file.name]
        return [Input(folder, tuple(files), is_folder=True) for folder, files in together.items()]

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.visualdl1.reader import read_folder

        return read_folder(source, context)

    def media(self, source: Input, context: Context) -> Iterator[Medium]:
        from tbbridge.formats.visualdl1.reader import read_all_media

        return read_all_media(source, context.reporter)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.visualdl1.writer import StorageSink

        return StorageSink(output, context)

    def legal_tag(self, tag: str) -> str:
        return _legal(tag + "_" if tag in layout.RESERVED_TAGS or not tag else tag, _LONGEST_TAG)

    def legal_run(self, name: str) -> str:
        if name in ("", "."):
            return "default"
        mode = name.replace("/", "_")
        return _legal("_" + mode if mode.startswith(PRIVATE_PREFIX) else mode, _LONGEST_MODE)

    def name_key(self, name: str) -> str:
        return folded(name)

    def view_command(self, location: str) -> Sequence[str]:
        return ("visualdl", "--logdir", location)

    def rewriter(self) -> Rewriter:
        from tbbridge.formats.visualdl1.editing import StorageLog

        return StorageLog


def _legal(name: str, longest: int) -> str:
    """`name` as part of a file name. One of more than `longest` bytes is cut, and ends in its checksum."""
    name = _NOT_IN_FILE_NAMES.sub("_", name.replace(layout.SEPARATOR, "pct"))
    encoded = name.encode()
    if len(encoded) <= longest:
        return name
    ending = f"~{zlib.crc32(encoded):08x}"
    return encoded[: longest - len(ending)].decode("utf-8", "ignore") + ending


FORMAT = VisualDL1()
