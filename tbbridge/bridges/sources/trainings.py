"""Choosing one record of each training, where a tree holds event logs, tables and consoles.

Event logs are always read. Any other record gives way to a better one that has its values, or that lies with it.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tbbridge import storage
from tbbridge.bridges.sources.candidates import LEAST_SHARED, Candidate
from tbbridge.bridges.sources.places import CHECKPOINT
from tbbridge.bridges.sources.recognise import Found
from tbbridge.bridges.sources.samples import SampleIndex, last_attempt
from tbbridge.bridges.sources.siblings import join_siblings
from tbbridge.formats.inputs import HEAD_SIZE

#: The bytes of all samples together, and of one. No sample is smaller than the head that recognition has read.
_ALL_SAMPLES, _LARGEST_SAMPLE = 32 << 20, 1 << 20
#: Records with different homes are of one training if so many digits of their values agree.
_ENOUGH_DIGITS = 7
#: Keeps the cost in step with the size of the tree, where many consoles lie above many event logs.
_MOST_TRIED = 20
#: Where logs of timings outnumber the trainings by more than this, they are a benchmark's, and are runs too.
_MOST_EXTRA = 2
#: The best record comes first. `wandb-events.jsonl` has the machine's load.
_FILES_OF_ONE_RUN = ("wandb-history.jsonl", "metrics.json", "cout.txt", "info.json", "output.log", "wandb-events.jsonl")


class Choice(NamedTuple):
    """The inputs to read, the files and runs that repeat their trainings, and the files that hold no training."""

    chosen: list[Found]
    repeats: list[str]
    others: list[str]


def one_for_each_training(found: Sequence[Found]) -> Choice:
    """In a folder of logs without event logs, whatever has a point is a run. Elsewhere it must look like a training."""
    is_project = any(each.in_project for each in found)
    is_remote = any(storage.is_remote(each.input.location) for each in found)
    size = HEAD_SIZE if is_remote else min(max(_ALL_SAMPLES // len(found), HEAD_SIZE), _LARGEST_SAMPLE)
    everything = [Candidate(each, size) for each in found]
    records = [record for record in everything if record.found.input.files]
    _drop_earlier_checkpoints(records)
    _drop_copies(records if is_project else [])
    _drop_beside_event_logs(records)
    _drop_beside_histories(records)
    left = [record for record in records if not record.gives_way]
    if len({record.layout for record in left}) > 1 and not all(record.format.is_event_log for record in left):
        left.sort(key=Candidate.standing)
        _drop_by_values(left)
        _drop_by_names(left)
        _drop_consoles_above_event_logs(left)
    lesser = _lesser([record for record in records if not record.gives_way], is_project)
    kept = [record for record in records if not record.gives_way and record not in lesser]
    if is_project:
        join_siblings(list(_placed(records)), lesser, {record.run_path for record in kept})
    _keep_names_apart(kept, is_project)
    choice = Choice([], [], [])
    for record in everything:
        source = record.found.input
        if record.gives_way or (record in lesser and not record.joins):
            (choice.repeats if record.gives_way else choice.others).extend(file.location for file in source.files)
        else:
            each = record.found._replace(
                keeps_suffix=record.keeps_suffix, joins=record.joins, tag_prefix=record.tag_prefix
            )
            choice.chosen.append(each._replace(repeated=frozenset(record.repeated)))
            choice.repeats.extend(storage.join(source.location, run) for run in sorted(record.repeated))
    return choice


def _lesser(records: Sequence[Candidate], is_project: bool) -> set[Candidate]:
    """The candidates that are no trainings, where there are trainings too."""
    has_events = any(record.format.is_event_log and record.has_curves for record in records)
    if not (has_events or is_project):
        return set()
    judged = (each for each in records if has_events or not each.may_be_long_training)
    lesser = {record for record in judged if not record.is_training and record.sample.has_points}
    if has_events or not lesser:
        return lesser
    trainings = sum(record.is_training and record.sample.has_points for record in records)
    timings = {record for record in lesser if record.format.is_console and not record.metrics}
    return set() if not trainings else lesser if len(timings) <= trainings + _MOST_EXTRA else lesser - timings


def _placed(records: Iterable[Candidate]) -> Iterator[Candidate]:
    """The records that lie where their training ran, and may still give way."""
    return (each for each in records if not (each.format.is_event_log or each.format.is_store or each.gives_way))


def _drop_earlier_checkpoints(records: Sequence[Candidate]) -> None:
    """Each `checkpoint-500/trainer_state.json` holds the history so far, so the largest holds them all."""
    copies = defaultdict(list)
    for record in _placed(records):
        is_in_checkpoint = record.folder and CHECKPOINT.fullmatch(record.folder[-1])
        copies[record.folder[:-1] if is_in_checkpoint else record.folder, record.place[-1], record.kind].append(record)
    for same in copies.values():
        for record in sorted(same, key=lambda record: record.size)[:-1]:
            record.gives_way = not record.format.is_console


def _drop_copies(records: Sequence[Candidate]) -> None:
    """Of files that start alike, one gives way if it is a copy of another. The one nearest the top is read."""
    files = [each for each in records if not (each.format.is_event_log or each.found.input.is_folder or each.gives_way)]
    wholes: dict[bytes, list[Candidate]] = defaultdict(list)
    for record in sorted(files, key=lambda record: (-record.size, len(record.place), len(record.name))):
        alike = wholes[record.found.input.files[0].head(LEAST_SHARED)]
        if whole := next(filter(record.is_copy_of, alike[-_MOST_TRIED:]), None):
            record.give_way(whole)
        else:
            alike.append(record)


def _drop_beside_event_logs(records: Sequence[Candidate]) -> None:
    """All in an event log's own folder is of its training, and so is `exp/train.log` beside `exp/tb`."""
    logs = [record for record in records if record.format.is_event_log and record.found.input.is_folder]
    # A tracker, unlike a trainer, owns all that is below its folder too.
    trackers, by_home = {log.folder: log for log in logs if not log.format.can_edit}, defaultdict(list)
    for log in logs:
        by_home[log.home].append(log)
    for record in _placed(records):
        owners = (trackers.get(record.folder[:depth]) for depth in range(len(record.folder)))
        if owner := next((owner for owner in owners if owner and owner.has_curves), None):
            record.give_way(owner)
        for log in by_home.get(record.home, ()):
            is_in_line = record.lies_above(log) or log.lies_above(record)
            if (log.folder == record.folder or (is_in_line and not record.title)) and log.has_curves:
                record.give_way(log)


def _drop_beside_histories(records: Sequence[Candidate]) -> None:
    """Sacred and W&B give each run a folder, so all their files there are of one training."""
    by_folder = defaultdict(list)
    for record in _placed(records):
        if record.name in _FILES_OF_ONE_RUN:
            by_folder[record.folder].append(record)
    for same in by_folder.values():
        same.sort(key=lambda record: _FILES_OF_ONE_RUN.index(record.name))
        is_trackers = any(record.name.startswith(("wandb-", "cout.")) for record in same)
        # The start of a long JSON document shows no curves.
        filled = (record for record in same if record.has_curves or not record.sample.is_whole)
        if is_trackers and same[1:] and (best := next(filled, None)):
            for record in (record for record in same if record is not best):
                record.give_way(best)


def _drop_by_values(records: Sequence[Candidate]) -> None:
    """`records` are in order of standing."""
    runs = [(rank, record, run) for rank, record in enumerate(records) for run in record.sample.runs]
    # A second training adds to an event log, and replaces the other records.
    runs += [(rank, record, last_attempt(run)) for rank, record, run in runs if record.format.is_event_log]
    index = SampleIndex([(run, record.sample.is_whole) for _, record, run in runs])
    taken: set[tuple[int, object]] = set()

    def is_better(rank: int, record: Candidate, holder: int) -> bool:
        return runs[holder][0] < rank and runs[holder][1].layout != record.layout

    for number, (rank, record, run) in enumerate(runs):
        if record.format.is_event_log:
            continue
        holders = index.holders_of(number, partial(is_better, rank, record))
        for holder, digits in holders:
            better = runs[holder][1]
            if record.is_capture and better.format is record.format and holders[1:]:
                continue  # many logs with the same values are a benchmark's repeats
            is_near = better.home == record.home and not (record.format.is_store or better.format.is_store)
            # Trainings with one seed have the same values, so a run stands for one named record of each kind.
            is_free = (holder, record.kind) not in taken or (is_near and not record.title)
            if is_free and (is_near or digits >= _ENOUGH_DIGITS):
                taken.add((holder, record.kind))
                record.repeated.add(run.name)
                if len(record.repeated) == len(record.sample.runs):
                    record.give_way(better)
                break


def _drop_by_names(records: Sequence[Candidate]) -> None:
    """A console may print other numbers than were stored, such as running means, so names must decide.

    `logs/vgg.log` goes with `runs/vgg`, and `exp/train.log` with `exp/results.csv`.
    """
    by_home, by_title = defaultdict(list), defaultdict(list)
    for record in records:
        if not (record.format.is_console or record.gives_way):
            by_home[record.home].append(record)
            by_title[record.title].append(record)
    for record in _placed(records):
        if record.format.is_console:
            untitled = (each for each in by_home.get(record.home, ()) if each.found.input.is_folder or not each.title)
            near = by_title.get(record.title, ()) if record.title else untitled
            if better := _first_alike(record, near):
                record.give_way(better)


def _drop_consoles_above_event_logs(records: Sequence[Candidate]) -> None:
    """`slurm-17.out` is the console of some run in `runs/`, if there are enough such runs without one."""
    below, consoles = defaultdict(list), defaultdict(list)
    for record in records:
        if record.format.is_event_log and not record.has_console:
            for depth in range(len(record.home) + 1):
                below[record.home[:depth]].append(record)
    for record in _placed(records):
        if record.format.is_console and (log := _first_alike(record, below.get(record.home, ()))):
            consoles[record.home].append((record, log))
    for home, pairs in consoles.items():
        for record, log in pairs if len(pairs) <= len(below[home]) else ():
            record.give_way(log)


def _first_alike(record: Candidate, others: Iterable[Candidate]) -> Candidate | None:
    return next(filter(record.resembles, itertools.islice(others, _MOST_TRIED)), None)


def _keep_names_apart(records: Sequence[Candidate], is_project: bool) -> None:
    """Of `a.log` and `a.csv` that are two trainings, the lesser record keeps its suffix."""
    namesakes = defaultdict(list)
    for record in records:
        namesakes[record.run_path].append(record)
    for same in namesakes.values():
        # In a folder of logs, `a.log` and `a.out` may be parts of one run, so the user is asked to name them.
        if len(same) > 1 and (is_project or len({each.kind for each in same}) > 1):
            runs = [each for each in same if each.format.is_event_log or each.sample.has_points]
            for record in sorted(runs, key=Candidate.standing)[1:]:
                record.keeps_suffix = True
