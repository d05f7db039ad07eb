"""Telling the files of a data set from logs by a few of them, since it may have millions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from tbbridge import storage
from tbbridge.formats.conventions.words import is_named_like_log
from tbbridge.storage import File

#: Of more files that are named alike, only so many are tried at first.
FEWEST_FILES, TRIED = 200, 16


def data_sets(files: Sequence[File], holds_curves: Callable[[File], bool]) -> Iterator[list[File]]:
    """The crowds of like files in which those that are tried hold no curves."""
    crowds = defaultdict(list)
    for file in files if len(files) > FEWEST_FILES else ():
        name, folder = file.name, storage.parent(file.location)
        # A data set may have a folder for each class. A log among its files stands out by its name.
        if not is_named_like_log(name) and "." in name:
            crowds[storage.parent(folder), name.rpartition(".")[2]].append(file)
    for crowd in crowds.values():
        if len(crowd) > FEWEST_FILES and not any(map(holds_curves, crowd[:: len(crowd) // TRIED])):
            yield crowd
