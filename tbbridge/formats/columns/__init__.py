"""A text file for each curve, for gnuplot, pgfplots and numpy.loadtxt; and other people's columns of numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tbbridge.errors import UsageError
from tbbridge.formats.base import Format
from tbbridge.formats.columns import header
from tbbridge.formats.conventions.options import DELIMITER, TEXT_TABLE_OPTIONS
from tbbridge.formats.inputs import Context, Input, Match, Probe, by_folder
from tbbridge.model import Run
from tbbridge.options import Option
from tbbridge.storage import File, Output

if TYPE_CHECKING:
    from tbbridge.formats.sinks import Sink


class Columns(Format):
    name = "columns"
    description = "a text file per curve, for gnuplot, pgfplots and numpy.loadtxt"
    reads_folders = True
    read_options = (*TEXT_TABLE_OPTIONS, DELIMITER)
    write_options = (
        Option("columns", f"The columns to write, from {', '.join(header.FIELDS)}.", metavar="NAME,..."),
        Option("no_header", "Leave the # lines out of columns files.", type=bool),
    )

    def recognise(self, probe: Probe) -> Match:
        if header.is_ours(probe.head):
            return Match.CERTAIN
        from tbbridge.formats.tables.parse.recognition import recognise_table

        match, delimiter = recognise_table(probe)
        return match if delimiter == " " else Match.NO

    def wrote(self, file: File) -> bool:
        return header.is_ours(file.head(header.MARK_SIZE))

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        """Our files in one folder are one run. Anyone else's is a run of its own."""
        is_ours = {file: self.wrote(file) for file in recognised}
        together = by_folder(file for file in recognised if is_ours[file])
        ours = [Input(folder, tuple(files), is_folder=True, escaped=True) for folder, files in together.items()]
        return ours + [Input(file.location, (file,)) for file in recognised if not is_ours[file]]

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.columns.reader import read_files

        return read_files(source.files, context)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.columns.writing import chosen_fields, encode
        from tbbridge.formats.sinks import FolderSink

        chosen_fields(context.options)  # a wrong option is refused before anything is read
        return FolderSink(output, context, encode, self.wrote)

    def read_back_options(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        from tbbridge.formats.columns.writing import chosen_fields

        fields = chosen_fields(options)
        if options.get("no_header") or "step" not in fields or "wall_time" not in fields:
            raise UsageError("--verify needs the header and the columns step, wall_time and value")
        return {}


FORMAT = Columns()
