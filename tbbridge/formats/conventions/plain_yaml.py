"""YAML as plain data. It is built from the parser's events, so a tag constructs nothing and stays text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

#: The most values in a file, with its aliases expanded. A text counts once more for each `_CHARACTERS_PER_VALUE`.
MOST_VALUES = 200_000
MOST_LEVELS = 50
#: The key under which a mapping keeps a tag such as `!!python/object:argparse.Namespace`.
TAG_KEY = "_tag_"

_CHARACTERS_PER_VALUE = 50
_STANDARD = "tag:yaml.org,2002:"
_TYPED = {"!!bool", "!!float", "!!int", "!!null", "!!python/none"}
_PLAIN = {"", "!", "!!map", "!!seq", "!!str", "!!python/tuple", "!!python/unicode"}
_WORDS: dict[str, Any] = {
    spelling: value
    for words, value in [("true yes on", True), ("false no off", False), ("null ~", None)]
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
# Not `007`, `1:30` or `20240131_0915`, which are names more often than the numbers that YAML 1.1 makes of them.
_WHOLE = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,18}|[1-9][0-9]{0,2}(?:_[0-9]{3}){1,5})")
_FRACTION = re.compile(r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?|[0-9]+[eE][-+]?[0-9]{1,2})")
_NOT_FINITE = re.compile(r"(?i)[-+]?\.(?:inf|nan)")


def parse_yaml(text: str) -> Any:
    """The one document in `text`, or None if there is none. A ValueError says what is wrong."""
    events = yaml.parse(text, yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader)
    builder = _Builder(events)
    try:
        documents = [builder.value(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        where = f" in line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"it is not valid YAML{where}") from None
    except yaml.YAMLError:
        raise ValueError("it holds characters that YAML forbids") from None
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise ValueError("it holds several YAML documents")
    return documents[0] if documents else None


def typed(text: str) -> Any:
    """What a value without quotes stands for: `1e-3` is a number."""
    if text in _WORDS:
        return _WORDS[text]
    if _WHOLE.fullmatch(text):
        return int(text)
    if _FRACTION.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchored: dict[str, tuple[Any, int]] = {}  # each value, and how many it counts as
        self._count = 0

    def value(self, event: Any, level: int) -> Any:
        """The value that starts with `event`."""
        if level > MOST_LEVELS:
            raise ValueError(f"it is nested more than {MOST_LEVELS} levels deep")
        before = self._count
        if isinstance(event, yaml.AliasEvent):
            # An object that refers to its parent keeps the alias as text.
            value, count = self._anchored.get(event.anchor or "", (f"*{event.anchor}", 1))
            self._add(count)
            return value
        tag = event.tag.replace(_STANDARD, "!!") if event.tag else ""
        self._add(1 + len(tag) // _CHARACTERS_PER_VALUE)
        if isinstance(event, yaml.ScalarEvent):
            self._add(len(event.value) // _CHARACTERS_PER_VALUE)
            value = _scalar(event, tag)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = [self.value(each, level + 1) for each in self._until_end()]
            value = items if tag in _PLAIN else f"{tag} {json.dumps(items, ensure_ascii=False)}"
        else:
            value = self._mapping(tag, level + 1)
        if event.anchor:
            self._anchored[event.anchor] = value, self._count - before
        return value

    def _mapping(self, tag: str, level: int) -> Any:
        mapping: dict[str, Any] = {}
        for event in self._until_end():
            key, value = self.value(event, level), self.value(next(self._events), level)
            merged = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(each, dict) for each in merged):
                for name, inner in (item for each in merged for item in each.items()):
                    mapping.setdefault(name, inner)
            else:
                is_spelled = isinstance(event, yaml.ScalarEvent) and event.value
                mapping[event.value if is_spelled else str(key)] = value
        if tag in _PLAIN:
            return mapping
        # PyYAML writes a subclass of dict, such as EasyDict, with its items under this key.
        return mapping.get("dictitems", {TAG_KEY: tag} | mapping)

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _add(self, count: int) -> None:
        self._count += count
        if self._count > MOST_VALUES:
            raise ValueError(f"it holds more than {MOST_VALUES:,} values, with its aliases spelled out")


def _scalar(event: Any, tag: str) -> Any:
    if tag in _TYPED or not (tag or event.style):
        return typed(event.value)
    return event.value if tag in _PLAIN else f"{tag} {event.value}".rstrip()
