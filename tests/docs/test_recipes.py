"""Every command in docs/recipes.md."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import tbbridge
from tests.docs.readers import (
    SEEDS,
    accumulated,
    assert_close,
    assert_columns_hold_all_runs,
    assert_holds_all_runs,
    assert_shows_train_log,
    in_table,
    in_tensorboard,
    in_visualdl,
    original,
    texts_in,
)
from tests.docs.runner import INPUTS, Page
from tests.support import ROOT, SAMPLES, cli, files_in

recipes = Page("docs/recipes.md")


@recipes.check("-o runs.csv")
def _(done):
    assert_holds_all_runs(pd.read_csv("runs.csv"))
    assert "Verified" in done.stderr


@recipes.check("-o curves")
def _(done):
    assert_columns_hold_all_runs("curves")


@recipes.check("-o board")
def _(done):
    assert_shows_train_log("board")


@recipes.check("explain train.log")
def _(done):
    assert "val/accuracy" in done.stdout and "batch_size" in done.stdout


@recipes.check("-o vdl-board")
def _(done):
    assert in_tensorboard("vdl-board") == in_visualdl("vdl") != {}


@recipes.check("diff vdl")
def _(done):
    assert "same" in (done.stdout + done.stderr).lower()


@recipes.check("--at 500")
def _(done):
    rows = [line for line in done.stdout.splitlines() if "val/accuracy" in line]
    for run, row in zip(SEEDS, rows, strict=True):
        scores = dict(original(f"runs/{run}", "val/accuracy"))
        best = max(scores, key=scores.get)
        assert f"{scores[best]:.5g} @ {best:.0f}" in row and f"{scores[500]:.5g}" in row


@recipes.check("-o adam.csv")
def _(done):
    steps, scores = np.array([original(f"runs/{run}", "val/accuracy") for run in SEEDS[:3]]).transpose(2, 0, 1)
    table = pd.read_csv("adam.csv")[["step", "acc/mean", "acc/std"]]
    assert_close(table.T, [steps[0], scores.mean(axis=0), scores.std(axis=0, ddof=1)])


@recipes.check("-o accuracy.pdf")
def _(done):
    assert re.search(rb"/MediaBox \[ 0 0 237\.6 ", Path("accuracy.pdf").read_bytes())
    assert "2 runs, 1 panel, 80 points" in done.stderr


@recipes.check("-o by-samples.svg")
def _(done):
    assert {"samples", "train/loss", "100k", *SEEDS} <= texts_in("by-samples.svg")


@recipes.check("-o by-time.svg")
def _(done):
    assert {"elapsed minutes", "40", *SEEDS} <= texts_in("by-time.svg")


@recipes.check("-o sgd.csv")
def _(done):
    samples, losses = (
        np.concatenate([original(f"runs/{run}", tag) for run in SEEDS[3:]]) for tag in ("samples", "train/loss")
    )
    assert_close(in_table("sgd.csv").T, [samples[:, 1], losses[:, 1]])


def stitched():
    points = original("resumed", "loss")
    return np.concatenate((points[:100], points[150:]))


@recipes.check("-o stitched.csv")
def _(done):
    assert_close(in_table("stitched.csv"), stitched())
    assert stitched()[:, 0].tolist() == list(range(200))


@recipes.check("-o joined.csv")
def _(done):
    first, second = (original(f"restarted/bert/version_{number}", "loss") for number in (0, 1))
    assert_close(in_table("joined.csv"), np.concatenate((first[:20], second)))
    assert set(pd.read_csv("joined.csv")["run"]) == {"bert"}


@recipes.check("repair resumed")
def _(done):
    assert_close(in_tensorboard("resumed")["loss"], stitched())


@recipes.check("-o light.csv")
def _(done):
    steps, losses = original("runs/adam/seed0", "train/loss").T
    smoothed = pd.Series(losses, steps).ewm(alpha=0.1).mean()
    kept, values = in_table("light.csv").T
    assert 30 < len(kept) <= 40 and {steps[0], steps[-1], smoothed.idxmin()} <= set(kept)
    assert_close(values, smoothed[kept])


@recipes.check("-o binned.csv")
def _(done):
    steps, losses = original("runs/adam/seed0", "train/loss").T
    assert_close(in_table("binned.csv"), pd.Series(losses).groupby(steps // 100 * 100).mean().reset_index())


@recipes.check("extract gan")
def _(done):
    saved = sorted(path.read_bytes() for path in Path("gan-media").rglob("*.png"))
    assert len(saved) == 4
    assert saved == sorted(image.encoded_image_string for image in accumulated("gan").Images("fakes"))
    assert any("weights" in name for name in files_in("gan-media"))


@recipes.check("drop gan")
def _(done):
    tags = accumulated("gan").Tags()
    assert tags["images"] == tags["histograms"] == [] and in_tensorboard("gan") == in_tensorboard(INPUTS / "gan")


@recipes.check("--forget")
def _(done):
    now, before = (sum(map(len, files_in(folder).values())) for folder in ("gan", INPUTS / "gan"))
    assert now < before / 5


@recipes.check("'lm loss' train/loss")
def _(done):
    expected = in_tensorboard(INPUTS / "megatron")
    expected["train/loss"] = expected.pop("lm loss")
    assert in_tensorboard("megatron") == expected


@recipes.check("rescale megatron")
def _(done):
    for tag, factor in (("iteration-time/samples per second", 1000), ("iteration-time/iteration-time", 1)):
        assert_close(in_tensorboard("megatron")[tag], original("megatron", tag) * [1, factor])


@recipes.check("'lm loss' oops")
def _(done):
    assert "oops" in in_tensorboard("megatron")


@recipes.check("undo megatron")
def _(done):
    assert files_in("megatron") == files_in(INPUTS / "megatron")


@recipes.check("table.groupby")
def _(done):
    best = dict(re.findall(r"(\w+/seed\d) +(\S+)", done.stdout))
    assert_close(
        [float(best[run]) for run in SEEDS], [original(f"runs/{r}", "val/accuracy")[:, 1].max() for r in SEEDS]
    )


ESTIMATOR_FILES = {
    "train-loss": (".", "loss"),
    "train-acc": (".", "train_accuracy_1"),
    "eval-loss": ("eval", "loss"),
    "eval-acc": ("eval", "accuracy"),
}


def assert_estimator_is_migrated(source, folder, origin):
    assert sorted(path.name for path in Path(folder).iterdir()) == sorted(f"{name}.txt" for name in ESTIMATOR_FILES)
    for name, (run, tag) in ESTIMATOR_FILES.items():
        expected = [(p.wall_time - origin, p.value) for p in accumulated(source / run).Scalars(tag) if p.step > 0]
        with open(f"{folder}/{name}.txt") as file:
            assert_close(np.array(list(csv.reader(file, delimiter=" ")), float), expected)


@recipes.check("convert estimator")
def _(done):
    assert_estimator_is_migrated(Path("estimator"), "data/gpu-7.cluster.example.org/2023-11-14_22-13-20", 1_700_000_000)


def documented(text):
    """The arguments of the recipe that holds `text`."""
    (command,) = (command.text for block in recipes.blocks for command in block if text in command.text)
    return shlex.split(command)[1:]


def test_the_estimator_recipe_on_the_files_of_a_real_estimator():
    shutil.copytree(SAMPLES / "estimator", "estimator")
    shutil.copy(INPUTS / "estimator.toml", ".")
    cli(*documented("convert estimator"))
    folder = "data/node-1.cluster.example.org/2026-12-25_04-07-28"
    assert_estimator_is_migrated(SAMPLES / "estimator", folder, 1_798_171_648)


def test_the_estimator_recipe_on_a_folder_of_jobs():
    for job in ("first", "second"):
        shutil.copytree(INPUTS / "estimator", f"jobs/{job}")
    shutil.copy(INPUTS / "estimator.toml", ".")
    cli("convert", "jobs", "--options", "estimator.toml", "--rename-run", "*", "{host}/{run}")
    for job in ("first", "second"):
        assert_estimator_is_migrated(INPUTS / "estimator", f"data/gpu-7.cluster.example.org/{job}", 1_700_000_000)


def assert_fluid_is_migrated(curves_of):
    for run in ("local", "nccl2", "ps1", "ps4"):
        text = (INPUTS / "fluid" / f"{run}.log").read_text()
        expected = {}
        for line, tags in (
            (r"Pass (\d+), batch \d+, loss (.*), accucacys: \[(.*), (.*)\]", ["loss", "acc1", "acc5"]),
            (r"Pass: (\d+), Test Accuracy: \[(.*), (.*)\]", ["test/acc1", "test/acc5"]),
        ):
            means = pd.DataFrame(re.findall(line, text), columns=["pass", *tags], dtype=float).groupby("pass").mean()
            expected |= {tag: means[tag].reset_index() for tag in tags}
        curves = curves_of(run)
        assert curves.keys() == expected.keys()
        for tag, points in curves.items():
            assert len(points) == 3
            assert_close(points, expected[tag])


@recipes.check("convert --options fluid.toml")
def _(done):
    assert_fluid_is_migrated(lambda run: in_visualdl(f"benchmark/{run}"))


def test_the_fluid_recipe_for_visualdl_1():
    shutil.copytree(INPUTS / "fluid", "fluid")
    shutil.copy(INPUTS / "fluid.toml", ".")
    cli(*documented("convert --options fluid.toml"), "--to", "visualdl1")
    runs = tbbridge.read("benchmark", from_format="visualdl1")
    assert_fluid_is_migrated(lambda run: {tag: np.c_[s.steps, s.values] for tag, s in runs[run].series.items()})


def test_the_fluid_recipe_on_logs_with_no_test_lines():
    for log in shutil.copytree(INPUTS / "fluid", Path("fluid")).iterdir():
        log.write_text(re.sub(".*Test.*", "", log.read_text()))
    shutil.copy(INPUTS / "fluid.toml", ".")
    assert "fluid.toml: tags: no tag matches 'test/Accuracy/*'" in cli(*documented("convert --options fluid")).stderr
    assert in_visualdl("benchmark/ps4").keys() == {"loss", "acc1", "acc5"}


@recipes.check("-o fluid.svg")
def _(done):
    assert {"epoch", "acc1", "test/acc5", "nccl2"} <= texts_in("fluid.svg")


def test_the_page_shows_the_files_of_options_as_they_are():
    shown = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs/recipes.md").read_text(encoding="utf-8"))
    assert shown == [(INPUTS / name).read_text() for name in ("estimator.toml", "fluid.toml")]


test_every_recipe_has_its_check, test_recipe = recipes.tests()
