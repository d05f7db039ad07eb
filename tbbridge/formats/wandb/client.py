"""W&B's client, in a process of its own.

The client keeps global state, changes `os.environ` and takes settings from variables and from files in the current and
the home folder. In its own process and folder it sees none of the user's, and a caller's `wandb.run` never sees it.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tbbridge.errors import MissingExtraError, OutputError
from tbbridge.formats.wandb.content import axis_of, id_of, rows_of
from tbbridge.model import Run

_PROGRAM = "tbbridge.formats.wandb.recording"
_CHUNK_BYTES = 1 << 20
_SECONDS_TO_END = 10


class OfflineClient:
    """Starts with the first run, which takes a second or two, and serves all others until `close`."""

    def __init__(self) -> None:
        self._cleanup = contextlib.ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def _start(self) -> subprocess.Popen[bytes]:
        folder = self._cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="tbbridge-", ignore_cleanup_errors=True)
        )
        self._messages = Path(folder, "messages.txt")
        environment = {name: value for name, value in os.environ.items() if "WANDB" not in name.upper()}
        environment |= {f"WANDB_{kind}DIR": folder for kind in ("", "CACHE_", "CONFIG_", "DATA_")}
        environment |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        with self._messages.open("wb") as messages:
            process = subprocess.Popen(
                [sys.executable, "-m", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=messages,
                cwd=folder,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the caller to handle
            )
        self._cleanup.callback(_end, process)
        return process

    def record(self, run: Run) -> Iterator[bytes]:
        """The content of the .wandb file that the client makes of `run`."""
        path = Path(self._have_logged(run))
        try:
            with path.open("rb") as file:
                yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
        finally:
            shutil.rmtree(path.parent, ignore_errors=True)

    def _have_logged(self, run: Run) -> str:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        opening = {"id": id_of(run), "name": run.name, "config": run.hparams, "axis": axis_of(run)}
        with contextlib.suppress(BrokenPipeError):  # the answer says why
            process.stdin.writelines(map(_line, itertools.chain([opening], rows_of(run), [None])))
            process.stdin.flush()
        answer = json.loads(process.stdout.readline() or "{}")
        if "path" in answer:
            return str(answer["path"])
        if "missing" in answer:
            raise MissingExtraError(answer["missing"])
        cause = answer.get("error") or self._last_words(process) or "it was killed"
        raise OutputError(f"W&B's client failed at the run {run.name!r}: {cause}")

    def _last_words(self, process: subprocess.Popen[bytes]) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_END)
        return self._messages.read_text(errors="replace").strip().rpartition("\n")[2]

    def close(self) -> None:
        self._process = None
        self._cleanup.close()


def _end(process: subprocess.Popen[bytes]) -> None:
    """Ask the program to end, so that the client clears its own temporary files. Kill it only if it hangs."""
    assert process.stdin and process.stdout
    with contextlib.suppress(BrokenPipeError), process.stdin:
        process.stdin.write(b"\n")  # closing is not enough if a forked worker has the pipe too
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_END)
    process.kill()
    process.wait()
    process.stdout.close()


def _line(value: object) -> bytes:
    return f"{json.dumps(value)}\n".encode()
