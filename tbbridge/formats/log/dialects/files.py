"""Reading and checking a dialect's file."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tbbridge.errors import UsageError
from tbbridge.formats.conventions.options import DIALECT
from tbbridge.formats.log.cleaning.consoles import ROW_GROUPS, Wrapping
from tbbridge.formats.log.dialects.templates import Meaning, Template, groups_in
from tbbridge.lazy import lazy_regex
from tbbridge.options import parse_toml, read_users_file
from tbbridge.patterns import compile_regex

# The keys of each table, and their types. A list or dict holds the type of its items.
_LINE = dict.fromkeys(("like", "match", "each", "under", "phase", "others"), str)
_SAMPLE = {"text": str, "curves": {str: [float]}, "steps": {str: [float]}, "settings": {str: object}}
_TOP = {"title": str, "recognise": str, "prefix": str, "wrapper": [str], "ignore": [str]}
_WRAPPING = {"continued": str, "console": str, "signs": [str]}
_FILE = {**_TOP, **_WRAPPING, "line": [_LINE], "names": {str: str}, "sample": [_SAMPLE]}
# Every log needs these keys of each built-in file, which are found sooner than a TOML parser is imported.
_EARLY_KEY = lazy_regex(rf"(?m)^(recognise|{'|'.join(_WRAPPING)}) = (?:'(.*)'|\['(.*)'\])$")
_TYPE_NAMES = {str: "text in quotes", float: "a number", list: "a list", dict: "a table"}


class LineRule(NamedTuple):
    """A `[[line]]`."""

    template: Template
    each: Template | None = None
    under: re.Pattern[str] | None = None
    phase: str = ""
    skips_others: bool = False


class Corrections(NamedTuple):
    prefix: re.Pattern[str]
    wrappers: list[re.Pattern[str]]
    ignore: list[re.Pattern[str]]
    rules: list[LineRule]
    names: dict[str, Meaning]
    samples: list[dict[str, Any]]


class Dialect:
    """Its `repr` holds the whole text, so that `--update` sees an edit."""

    def __init__(self, name: str, text: str, *, is_built_in: bool = False) -> None:
        self.name, self.text, self.is_built_in = name, text, is_built_in
        if is_built_in:
            keys = {key: one or several.split("', '") for key, one, several in _EARLY_KEY.findall(text)}
        else:
            keys = self._table
        self.recognise = self._regex("recognise", keys.get("recognise", ""))
        self.wrapping = self._wrapping(keys) if keys.keys() & _WRAPPING else None

    @property
    def title(self) -> str:
        return str(self._table.get("title", self.name))

    def __repr__(self) -> str:
        return f"Dialect({self.text!r})"

    @functools.cached_property
    def corrections(self) -> Corrections:
        table, names = self._table, {}
        for name, text in table.get("names", {}).items():
            with self._blaming(f"names.{name}"):
                names[name] = Meaning.parse(text)
        return Corrections(
            self._regex("prefix", table.get("prefix", "")),
            [self._regex("wrapper", source) for source in table.get("wrapper", ())],
            [self._regex("ignore", source) for source in table.get("ignore", ())],
            [self._rule(f"line[{number}]", keys) for number, keys in enumerate(table.get("line", ()), 1)],
            names,
            table.get("sample", []),
        )

    def _wrapping(self, keys: dict[str, Any]) -> Wrapping:
        end, row = keys.get("continued"), self._regex("console", keys["console"]) if "console" in keys else None
        if row and not row.groupindex.keys() >= set(ROW_GROUPS):
            raise UsageError(f"{self.name}: console: needs the groups {', '.join(ROW_GROUPS)}")
        # With no group and no `|` of ours, `may_match` sees how the expression starts.
        end = f"(?:{end})" if end and "|" in end else end
        continued = self._regex("continued", rf"{end}\r?\n(?![^ ])") if end else None
        return Wrapping(continued, row, [self._regex("signs", sign) for sign in keys.get("signs", ())], self.recognise)

    def _rule(self, place: str, keys: dict[str, str]) -> LineRule:
        if ("like" in keys) == ("match" in keys):
            raise UsageError(f"{self.name}: {place}: needs either like or match")
        if keys.get("others", "skip") != "skip":
            raise UsageError(f'{self.name}: {place}.others: can only be "skip"')
        under = self._regex(f"{place}.under", keys["under"]) if "under" in keys else None
        groups, templates = set(under.groupindex if under else ()), []
        for key in (key for key in ("like", "match", "each") if key in keys):
            with self._blaming(f"{place}.{key}"):
                template = Template(keys[key], functools.partial(self._regex, f"{place}.{key}"), is_like=key == "like")
                templates.append(template)
                groups.update(template.regex.groupindex)
                _check_groups(" ".join(meaning.name for meaning in template.meanings.values()), groups)
        with self._blaming(f"{place}.phase"):
            _check_groups(keys.get("phase", ""), groups)
        each = templates[1] if "each" in keys else None
        return LineRule(templates[0], each, under, keys.get("phase", ""), "others" in keys)

    def _regex(self, key: str, source: str) -> re.Pattern[str]:
        """A user's expression names its file and key if it is broken or runs away."""
        return re.compile(source) if self.is_built_in else compile_regex(source, option=f"{self.name}: {key}:")

    @functools.cached_property
    def _table(self) -> dict[str, Any]:
        with self._blaming("not valid TOML"):
            table = parse_toml(self.text)
        self._check(table, _FILE, "")
        return table

    def _check(self, value: Any, form: Any, place: str) -> None:
        expected = form if isinstance(form, type) else type(form)
        if expected is not object and type(value) is not expected and (type(value), expected) != (int, float):
            raise UsageError(f"{self.name}: {place}: must be {_TYPE_NAMES[expected]}")
        for number, item in enumerate(value if expected is list else (), 1):
            self._check(item, form[0], f"{place}[{number}]")
        for key, item in value.items() if expected is dict else ():
            inner = f"{place}.{key}".removeprefix(".")
            if key not in form and str not in form:
                raise UsageError(f"{self.name}: {inner}: unknown key; there are {', '.join(form)}")
            self._check(item, form.get(key) or form[str], inner)

    @contextlib.contextmanager
    def _blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self.name}: {key}: {error}") from None


def _check_groups(name: str, groups: set[str]) -> None:
    if unknown := [group for group in groups_in(name) if group not in groups]:
        raise ValueError(f"${unknown[0]} needs a group (?P<{unknown[0]}>...)")


def load(path: Any) -> Dialect:
    return Dialect(str(path), read_users_file(path, DIALECT))


@functools.cache
def built_in() -> tuple[Dialect, ...]:
    paths = sorted(Path(__file__).parent.glob("*.toml"))
    return tuple(Dialect(path.name, path.read_text(encoding="utf-8"), is_built_in=True) for path in paths)
