"""An input that a search found, with what its names and its first points say of its training."""

from __future__ import annotations

import re
from functools import cached_property

from tbbridge import formats, storage
from tbbridge.bridges.sources.judging import is_named_for_results, looks_trained
from tbbridge.bridges.sources.places import CHECKPOINT, is_general
from tbbridge.bridges.sources.recognise import Found, without_suffix
from tbbridge.bridges.sources.samples import Sample, are_far_apart, sample_of
from tbbridge.formats.conventions.words import metrics_in
from tbbridge.formats.inputs import HEAD_SIZE
from tbbridge.storage.locations import segments

Place = tuple[str, ...]

#: A graph or images may come before an event log's first point.
_LARGEST_EMPTY = 64 << 20
#: The bytes that a file must share with a longer one, to be an earlier copy of it.
LEAST_SHARED = 256
_MARK_OF_COPY = re.compile(r"(?i)(?: ?\(\d+\)|[-_ ]+copy ?\d*)(?=\.\w+\Z)|(?:\.bak|\.backup|\.old|\.orig)\Z")
#: What a shell or a scheduler kept of a program's output, which may repeat the program's own log.
_CAPTURE = re.compile(r"(?i).*(?:nohup|slurm|stdout|stderr).*|.*\.(?:out|err|[oe]\d+)")


class Candidate:
    """One input, with what its names say of it."""

    def __init__(self, found: Found, sample_size: int) -> None:
        self.found, self.format = found, formats.get(found.format)
        self._sample_size = sample_size
        source = found.input
        self.size = sum(file.size for file in source.files)
        self.place = segments(source.location)
        self.folder = self.place if source.is_folder else self.place[:-1]
        self.name = "" if source.is_folder else source.files[0].name
        self.stem = without_suffix(self.name)
        self.run_path = (*self.folder, self.stem) if self.stem else self.folder
        self._is_table = self.stem and not (self.format.is_console or self.format.is_event_log or self.format.is_store)
        self.is_capture = found.in_project and self.format.is_console and _CAPTURE.fullmatch(self.name) is not None
        #: People save a notebook under a new name, with the outputs of its cells.
        self.may_be_copy = found.in_project and self.format.is_console and self.format.is_store
        #: Records of one kind and layout are never taken for one training.
        self.kind = found.format, self.is_capture, self.place if self.may_be_copy else ()
        #: The stored names of its runs that a better record holds.
        self.repeated: set[str] = set()
        self.gives_way = self.keeps_suffix = False
        self.joins = self.tag_prefix = ""  # as in `Found`
        self.has_console = False  # one has given way to it

    def give_way(self, better: Candidate) -> None:
        self.gives_way = True
        better.has_console |= self.format.is_console

    @cached_property
    def home(self) -> Place:
        """The folder of its training: `exp` for `exp/tb/train`, `exp/logs` and `exp/checkpoint-500`."""
        home = self.folder
        while home and (CHECKPOINT.fullmatch(home[-1]) or (is_general(home[-1]) and not re.search(r"\d", home[-1]))):
            home = home[:-1]
        return home

    @cached_property
    def sample(self) -> Sample:
        return sample_of(self.found, self._sample_size)

    @cached_property
    def has_curves(self) -> bool:
        """An event log that is too large to tell is taken to have some."""
        if not self.format.is_event_log:
            return any(len(series) > 1 for run in self.sample.runs for series in run.series.values())
        sample = sample_of(self.found, HEAD_SIZE)
        if not (sample.has_points or sample.is_whole or storage.is_remote(self.found.input.location)):
            sample = sample_of(self.found, _LARGEST_EMPTY)
        return sample.has_points or not sample.is_whole

    @cached_property
    def metrics(self) -> set[str]:
        return {word for run in self.sample.runs for tag in run.series for word in metrics_in(tag)}

    @property
    def title(self) -> str:
        """The part of its name that may tell which training it is of: `vgg` for `vgg.log` and `runs/vgg/tb`."""
        return "".join(self.home[-1:]) if self.found.input.is_folder else "" if is_general(self.stem) else self.stem

    @cached_property
    def is_training(self) -> bool:
        """Whether it has the curve of a metric, unlike a test's closing figures or CatBoost's `time_left.tsv`."""
        if self.format.is_event_log or (self.format.is_store and self.sample.has_points):
            return True
        return self._looks_trained(self.sample)

    @property
    def may_be_long_training(self) -> bool:
        """Whether it is a console that starts as a training does, or is too long to judge as a whole."""
        if not self.format.is_console or self.size <= HEAD_SIZE:
            return False
        return (
            self.size > self._sample_size
            or self.format.is_store
            or self._looks_trained(sample_of(self.found, HEAD_SIZE))
        )

    def _looks_trained(self, sample: Sample) -> bool:
        names, (runs, is_whole) = [file.name for file in self.found.input.files], sample
        trained = (
            looks_trained(run, self.stem, names, is_console=self.format.is_console, is_whole=is_whole) for run in runs
        )
        return 2 * sum(trained) >= len(runs) > 0

    @cached_property
    def own_tags(self) -> frozenset[str]:
        """Its tags but the epoch, if it is a table or a short log of one run."""
        runs = self.sample.runs if self._is_table or (self.stem and self.size <= self._sample_size) else []
        return frozenset(runs[0].series if [run.name for run in runs] == [""] else ()) - {"epoch"}

    @property
    def length(self) -> int:
        return max((len(series) for run in self.sample.runs for series in run.series.values()), default=0)

    @cached_property
    def layout(self) -> object:
        """Its kind; in a project also a table's tags, since a script writes all its trainings alike."""
        return self.kind, self.found.in_project and self._is_table and self.own_tags

    def is_copy_of(self, other: Candidate) -> bool:
        """Whether its file is a copy of the other's, perhaps made before that was finished."""
        mine, theirs = self.found.input.files[0], other.found.input.files[0]
        # In one folder, `adam.csv` and `adamw.csv` may be two trainings with one seed.
        may_be_renamed = self._is_table and self.folder != other.folder and LEAST_SHARED < mine.size == theirs.size
        if not (may_be_renamed or _MARK_OF_COPY.sub("", self.name) == _MARK_OF_COPY.sub("", other.name)):
            return False
        if mine.size == theirs.size:
            return (mine.head(HEAD_SIZE), mine.tail(HEAD_SIZE)) == (theirs.head(HEAD_SIZE), theirs.tail(HEAD_SIZE))
        # `short/log.csv` and `long/log.csv` may be two trainings with one seed.
        is_comparable = bool(self.title) and not (mine.is_compressed or self.format.is_console)
        return is_comparable and mine.size <= self._sample_size and mine.head(mine.size) == theirs.head(mine.size)

    def lies_above(self, other: Candidate) -> bool:
        return other.folder[: len(self.folder)] == self.folder

    def resembles(self, other: Candidate) -> bool:
        """Whether, though their values were not found to be the same, nothing speaks against one training."""
        if not other.has_curves or self.metrics.isdisjoint(other.metrics):
            return False
        is_its_console = self.lies_above(other) and other.format.is_event_log and not self.title
        return is_its_console or not are_far_apart(self.sample, other.sample)

    def standing(self) -> tuple[object, ...]:
        """Lower is better: event logs, trackers, tables, logs, notebooks; then the one with more points."""
        traits = self.format
        tier = not traits.is_event_log, traits.is_console, traits.is_store == traits.is_console, self.is_capture
        return *tier, -sum(run.points for run in self.sample.runs), is_named_for_results(self.stem), self.place
