"""Trainings for the real W&B client to record, offline, each in a folder named after its function."""

import contextlib
import math
from pathlib import Path

import tensorboardX
import wandb

SETTINGS = wandb.Settings(x_disable_stats=True, x_disable_meta=True, x_disable_machine_info=True, disable_git=True)


@contextlib.contextmanager
def start(project, **options):
    folder = Path(project).absolute()
    folder.mkdir(exist_ok=True)
    with wandb.init(mode="offline", dir=folder, settings=SETTINGS, **options) as run:
        yield run


def hugging_face():
    with start("hugging_face") as run:
        run.define_metric("train/global_step")
        run.define_metric("*", step_metric="train/global_step", step_sync=True)
        for step in (500, 1000, 1500):
            counters = {"train/global_step": step, "train/epoch": step / 1000}
            run.log({"train/loss": 1 / step, **counters})
            run.log({"eval/loss": 2 / step, **counters})
            run.log({"mine": {"x": step}})


def lightning():
    for steps, resume in (((0, 49), None), ((99, 149), "allow")):
        with start("resumed" if resume else "lightning", id="same", resume=resume) as run:
            run.define_metric("trainer/global_step")
            run.define_metric("*", step_metric="trainer/global_step", step_sync=True)
            run.log({"memory": 1})
            for step in steps:
                run.log({"loss": step / 8, "trainer/global_step": step})
                run.log({"memory": 2})


def definitions():
    with start("definitions") as run:
        run.define_metric("blocked", summary="min")
        run.define_metric("merged", step_metric="b")
        run.define_metric("merged", summary="max")
        run.define_metric("overwritten", step_metric="b")
        run.define_metric("overwritten", summary="max", overwrite=True)
        run.define_metric("rows", step_metric="_step")
        run.define_metric("*", step_metric="a")
        run.define_metric("val/*", step_metric="b")
        tags = ["blocked", "merged", "overwritten", "rows", "bound", "late", "val/x"]
        run.log({"a": 10, "b": 100} | dict.fromkeys(tags, 1))
        run.define_metric("*", step_metric="b")
        run.define_metric("bound", summary="min")
        run.define_metric("late", step_metric="b")
        run.log({"a": 20, "b": 200} | dict.fromkeys([*tags, "new"], 2))


def faulty_axes():
    with start("faulty_axes") as run:
        for tag, axis in {"fraction": "epoch", "typo": "epohc", "timed": "_runtime"}.items():
            run.define_metric(tag, step_metric=axis)
        run.define_metric("gaps", step_metric="seen", step_sync=False)
        for row, seen in enumerate([None, 64, None, math.nan, 256]):
            numbers = dict.fromkeys(["fraction", "typo", "timed", "gaps", "plain"], row)
            run.log(numbers | {"epoch": row / 2} | ({} if seen is None else {"seen": seen}))


def extras():
    with start("extras", name="calm-sea", tags=["baseline"], notes="try 2", group="seeds") as run:
        run.log({"loss": 1, "table": wandb.Table(columns=["a"], data=[[1]])})
        run.summary["best"] = 3
        Path("model.txt").write_text("weights")
        run.save("model.txt")
        print("done")


def synced():
    wandb.tensorboard.patch(root_logdir=str(Path("synced/runs").absolute()))
    with start("synced", config={"lr": 0.5}) as run:
        train, val = (tensorboardX.SummaryWriter(Path("synced/runs", name).absolute()) for name in ("train", "val"))
        for step in (10, 20, 30):
            train.add_scalar("loss", 1 / step, step)
            val.add_scalar("loss", 2 / step, step)
        train.add_scalar("loss", 7, 30)  # the history keeps one value for each step
        train.add_text("sample", "hello", 30)
        val.close()
        train.close()
        run.log({"own": 1})
    wandb.tensorboard.unpatch()


for training in (hugging_face, lightning, definitions, faulty_axes, extras, synced):
    training()
