"""The sources and options of one command, checked, whether they came from the command line or from Python."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tbbridge import formats, limits
from tbbridge.bridges import transforms
from tbbridge.bridges.sources.memory import Held, InMemory, paths_or_held
from tbbridge.errors import UsageError
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import WITH_MEDIA
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.options import Option, take_options
from tbbridge.storage.locations import normalise

if TYPE_CHECKING:
    from concurrent.futures import Executor

PathLike = str | os.PathLike[str]
#: One path or URL, several, or a mapping from a run's name to the one or several that make it up.
Sources = PathLike | Iterable[PathLike] | Mapping[str, PathLike | Iterable[PathLike]]
#: What the calls that read curves take: paths, or runs in memory.
AnySources = Sources | InMemory
Names = str | Iterable[str] | None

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
    Option("no_settings", "Take no hparams from files beside the curves, such as hparams.yaml.", bool),
    Option("strict", "Fail on damaged input instead of reading what is intact.", bool),
    limits.NO_LIMITS,
    Option("jobs", "Work on this many runs at once. Default: all cores, where it pays.", int, "N"),
    Option("scheduler", "Send the runs to this Dask cluster.", metavar="ADDRESS"),
)
_FOR_PATHS = frozenset({"named", "flatten"})
# The command line's own spellings work as keywords too.
SYNONYMS = {"tag": "tags", "run": "runs", "as_": "named", "from_": "from_format"}


class Source(NamedTuple):
    location: str
    name: str | None = None


@dataclass(frozen=True)
class Request:
    """The sources of a command, and its checked options."""

    sources: tuple[Source, ...]
    from_formats: tuple[str, ...]
    reading_options: tuple[tuple[Option, tuple[str, ...]], ...]  # each that was given, with the formats that take it
    flatten: bool
    no_settings: bool
    strict: bool
    jobs: int | None
    scheduler: str | None
    executor: Executor | Literal["threads", "processes"]
    plan: transforms.Plan
    format_options: Mapping[str, Any]
    exhaustive: bool = False  # these two as in `SearchScope`
    counterparts: tuple[str, ...] = ()
    held: Held | None = None  # runs in memory, in place of `sources`

    @classmethod
    def build(
        cls, sources: AnySources | Held, options: Mapping[str, Any], reporter: Reporter, target: Format | None = None
    ) -> Request:
        """Sort keyword options by owner. `target` is the format to be written, if any."""
        given = {SYNONYMS.get(name, name): value for name, value in options.items() if is_given(value)}
        executor = given.pop("executor", "threads")
        own = take_options(given, SOURCE_OPTIONS)
        transform_options = take_options(given, transforms.OPTIONS)
        format_options = take_options(given, target.write_options if target else ())
        readers: dict[str, tuple[Option, tuple[str, ...]]] = {}
        for candidate in formats.each(reporter) if given else ():
            for option in (option for option in candidate.read_options if option.name in given):
                first, takers = readers.get(option.name, (option, ()))
                readers[option.name] = (first, (*takers, candidate.name))
        format_options |= take_options(given, (option for option, _ in readers.values()))
        format_options |= target.options_for_sources if target else {}
        if "step_from" in transform_options:
            # For readers that give the curves of one run different axes.
            format_options["step_from"] = transform_options["step_from"]
        if given:
            raise _unknown_option(next(iter(given)), target, reporter)
        from_formats = tuple(name.strip() for names in own.get("from_format", ()) for name in names.split(","))
        for name in from_formats:
            if not formats.get(name).can_read:
                raise UsageError(f"the {name} format cannot be read; `tbbridge formats` lists those that can")
        if not isinstance(own.get("jobs", 1), int) or own.get("jobs", 1) < 1:
            raise UsageError("--jobs must be a whole number, at least 1")
        paths, held = paths_or_held(sources)
        for option in SOURCE_OPTIONS if held else ():
            if option.name in own and option.name in _FOR_PATHS:
                message = f"{option.spelling} goes by paths, so it has no effect on runs in memory"
                reporter.notify(NoticeKind.CAUTION, message)
        return cls(
            (*_sources(paths), *(Source(location_of(path), name) for name, path in own.get("named", ()))),
            from_formats,
            tuple(readers.values()),
            own.get("flatten", False),
            own.get("no_settings", False),
            own.get("strict", False),
            own.get("jobs"),
            own.get("scheduler"),
            executor,
            transforms.Plan(transform_options),
            format_options,
            held=held,
        )

    @property
    def implied_formats(self) -> list[str]:
        """The formats that are alone in taking one of the given options, as consoles are with --pattern."""
        groups = (takers for _, takers in self.reading_options)
        sole = (each for each in groups if len(each) == 1 or all(formats.get(name).is_console for name in each))
        return list(dict.fromkeys(name for takers in sole for name in takers))

    def asking_for_media(self) -> Request:
        """This request, with readers noting where the media are. An aggregate has no use for them."""
        return self if self.plan.spans_runs else replace(self, format_options={**self.format_options, WITH_MEDIA: True})

    def require_sources(self) -> None:
        if self.held:
            raise UsageError("expected a path or URL; tbbridge.write takes runs in memory")
        if not self.sources:
            raise UsageError("give at least one source: a file, a folder, a URL, or - for standard input")
        if not all(source.location and source.name != "" for source in self.sources):
            raise UsageError("a source or its name is empty; is a shell variable unset?")


def is_given(value: object) -> bool:
    """False for what stands for an option that was left out."""
    return value is not None and value is not False and not (isinstance(value, tuple) and not value)


def location_of(path: PathLike) -> str:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"expected a path or URL, not {type(path).__name__}")
    return normalise(os.fspath(path))


def paths_in(given: PathLike | Iterable[PathLike]) -> list[str]:
    return [
        location_of(path) for path in (given if isinstance(given, Iterable) and not isinstance(given, str) else [given])
    ]


def each_name(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _sources(given: Sources) -> list[Source]:
    if isinstance(given, Mapping):
        return [Source(path, name) for name, paths in given.items() for path in paths_in(paths)]
    return [Source(path) for path in paths_in(given)]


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
