"""The records of a .wandb file, and the values in them."""

from __future__ import annotations

import json
from typing import Any

from tbbridge.formats.conventions.settings import KeyPath
from tbbridge.formats.records.schema import build_messages

MESSAGES = build_messages(
    "tbbridge.wandb",
    {
        "Record": [
            "2 history History oneof kind",
            "3 summary Summary oneof kind",
            "4 output bytes oneof kind",
            "5 config Config oneof kind",
            "6 files Files oneof kind",
            "7 stats bytes oneof kind",
            "8 artifact Artifact oneof kind",
            "9 tensorboard TensorBoard oneof kind",
            "10 alert Alert oneof kind",
            "12 metric Metric oneof kind",
            "13 raw_output bytes oneof kind",
            "17 run Run oneof kind",
            "18 exit bytes oneof kind",
            "26 environment bytes oneof kind",
            "27 logger_output bytes oneof kind",
        ],
        "History": ["1 item Item repeated", "2 step Step"],
        "Step": ["1 num int64"],
        "Config": ["1 update Item repeated", "2 remove Item repeated"],
        "Summary": ["1 update SummaryItem repeated"],
        "SummaryItem": ["1 key string", "2 nested_key string repeated", "3 latest_from_history bool"],
        "Files": ["1 files SavedFile repeated"],
        "SavedFile": ["1 path string", "3 kind int32"],
        "Artifact": ["5 name string"],
        "Alert": ["1 title string"],
        "TensorBoard": ["1 log_dir string"],
        "Metric": [
            "1 name string",
            "2 glob_name string",
            "4 step_metric string",
            "5 step_metric_index int32",
            "9 control Control",
        ],
        "Control": ["1 overwrite bool"],
        "Run": [
            "4 config Config",
            "6 group string",
            "7 job_type string",
            "8 display_name string",
            "9 notes string",
            "10 tags string repeated",
            "12 sweep string",
            "18 resumed bool",
            "24 may_resume bool",
        ],
        "Item": [
            "1 key string",
            "2 nested_key string repeated",
            "16 value_json string",
            # Only if the client is set to write typed values instead of JSON.
            "4 boolean bool oneof typed",
            "5 integer sint64 oneof typed",
            "6 number double oneof typed",
            "7 text string oneof typed",
            "8 json string oneof typed",
        ],
    },
)
Record = MESSAGES["Record"]


def path_of(item: Any) -> KeyPath:
    return tuple(item.nested_key) or (item.key,)


def value_of(item: Any) -> Any:
    if item.value_json:
        return json.loads(item.value_json)
    field = item.WhichOneof("typed")
    return json.loads(item.json) if field == "json" else field and getattr(item, field)
