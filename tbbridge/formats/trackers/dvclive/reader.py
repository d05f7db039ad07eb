"""One run, from the files of its folder."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Container

from tbbridge import storage
from tbbridge.formats.conventions.endings import cut_note, is_cut
from tbbridge.formats.conventions.settings import leaves_of, read_settings
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.trackers.dvclive.layout import CURVE_FOLDERS, SETTINGS, SUFFIX, SUMMARY
from tbbridge.formats.trackers.folders import by_path
from tbbridge.formats.trackers.rows import Rows
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import counted

_STEP, _TIME = "step", "timestamp"
_TRUTHS = {"True": 1.0, "False": 0.0}


def read_run(source: Input, context: Context) -> Run:
    files = by_path(source.files, source.location)
    rows = Rows(storage.redact(source.location), context.reporter)
    tags = {_STEP}
    for path, file in files.items():
        if file.name.endswith(SUFFIX):
            inner = next(each for each in CURVE_FOLDERS if path[: len(each)] == each)
            tags.add(tag := "/".join(path[len(inner) :]).removesuffix(SUFFIX))
            _add_curve(file, tag, rows, context.reporter)
        elif path[:2] == ("plots", "images"):
            rows.count("/".join(path[2:-1] or path[2:]), "image", file.size)  # a series of images is a folder
        elif path[0] == "plots" and not file.name.startswith("."):
            rows.pass_over("plot", "/".join(path[2:]))
    if summary := files.get((SUMMARY,)):
        _pass_over_summary(summary, tags, rows, context.reporter)
    settings = files.get((SETTINGS,))
    run = rows.run("", read_settings(settings, context) if settings else {})
    rows.report()
    return run


def _add_curve(file: File, tag: str, rows: Rows, reporter: Reporter) -> None:
    text = file.read(reporter).decode("utf-8-sig", "replace")
    try:
        header, *lines = list(filter(None, csv.reader(io.StringIO(text, newline=""), delimiter="\t"))) or [[_STEP]]
    except csv.Error as error:
        reporter.notify(NoticeKind.DAMAGED, f"its curve is left out: {error}", path=file.label)
        return
    width = len(header) - (header[0] == _TIME)
    if _STEP not in header or width > 2:
        message = "its curve is left out: its columns are not `step` and one value"
        reporter.notify(NoticeKind.DAMAGED, message, path=file.label)
        return
    if lines and not text.endswith("\n"):
        last, earlier = lines[-1], [line[-1] for line in lines[-2::-1]]
        if len(last) < len(header) or is_cut(last[-1], earlier):
            reporter.notify(NoticeKind.CUT_TAIL, cut_note(lines.pop()[-1]), path=file.label)
    # Each call chooses whether to write a time, whatever the header says. A curve named `step` overwrites its steps.
    damaged = 0
    for line in lines:
        try:
            *time, step, value = line if width > 1 else [*line[:-1], "", line[-1]]
            if len(time) > 1:
                raise ValueError
            seconds = float(time[0]) / 1000 if time else None
            rows.add(tag, _step(step) if width > 1 else None, seconds, _value(value))
        except ValueError:
            damaged += 1
    if damaged:
        reporter.notify(NoticeKind.DAMAGED, f"cannot read {counted(damaged, 'row')}", path=file.label)


def _step(text: str) -> int | float:
    return int(text) if text.isdecimal() else float(text)


def _value(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return _TRUTHS.get(text, text)


def _pass_over_summary(file: File, tags: Container[str], rows: Rows, reporter: Reporter) -> None:
    """The summary repeats the last values. Any others in it have no step."""
    try:
        names = ["/".join(path) for path, _ in leaves_of((), json.loads(file.read(reporter) or "{}"))]
    except (ValueError, RecursionError):
        rows.pass_over("broken summary", file.name)
        return
    for name in names:
        if name not in tags:
            rows.pass_over("summary value", name)
