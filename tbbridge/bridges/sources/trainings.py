"""Choosing one record of each training, where a tree holds event logs, tables and consoles.

Event logs are always read. Any other record gives way to a better one that has its values, or that lies with it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from tbbridge import formats, storage
from tbbridge.bridges.sources.recognise import Found, without_suffix
from tbbridge.bridges.sources.samples import Sample, SampleIndex, are_far_apart, sample_of
from tbbridge.formats.conventions.words import metrics_in, phase_named, words_of
from tbbridge.formats.inputs import HEAD_SIZE
from tbbridge.storage.locations import segments

Place = tuple[str, ...]

#: The bytes of all samples together, and of one. No sample is smaller than the head that recognition has read.
_ALL_SAMPLES, _LARGEST_SAMPLE = 32 << 20, 1 << 20
#: A graph or images may come before an event log's first point.
_LARGEST_EMPTY = 64 << 20
#: Records with different homes are of one training if so many digits of their values agree.
_ENOUGH_DIGITS = 7

_CHECKPOINT = re.compile(r"(?i)(?:checkpoint|ckpt)[-_]?\d+")
#: Words of names that say what a file or folder holds, and not which training it is of.
_GENERAL_WORDS = frozenset(
    "artifacts board console csv data err eval event events file files history info json jsonl learn log logdir logger "  # noqa: SIM905
    "logging logs metric metrics monitor nohup out output outputs progress rank record result results run runs scalar "
    "scalars state stats stderr stdout summaries summary tb tblog tblogs tensor tensorboard tensorboardx tf tfboard "
    "trainer tsv txt vdl vis visualdl worker workerlog".split()
)
#: What a shell or a scheduler kept of a program's output, which may repeat the program's own log.
_CAPTURE = re.compile(r"(?i).*(?:nohup|slurm|stdout|stderr).*|.*\.(?:out|err|[oe]\d+)")


def _is_general(name: str) -> bool:
    return bool(words := words_of(name)) and all(word in _GENERAL_WORDS or phase_named(word) for word in words)


class _TrainingRecord:
    """One input, with what its names say of it."""

    def __init__(self, found: Found, sample_size: int) -> None:
        self.found, self.format = found, formats.get(found.format)
        self._sample_size = sample_size
        source = found.input
        self.place = segments(source.location)
        self.folder = self.place if source.is_folder else self.place[:-1]
        self.name = "" if source.is_folder else source.files[0].name
        self.stem = without_suffix(self.name)
        self.kind = found.format, self.format.is_console and _CAPTURE.fullmatch(self.name) is not None
        #: The stored names of its runs that a better record holds.
        self.repeated: set[str] = set()
        self.gives_way = self.keeps_suffix = False
        self.has_console = False  # one has given way to it

    def give_way(self, better: _TrainingRecord) -> None:
        self.gives_way = True
        better.has_console |= self.format.is_console

    @cached_property
    def home(self) -> Place:
        """The folder of its training: `exp` for `exp/tb/train`, `exp/logs` and `exp/checkpoint-500`."""
        home = self.folder
        while home and (_CHECKPOINT.fullmatch(home[-1]) or (_is_general(home[-1]) and not re.search(r"\d", home[-1]))):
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
        if not (sample.has_points or sample.is_whole or storage.is_url(self.found.input.location)):
            sample = sample_of(self.format, self.found.input, _LARGEST_EMPTY)
        return sample.has_points or not sample.is_whole

    @cached_property
    def metrics(self) -> set[str]:
        return {word for run in self.sample.runs for tag in run.series for word in metrics_in(tag)}

    @property
    def title(self) -> str:
        """The part of its name that may tell which training it is of: `vgg` for `vgg.log` and `runs/vgg/tb`."""
        return "".join(self.home[-1:]) if self.found.input.is_folder else "" if _is_general(self.stem) else self.stem

    def lies_above(self, other: _TrainingRecord) -> bool:
        return other.folder[: len(self.folder)] == self.folder

    def resembles(self, other: _TrainingRecord) -> bool:
        """Whether, though their values were not found to be the same, nothing speaks against one training."""
        is_alike = other.has_curves and not self.metrics.isdisjoint(other.metrics)
        return is_alike and (
            (self.lies_above(other) and other.format.is_event_log) or not are_far_apart(self.sample, other.sample)
        )

    def standing(self) -> tuple[object, ...]:
        """Lower is better: event logs, trackers, tables, logs, notebooks; then the one with more points."""
        traits = self.format
        tier = not traits.is_event_log, traits.is_console, traits.is_store == traits.is_console, self.kind[1]
        return *tier, -sum(run.points for run in self.sample.runs), self.place


def one_for_each_training(found: Sequence[Found]) -> tuple[list[Found], list[str]]:
    """The inputs to read, and the files and runs that are passed over as other records of the same trainings."""
    is_remote = any(storage.is_url(each.input.location) for each in found)
    size = HEAD_SIZE if is_remote else min(max(_ALL_SAMPLES // max(len(found), 1), HEAD_SIZE), _LARGEST_SAMPLE)
    records = [_TrainingRecord(each, size) for each in found if each.input.files]
    _drop_earlier_checkpoints(records)
    _drop_beside_event_logs(records)
    left = [record for record in records if not record.gives_way]
    if len({record.kind for record in left}) > 1 and not all(record.format.is_event_log for record in left):
        left.sort(key=_TrainingRecord.standing)
        _drop_by_values(left)
        _drop_by_names(left)
        _drop_consoles_above_event_logs(left)
    _keep_names_apart(records)
    by_input = {id(record.found): record for record in records}
    chosen, passed_over = [], []
    for each in found:
        record = by_input.get(id(each))
        if record and record.gives_way:
            passed_over += [file.location for file in each.input.files]
        else:
            chosen.append(
                Found(each.format, each.input, frozenset(record.repeated), record.keeps_suffix) if record else each
            )
            passed_over += [storage.join(each.input.location, name) for name in sorted(chosen[-1].repeated)]
    return chosen, passed_over


def _placed(records: Iterable[_TrainingRecord]) -> Iterator[_TrainingRecord]:
    """The records that lie where their training ran, and may still give way."""
    return (each for each in records if not (each.format.is_event_log or each.format.is_store or each.gives_way))


def _drop_earlier_checkpoints(records: Sequence[_TrainingRecord]) -> None:
    """Each `checkpoint-500/trainer_state.json` holds the history so far, so the largest holds them all."""
    copies = defaultdict(list)
    for record in _placed(records):
        is_in_checkpoint = record.folder and _CHECKPOINT.fullmatch(record.folder[-1])
        copies[record.folder[:-1] if is_in_checkpoint else record.folder, record.place[-1]].append(record)
    for same in copies.values():
        for record in sorted(same, key=lambda record: record.found.input.files[0].size)[:-1]:
            record.gives_way = not record.format.is_console


def _drop_beside_event_logs(records: Sequence[_TrainingRecord]) -> None:
    """All in an event log's own folder is of its training, and so is `exp/train.log` beside `exp/tb`."""
    by_home = defaultdict(list)
    for record in records:
        if record.format.is_event_log and record.found.input.is_folder:
            by_home[record.home].append(record)
    for record in _placed(records):
        for log in by_home.get(record.home, ()):
            is_in_line = record.lies_above(log) or log.lies_above(record)
            if (log.folder == record.folder or (is_in_line and not record.title)) and log.has_curves:
                record.give_way(log)


def _drop_by_values(records: Sequence[_TrainingRecord]) -> None:
    """`records` are in order of standing."""
    runs = [(rank, record, run) for rank, record in enumerate(records) for run in record.sample.runs]
    index = SampleIndex([(run, record.sample.is_whole) for _, record, run in runs])
    taken: set[tuple[int, object]] = set()
    for number, (rank, record, run) in enumerate(runs):
        for holder, digits in () if record.format.is_event_log else index.holders_of(number):
            better_rank, better, _ = runs[holder]
            # Trainings with one seed have the same values, so from afar a run stands for one record of each kind.
            is_near = better.home == record.home and not (record.format.is_store or better.format.is_store)
            is_sure = is_near or (digits >= _ENOUGH_DIGITS and (holder, record.kind) not in taken)
            if better_rank < rank and better.kind != record.kind and is_sure:
                taken.add((holder, record.kind))
                record.repeated.add(run.name)
                if len(record.repeated) == len(record.sample.runs):
                    record.give_way(better)
                break


def _drop_by_names(records: Sequence[_TrainingRecord]) -> None:
    """A console may print other numbers than were stored, such as running means, so names must decide.

    `logs/vgg.log` goes with `runs/vgg`, and `exp/train.log` with `exp/results.csv`.
    """
    by_home, by_title = defaultdict(list), defaultdict(list)
    for record in records:
        if not (record.format.is_console or record.gives_way):
            by_home[record.home].append(record)
            by_title[record.title].append(record)
    for record in _placed(records):
        at_home = by_home.get(record.home, ())
        if record.format.is_console:
            untitled = (each for each in at_home if each.found.input.is_folder or not each.title)
            near = by_title.get(record.title, ()) if record.title else untitled
            alike = (each for each in near if record.resembles(each))
        else:
            # A table without a metric, such as CatBoost's `time_left.tsv`.
            alike = (each for each in at_home if each.format.is_event_log and each.has_curves and not record.metrics)
        if better := next(alike, None):
            record.give_way(better)


def _drop_consoles_above_event_logs(records: Sequence[_TrainingRecord]) -> None:
    """`slurm-17.out` is the console of some run in `runs/`, if there are enough such runs without one."""
    below, consoles = defaultdict(list), defaultdict(list)
    for record in records:
        if record.format.is_event_log and not record.has_console:
            for depth in range(len(record.home) + 1):
                below[record.home[:depth]].append(record)
    for record in _placed(records):
        if record.format.is_console and (log := next(filter(record.resembles, below.get(record.home, ())), None)):
            consoles[record.home].append((record, log))
    for home, pairs in consoles.items():
        for record, log in pairs if len(pairs) <= len(below[home]) else ():
            record.give_way(log)


def _keep_names_apart(records: Sequence[_TrainingRecord]) -> None:
    """Of `a.log` and `a.csv` that are two trainings, the lesser record keeps its suffix."""
    namesakes = defaultdict(list)
    for record in records:
        if not record.gives_way:
            namesakes[(*record.folder, record.stem) if record.stem else record.folder].append(record)
    for same in namesakes.values():
        runs = [each for each in same if each.format.is_event_log or each.sample.has_points] if same[1:] else []
        for record in sorted(runs, key=_TrainingRecord.standing)[1:]:
            record.keeps_suffix = True
