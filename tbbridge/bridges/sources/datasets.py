"""Telling the files of a data set from logs by a few of them, since it may have millions."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from tbbridge import storage
from tbbridge.formats.conventions.words import is_named_for_curves, is_named_like_log, without_serials
from tbbridge.lazy import lazy_regex
from tbbridge.storage import File

#: A data set has more like files than this, in one folder or in sibling folders that each have at least that many.
_FEWEST_IN_ALL, _FEWEST_IN_FOLDER = 200, 20
#: One file in so many is tried, within these bounds for a folder.
_SHARE_TRIED, _FEWEST_TRIED, _MOST_TRIED = 12, 3, 16

_LABEL_FOLDER = lazy_regex(r"(?i)(?:\A|[/\\])labels?(?:[/\\][^/\\]+)?\Z")


def data_sets(files: Sequence[File], holds_curves: Callable[[File], bool]) -> Iterator[list[File]]:
    """The crowds of like files in which those that are tried hold no curves, and the text files of `labels/`."""
    crowds, labels = defaultdict(list), []
    for file in files:
        name, folder = file.name, storage.parent(file.location)
        if name.endswith(".txt") and _LABEL_FOLDER.search(folder) and not is_named_like_log(name):
            labels.append(file)
        elif len(files) > _FEWEST_IN_ALL and (likeness := _likeness(name)):
            crowds[folder, likeness].append(file)
    yield labels
    with_siblings = Counter[tuple[str, str]]()
    for (folder, likeness), crowd in crowds.items():
        with_siblings[storage.parent(folder), likeness] += len(crowd)
    for (folder, likeness), crowd in crowds.items():
        if len(crowd) >= _FEWEST_IN_FOLDER and with_siblings[storage.parent(folder), likeness] > _FEWEST_IN_ALL:
            tried = min(max(len(crowd) // _SHARE_TRIED, _FEWEST_TRIED), _MOST_TRIED)
            if not any(map(holds_curves, crowd[:: len(crowd) // tried])):
                yield crowd


def _likeness(name: str) -> str:
    """The suffix, or all of a name that may be a log's but for its numbers. Empty for a file that is always opened."""
    shape, suffix = without_serials(name), name.rpartition(".")[2]
    if "." not in name or "tfevents" in name or "vdlrecords" in name or is_named_like_log(suffix):
        return ""
    return shape if is_named_for_curves(shape) else suffix
