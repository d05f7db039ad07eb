"""The files that SwanLab's own dashboard reads: a folder in `logs` for each curve, and the database of their names."""

from __future__ import annotations

import json
import re
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from tbbridge.errors import MALFORMED, SourceError
from tbbridge.formats.trackers.folders import Path
from tbbridge.formats.trackers.lines import read_json_lines
from tbbridge.formats.trackers.swanlab.values import Value, from_json
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.sqlite import open_database

_SLICE = re.compile(r"(\d+)\.(?:log|json)")
_CURVE_TYPES = ("default", "line", "float", "int")


@dataclass
class Names:
    """What the database says of one run. `tags` has the tag and the kind of medium, if any, for each folder."""

    run: str = ""
    tags: dict[str, tuple[str, str]] = field(default_factory=dict)


def names_by_run_folder(database: File, reporter: Reporter) -> dict[str, Names]:
    """A database that cannot be read costs a warning, since the points are elsewhere."""
    try:
        with open_database(database, reporter) as connection:
            connection.row_factory = sqlite3.Row
            runs = {row["id"]: row for row in connection.execute("SELECT id, run_id, name FROM experiment")}
            names = {row["run_id"]: Names(row["name"]) for row in runs.values()}
            for tag in map(dict, connection.execute("SELECT * FROM tag")):
                if run := runs.get(tag["experiment_id"]):
                    kind = "" if tag["type"] in _CURVE_TYPES else tag["type"]
                    names[run["run_id"]].tags[unquote(tag.get("folder") or "") or tag["name"]] = tag["name"], kind
            return names
    except SourceError as error:
        reporter.notify(NoticeKind.DAMAGED, f"{error}; the names in it are left out")
        return {}


def slices_by_folder(files: Mapping[Path, File]) -> dict[str, list[File]]:
    """`1000.log`, `2000.log` and so on, in that order, for each folder in `logs`."""
    slices = (
        (unquote("/".join(path[1:-1])), int(found[1]), file)
        for path, file in files.items()
        if path[0] == "logs" and (found := _SLICE.fullmatch(file.name))
    )
    folders: dict[str, list[File]] = {}
    for folder, _, file in sorted(slices):
        folders.setdefault(folder, []).append(file)
    return folders


def values_in(file: File, tag: str, kind: str, reporter: Reporter) -> list[Value]:
    """A `.log` file has a line for each value. The `.json` file of early versions is one document that lists them."""
    content, values = file.read(reporter), list[Value]()

    def take(entry: Any) -> None:
        values.append(from_json(tag, entry, kind))

    if not file.name.endswith(".json"):
        read_json_lines(content.splitlines(keepends=True), take, file.label, reporter)
    elif content.strip():
        try:
            for entry in json.loads(content)["data"]:
                take(entry)
        except MALFORMED:
            reporter.notify(NoticeKind.DAMAGED, "is not a whole list of points", path=file.label)
    return values
