"""Where SwanLab puts its files."""

from __future__ import annotations

import re

from tbbridge.formats.trackers.folders import above
from tbbridge.lazy import lazy_regex
from tbbridge.storage import File
from tbbridge.storage.locations import segments

DATABASE, SUFFIX = "runs.swanlab", ".swanlab"
#: What SwanLab puts in a run's folder, besides the record file.
RUN_ENTRIES = ("console", "debug", "files", "logs", "media", "output.log")
METADATA = ("files", "swanlab-metadata.json")
_RUN_NAME = r"run-\d{8}_\d{6}(?:-[^/]*)?"
# W&B names its runs' folders in the same way, but has none of these files.
_TELLING_FILE = lazy_regex(
    rf"/{_RUN_NAME}(/logs/.+/(?:\d+\.log|\d+\.json|_summary\.json)|/console/[\d-]+\.log|/debug/debug\.log)\Z"
    rf"|(/{re.escape('/'.join(METADATA))})\Z"
)


def folder_told_by(file: File) -> str | None:
    """The run's folder, if only SwanLab has files with such a path."""
    if not file.name.endswith((".log", ".json")):
        return None
    found = _TELLING_FILE.search("/".join((*segments(file.location)[:-1], file.name)))
    return above(file.location, (found[1] or found[2]).count("/")) if found else None


def is_run_folder(folder: str) -> bool:
    return bool(re.fullmatch(_RUN_NAME, "".join(segments(folder)[-1:])))
