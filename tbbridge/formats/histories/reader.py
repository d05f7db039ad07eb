"""Reading the files of one saved history, and saying what in them is no curve."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tbbridge import storage
from tbbridge.errors import MissingExtraError, NoCurvesError, SourceError
from tbbridge.formats.histories import names
from tbbridge.formats.histories.saved import Saved, TooLargeError
from tbbridge.formats.histories.tidying import Tidier, tables_of
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import byte_size, listed

Loader = Callable[[File, Reporter], Saved]

#: A search leaves larger files unread: one that is named like a history, and any other.
_LARGEST_FOUND_BY_NAME, _LARGEST_FOUND_BY_KEYS = 50 * 10**6, 5 * 10**6
_ONLY_PLAIN_DATA = "only plain data and NumPy's numbers are read from a pickle, and nothing in it is run"


class _NothingPlainError(ValueError):
    """All that a file holds was refused or is of the wrong shape."""


def read_history(source: Input, load: Loader, context: Context) -> list[Run]:
    values, remarks = {}, Reporter()
    for file in source.files:
        try:
            values[file] = _tidy_value(file, source, load, context.reporter, remarks)
        except (ValueError, MissingExtraError) as error:
            if source.named:
                kind = MissingExtraError if isinstance(error, MissingExtraError) else SourceError
                raise kind(f"{file.label}: {error}") from error
            is_intact = isinstance(error, TooLargeError | _NothingPlainError | MissingExtraError)
            is_loss = not is_intact and names.is_history(file.name)
            context.reporter.notify(
                NoticeKind.DAMAGED if is_loss else NoticeKind.PASSED_OVER, str(error), path=file.label
            )
    if not values:
        return []
    file, value = next(iter(values.items()))
    title = names.title_of(file)
    if source.is_folder:
        value = _by_tag(values)
        file = file._replace(label=storage.redact(source.location)) if len(values) > 1 else file
    quiet = context._replace(reporter=remarks)
    tables = tables_of(value, "" if title == names.stem_of(file.name) else title, file.label, quiet)
    if not any(table.size for table in tables):
        raise NoCurvesError(f"{file.label}: holds no list or array of numbers")
    runs = runs_of(tables, file, quiet)
    if not (source.named or _are_training_curves(runs, title, value)):
        raise NoCurvesError(f"{file.label}: nothing in it is named like a training curve")
    for notice in dict.fromkeys(remarks.notices):
        context.reporter.add(notice)
    return runs


def _tidy_value(file: File, source: Input, load: Loader, reporter: Reporter, remarks: Reporter) -> Any:
    """The plain data in a file. What else it holds goes to `remarks`, which matter only if it has curves."""
    largest = _LARGEST_FOUND_BY_NAME if names.is_history(file.name) else _LARGEST_FOUND_BY_KEYS
    if not source.named and file.size > largest:
        raise TooLargeError(f"is too large ({byte_size(file.size)}) to read on a guess; to read it, give its own path")
    saved, tidier = load(file, reporter), Tidier()
    value = tidier.tidy(saved.value)
    unloaded = [f"{path} ({what})" if path else what for path, what in tidier.unloaded.items()]
    if saved.refused:
        message = f"refused {listed(dict.fromkeys(saved.refused))}: {_ONLY_PLAIN_DATA}"
        if not _has_rows(value):
            raise _NothingPlainError(f"{message}; save the numbers as a dict of lists of floats")
        remarks.notify(NoticeKind.LEFT_OUT, message, path=file.label, names=saved.refused)
    if unloaded:
        if not _has_rows(value):
            raise _NothingPlainError(f"holds no training curves, but {listed(unloaded)}")
        is_loss = any(map(names.is_curve, tidier.unloaded))
        kind = NoticeKind.LEFT_OUT if is_loss else NoticeKind.PASSED_OVER
        remarks.notify(kind, f"not read as curves: {listed(unloaded)}", path=file.label, names=tidier.unloaded)
    if tidier.turned:
        which = listed(filter(None, tidier.turned)) or "the array"
        message = f"took each row of {which} for a curve, as there are fewer rows than columns"
        remarks.notify(NoticeKind.INFERRED, message, path=file.label)
    return value


def _has_rows(value: Any, is_in_list: bool = False) -> bool:
    """Whether any number stands in an array or a list."""
    if isinstance(value, dict):
        return any(_has_rows(item, is_in_list) for item in value.values())
    if isinstance(value, list):
        return any(_has_rows(item, True) for item in value)
    if getattr(value, "ndim", 0):
        return bool(value.size)
    return is_in_list and value is not None and not isinstance(value, str)


def _by_tag(values: dict[File, Any]) -> dict[str, Any]:
    """The values of sibling files under the tags in their names. Where those are equal, the whole name is the tag."""
    tagged: dict[str, Any] = {}
    for file, value in values.items():
        tag = names.training_and_tag(file.name)[1]
        tagged[file.label if tag in tagged else tag] = value
    return tagged


def _are_training_curves(runs: list[Run], title: str, value: Any) -> bool:
    """Whether a search should list the runs, going by their tags and the file's title."""
    if isinstance(value, dict) and any(map(names.is_transition, value)):
        return False
    has_steps = isinstance(value, dict) and any(map(headings.is_counter, value))
    tags = [tag for run in runs for tag, series in run.series.items() if len(series) > 1 or names.is_history(title)]
    is_nameless = not isinstance(value, dict | list)
    if tags and (names.is_curve(title) or (is_nameless and names.is_history(title))):
        return True
    return any(
        names.is_curve(tag) or ((has_steps or names.is_history(title)) and headings.is_metric(tag)) for tag in tags
    )
