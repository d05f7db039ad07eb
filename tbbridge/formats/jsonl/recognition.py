"""Telling JSON histories from text logs that print JSON, and from configurations and data sets."""

from __future__ import annotations

import collections
import functools
import json
import re

from tbbridge.formats.conventions.encoding import head_text
from tbbridge.formats.conventions.file_names import HISTORY_WORDS
from tbbridge.formats.conventions.words import mentions_metric, phase_named, words_of
from tbbridge.formats.inputs import HEAD_SIZE, Match, Probe
from tbbridge.formats.tables.archives import VERSION_KEY
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.histories import is_course_of_training
from tbbridge.lazy import lazy_regex

#: Comments and code fences.
NO_RECORD = lazy_regex(r"\s*(?:#|//|```|\Z)")

STRING = r'"(?:[^"\\]|\\.)*"'
_OURS = lazy_regex(rf'\{{"run":{STRING},(?:"tag":{STRING},)?"step":-?\d+,"wall_time":')
_START = lazy_regex(r'\{\s*"|\[\s*(?:\{\s*"|\[\s*["\d-]|(?:-?\d[\d.eE+-]*|NaN)\s*,)')
_KEY = lazy_regex(r'"([^"\\\n]{1,200})"\s*:\s*([\[{]?)\s*("?[-\d]|NaN|Inf|[\[{])?')
_MEMBER = lazy_regex(r'"([^"\\\n]{1,200})"\s*:[\s\[]*(\{|"[^"]{0,200}|[-\w.+]+)')
# A logger's events carry their numbers in prose, or under keys that only the text-log reader follows.
_EVENT = lazy_regex(r'"(?:event_type|levelname)"\s*:|"(?:message|msg)"\s*:\s*"[^"]{0,200}\d|"type"\s*:\s*"LOG"')
_OTHER_DOCUMENT = lazy_regex("config|vocab|submission|prediction|annotation", re.IGNORECASE)
_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SAMPLE_LINES = 200
_FIRST_KEY = lazy_regex(rb'[\s\x80-\xff]*\{\s*"(\w+)"')
_SERIES_BY_PHASE = lazy_regex(r'"([^"\\\n]{1,200})"\s*:\s*\{\s*"\w{1,20}"\s*:\s*\[\s*-?\d')
_PRINTED_HISTORY = lazy_regex(r"\{'[^'\n]+': \[[^\[\]{}'\n]*(?:\](?:\}|, '[^'\n]+': \[)|\Z)")
_NUMPY_NUMBER = lazy_regex(r"np\.\w+\(([^()]*)\)")
_KEY_ROOM = 100


def printed_as_json(text: str) -> str:
    """JSON for a file that is one printed dict of lists, as `str(history.history)` gives. Any other text stays."""
    if not _PRINTED_HISTORY.match(text) or "\n" in text.strip():
        return text
    return _NUMPY_NUMBER.sub(r"\1", text).replace("'", '"')


def is_our_document(probe: Probe) -> bool:
    """Whether the version of our layout comes first or, where a tool has sorted the keys, last."""
    start = probe.head[:_KEY_ROOM].replace(b"\0", b"")  # PowerShell's `>` writes UTF-16
    if not (first := _FIRST_KEY.match(start)):
        return False
    version = VERSION_KEY.encode()
    return first[1] == version or (first[1] == b"runs" and version in probe.file.tail(_KEY_ROOM))


def recognise(probe: Probe) -> Match:
    return _judge(probe.head, probe.name, probe.named)


@functools.lru_cache(maxsize=1)
def _judge(head: bytes, name: str, is_named: bool) -> Match:
    text = head_text(head)
    if not text:
        return Match.NO
    if _OURS.match(text):
        return Match.OURS
    text = printed_as_json(text)
    lines = [line.strip() for line in re.split("[\r\n]+", text, maxsplit=_SAMPLE_LINES) if not NO_RECORD.match(line)]
    sample = "\n".join(lines)
    if not _START.match(sample):
        return Match.NO
    if len(lines) > 1 and (len(head) == HEAD_SIZE or len(lines) > _SAMPLE_LINES):
        lines.pop()
    is_lines = sum(map(_is_record, lines[:5])) > 0 and not _is_opening(lines[0])
    if is_lines:
        prose = sum(not line.startswith(("{", "[")) for line in lines)
        if prose > max(len(lines) > 2, len(lines) // 20) or 2 * len(_EVENT.findall(sample)) > len(lines):
            return Match.NO
    elif not name.lower().endswith(_SUFFIXES) and not _is_document(sample, len(head) < HEAD_SIZE):
        return Match.NO
    is_single = not is_lines or len(lines) == 1
    return Match.LIKELY if is_named or _is_history(sample, name, is_single) else Match.NO


def _is_opening(line: str) -> bool:
    return line.endswith(("[", "{")) or (line.startswith(("[{", "[[")) and not _is_record(line))


def _is_record(line: str) -> bool:
    try:
        return isinstance(json.loads(line.rstrip(",")), dict | list)
    except (ValueError, RecursionError):
        return False


def _is_document(text: str, is_whole: bool) -> bool:
    """Whether the text is JSON to its end. A log may start by printing its configuration."""
    rest = re.sub(r"NaN|nan|-?Infinity|inf|null|true|false", "", re.sub(STRING, "", text))
    return re.fullmatch(r"[\s\d\[\]{}:,.eE+-]*" + ("" if is_whole else r'(?:".*|[A-Za-z]*)'), rest) is not None


def _is_history(text: str, name: str, is_single: bool) -> bool:
    """Whether JSON found in a folder holds curves. A single object needs lists or step numbers to count."""
    keys = _KEY.findall(text)
    if not keys:
        return headings.is_metric(name) or re.match(r"\[\s*\[\s*1\d{9}\.\d+,", text) is not None
    numeric = [key for key, _, start in keys if start]
    if not is_single or name.endswith((".jsonl", ".ndjson")):
        return headings.speak_of_training(dict.fromkeys(numeric)) and is_course_of_training(_first_cells(text))
    series = [key for key, bracket, start in keys if bracket and start]
    counters = [key for key in numeric if headings.is_counter(key)]
    metrics = [key for key in numeric if headings.is_metric(key) and headings.key(key) != "lr"]
    if _OTHER_DOCUMENT.search(name) and not HISTORY_WORDS.any_in(name):
        return False
    rows = [key for key, bracket, start in keys if bracket == "[" and (start.isdigit() or start == "-")]
    if any(map(phase_named, rows)) and (HISTORY_WORDS.any_in(name) or headings.is_metric(name) or '"history"' in text):
        return True
    if any(mentions_metric(key) and any(map(headings.is_counter, words_of(key))) for key in rows):
        return True  # `episode_scores`
    recurs = len(set(metrics)) < len(metrics) / 2 or (len(set(counters)) < len(counters) and bool(metrics))
    is_summary = headings.key(name).startswith(("scalars", "metrics")) and bool(counters)
    if is_summary or "log_history" in series or any(key in metrics for key in series):
        return True
    if any(map(headings.is_metric, _SERIES_BY_PHASE.findall(text))):
        return True
    return recurs and is_course_of_training({key: cells for key, cells in _first_cells(text).items() if cells[1:]})


def _first_cells(text: str) -> dict[str, list[str]]:
    """The plain values under each key. The keys of objects, as in `"resnet": {"acc": 0.9}`, make a column too."""
    cells = collections.defaultdict(list)
    for key, value in _MEMBER.findall(text):
        if value != "{":
            cells[key].append(value.strip('"'))
        elif not any(map(str.isdigit, key)):
            cells[""].append(key)
    return cells
