"""What documented commands leave behind, read by other programs than ours."""

import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.image
import numpy as np
import pandas as pd
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.docs.runner import INPUTS
from tests.support import ROOT

SEEDS = [f"{optimiser}/seed{seed}" for optimiser in ("adam", "sgd") for seed in range(3)]


def accumulated(folder):
    return EventAccumulator(str(folder), {"scalars": 0}, purge_orphaned_data=False).Reload()


def in_tensorboard(folder):
    """{tag: [(step, value), ...]}"""
    loaded = accumulated(folder)
    return {tag: [(point.step, point.value) for point in loaded.Scalars(tag)] for tag in loaded.Tags()["scalars"]}


def in_visualdl(folder):
    from visualdl import LogReader

    (file,) = Path(folder).glob("vdlrecords.*.log")
    reader = LogReader(file_path=str(file))
    return {
        tag: [(point.id, point.value) for point in reader.get_data("scalar", tag)]
        for tag in reader.get_tags()["scalar"]
    }


def in_table(path):
    return pd.read_csv(path)[["step", "value"]].to_numpy()


def original(run, tag):
    return np.array(in_tensorboard(INPUTS / run)[tag])


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def texts_in(svg):
    return {element.text for element in ElementTree.parse(svg).iter()}


def assert_holds_all_runs(table):
    expected = {(run, tag): points for run in SEEDS for tag, points in in_tensorboard(INPUTS / "runs" / run).items()}
    groups = dict(list(table.groupby(["run", "tag"], observed=True)))
    assert groups.keys() == expected.keys()
    for key, rows in groups.items():
        assert_close(rows[["step", "value"]], expected[key])


def assert_columns_hold_all_runs(folder):
    assert len(list(Path(folder).rglob("*.txt"))) == 3 * len(SEEDS)
    for run in SEEDS:
        for tag, points in in_tensorboard(INPUTS / "runs" / run).items():
            assert_close(np.loadtxt(Path(folder, run, tag.replace("/", "~") + ".txt"), usecols=(0, 2)), points)


def assert_shows_train_log(folder):
    text = (INPUTS / "train.log").read_text()
    (file,) = Path(folder).rglob("*tfevents*")
    curves = in_tensorboard(file.parent)
    assert set(curves) == {"epoch", "loss", "val/accuracy"}
    assert_close(curves["loss"], np.array(re.findall(r"step (\d+) loss (\S+)", text), float))
    assert_close(curves["val/accuracy"], np.array(re.findall(r"step (\d+) .*\n.*accuracy (\S+)", text), float))


def assert_is_the_shipped_picture(path):
    """Fonts render differently from one matplotlib to the next, so only the coarse colours are compared."""

    def coarse(file):
        pixels = matplotlib.image.imread(file)
        return pixels[: len(pixels) // 20 * 20].reshape(-1, 20, pixels.shape[1] // 20, 20, 4).mean(axis=(1, 3))

    np.testing.assert_allclose(coarse(path)[3:-7], coarse(ROOT / "docs" / "plot.png")[3:-7], atol=0.12)
