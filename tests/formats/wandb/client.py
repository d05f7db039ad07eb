"""Running the real W&B client, offline."""

import os
import subprocess
import sys

from tests.support import require_module


def job(script, folder, *arguments):
    require_module("wandb")
    places = {f"WANDB_{name}DIR": str(folder) for name in ("", "CACHE_", "CONFIG_", "DATA_")}
    return subprocess.Popen(
        [sys.executable, script, *arguments],
        cwd=folder,
        env=os.environ | places,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
