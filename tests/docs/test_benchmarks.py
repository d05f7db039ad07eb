"""Every command in docs/benchmarks.md and docs/table.md, against numbers that are worked out here."""

import re
from datetime import datetime
from pathlib import Path

import numpy as np

from tests.docs.readers import SEEDS, assert_close, in_tensorboard, original, texts_in
from tests.docs.runner import INPUTS, Page
from tests.support import ROOT

benchmarks, tables = Page("docs/benchmarks.md"), Page("docs/table.md")
TEXT = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
RUNS = [path.stem for path in sorted((INPUTS / "bench").iterdir())]
GROUPS = list(dict.fromkeys(run.partition("_bs")[0] for run in RUNS))


def logged(run):
    """The minutes, losses and images a second of a log."""
    lines = (INPUTS / f"bench/{run}.log").read_text().splitlines()
    numbers = np.array([re.findall(r"[\d.]+", line) for line in lines], float)
    seconds = np.array([datetime(*map(int, row[:6])).timestamp() for row in numbers])
    gpus, speed = int(re.search(r"gpu(\d)", run)[1]), numbers[:, 8]
    throughput = {"tf": speed, "paddle": speed * gpus, "torch": 128 * gpus / speed}[run.partition("_")[0]]
    return (seconds - seconds[0]) / 60, numbers[:, 7], throughput


def results(run):
    minutes, loss, throughput = logged(run)
    steady = throughput[4:].mean()
    return [steady, steady / (8 if "gpu8" in run else 1), loss[-3:].mean(), minutes[loss <= 2][0]]


def assert_rounds_to(texts, numbers):
    for text, number in zip(texts, numbers, strict=True):
        assert text == f"{number:.{len(text.partition('.')[2])}f}"


def test_the_page_shows_the_shipped_file():
    assert (INPUTS / "bench.toml").read_text() in TEXT


@benchmarks.check("table bench --run")
def _(done):
    assert f"{logged('tf_gpu8_bs128_seed0')[1][-1]:.4f}" in done.stdout


@benchmarks.check("-o board")
def _(done):
    for run in RUNS:
        curves = {tag: np.array(points)[:, 1] for tag, points in in_tensorboard(f"board/{run}").items()}
        assert curves.keys() == {"loss", "throughput"}
        assert_close([curves["loss"], curves["throughput"]], logged(run)[1:])


@benchmarks.check("--where")
def _(done):
    rows = [line.split() for line in done.stdout.splitlines()[1:]]
    assert [row[0] for row in rows] == sorted((run for run in RUNS if "gpu8" in run), key=results, reverse=True)
    for run, *cells in rows:
        assert_rounds_to(cells, results(run))


@benchmarks.check("-o results.md")
def _(done):
    written = Path("results.md").read_text(encoding="utf-8")
    assert written in TEXT
    for group, line in zip(GROUPS, written.splitlines()[2:], strict=True):
        seeds = np.array([results(run) for run in RUNS if run.startswith(group)])
        expected = np.column_stack([seeds.mean(axis=0), seeds.std(axis=0, ddof=1)]).ravel()
        assert_rounds_to(re.findall(r" ([\d.]+)", line), [*expected, 2])


@benchmarks.check("-o results.svg")
def _(done):
    assert {"loss", "throughput", *GROUPS} <= texts_in("results.svg")


@tables.check("--run 'adam/*'")
def _(done):
    assert [line.split()[2] for line in done.stdout.splitlines()[1:]] == [
        f"{original(f'runs/{run}', 'val/accuracy')[-1, 1]:.4f}" for run in SEEDS[:3]
    ]


@tables.check("--sort -acc")
def _(done):
    best = np.array([100 * original(f"runs/{run}", "val/accuracy")[:, 1].max() for run in SEEDS[:3]])
    assert f"| adam | {best.mean():.2f} ± {best.std(ddof=1):.2f} |" in done.stdout.splitlines()[2]


@tables.check("import tbbridge")
def _(done):
    assert done.stdout.split()[:4] == ["run", "acc/mean", "acc/std", "n"]


test_benchmark_commands_and_checks_pair_up, test_benchmark_commands = benchmarks.tests()
test_table_commands_and_checks_pair_up, test_table_commands = tables.tests()
