"""HDF5: our archive with a group for each run and tag, and other people's columns of numbers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tbbridge.formats.conventions.options import TABLE_OPTIONS
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.tables import TableFormat
from tbbridge.model import Run
from tbbridge.storage import Output

if TYPE_CHECKING:
    from tbbridge.formats.sinks import Sink

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# The signature may follow a block of the user's own, as in MATLAB's files.
_SIGNATURE_OFFSETS = (0, *(512 << doubling for doubling in range(7)))


class HDF5(TableFormat):
    name = "hdf5"
    description = "a group for each run and tag, compressed and exact; for h5py"
    suffixes = (".h5", ".hdf5")
    is_binary = True
    holds_hparams = True
    read_options = TABLE_OPTIONS

    def recognise(self, probe: Probe) -> Match:
        if not any(probe.head.startswith(_SIGNATURE, offset) for offset in _SIGNATURE_OFFSETS):
            return Match.NO
        from tbbridge.formats.hdf5.layout import is_ours

        return Match.OURS if is_ours(probe.head) else Match.CERTAIN

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.hdf5.reader import read_file

        return read_file(source, context)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.hdf5.writer import HDF5Sink

        return HDF5Sink(output, context)

    def legal_tag(self, tag: str) -> str:
        return super().legal_tag(tag).replace("\0", r"\x00")


FORMAT = HDF5()
