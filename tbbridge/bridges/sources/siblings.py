"""One run from the files of a project that each hold some curves of a training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

from tbbridge import storage
from tbbridge.bridges.sources.candidates import Candidate, Place
from tbbridge.formats.conventions.file_names import training_and_tag
from tbbridge.formats.conventions.words import metrics_in, phase_within


def join_siblings(records: Iterable[Candidate], lesser: Container[Candidate], taken: Container[Place]) -> None:
    """`exp/train_loss.txt` and `exp/val_acc.txt` are the run `exp`, unless that name is `taken`.

    A `lesser` file or a `log.txt` beside them is of that run too if it is as long, or is a bare `epsilon.txt`.
    """
    named, others = defaultdict(list), defaultdict(list)
    for record in records:
        training, tag = training_and_tag(record.name, phase_is_tag=True)
        if tag and record not in lesser:
            named[record.folder, training].append(record)
        elif record in lesser or not record.title:
            others[record.folder, training if tag else ""].append(record)
    for (folder, training), group in named.items():
        extra = others[folder, training]
        if len(group + extra) < 2 or ((*folder, training) if training else folder) in taken:
            continue
        same = [record for record in group if record.own_tags]
        if not same or not _can_join(same):
            continue
        for record in (record for record in extra if record.own_tags):
            is_bare = bool(same[1:]) and record.own_tags == {record.stem}
            if (is_bare or record.length == same[0].length > 1) and _can_join([*same, record]):
                same.append(record)
        parent = storage.parent(same[0].found.input.location)
        for record in same if same[1:] else ():
            record.joins = storage.join(parent, training) if training else parent
            record.tag_prefix = f"{_tag_in_name(record)}/" if _share_tags(same) else ""


def _can_join(records: Sequence[Candidate]) -> bool:
    """Whether their curves can be told apart: by their tags, or as the `loss` of `train.csv` and of `val.csv`."""
    if not _share_tags(records):
        return True
    meanings = {(phase_within(name), *sorted(metrics_in(name))) for name in map(_tag_in_name, records)}
    has_phases = any(phase_within(tag) for record in records for tag in record.own_tags)
    return len(meanings) == len(records) and all(phase for phase, *_ in meanings) and not has_phases


def _share_tags(records: Sequence[Candidate]) -> bool:
    tags = [tag for record in records for tag in record.own_tags]
    return len(set(tags)) < len(tags)


def _tag_in_name(record: Candidate) -> str:
    return training_and_tag(record.name, phase_is_tag=True)[1]
