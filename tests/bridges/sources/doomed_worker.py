"""Preloaded into a Dask worker, which is then killed when it has done a task but not yet said so."""

import os
import signal

from distributed import WorkerPlugin


class Doom(WorkerPlugin):
    def transition(self, key, start, finish, **details):
        if (start, finish) == ("executing", "memory"):
            os.kill(os.getpid(), signal.SIGKILL)


async def dask_setup(worker):
    await worker.plugin_add(Doom(), name="doom")
