"""What each release wrote stays readable.

`fixtures/written/<release>/` is never changed once that release is out. To add what the current one lacks:

    python -m tests.formats.test_written_fixtures
"""

import math

import numpy as np
import pytest

import tbbridge
from tbbridge import Format, Reporter, Run, Series, formats
from tests.support import FIXTURES

WRITTEN = FIXTURES / "written"
nan, inf = math.nan, math.inf

HPARAMS = {"lr": 0.001, "layers": 12, "optimizer": "adam", "amp": True}
RUNS = [
    Run(
        "seed0",
        {
            "train/loss": Series([0, 10, 10], [1700000000.25, 1700000001.75, 1700000003], np.float32([2.5, nan, -inf])),
            "=损失 %": Series([-1], None, [0.1]),
        },
        HPARAMS,
    ),
    Run("sweep/a.", {"acc": Series([2**31 - 1], [1700000004.0], [0.75])}),
]

# (run, tag, step, wall time, value), spelled out so that no code of ours has a say in what is right.
EXACT = [
    ("seed0", "=损失 %", -1, nan, 0.1),
    ("seed0", "train/loss", 0, 1700000000.25, 2.5),
    ("seed0", "train/loss", 10, 1700000001.75, nan),
    ("seed0", "train/loss", 10, 1700000003.0, -inf),
    ("sweep/a.", "acc", 2147483647, 1700000004.0, 0.75),
]
EXPECTED = {
    "tfevents": [("seed0", "=损失 %", -1, 0.0, 0.10000000149011612), *EXACT[1:]],
    "visualdl": [("seed0", "=损失 pct", -1, 0.0, 0.10000000149011612), *EXACT[1:]],
    "wandb": [("seed0", "=损失 %", -1, 0.0, 0.1), *EXACT[1:]],
    "visualdl1": [
        ("seed0", "=损失 pct", -1, 0.0, 0.10000000149011612),
        ("seed0", "train/loss", 0, 1700000000.0, 2.5),
        ("seed0", "train/loss", 10, 1700000002.0, nan),
        ("seed0", "train/loss", 10, 1700000003.0, -inf),
        ("sweep_a.", "acc", 2147483647, 1700000004.0, 0.75),
    ],
}
WITH_HPARAMS = {"tfevents", "visualdl", "parquet", "hdf5", "json", "wandb"}


def outputs():
    """(file name, format, options) for every file format that can be written, and for its wide layout."""
    for each in formats.each(Reporter()):
        if each.can_write and each.name in formats.BUILT_IN and type(each).serves is Format.serves:
            suffix = each.suffixes[0] if each.suffixes else ""
            yield each.name + suffix, each.name, {}
            if any(option.name == "wide" for option in each.write_options):
                yield f"{each.name}-wide{suffix}", each.name, {"wide": True}


@pytest.mark.parametrize("sample", sorted(f"{path.parent.name}/{path.name}" for path in WRITTEN.glob("*/*")))
def test_reads_what_a_release_wrote(sample):
    path = WRITTEN / sample
    runs = tbbridge.read(path, reporter=Reporter(), strict=True)
    rows = [
        (name, tag, *point)
        for name in sorted(runs)
        for tag, series in sorted(runs[name].series.items())
        for point in zip(series.steps.tolist(), series.wall_times.tolist(), series.values.tolist(), strict=True)
    ]
    assert repr(rows) == repr(EXPECTED.get(path.stem, EXACT))
    assert runs["seed0"].hparams == (HPARAMS if path.stem in WITH_HPARAMS else {})


def test_every_format_and_layout_has_a_fixture_of_this_release():
    assert [name for name, _, _ in outputs() if not (WRITTEN / tbbridge.__version__ / name).exists()] == []


if __name__ == "__main__":
    for name, to_format, options in outputs():
        location = WRITTEN / tbbridge.__version__ / name
        if not location.exists():
            tbbridge.write(RUNS, location, to_format=to_format, reporter=Reporter(), **options)
