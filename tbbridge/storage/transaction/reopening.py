"""Finding the writers that open their file anew for each record, and so are not among a process's open files.

TensorBoard's `EventFileWriter`, which PyTorch uses, and VisualDL's `LogWriter` do that. Each writes from a thread of
its own, which ends when the writer is closed.
"""

from __future__ import annotations

import contextlib
import os
import re
import threading

from tbbridge.storage.transaction.guards import WritingProcess

# File names hold whole seconds, and the start of a process is known only roughly once the clock has been adjusted.
_CLOCK_SLACK_SECONDS = 10


def files_of_own_writers() -> set[str]:
    """The real paths that the unclosed writers of this very process append to."""
    paths = set()
    for thread in threading.enumerate():
        stream = getattr(getattr(thread, "_record_writer", None), "_writer", None)
        if isinstance(path := getattr(stream, "filename", None) or getattr(stream, "_filename", None), str | bytes):
            paths.add(os.path.realpath(os.fsdecode(path)))
    return paths


def running_creator(path: str) -> WritingProcess | None:
    """The other process that `events.out.tfevents.<start>.<host>.<pid>.<n>` names, if its writer may still be open."""
    import socket

    host, name = re.escape(socket.gethostname()), os.path.basename(path)
    found = re.search(rf"tfevents\.(\d{{10}})\.{host}\.(\d{{1,9}})\.\d", name, re.ASCII)
    # TensorFlow's own writer, whose names end in .v2, keeps its file open.
    if not found or name.endswith(".v2") or int(found[2]) == os.getpid():
        return None
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(int(found[2]))
        # A process that is younger than the file only has the creator's number.
        if process.create_time() < int(found[1]) + _CLOCK_SLACK_SECONDS and process.num_threads() > 1:
            return WritingProcess(process.pid, process.name())
    return None
