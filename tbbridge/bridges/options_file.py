"""`--options FILE`: a command's Python keywords, kept in a TOML file."""

from __future__ import annotations

import functools
import inspect
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, ParamSpec, TypeVar

from tbbridge import formats, limits
from tbbridge.bridges import transforms
from tbbridge.bridges.sources.request import SOURCE_OPTIONS, SYNONYMS, is_given
from tbbridge.errors import UsageError
from tbbridge.notices import Reporter
from tbbridge.options import Option, OptionalPattern, parse_toml, read_users_file
from tbbridge.storage.locations import STANDARD_STREAM, expanded, is_url, normalise
from tbbridge.wording import nearest_hint

P = ParamSpec("P")
T = TypeVar("T")

OPTIONS_FILE = Option("options", "Take options from this TOML file. The command line wins.", metavar="FILE")


def _keywords(*names: str, kind: type = str) -> tuple[Option, ...]:
    return tuple(Option(name, "", kind) for name in names)


_SOURCE = Option("source", "", repeatable=True)
_OUTPUT = (*_keywords("output"), *_keywords("force", kind=bool))
#: The keywords that each command takes besides the shared ones. A file may have a section for each command.
COMMAND_KEYWORDS = {
    "convert": (
        _SOURCE,
        *_OUTPUT,
        *_keywords("to_format", "report"),
        *_keywords("verify", "follow", "update", kind=bool),
    ),
    "write": (*_OUTPUT, *_keywords("to_format"), *_keywords("verify", kind=bool)),
    "read": (_SOURCE,),
    "ls": (_SOURCE, Option("at", "", int), Option("best", "", choices=("min", "max"))),
    "diff": _keywords("ignore_times", kind=bool),
    "table": (
        _SOURCE,
        *_OUTPUT,
        Option("to_format", "", choices=("md", "tex", "csv", "tsv", "json")),
        Option("columns", "", metavar="NAME=EXPR", repeatable=True),
        Option("sort", "", repeatable=True),
        Option("digits", "", int),
    ),
    "plot": (
        _SOURCE,
        *_OUTPUT,
        Option("to_format", "", choices=("png", "svg", "pdf")),
        Option("x", "", choices=("step", "time")),
        *_keywords("y_range", "x_label", "title", "panel_size"),
        *_keywords("log_x", "log_y", kind=bool),
    ),
    "edit": _keywords("dry_run", "no_backup", "force", kind=bool),
}
_SYNONYMS = SYNONYMS | {"to": "to_format", "column": "columns"}
_WRITERS = ("convert", "write")
_SOURCE_KEYS = frozenset({"source", "named"})
# A file may serve logs that lack some curves or runs, so these need not match.
_OPTIONAL_KEYS = frozenset(
    {"join", "keep_hparams", "derive", "runs", "tags", "exclude", "rename", "rename_run", "rescale", "combine"}
)
# The types that some keywords take besides that of their `Option`.
_OTHER_TYPES: dict[str, tuple[type, ...]] = {
    "steps": (int, list),
    "step_shift": (int,),
    **dict.fromkeys(("aggregate", "columns", "y_range", "panel_size"), (list,)),
}
_BACKSLASHES = "text with backslashes, such as a Windows path or a regular expression, goes in single quotes"
_TYPE_NAMES = {str: "text in quotes", bool: "true or false", int: "a whole number", float: "a number", list: "a list"}


def takes_options_file(command: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Gives a function the keyword `options`. The file may then supply any argument, required ones too.

    The keyword `no_limits` takes effect here, as the file may hold it.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> T:
            if keywords.get("options") is not None:
                positional = inspect.signature(function).bind_partial(*arguments).arguments
                arguments, keywords = (), with_options_file(dict(**positional, **keywords), command)
                _require_arguments(function, keywords)
            return limits.liftable(function)(*arguments, **keywords)

        return call

    return decorate


def _require_arguments(function: Callable[..., object], keywords: dict[str, Any]) -> None:
    if "named" in keywords:
        keywords.setdefault("source", ())
    try:
        inspect.signature(function).bind(**keywords)
    except TypeError as error:
        raise UsageError(f"{error}; give it in the call or in the file of options") from None


def with_options_file(options: Mapping[str, Any], command: str) -> dict[str, Any]:
    """`options` with what the file `options["options"]` holds for `command`. An option that is given wins."""
    given = {_SYNONYMS.get(name, name): value for name, value in options.items()}
    path = given.pop("options", None)
    if path is None:
        return given
    stored = _OptionsFile(path).keywords_for(command)
    # False turns a switch of the file off, and an empty list of sources leaves them to the file.
    chosen = {name for name, value in given.items() if is_given(value) or value is False}
    if isinstance(given.get("source"), list) and not given["source"]:
        chosen.remove("source")
    left_out = set(chosen)
    if chosen & _SOURCE_KEYS or _SOURCE not in COMMAND_KEYWORDS[command]:
        left_out |= _SOURCE_KEYS
    # `-o all.csv` must not get the file's other format, nor the file's `all.csv` that of another `--to`.
    if "to_format" in chosen:
        if _named_format(stored.get("output"), command) not in (None, given["to_format"]) and "output" not in chosen:
            left_out |= {"output", "force"}
    elif "output" in chosen and "to_format" in stored:
        named = _named_format(given["output"], command)
        if named not in (None, stored["to_format"]):
            given["to_format"] = named
            left_out.add("to_format")
    if command in _WRITERS and "to_format" in left_out:
        suitable = {option.name for option in formats.get(given["to_format"]).write_options}
        left_out |= _format_options("write_options").keys() - suitable
    if command == "table":
        left_out.add("aggregate")
    elif "aggregate" not in {*chosen, *stored}:
        left_out.add("group_by")
    return given | {name: value for name, value in stored.items() if name not in left_out}


def _named_format(output: object, command: str) -> str | None:
    """The format of `command` that the suffix of `output` stands for, if any."""
    if command in _WRITERS:
        suffixes = {each.name: each.suffixes for each in formats.each(Reporter()) if each.can_write}
    else:
        choices = (option.choices for option in COMMAND_KEYWORDS[command] if option.name == "to_format")
        suffixes = {name: (f".{name}",) for name in next(choices, ())}
    return next((name for name, ends in suffixes.items() if str(output).lower().endswith(ends)), None)


def _format_options(side: str) -> dict[str, Option]:
    return {option.name: option for candidate in formats.each(Reporter()) for option in getattr(candidate, side)}


def _declarations() -> dict[str, dict[str, Option]]:
    """For each command, all its keywords."""
    shared = _format_options("read_options") | {each.name: each for each in (*SOURCE_OPTIONS, *transforms.OPTIONS)}
    writing = _format_options("write_options")
    return {
        command: shared | (writing if command in _WRITERS else {}) | {option.name: option for option in own}
        for command, own in COMMAND_KEYWORDS.items()
    }


class _Misfit(NamedTuple):
    """Why a value does not suit an option."""

    reason: str


class _OptionsFile:
    def __init__(self, path: Any) -> None:
        text = read_users_file(path, OPTIONS_FILE)
        self._name, self._folder = str(path), os.path.dirname(os.path.expanduser(path))
        self._declared = _declarations()
        try:
            self._table = parse_toml(text)
        except (ValueError, RecursionError) as error:
            hint = '; a key such as "val/acc" needs quotes' if "key" in str(error) else ""
            hint = f"; {_BACKSLASHES}" if re.search("(?i)escape|hex value", str(error)) else hint
            raise UsageError(f"{self._name}: not valid TOML: {error}{hint}") from None

    def keywords_for(self, command: str) -> dict[str, Any]:
        """The keys at the top that suit `command`, and then those of its section. Every key of the file is checked."""
        top = {key: value for key, value in self._table.items() if key not in self._declared}
        keywords = self._section(top, "", command, list(self._declared))
        if ({_SYNONYMS.get(key, key) for key in top} - keywords.keys()) & {"to_format", "output"}:
            # The output is another command's.
            keywords = {name: value for name, value in keywords.items() if name not in ("output", "force")}
        for name in (name for name in self._table if name in self._declared):
            if not isinstance(self._table[name], dict):
                raise UsageError(f"{self._name}: {name}: must be a section, [{name}]")
            keywords |= self._section(self._table[name], f"{name}.", command, [name])
        return keywords

    def _section(self, table: dict[str, Any], prefix: str, command: str, owners: list[str]) -> dict[str, Any]:
        """The keys of `table` that suit `command`. Each key must suit one of the commands in `owners`."""
        keywords = {}
        for key, value in table.items():
            name, place = _SYNONYMS.get(key, key), f"{self._name}: {prefix}{key}"
            takers = [owner for owner in owners if name in self._declared[owner]]
            if not takers:
                known = [*(each for owner in owners for each in self._declared[owner]), *(() if prefix else owners)]
                raise UsageError(f"{place}: unknown key; {nearest_hint(key.replace('-', '_'), [*known, *_SYNONYMS])}")
            if name in keywords:
                raise UsageError(f"{place}: means the same as another key, {name}")
            outcomes = {owner: _checked(self._declared[owner][name], value) for owner in takers}
            outcome = outcomes.get(command, outcomes[takers[0]])
            if all(isinstance(each, _Misfit) for each in outcomes.values()):
                raise UsageError(f"{place}: {outcome.reason}")
            if command in outcomes and not isinstance(outcome, _Misfit):
                is_optional = name in _OPTIONAL_KEYS or (command, name) == ("table", "columns")
                keywords[name] = _marked(outcome, place) if is_optional else self._with_paths(name, outcome)
        return keywords

    def _with_paths(self, name: str, value: Any) -> Any:
        """`value`, with the paths in it taken from the file's folder. Those of inputs may hold wildcards."""
        if name in ("output", "report"):
            return self._path(value)
        if name in ("source", "dialect"):
            return tuple(match for path in value for match in expanded(self._path(path)))
        if name == "named":
            return tuple((run, match) for run, path in value for match in expanded(self._path(path)))
        return value

    def _path(self, path: str) -> str:
        if re.search(r"[\b\t\n\f\r]", path):  # as "logs\train.log" has
            raise UsageError(f"{self._name}: the path {path!r} has a control character; {_BACKSLASHES}")
        if not path or path == STANDARD_STREAM or is_url(normalise(path)):
            return path
        return os.path.join(self._folder, os.path.expanduser(normalise(path)))


def _marked(value: Any, place: str) -> Any:
    """`value` with each expression, or the pattern that starts each occurrence, marked as optional."""
    if isinstance(value, str):
        return OptionalPattern(value, place)
    if isinstance(value, dict):
        return {name: OptionalPattern(str(expression), place) for name, expression in value.items()}
    return tuple(
        OptionalPattern(each, place) if isinstance(each, str) else (OptionalPattern(each[0], place), *each[1:])
        for each in value
    )


def _checked(option: Option, value: Any) -> Any:
    """`value` as the keyword takes it, or a `_Misfit`."""
    if option.repeatable:
        return _checked_occurrences(option, value)
    if option.choices and value not in option.choices:
        hint = f"; {nearest_hint(value, option.choices)}" if isinstance(value, str) else ""
        return _Misfit(f"must be one of {', '.join(option.choices)}, not {value!r}{hint.partition('; there')[0]}")
    types = (option.type, *_OTHER_TYPES.get(option.name, ()), *((list,) if option.arity > 1 else ()))
    if type(value) in types or (type(value), option.type) == (int, float):
        return value
    return _Misfit(f"must be {' or '.join(map(_type_name, types))}, not {value!r}")


def _type_name(kind: type) -> str:
    return _TYPE_NAMES.get(kind, kind.__name__)


def _checked_occurrences(option: Option, value: Any) -> Any:
    words = (option.metavar or "").split()
    if option.arity == 1 and isinstance(value, dict) and "=" in "".join(words):
        entries = dict(_entries(value))
        wrong = [f"{key!r} is {item!r}" for key, item in entries.items() if not isinstance(item, str | int | float)]
        return _Misfit(f"must map names to text or numbers, but {wrong[0]}") if wrong else entries
    if option.arity == 1:
        items = value if isinstance(value, list) else [value]
        if items and all(type(item) is option.type for item in items):
            return tuple(items)
        return _Misfit(f"must be {_type_name(option.type)}, or a list of such, not {value!r}")
    occurrences = _occurrences(option, value)
    for each in occurrences:
        kinds = [(int, float) if word == "FACTOR" else (str,) for word in words]
        fits = isinstance(each, list) and len(each) == len(words)
        if not fits or any(type(item) not in kind for item, kind in zip(each, kinds, strict=True)):
            rest = words[1] if len(words) == 2 else f"[{', '.join(words[1:])}]"
            return _Misfit(f"must be a table of {words[0]} = {rest}, or a list of [{', '.join(words)}], not {each!r}")
    return tuple(map(tuple, occurrences))


def _occurrences(option: Option, value: Any) -> list[Any]:
    """Each use of an option that takes several words, from a table, a list of lists, or the words of one use."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) and all(isinstance(item, list) for item in value) else [value]
    entries = [(key, rest if isinstance(rest, list) else [rest]) for key, rest in _entries(value)]
    if option.name == "named":
        return [[name, path] for name, paths in entries for path in paths]
    return [[key, *rest] for key, rest in entries]


def _entries(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The items of a table. TOML takes `val.acc = "acc"` for a table within, but here it is the name `val.acc`."""
    for key, value in table.items():
        yield from _entries(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
