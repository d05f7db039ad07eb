"""What the user asked to read, checked and in one form, from the command line or from Python."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tbbridge import formats
from tbbridge.bridges import transforms
from tbbridge.errors import UsageError
from tbbridge.formats.base import Format
from tbbridge.notices import Reporter
from tbbridge.options import Option
from tbbridge.storage.locations import normalise

if TYPE_CHECKING:
    from concurrent.futures import Executor

PathLike = str | os.PathLike[str]
#: One path or URL, several, or a mapping from a run's name to the one or several that make it up.
Sources = PathLike | Iterable[PathLike] | Mapping[str, PathLike | Iterable[PathLike]]

SOURCE_OPTIONS = (
    Option(
        "from_format",
        "Read only this format, or these (tfevents,log). Default: detected by content.",
        metavar="FORMAT",
        repeatable=True,
        flag="--from",
    ),
    Option(
        "named",
        "Add a source under a name. The same NAME twice joins them into one run.",
        metavar="NAME PATH",
        repeatable=True,
        flag="--as",
    ),
    Option("flatten", "Fold child runs into their parent: run eval's loss becomes the tag eval/loss.", bool),
    Option("strict", "Fail on damaged input instead of reading what is intact.", bool),
    Option("jobs", "Work on this many runs at once. Default: all cores, where it pays.", int, "N"),
    Option("scheduler", "Send the runs to this Dask cluster.", metavar="ADDRESS"),
)
# The command line's own spellings work as keywords too.
_SYNONYMS = {"tag": "tags", "run": "runs", "as_": "named", "from_": "from_format"}


class Source(NamedTuple):
    location: str
    name: str | None = None


@dataclass(frozen=True)
class Request:
    sources: tuple[Source, ...]
    from_formats: tuple[str, ...]
    implied_formats: tuple[str, ...]  # each is the only one to take one of the given options
    flatten: bool
    strict: bool
    jobs: int | None
    scheduler: str | None
    executor: Executor | Literal["threads", "processes"]
    plan: transforms.Plan
    transform_options: Mapping[str, Any]
    format_options: Mapping[str, Any]

    @classmethod
    def build(
        cls, sources: Sources, options: Mapping[str, Any], reporter: Reporter, target: Format | None = None
    ) -> Request:
        """Sort keyword options by owner. `target` is the format to be written, if any."""
        given = {
            _SYNONYMS.get(name, name): value
            for name, value in options.items()
            if value is not None and value is not False and not (isinstance(value, tuple) and not value)
        }
        executor = given.pop("executor", "threads")
        own = _take(given, SOURCE_OPTIONS)
        transform_options = _take(given, transforms.OPTIONS)
        format_options = _take(given, target.write_options if target else ())
        readers = list(formats.each(reporter)) if given else []
        owners = [[each.name for each in readers if name in (o.name for o in each.read_options)] for name in given]
        for candidate in readers:
            format_options |= _take(given, candidate.read_options)
        if given:
            raise _unknown_option(next(iter(given)), target, reporter)
        from_formats = tuple(name.strip() for names in own.get("from_format", ()) for name in names.split(","))
        for name in from_formats:
            if not formats.get(name).can_read:
                raise UsageError(f"the {name} format cannot be read; `tbbridge formats` lists those that can")
        if not isinstance(own.get("jobs", 1), int) or own.get("jobs", 1) < 1:
            raise UsageError("--jobs must be a whole number, at least 1")
        return cls(
            (*_sources(sources), *(Source(location_of(path), name) for name, path in own.get("named", ()))),
            from_formats,
            tuple(dict.fromkeys(names[0] for names in owners if len(names) == 1)),
            own.get("flatten", False),
            own.get("strict", False),
            own.get("jobs"),
            own.get("scheduler"),
            executor,
            transforms.Plan(transform_options),
            transform_options,
            format_options,
        )

    def require_sources(self) -> None:
        if not self.sources:
            raise UsageError("give at least one source: a file, a folder, a URL, or - for standard input")
        if not all(source.location and source.name != "" for source in self.sources):
            raise UsageError("a source or its name is empty; is a shell variable unset?")


def location_of(path: PathLike) -> str:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"expected a path or URL, not {type(path).__name__}")
    return normalise(os.fspath(path))


def paths_in(given: PathLike | Iterable[PathLike]) -> list[str]:
    return [
        location_of(path) for path in (given if isinstance(given, Iterable) and not isinstance(given, str) else [given])
    ]


def _sources(given: Sources) -> list[Source]:
    if isinstance(given, Mapping):
        return [Source(path, name) for name, paths in given.items() for path in paths_in(paths)]
    return [Source(path) for path in paths_in(given)]


def _take(given: dict[str, Any], options: Iterable[Option]) -> dict[str, Any]:
    return {option.name: _normal_form(option, given.pop(option.name)) for option in options if option.name in given}


def _normal_form(option: Option, value: Any) -> Any:
    """A repeatable option as a tuple of occurrences, however loosely Python gave it."""
    if not option.repeatable:
        return _checked(option, value)
    occurrences: list[Any]
    if isinstance(value, Mapping):
        occurrences = [(key, *rest) if option.arity > 2 else (key, rest) for key, rest in value.items()]
    elif isinstance(value, str) or not isinstance(value, Iterable):
        occurrences = [value]
    else:
        occurrences = list(value)
        if option.arity > 1 and occurrences and not isinstance(occurrences[0], tuple | list):
            occurrences = [tuple(occurrences)]
    if not occurrences and option.name in ("tags", "runs"):
        raise UsageError(f"{option.name} is empty, so nothing would be selected")
    return tuple(_checked(option, occurrence) for occurrence in occurrences)


def _checked(option: Option, value: Any) -> Any:
    if option.arity > 1:
        if not isinstance(value, tuple | list) or len(value) != option.arity:
            raise UsageError(f"{option.spelling} takes {option.metavar}, not {value!r}")
        return tuple(value)
    if option.choices and value not in option.choices:
        raise UsageError(f"{option.spelling} takes one of {', '.join(option.choices)}, not {value!r}")
    return value


def _unknown_option(name: str, target: Format | None, reporter: Reporter) -> UsageError:
    owners = {
        candidate.name: option
        for candidate in formats.each(reporter)
        for option in candidate.write_options
        if option.name == name
    }
    if not owners:
        return UsageError(f"unknown option {name!r}")
    instead = f", not {target.name}" if target else ""
    return UsageError(f"{next(iter(owners.values())).spelling} is for writing {', '.join(owners)}{instead}")
