"""What a format is. Built-in formats and plug-ins subclass the same `Format`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tbbridge import storage
from tbbridge.errors import UsageError
from tbbridge.formats.inputs import Context, Input, Match, Probe, by_folder
from tbbridge.model import HParam, Medium, Run, Sample, Series
from tbbridge.notices import Reporter
from tbbridge.options import Option
from tbbridge.storage import File, Output

if TYPE_CHECKING:
    from tbbridge.formats.rewriting import Rewriter
    from tbbridge.formats.sinks import Sink


class Precision(NamedTuple):
    """How exactly a format stores numbers."""

    float32: bool = False
    ticks_per_second: int | None = None  # times are rounded to the nearest tick; None keeps them exact
    unknown_time_is_zero: bool = False

    def apply(self, series: Series) -> Series:
        """`series` as it comes back from a format with this precision."""
        times, values = series.wall_times, series.values
        if self.unknown_time_is_zero:
            times = np.where(np.isfinite(times), times, 0.0)
        with np.errstate(over="ignore"):
            if self.ticks_per_second:
                times = np.rint(times * self.ticks_per_second) / self.ticks_per_second
            if self.float32:
                values = values.astype(np.float32, copy=False)
        return Series(series.steps, times, values)


class Format:
    """One file format: its traits, how to recognise and read it, and how to write or rewrite it if it can.

    The module that holds it is imported to recognise files, so import heavy libraries inside the methods.
    """

    name: str
    description: str = ""
    #: A trainer's own record. A search always takes it, and passes over other records of the same training.
    is_event_log: bool = False
    #: What a program printed, which gives way to any other record of the same training.
    is_console: bool = False
    #: Holds trainings wherever they ran, so only its values, not its place, can show that it repeats another record.
    is_store: bool = False
    #: All files of one folder are read together as one run, rather than each alone.
    reads_folders: bool = False
    #: Suffixes of a format that writes one file, the usual one first. Empty for one that writes a folder.
    suffixes: tuple[str, ...] = ()
    #: Names of an output folder that stand for this format, as its suffixes do for a file.
    folder_names: tuple[str, ...] = ()
    #: The output is not text, so it is kept off a terminal.
    is_binary: bool = False
    holds_hparams: bool = False
    #: The tag of a record that lists the hparams to show, where the viewer applies one run's list to all runs.
    hparam_list_tag: str | None = None
    #: False where a curve is a set of points, which come back in any order and with exact repeats once.
    keeps_order: bool = True
    precision: Precision = Precision()
    read_options: tuple[Option, ...] = ()
    write_options: tuple[Option, ...] = ()
    #: Options that readers get when this format is the target, so that they read what only this format can hold.
    options_for_sources: Mapping[str, Any] = MappingProxyType({})

    def looks_for(self, name: str) -> bool:
        """Whether a search should open a file of this name for this format, though its suffix is mostly no log's."""
        return False

    def recognise(self, probe: Probe) -> Match:
        """Judge by content first. Must not raise, whatever the bytes."""
        return Match.NO

    def serves(self, uri: str) -> bool:
        """Whether `uri` is the address of a service or database that this format talks to, and not of a file."""
        return False

    def accepts(self, location: str) -> bool:
        """As `serves`, where the user named this format. A store in a local folder counts too."""
        return storage.is_url(location) and self.serves(location)

    def output_location(self, given: str) -> str:
        """The standard spelling of an output that the user gave for this format."""
        return storage.normalise(given)

    def file_behind(self, uri: str) -> str | None:
        """The local file that holds a database which this format `serves`, if there is one."""
        return None

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        """Sort the recognised files into inputs.

        `folders` lists all files of every folder searched; those that an input takes go to no other format.
        """
        if not self.reads_folders:
            return [Input(file.location, (file,)) for file in recognised]
        return [
            Input(folder, tuple(files), is_folder=True, escaped=all(map(self.wrote, files)))
            for folder, files in by_folder(recognised).items()
        ]

    def borrowed(self, source: Input) -> Sequence[File]:
        """The files of other formats that `read` joins to this input's run. Their curves give no runs of their own."""
        return ()

    def wrote(self, file: File) -> bool:
        """Whether tbbridge wrote this file of a folder format, and so named its folder too."""
        return False

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        """Yield the runs with every stored point in stored order.

        A run's name is the one stored in the input, or empty if it has none; the caller puts the path in front.
        """
        raise UsageError(f"the {self.name} format cannot be read")

    def open_sink(self, output: Output, context: Context) -> Sink:
        raise UsageError(f"the {self.name} format cannot be written; `tbbridge formats` lists those that can")

    def legal_tag(self, tag: str) -> str:
        """The nearest tag that the format can store. Callers keep mapped names apart and report them."""
        return tag

    def legal_run(self, name: str) -> str:
        """As `legal_tag`, for the name of a run."""
        return name

    def name_key(self, name: str) -> str:
        """Tags, or runs, with equal keys cannot be stored side by side."""
        return name

    def stored_hparams(self, hparams: Mapping[str, HParam]) -> dict[str, HParam]:
        """The hparams as the format holds them."""
        return dict(hparams)

    def takes_media(self, kind: str, source_format: str) -> bool:
        """Whether the sink writes media of this kind and from this format, if `Run.media_stream` has them."""
        return False

    def stored_sample(self, sample: Sample, kind: str) -> tuple[Sample, str]:
        """The sample as the format holds it, and in words what changed, if anything did."""
        return sample, ""

    def read_back_options(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """The read options that find again what was written with these write options; UsageError if none can."""
        return {}

    def view_command(self, location: str) -> Sequence[str]:
        """The words of a command that shows the output."""
        return ("tbbridge", "ls", location)

    def rewriter(self) -> Rewriter:
        """What edits this format's files record by record."""
        raise UsageError(
            f"{self.name} files cannot be edited in place; use `tbbridge convert` with --rename or --rescale"
        )

    def events(self, file: File, position: int, reporter: Reporter) -> Iterator[tuple[Any | None, int]]:
        """Each event from byte `position` on, with the position after it. None stands for damage passed over."""
        raise NotImplementedError

    def media(self, source: Input, context: Context) -> Iterator[Medium]:
        """Every stored value that is neither a scalar nor a setting, in stored order."""
        raise NotImplementedError

    @property
    def has_events(self) -> bool:
        return type(self).events is not Format.events

    @property
    def has_media(self) -> bool:
        return type(self).media is not Format.media

    @property
    def can_read(self) -> bool:
        return type(self).read is not Format.read

    @property
    def can_write(self) -> bool:
        return type(self).open_sink is not Format.open_sink

    @property
    def can_edit(self) -> bool:
        return type(self).rewriter is not Format.rewriter
