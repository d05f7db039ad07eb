"""An option declared once, for both the command line and Python."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tbbridge.errors import UsageError


class Option(NamedTuple):
    """`name` is the Python keyword. On the command line it is `--name` with hyphens, unless `flag` is given.

    A `bool` option is a switch. One with several words in `metavar` ("OLD NEW") takes that many values,
    as a tuple. A `repeatable` one arrives as a tuple of its occurrences. An option that was not given is
    absent from the mapping that its owner receives.
    """

    name: str
    help: str
    type: type = str
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    repeatable: bool = False
    flag: str | None = None

    @property
    def spelling(self) -> str:
        return self.flag or "--" + self.name.replace("_", "-")

    @property
    def arity(self) -> int:
        return len(self.metavar.split()) if self.metavar else 1

    def _loaded(self, value: Any) -> Any:
        """What the owner receives for a given value. An option that names a file may give its content."""
        return value


class SelectingOption(Option):
    """A reading option that leaves part of a source unread, so that --verify and diff name it."""


class OptionalPattern(str):
    """A pattern or expression from a file of options, which need not match. `place` names the file and the key."""

    place: str

    def __new__(cls, text: str, place: str = "") -> OptionalPattern:
        pattern = super().__new__(cls, text)
        pattern.place = place
        return pattern


def read_users_file(path: Any, option: Option) -> str:
    """The text of the file that `option` names. Windows PowerShell's `>` writes UTF-16."""
    try:
        data = Path(path).expanduser().read_bytes()
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise UsageError(f"{option.spelling} {path}: is not UTF-8 at byte {error.start:,}; save it as UTF-8") from None
    except (OSError, TypeError, ValueError) as error:
        raise UsageError(f"{option.spelling} {path}: {getattr(error, 'strerror', error)}") from None


def parse_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    return tomllib.loads(text)


def take_options(given: dict[str, Any], options: Iterable[Option]) -> dict[str, Any]:
    """Remove the values of `options` from `given`, and return them checked and in the form that `Option` describes."""
    return {option.name: _normal_form(option, given.pop(option.name)) for option in options if option.name in given}


def refusal(option: Option, value: object, expected: str) -> UsageError:
    return UsageError(f"{option.spelling} takes {expected}, not {value!r}")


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
            raise refusal(option, value, str(option.metavar))
        return tuple(value)
    if option.choices and value not in option.choices:
        raise refusal(option, value, f"one of {', '.join(option.choices)}")
    return option._loaded(value)
