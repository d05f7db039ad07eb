"""A job for the real W&B client to record, offline: `python wandb_job.py [typed|crash]`."""

import math
import os
import sys
import time
from pathlib import Path

import wandb

mode = sys.argv[1] if sys.argv[1:] else ""
typed = {"x_history_value_encoding_typed": True, "x_history_value_encoding_json": False}
run = wandb.init(
    mode="offline",
    name="brisk-river-7",
    config={"lr": 0.001, "optimizer": {"name": "adam", "betas": [0.9, 0.99]}, "amp": True, "epochs": 1},
    settings=wandb.Settings(
        console="off", x_disable_stats=True, x_disable_meta=True, **(typed if mode == "typed" else {})
    ),
)
run.config.update({"epochs": 3}, allow_val_change=True)
if mode == "crash":
    for step in range(3000):
        run.log({"loss": step / 8})
    (file,) = Path(run.dir).parent.glob("*.wandb")
    while file.stat().st_size < 100_000:
        time.sleep(0.05)
    print(flush=True)
    sys.stdin.read()  # until it is killed
    os._exit(1)
for step in range(5):
    run.log({"train/loss": 1 / (step + 1), "val": {"top": {"1": step}}, "_timestamp": 1.7e9 + step}, step=step * 10)
run.log({"odd": math.nan, "done": True, "note": "x" * 40_000, "weights": wandb.Histogram([1, 2, 3])}, step=50)
run.log({"odd": -math.inf}, step=2**40)
run.finish()
