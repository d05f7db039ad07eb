"""Every command in the README and in docs/plot.md."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from tests.docs.readers import (
    SEEDS,
    assert_close,
    assert_columns_hold_all_runs,
    assert_holds_all_runs,
    assert_is_the_shipped_picture,
    assert_shows_train_log,
    in_tensorboard,
    original,
)
from tests.docs.runner import INPUTS, Page
from tests.support import ROOT, files_in

readme = Page("README.md")


@readme.check("table runs/")
def _(done):
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["run", "adam", "sgd"] and "±" in done.stdout


@readme.check("convert train.log")
def _(done):
    assert_shows_train_log("train-tfevents")


@readme.check("--to columns")
def _(done):
    assert_columns_hold_all_runs("runs-columns")


@readme.check("-o runs.parquet")
def _(done):
    assert_holds_all_runs(pd.read_parquet("runs.parquet"))
    assert "Verified" in done.stderr


@readme.check("ls nohup.out")
def _(done):
    shown = f"$ cat nohup.out\n{Path('nohup.out').read_text()}$ tbbridge ls nohup.out\n{done.stdout}```"
    assert shown in (ROOT / "README.md").read_text(encoding="utf-8")


@readme.check("ls runs/")
def _(done):
    assert re.findall(r"\w+/seed\d", done.stdout) == ["adam/seed0"]
    for tag, points in in_tensorboard("runs/adam/seed0").items():
        assert re.search(rf"{tag} .* {len(points)} .* {points[-1][1]:.5g} ", done.stdout)


@readme.check("tbbridge rename")
def _(done):
    curves = in_tensorboard("megatron")
    assert "lm loss" not in curves and curves["train/loss"] == in_tensorboard(INPUTS / "megatron")["lm loss"]


@readme.check("tbbridge undo")
def _(done):
    assert files_in("megatron") == files_in(INPUTS / "megatron")


@readme.check("tbbridge plot")
def _(done):
    assert_is_the_shipped_picture("plot.png")


@readme.check("tbbridge.read(")
def _(done):
    values = done.stdout[1 : done.stdout.index("]")].split()
    assert_close(np.array(values, float), original("runs/adam/seed0", "train/loss")[:, 1])
    assert "[600 rows x 5 columns]" in done.stdout


@readme.check("--follow", prepare=lambda: Path("train.py").write_text("print(open('train.log').read(), end='')"))
def _(done):
    (folder,) = Path().glob("*-tfevents")
    assert_shows_train_log(folder)
    assert done.stdout == Path("train.log").read_text()


test_every_readme_command_has_its_check, test_readme_command = readme.tests()

plotting = Page("docs/plot.md")


@plotting.check("-o plot.png")
def _(done):
    assert_is_the_shipped_picture("plot.png")


@plotting.check("tbbridge.plot(")
def _(done):
    assert done.stdout == f"{SEEDS} ['train/loss'] 600\n" and Path("loss.pdf").read_bytes().startswith(b"%PDF")


test_every_plotting_example_has_its_check, test_plotting_example = plotting.tests()
