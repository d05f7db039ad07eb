"""The record file of a run. Its records are JSON in SwanLab 0.6 and 0.7, and protobuf from 0.8 on."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from tbbridge.errors import MALFORMED, raise_if_out_of_memory
from tbbridge.formats.records.leveldb import SWANLAB, intact_records
from tbbridge.formats.records.schema import build_messages
from tbbridge.formats.trackers.rows import Rows
from tbbridge.formats.trackers.swanlab.values import Value, from_json
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import counted

Record = build_messages(
    "tbbridge.swanlab",
    {
        "Record": [
            "10 start Start oneof kind",
            "11 finish bytes oneof kind",
            "12 column Column oneof kind",
            "13 scalar Scalar oneof kind",
            "14 medium Medium oneof kind",
            "16 console bytes oneof kind",
            "20 save Save oneof kind",
            "21 histogram Medium oneof kind",
        ],
        "Start": [
            "4 name string",
            "5 description string",
            "6 tags string repeated",
            "7 group string",
            "8 job_type string",
            "10 id string",
            "11 may_resume int32",
        ],
        "Column": ["13 x_axis string"],
        "Scalar": ["1 key string", "2 step int64", "4 time Time", "5 value Number"],
        "Time": ["1 seconds int64", "2 nanos int32"],
        "Number": ["1 number double"],
        "Medium": ["1 key string", "2 step int64", "3 type int32"],
        "Save": ["1 name string", "5 is_clients_own int32"],
    },
)["Record"]
_KINDS = dict(enumerate(("image", "audio", "text", "video", "chart", "mesh", "molecule", "html", "histogram"), start=2))


class RecordFile:
    """`values` reads the file, and fills in the attributes as it goes. What has no place in a run goes to `rows`."""

    def __init__(self, file: File, rows: Rows, reporter: Reporter) -> None:
        self._file, self._rows, self._reporter = file, rows, reporter
        self.id = self.name = ""
        self.may_resume = self.is_finished = False
        self._kinds: dict[str, str] = {}

    def values(self) -> Iterator[Value]:
        unreadable = 0
        for data in intact_records(self._file, SWANLAB, self._reporter):
            try:
                if value := self._from_json(json.loads(data)) if data[:1] == b"{" else self._from_protobuf(data):
                    yield value
            except (DecodeError, *MALFORMED) as error:
                raise_if_out_of_memory(error)
                unreadable += 1
        if unreadable:
            message = f"cannot decode {counted(unreadable, 'record')}"
            self._reporter.notify(NoticeKind.DAMAGED, message, path=self._file.label)

    def _from_protobuf(self, data: bytes) -> Value | None:
        record = Record.FromString(data)
        match kind := record.WhichOneof("kind"):
            case "scalar":
                scalar = record.scalar
                time = scalar.time.seconds + scalar.time.nanos / 1e9
                return Value(scalar.key, scalar.step, time, scalar.value.number)
            case "medium" | "histogram":
                medium = getattr(record, kind)
                return Value(medium.key, medium.step, 0, None, _KINDS.get(medium.type, "other"))
            case "start":
                start = record.start
                self._start(start.id, start.name, start.description, start.tags)
                self.may_resume = bool(start.may_resume)
                self._leave("group", start.group)
                self._leave("job type", start.job_type)
            case "finish":
                self.is_finished = True
            case "column" if not record.column.x_axis.startswith("_"):
                self._leave("choice of x axis", record.column.x_axis)
            case "save" if not record.save.is_clients_own:
                self._leave("saved file", record.save.name)
            case "console":
                self._rows.pass_over("console line")
            case None:
                self._rows.pass_over("unknown record")
        return None

    def _from_json(self, record: Any) -> Value | None:
        data = record["data"]
        match record["model_type"]:
            case "Scalar":
                return from_json(str(data["key"]), data["metric"])
            case "Media":
                return from_json(str(data["key"]), data["metric"], self._kinds.get(data["key"], "other"))
            case "Column":
                self._kinds[data["key"]] = data["column_type"].lower()
            case "Experiment":
                self._start(data.get("id") or "", data["name"] or "", data.get("description"), data.get("tags") or ())
            case "Footer":
                self.is_finished = True
            case "Log":
                self._rows.pass_over("console line")
        return None

    def _start(self, id: str, name: str, description: str | None, tags: Any) -> None:
        self.id, self.name = str(id), str(name)
        self._leave("description", description)
        self._leave("run tag", *tags)

    def _leave(self, noun: str, *names: str | None) -> None:
        for name in filter(None, names):
            self._rows.pass_over(noun, str(name))
