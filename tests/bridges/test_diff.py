import numpy as np
import pytest

import tbbridge
from tbbridge import Reporter, Run
from tests.bridges.trees import text_log
from tests.support import SAMPLES, cli, curve, run_of


def differences(first, second, **options):
    tbbridge.write(first, "a.parquet", force=True)
    tbbridge.write(second, "b.parquet", force=True)
    return list(map(str, tbbridge.diff("a.parquet", "b.parquet", **options).differences))


@pytest.mark.parametrize(
    "to_format", ["tfevents", "visualdl", "visualdl1", "columns", "csv", "json", "jsonl", "parquet", "hdf5"]
)
def test_a_conversion_equals_its_source_to_the_formats_precision(to_format):
    series = {"top%": curve([0.1, np.nan, -0.0], times=[1.7e9 + 0.1234, 1.7e9 + 0.5, np.nan]), "Loss": curve([1 / 3])}
    tbbridge.write([Run("x/y", series), Run("z", series | {"loss": curve([2])})], "source.parquet")
    output = tbbridge.convert("source.parquet", "copy", to_format=to_format, reporter=Reporter()).output
    for pair in (("source.parquet", output), (output, "source.parquet")):
        result = tbbridge.diff(*pair, reporter=Reporter())
        assert (result.differences, result.runs, result.points) == ([], 2, 9)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (curve([1, 2, 3 + 1e-12]), "at step 2 the value is 3.0 in A, 3.000000000001 in B (1 of 3 points differ)"),
        (curve([1, np.nan, 3]), "at step 1 the value is 2.0 in A, nan in B (1 of 3 points differ)"),
        (curve([1, 2, 3], steps=[0, 5, 6]), "at point 2 the step is 1 in A, 5 in B (2 of 3 points differ)"),
        (curve([1, 2, 3], times=[0, 0, 0]), "at step 0 the time is nan in A, 0.0 in B (3 of 3 points differ)"),
        (curve([1, 2]), "3 points in A, 2 in B; step 2 is the first that one lacks"),
    ],
)
def test_the_first_difference_is_named(changed, message):
    assert differences(run_of("r", x=[1, 2, 3]), Run("r", {"x": changed})) == [f"run 'r', tag 'x': {message}"]


def test_missing_runs_tags_and_settings():
    first = [run_of("a", {"lr": 0.1}, x=[1], y=[1]), run_of("b", x=[1])]
    second = [run_of("c", x=[1]), run_of("a", {"lr": 0.2}, x=[1], z=[1])]
    assert differences(first, second) == [
        "run 'a', tag 'y': only in A",
        "run 'a', tag 'z': only in B",
        "run 'a': hparam 'lr' is 0.1 in A, 0.2 in B",
        "run 'b': only in A",
        "run 'c': only in B",
    ]


def test_options_apply_to_both_sides():
    first, second = run_of("r", x=[1, 2], y=[5]), Run("r", {"z": curve([1, 3], times=[4, 5])})
    assert not differences(first, second, tags="x;z", rename=("x", "z"), steps=":0", ignore_times=True)


def test_exit_status_as_diff():
    text_log("a.log"), text_log("b.log"), text_log("c.log", [0.9, 0.7, 0.5, 0.4])
    assert cli("diff", "a.log", "b.log").stdout == ""
    assert "0.6 in A, 0.5 in B" in cli("diff", "a.log", "c.log", status=1).stdout
    assert "no such file" in cli("diff", "a.log", "absent", status=2).stderr
    assert "no curves" in cli("diff", *[SAMPLES / "vdl1_unfinished_record"] * 2, status=2).stderr


def test_runs_that_a_format_had_to_number_are_paired():
    tbbridge.write([run_of("r", x=[1]), run_of("R", x=[2])], "a.csv")
    tbbridge.convert("a.csv", "copy", to_format="visualdl1", reporter=Reporter())
    assert tbbridge.diff("a.csv", "copy").same
