"""Comet's offline experiments: `<key>.zip`, with `experiment.json` and a line of `messages.json` for each call."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tbbridge import storage
from tbbridge.formats.trackers.folders import Path
from tbbridge.formats.trackers.sessions import OfflineSession, SessionFormat, SessionStart
from tbbridge.lazy import lazy_regex
from tbbridge.model import Run
from tbbridge.notices import Reporter

if TYPE_CHECKING:
    from tbbridge.formats.trackers.rows import Rows

_EXPERIMENT, _MESSAGES = "experiment.json", "messages.json"
_MEMBERS = {_EXPERIMENT: lazy_regex(rb'"offline_id"'), _MESSAGES: lazy_regex(rb'"payload": ?\{.*"local_timestamp"')}
_SYSTEM_METRIC = lazy_regex(r"(?:.*\.)?sys\.(?:compute|cpu|disk|gpu|load|network|ram)\..*|process duration")
_OWN_PARAMS = ("curr_step", "curr_epoch")
_NAME, _IS_NESTED = "Name", "hasNestedParams"
_OWN_OTHERS = (_NAME, _IS_NESTED, "offline_experiment")
_MEDIA_KINDS = {"visualization": "image", "histogram3d": "histogram", "histogram_combined_3d": "histogram"}


class Comet(SessionFormat):
    name = "comet"
    description = "Comet's offline experiments"
    zip_name = lazy_regex(r"[A-Za-z0-9]{32,50}(?:-\w+)?\.zip")
    members = _MEMBERS

    def is_upload(self, path: Path) -> bool:
        return len(path) == 1 and re.fullmatch(r"tmp\w{8}", path[0]) is not None

    def start_of(self, session: OfflineSession) -> SessionStart:
        """The folder of a killed run has no `experiment.json`."""
        experiment = session.document(_EXPERIMENT, Reporter())
        time, key = experiment.get("start_time"), experiment.get("offline_id")
        return SessionStart(time if isinstance(time, int) else math.inf, str(key or storage.base_name(session.label)))

    def read_run(self, run_id: str, sessions: Sequence[OfflineSession], rows: Rows, reporter: Reporter) -> Run:
        messages = _CometMessages(rows)
        for session in sessions:
            tags = session.document(_EXPERIMENT, reporter).get("tags")
            for tag in tags if isinstance(tags, list) else ():
                rows.pass_over("run tag", str(tag))
            session.read_lines(_MESSAGES, messages.add, reporter)
        params = messages.params
        if messages.others.get(_IS_NESTED):
            params = {name.replace("|", "."): value for name, value in params.items()}
        return rows.run(str(messages.others.get(_NAME) or run_id), params, run_id[:8])


class _CometMessages:
    """Goes by a message's keys, since older clients give most messages the one type `ws_msg`."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.params: dict[str, Any] = {}
        self.others: dict[str, Any] = {}

    def add(self, message: Any) -> None:
        kind, payload = message["type"], message["payload"]
        # Comet shows `loss` in the context `train` as `train_loss`.
        prefix = f"{payload['context']}_" if payload.get("context") else ""
        if metric := payload.get("metric"):
            self._add_metric(prefix, metric, payload["local_timestamp"] / 1000)
        elif param := payload.get("param") or payload.get("params"):
            if param["paramName"] not in _OWN_PARAMS:
                self.params[f"{prefix}{param['paramName']}"] = param["paramValue"]
        elif other := payload if kind == "log_other" else payload.get("log_other"):
            self.others[other["key"]] = other.get("value", other.get("val"))
            if other["key"] not in _OWN_OTHERS:
                self._rows.pass_over("other value", str(other["key"]))
        elif kind in ("file_upload", "remote_file"):
            self._add_upload(prefix, str(payload.get("upload_type")), payload.get("additional_params") or {})
        elif kind == "standard_output" or payload.get("stdout"):
            self._rows.pass_over(
                "console line", count=(payload.get("output") or payload.get("stdout") or "").count("\n")
            )
        else:
            self._rows.pass_over("other record", str(kind))

    def _add_metric(self, prefix: str, metric: Any, time: float) -> None:
        name, step, epoch = str(metric["metricName"]), metric.get("step"), metric.get("epoch")
        if _SYSTEM_METRIC.fullmatch(name):
            self._rows.pass_over("system value", name)
            return
        if step is None and epoch is not None:
            step = epoch
            self._rows.remark(prefix + name, "a point with no step gets its epoch")
        elif epoch is not None:
            self._rows.pass_over("epoch number")
        self._rows.add(prefix + name, step, time, metric["metricValue"])

    def _add_upload(self, prefix: str, kind: str, details: Any) -> None:
        name = str(details.get("figName") or details.get("fileName") or "")
        if kind in _MEDIA_KINDS or kind in ("audio", "video"):
            self._rows.count(prefix + name, _MEDIA_KINDS.get(kind, kind))
        else:
            self._rows.pass_over("uploaded file", name)


FORMAT = Comet()
