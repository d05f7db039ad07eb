"""An input that a search found, with what its names and its first points say of its training."""

from __future__ import annotations

import re
from functools import cached_property

import numpy as np

from tbbridge import formats, storage
from tbbridge.bridges.sources.places import CHECKPOINT, is_general
from tbbridge.bridges.sources.recognise import Found, without_suffix
from tbbridge.bridges.sources.samples import Sample, are_far_apart, sample_of
from tbbridge.formats.conventions.file_names import HISTORY_WORDS
from tbbridge.formats.conventions.words import (
    SETTING_WORDS,
    Role,
    Words,
    is_named_for_curves,
    is_named_like_log,
    mentions_metric,
    metrics_in,
    names_speed,
    phase_within,
    words_of,
)
from tbbridge.formats.inputs import HEAD_SIZE
from tbbridge.formats.tables.roles.headings import is_counter, role_of
from tbbridge.formats.tables.roles.trends import by_trends
from tbbridge.model import Run
from tbbridge.storage.locations import segments

Place = tuple[str, ...]

#: A graph or images may come before an event log's first point.
_LARGEST_EMPTY = 64 << 20
#: A curve whose name is no metric's needs so many points, as a speed or in a file named like a log, to be a training's.
_FEWEST_NAMELESS = 20
#: Words in the names of tables and texts of results.
_RESULT_NAMES = Words(
    "ablation benchmark benchmarks best class classes compare comparison eval evaluation final leaderboard predictions"
    " preds report robustness scores submission summary test testing trials"
)

#: A file of these is a training's even if the agent learned nothing.
_SURE_CURVES = Words("reward rewards train")

#: What a shell or a scheduler kept of a program's output, which may repeat the program's own log.
_CAPTURE = re.compile(r"(?i).*(?:nohup|slurm|stdout|stderr).*|.*\.(?:out|err|[oe]\d+)")


def _is_metric(tag: str) -> bool:
    """`loss/class_weights` is a setting."""
    return mentions_metric(tag) and SETTING_WORDS.entry_for("".join(words_of(tag)[-1:])) is None


def _starts(run: Run, tag: str) -> bool:
    """Whether a lone point is the loss of a training's first epoch, as `train_loss` at step 1 is."""
    is_counted = run.step_column is not None or "epoch" in run.series
    return is_counted and phase_within(tag) == "train" and "loss" in tag.lower() and run.series[tag].steps[0] <= 1


def _is_named_elsewhere(run: Run, stem: str) -> bool:
    """Whether a table has metrics under other names: models in `acc.csv`, or the value of a chart that was exported."""
    is_counted = is_counter(run.step_column or "")
    is_exported = len(run.series) == 1 and all(np.isfinite(each.wall_times).all() for each in run.series.values())
    return (is_counted and is_exported) or (_is_metric(stem) and (is_counted or all(map(phase_within, run.series))))


class Candidate:
    """One input, with what its names say of it."""

    def __init__(self, found: Found, sample_size: int, *, in_project: bool) -> None:
        self.found, self.format = found, formats.get(found.format)
        self._sample_size = sample_size
        source = found.input
        self.size = sum(file.size for file in source.files)
        self.place = segments(source.location)
        self.folder = self.place if source.is_folder else self.place[:-1]
        self.name = "" if source.is_folder else source.files[0].name
        self.stem = without_suffix(self.name)
        self.run_path = (*self.folder, self.stem) if self.stem else self.folder
        self._in_project = in_project
        self._is_table = self.stem and not (self.format.is_console or self.format.is_event_log or self.format.is_store)
        self.is_capture = in_project and self.format.is_console and _CAPTURE.fullmatch(self.name) is not None
        #: People save a notebook under a new name, with the outputs of its cells.
        self.may_be_copy = in_project and self.format.is_console and self.format.is_store
        #: Records of one kind and layout are never taken for one training.
        self.kind = found.format, self.is_capture, self.place if self.may_be_copy else ()
        #: The stored names of its runs that a better record holds.
        self.repeated: set[str] = set()
        self.gives_way = self.keeps_suffix = False
        self.joins = ""  # as in `Found`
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
        return sample_of(self.format, self.found.input, self._sample_size)

    @cached_property
    def has_curves(self) -> bool:
        """An event log that is too large to tell is taken to have some."""
        if not self.format.is_event_log:
            return any(len(series) > 1 for run in self.sample.runs for series in run.series.values())
        sample = sample_of(self.format, self.found.input, HEAD_SIZE)
        if not (sample.has_points or sample.is_whole or storage.is_remote(self.found.input.location)):
            sample = sample_of(self.format, self.found.input, _LARGEST_EMPTY)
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
        return 2 * sum(map(self._looks_trained, self.sample.runs)) >= len(self.sample.runs) > 0

    def _looks_trained(self, run: Run) -> bool:
        names = [file.name for file in self.found.input.files]
        is_named_so = any(map(is_named_for_curves, names))
        # The nameless columns of `acc_01.txt` may be an accelerometer's.
        is_log = any(is_named_like_log(name) or "loss" in name.lower() for name in names)
        # In a file that is longer than its sample, more points may follow.
        sizes = {tag: len(series) if self.sample.is_whole else _FEWEST_NAMELESS for tag, series in run.series.items()}
        metrics = [tag for tag, size in sizes.items() if _is_metric(tag) and (size > 1 or _starts(run, tag))]
        if not (metrics or self.format.is_console) and _is_named_elsewhere(run, self.stem):
            metrics = [tag for tag, size in sizes.items() if size > 1]
        # A job that crashed while it loaded its data leaves mostly guesses, such as `99/99 valid slices`.
        is_guessed = self.format.is_console and 2 * len(run.doubts) >= len(run.series)
        # A benchmark may print nothing but its speed, into a file of any name.
        telling = [size for tag, size in sizes.items() if is_log or (self.format.is_console and names_speed(tag))]
        if not (metrics or (not is_guessed and max(telling, default=0) >= _FEWEST_NAMELESS)):
            return False
        has_loss, is_result = (
            any("loss" in tag.lower() for tag in metrics),
            _RESULT_NAMES.any_in(self.stem) and not HISTORY_WORDS.any_in(self.stem),
        )
        if not self.format.is_console:
            is_sure = is_log or any(map(_SURE_CURVES.any_in, names))
            if (verdict := by_trends(run, metrics, is_result=is_result, is_log=is_sure)) is not None:
                return verdict
        if run.step_column is None:
            return not is_result or (has_loss and (is_named_so or "epoch" in run.series))
        if is_counter(run.step_column):
            return not is_result or role_of(run.step_column) is not Role.CYCLE  # a test has episodes too
        # Rows that count no steps may be models or classes.
        return (is_named_so or has_loss) and not is_result

    @cached_property
    def tags(self) -> frozenset[str]:
        """Its tags, if it is a table of one run."""
        runs = self.sample.runs if self._is_table else []
        return frozenset(runs[0].series if [run.name for run in runs] == [""] else ())

    @cached_property
    def layout(self) -> object:
        """Its kind; in a project also a table's tags, since a script writes all its trainings alike."""
        return self.kind, self._in_project and self.tags

    def is_start_of(self, other: Candidate) -> bool:
        """Whether its file is a copy of the other's, perhaps made before that was finished."""
        mine, theirs = self.found.input.files[0], other.found.input.files[0]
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
        return *tier, -sum(run.points for run in self.sample.runs), self.place
