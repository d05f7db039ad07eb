"""Renaming tags inside the records that refer to them: hparams experiments and custom layouts.

`names` maps every tag that is known to its name after the edit.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial

from tbbridge.formats.records.editing import splicing
from tbbridge.formats.records.editing.values import renamed_reference
from tbbridge.native import wire

# Paths of field numbers: to an experiment's metrics and within one, and to a layout's charts and within one.
_METRICS, _METRIC_TAG, _METRIC_TITLE = (2, 5), (1, 2), (3,)
_CHARTS, _LINES, _LINE_PATTERN, _MARGIN_SERIES = (2, 2), (2,), 1, (3, 1)
_MARGIN_TAGS = (1, 2, 3)

_SPECIAL = re.compile(r"[\\.^$*+?{}\[\]|()]")
_REPEAT_OR_CHOICE = re.compile(r"(?<!\\)[*+?{|]")
_REPEATED_GROUP = re.compile(r"\)[*+{]")


def rename_in_experiment(names: Mapping[str, str], content: bytes) -> bytes:
    """The content of the hparams plug-in, with its metrics renamed, and their titles if those repeat the tag."""

    def change(metric: bytes) -> bytes:
        tag = splicing.content(splicing.content(metric, _METRIC_TAG[0]), _METRIC_TAG[1])
        new = renamed_reference(names, tag)
        metric = splicing.changed(metric, _METRIC_TAG, lambda _: new)
        return splicing.changed(metric, _METRIC_TITLE, lambda title: new if title == tag else title)

    return splicing.changed(content, _METRICS, change)


def rename_in_layout(names: Mapping[str, str], passed_over: list[str], layout: bytes) -> bytes:
    """A custom layout with its tags and patterns renamed. Patterns too intricate to try go into `passed_over`."""
    for number in _MARGIN_TAGS:
        layout = splicing.changed(layout, (*_CHARTS, *_MARGIN_SERIES, number), partial(renamed_reference, names))
    return splicing.changed(layout, (*_CHARTS, *_LINES), partial(_rename_in_lines, names, passed_over))


def _rename_in_lines(names: Mapping[str, str], passed_over: list[str], chart: bytes) -> bytes:
    old = splicing.contents(chart, _LINE_PATTERN)
    new = [pattern for stored in old for pattern in _patterns_for(stored, old, names, passed_over)]
    if new == old:
        return chart
    others = splicing.changed(chart, [_LINE_PATTERN], lambda _: None)
    return b"".join(wire.sized(_LINE_PATTERN, pattern) for pattern in dict.fromkeys(new)) + others


def _patterns_for(stored: bytes, chart: list[bytes], names: Mapping[str, str], passed_over: list[str]) -> list[bytes]:
    """The patterns that replace `stored`, so that its chart shows the same curves after the rename.

    TensorBoard matches a pattern from the start of a tag. A pattern that just spells a tag is respelled, and any other
    is kept. Either way, a pattern is added for each curve that would drop out. `chart` holds all the chart's patterns.
    """
    pattern = stored.decode(errors="backslashreplace")
    start, end = "^" * pattern.startswith("^"), "$" * pattern.endswith("$")
    body = pattern[len(start) : len(pattern) - len(end)]
    spelled = next((tag for tag in (body, re.sub(r"\\(\W)", r"\1", body)) if tag in names), None)
    compiled = _compiled(start + re.escape(spelled) + end if spelled else pattern)
    if compiled is None:
        passed_over.append(pattern)
        return [stored]
    selected = [tag for tag in names if compiled.match(tag)]
    lost = [tag for tag in selected if not compiled.match(names[tag])]
    if spelled is None or names[spelled] == spelled:
        return [stored, *(f"{_escaped(names[tag])}$".encode() for tag in lost)]
    general = (_compiled(other.decode(errors="replace")) for other in chart if b"*" in other or b"+" in other)
    if end and any(other and other.match(names[spelled]) for other in general):
        return []
    respelled = start + _escaped(names[spelled]) + end
    is_found = re.compile(respelled).match
    still_needed = any(not is_found(names[tag]) for tag in selected if tag not in lost)
    added = [f"{_escaped(names[tag])}$" for tag in lost if not is_found(names[tag])]
    return [respelled.encode(), *[stored] * still_needed, *map(str.encode, added)]


def _escaped(tag: str) -> str:
    """A pattern for `tag`. Unlike `re.escape`, it escapes only what both Python and a browser need escaped."""
    return _SPECIAL.sub(r"\\\g<0>", tag)


def _compiled(pattern: str) -> re.Pattern[str] | None:
    """The compiled pattern; None if it is invalid or could take very long to match, as a stranger's might."""
    if len(_REPEAT_OR_CHOICE.findall(pattern)) > 3 or _REPEATED_GROUP.search(pattern):
        return None
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return None
