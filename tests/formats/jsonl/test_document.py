"""The one JSON document that tbbridge writes."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge import Reporter, Run, Series
from tests.formats.tables.helpers import Read, save
from tests.support import cli, run_of

HPARAMS = {"lr": 1.0, "layers": 1, "amp": True, "clip": math.inf, "text": "Infinity", "seed": 2**80}
ODD = Series([2**63 - 1, -1, 5, 5], [np.nan, np.nan, np.inf, 1e9 + 1e-6], [np.nan, -0.0, -np.inf, 5e-324])
RUNS = [
    Run('a\n"é', {"odd": ODD, "small": Series([1], None, np.float32([0.1])), "empty": Series([], None, [])}, HPARAMS),
    Run("b", {"long": Series(np.arange(40_000), None, np.arange(40_000) / 7)}),
]


def exactly(runs):
    return [
        (
            run.name,
            repr(sorted(run.hparams.items())),
            run.series,
            sorted((t, s.values.tobytes()) for t, s in run.series.items()),
        )
        for run in runs
    ]


def written():
    tbbridge.write(RUNS, "data.json", reporter=Reporter())
    return Path("data.json").read_text(encoding="utf-8")


def test_it_is_strict_json():
    document = json.loads(written(), parse_constant=pytest.fail)
    assert document["tbbridge_format_version"] == 1
    odd = document["runs"][0]["curves"]["odd"]
    assert odd["values"] == ["NaN", 0, "-Infinity", 5e-324]
    assert odd["wall_times"][:3] == [None, None, "Infinity"]


@pytest.mark.parametrize("from_format", [None, "json", "jsonl"])
def test_it_reads_back_exactly(from_format):
    written()
    assert exactly(tbbridge.read("data.json", from_format=from_format, reporter=Reporter()).values()) == exactly(RUNS)


@pytest.mark.parametrize(
    ("style", "encoding"), [({}, "utf-8"), ({"indent": 2, "sort_keys": True}, "utf-8"), ({}, "utf-16")]
)
def test_it_reads_back_once_a_tool_has_saved_it_anew(style, encoding):
    save(json.dumps(json.loads(written()), **style).encode(encoding), "anew.json")
    assert exactly(tbbridge.read("anew.json", reporter=Reporter()).values()) == exactly(RUNS)


def test_a_cut_costs_only_the_run_that_it_falls_in():
    text = written()
    cut = Read(text[:-100], "cut.json")
    assert list(cut.runs) == [RUNS[0].name]
    assert "line 3: the JSON is cut or broken here, after 1 whole run" in cut.warnings
    with pytest.raises(tbbridge.SourceError, match="cut or broken"):
        Read(text[:100], "cut.json")


def test_a_later_layout_is_refused():
    with pytest.raises(tbbridge.SourceError, match="upgrade tbbridge"):
        Read(written().replace('version":1', 'version":2'), "later.json")


def test_a_search_knows_it_as_our_own():
    save("epoch,loss\n1,0.5\n", "history.csv")
    written()
    assert list(tbbridge.read(".")) == ["history"]


def test_standard_output():
    save("epoch,loss\n1,0.5\n", "history.csv")
    (run,) = json.loads(cli("convert", "history.csv", "--to", "json", "-o", "-").stdout)["runs"]
    assert (run["name"], run["curves"]["loss"]["values"]) == ("history", [0.5])


def test_json_lines_may_still_go_to_a_json_file():
    reporter = Reporter()
    tbbridge.write(run_of("r", loss=[1, 2]), "x.json", to_format="jsonl", reporter=reporter)
    assert not reporter.notices
    assert [json.loads(line)["value"] for line in Path("x.json").read_text().splitlines()] == [1, 2]
    assert list(tbbridge.read("x.json")) == ["r"]
