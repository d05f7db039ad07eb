"""The program that `OfflineClient` starts.

It reads lines of JSON: for each run its opening, its rows and `null`. It answers each run with a line that names the
run's file, or with an error, after which it ends. So an empty line, or the end of the input, ends it at any point.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tbbridge.errors import MissingExtraError, OutputError, import_extra, reason
from tbbridge.formats.records.leveldb import WANDB, intact_records
from tbbridge.formats.wandb.messages import Record
from tbbridge.notices import Reporter
from tbbridge.storage import File

# By default the client goes online, and records the console, the code, the packages, git and the machine. Its monitor
# of the machine also asks a cloud's metadata service.
_SETTINGS = {
    "mode": "offline",
    "project": "uncategorized",
    "host": "",
    "console": "off",
    "silent": True,
    "symlink": False,
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "label_disable": True,
    "sagemaker_disable": True,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_viewer": True,
    "x_save_requirements": False,
}
_PATIENCE_SECONDS = 30
_FIRST_WAIT_SECONDS = 0.002


def _record(opening: Mapping[str, Any], rows: Iterable[dict[str, float]]) -> str:
    """Log one run, and return the path of its file."""
    import_extra("wandb.sdk", "wandb")  # `wandb` alone could be a folder of runs
    wandb = import_extra("wandb", "wandb")
    wandb.setup(wandb.Settings(**_SETTINGS))
    count = 0
    with wandb.init(id=opening["id"], name=opening["name"], config=opening["config"]) as run:
        path = str(run.settings.sync_file)
        run.define_metric(opening["axis"], hidden=True)
        run.define_metric("*", step_metric=opening["axis"])
        for row in rows:
            run.log(row)
            count += 1
    # The client's service closes the file a moment later, and does not tell if it could not write.
    wait = _FIRST_WAIT_SECONDS
    while not _is_whole(path, count):
        if wait > _PATIENCE_SECONDS / 2:
            raise OutputError(f"its file is incomplete; is {tempfile.gettempdir()} full?")
        time.sleep(wait)
        wait *= 2
    return path


def _is_whole(path: str, rows: int) -> bool:
    reporter = Reporter()
    records = intact_records(File(path, os.path.getsize(path), path), WANDB, reporter)
    kinds = Counter(Record.FromString(data).WhichOneof("kind") for data in records)
    return kinds["history"] == rows and "exit" in kinds and not reporter.notices


def _until_null() -> Iterator[Any]:
    """The values on the next lines of the input."""
    return iter(lambda: json.loads(sys.stdin.readline()), None)


def _answers() -> Iterator[dict[str, str]]:
    try:
        for opening in _until_null():
            yield {"path": _record(opening, _until_null())}
    except Exception as error:
        yield {"missing" if isinstance(error, MissingExtraError) else "error": reason(error)}


def main() -> None:
    # Whatever the client and its service print must not mix with the answers.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1) as output:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        output.writelines(f"{json.dumps(answer)}\n" for answer in _answers())


if __name__ == "__main__":
    main()
