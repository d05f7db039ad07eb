"""ClearML's offline tasks: the folder `offline-<id>`, and a zip of it once the task is closed."""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tbbridge.errors import MALFORMED
from tbbridge.formats.trackers.folders import Path
from tbbridge.formats.trackers.sessions import OfflineSession, SessionFormat, SessionStart
from tbbridge.lazy import lazy_regex
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter

if TYPE_CHECKING:
    from tbbridge.formats.trackers.rows import Rows

_TASK, _METRICS, _CONSOLE = "task.json", "metrics.jsonl", "log.jsonl"
_EVENT = lazy_regex(rb'"task": ?"offline-(\w+)"')
_MEMBERS = {_TASK: lazy_regex(rb'"offline_folder"|"id": ?"offline-'), _METRICS: _EVENT, _CONSOLE: _EVENT}
_TIME = lazy_regex(rb'"timestamp": ?(\d{1,18})')
_FIRST_EVENT_SIZE = 1 << 12
_SINGLE_VALUE_STEP = -(2**31)
_UNNAMED_SECTIONS = ("General", "Args")
_KINDS = {"training_debug_image": "image", "plot": "plot", "training_stats_vector": "tensor"}
_REPLACED = lazy_regex(r"(?:NaN|inf) value encountered\. Reporting it as '([^']*)'")


class ClearMl(SessionFormat):
    name = "clearml"
    description = "ClearML's offline tasks"
    zip_name = lazy_regex(r"offline-[0-9a-f]{32}\.zip")
    members = _MEMBERS

    def is_upload(self, path: Path) -> bool:
        return path[0] == "data"

    def start_of(self, session: OfflineSession) -> SessionStart:
        """A task's file has no time, but its first event has."""
        with session.open(_METRICS, Reporter()) as stream:
            head = stream.read(_FIRST_EVENT_SIZE) if stream else b""
        time, task = _TIME.search(head), _EVENT.search(head)
        name = session.document(_TASK, Reporter()).get("id") or (task and task[1].decode())
        return SessionStart(int(time[1]) if time else math.inf, str(name or session.label).removeprefix("offline-"))

    def read_run(self, run_id: str, sessions: Sequence[OfflineSession], rows: Rows, reporter: Reporter) -> Run:
        events = _TaskEvents(rows)
        for session in sessions:
            try:
                events.add_task(session.document(_TASK, reporter))
            except MALFORMED:
                reporter.notify(NoticeKind.DAMAGED, f"cannot read the settings in its {_TASK}", path=session.label)
            for member in (_METRICS, _CONSOLE):
                session.read_lines(member, events.add_line, reporter)
        run = rows.run(events.name or run_id, events.settings, run_id[:8])
        if events.stand_in:
            message = f"ClearML stored NaN or infinite values of {run.name!r} as {events.stand_in}, and not which ones"
            reporter.notify(NoticeKind.CAUTION, message, path=sessions[0].label)
        return run


class _TaskEvents:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._lines_by_tag: dict[str, tuple[str, str]] = {}
        self.name = ""
        self.settings: dict[str, Any] = {}
        #: The number that the console says was stored in place of NaN.
        self.stand_in = ""

    def add_task(self, task: Any) -> None:
        self.name = str(task.get("name") or self.name)
        for section, params in (task.get("hyperparams") or {}).items():
            for key, param in params.items():
                name = param.get("name", key).replace("/", ".")
                is_plain = section in _UNNAMED_SECTIONS and name not in self.settings
                self.settings[name if is_plain else f"{section}.{name}"] = _typed(param.get("value"), param.get("type"))
        unread = {
            "run tag": task.get("tags"),
            "configuration object": task.get("configuration"),
            "artifact": [each["key"] for each in (task.get("execution") or {}).get("artifacts") or ()],
        }
        for noun, names in unread.items():
            for name in names or ():
                self._rows.pass_over(noun, str(name))
        self._rows.pass_over("model", count=len(task.get("offline_output_models") or ()))

    def add_line(self, events: Any) -> None:
        for event in events:
            if event["type"] == "log":
                self._rows.pass_over("console line", count=event["msg"].count("\n") + 1)
                if (replaced := _REPLACED.search(event["msg"])) and replaced[1] not in ("nan", "inf"):
                    self.stand_in = replaced[1]
            else:
                self._add_value(event, self._tag(str(event["metric"]), str(event["variant"])))

    def _add_value(self, event: Any, tag: str) -> None:
        if event.get("model_event"):
            self._rows.pass_over("model value", tag)
        elif event["type"] != "training_stats_scalar":
            self._rows.count(tag, _KINDS.get(event["type"], "other"))
        elif tag.startswith(":monitor:"):
            self._rows.pass_over("system value", tag)
        elif event.get("iter") == _SINGLE_VALUE_STEP:
            self._rows.pass_over("summary value", str(event["variant"]))
        else:
            self._rows.add(tag, event.get("iter"), event["timestamp"] / 1000, event["value"])

    def _tag(self, chart: str, line: str) -> str:
        """`loss/train`, or `lr` for a line that is named as its chart. Two lines never share a tag."""
        tag = chart if line in (chart, "") else f"{chart}/{line}"
        return tag if self._lines_by_tag.setdefault(tag, (chart, line)) == (chart, line) else f"{chart} ({line})"


def _typed(text: Any, kind: Any) -> Any:
    """ClearML stores each setting as text, beside the name of its type."""
    if kind == "bool" and text in ("True", "False"):
        return text == "True"
    with contextlib.suppress(*MALFORMED):
        if kind in ("int", "float") and isinstance(number := json.loads(text), int | float):
            return number
    return text


FORMAT = ClearMl()
