"""Which of the inputs that a search found are read, with a notice for the others."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence

from tbbridge import formats, storage
from tbbridge.bridges.sources.recognise import Found
from tbbridge.bridges.sources.unread import Unread
from tbbridge.lazy import lazy_regex
from tbbridge.notices import NoticeKind
from tbbridge.storage import File

_PROJECT_FILE = lazy_regex(
    r"(?i)(?:readme|licen[cs]e)(?:\.\w+)?|\.gitignore|requirements\.txt|setup\.py|pyproject\.toml"
)


def without_own_output(found: list[Found], ours: Container[str], unread: Unread) -> list[Found]:
    """The inputs without the tables that tbbridge made, unless there is nothing else."""
    originals = [each for each in found if each.input.location not in ours]
    if not any(each.input.files for each in originals):
        return found
    why = f"tbbridge's own output, by the look of it; {_to_read_all(found)}"
    unread.say("file", sorted(locations_in(found) - locations_in(originals)), why)
    return originals


def is_project_root(root: str, folders: Mapping[str, Sequence[File]], skipped: Container[str]) -> bool:
    """Whether the searched folder, which comes first, is the top of a checkout."""
    files = next(iter(folders.values()), ())
    return storage.join(root, ".git") in skipped or any(_PROJECT_FILE.fullmatch(file.name) for file in files)


def in_project(found: Found, may_divide: bool) -> Found:
    """Event logs and trackers say themselves what a run is."""
    traits = formats.get(found.format)
    names_runs = traits.is_event_log or (traits.is_store and not traits.is_console)
    return found._replace(in_project=True, divides=may_divide and not names_runs)


def best_records(found: list[Found], unread: Unread) -> list[Found]:
    if len(found) < 2 or all(map(is_event_log, found)):
        return found
    from tbbridge.bridges.sources.trainings import one_for_each_training

    chosen, repeats, others = one_for_each_training(found)
    advice = _to_read_all(found)
    unread.say("file", repeats, f"the same training is read from a better record; {advice}", NoticeKind.OUTRANKED)
    unread.say("file", others, f"numbers, but no curve of a training; {advice}", NoticeKind.OUTRANKED)
    return chosen


def _to_read_all(found: Iterable[Found]) -> str:
    return f"to read all, add --from {','.join(sorted({each.format for each in found}, key=rank_of))}"


def locations_in(found: Iterable[Found]) -> set[str]:
    return {file.location for each in found for file in each.input.files}


def is_event_log(found: Found) -> bool:
    return formats.get(found.format).is_event_log


def rank_of(name: str) -> int:
    """The order in which formats take files: the built-in ones in theirs, after any plug-in."""
    return list(formats.BUILT_IN).index(name) if name in formats.BUILT_IN else -1
