"""Runs that every format can hold exactly, and comparisons of them."""

import numpy as np

import tbbridge
from tbbridge.model import Run, Series

FILE_FORMATS = {"csv": ".csv", "tsv": ".tsv", "json": ".json", "jsonl": ".jsonl", "parquet": ".parquet", "hdf5": ".h5"}
FOLDER_FORMATS = ["tfevents", "visualdl", "visualdl1", "columns"]
OUTPUTS = {name: f"out{suffix}" for name, suffix in FILE_FORMATS.items()} | dict.fromkeys(FOLDER_FORMATS, "out")


def made_run(name, points=20, seed=0):
    steps = np.arange(points)
    values = np.random.default_rng(seed).integers(0, 4096, (points, 2)).T / 64  # more points go on from fewer
    times = 1_700_000_000.0 + steps
    return Run(name, {"train/loss": Series(steps, times, values[0]), "acc": Series(steps, times, values[1])})


def made_runs(names=("a", "b"), points=20):
    return {name: made_run(name, points, seed) for seed, name in enumerate(names)}


def curves(runs):
    return {name: dict(run.series) for name, run in runs.items()}


def read_curves(source, **options):
    return curves(tbbridge.read(source, **options))
