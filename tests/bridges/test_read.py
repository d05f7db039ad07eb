from xml.etree import ElementTree

import pytest

from tbbridge import Run, Runs
from tests.support import run_of


def cells(runs):
    return [[cell.text for cell in row] for row in ElementTree.fromstring(runs._repr_html_()).iter("tr")]


def test_a_run_is_indexed_by_tag_and_stays_true():
    run = run_of(train_loss=[1], acc=[2])
    assert run["acc"] is run.series["acc"] and list(run) == ["train_loss", "acc"]
    assert "acc" in run and "loss" not in run and Run("empty")
    with pytest.raises(KeyError, match="nearest: 'train_loss'"):
        run["loss"]


def test_a_missing_run_offers_the_nearest():
    runs = Runs([run_of("adam")])
    assert runs.get("adm") is None and "adm" not in runs
    with pytest.raises(KeyError, match="nearest: 'adam'"):
        runs["adm"]


def test_names_stay_text_in_a_notebook():
    runs = Runs([run_of("<script>", {"a": "</td>&"}, **{"<b>": [1, 2]}), Run("empty")])
    assert cells(runs)[1:] == [["<script>", "2", "0:1", "<b>", "a=</td>&"], ["empty", "0", None, None, None]]


def test_a_thousand_runs_stay_short_in_a_notebook():
    series = run_of(**{f"tag{number}": [1] for number in range(20)}).series
    rows = cells(Runs(Run(str(number), series) for number in range(1000)))
    assert len(rows) == 22 and "980 more rows" in rows[11][0]
    assert rows[-1][0] == "999" and rows[-1][3].endswith("tag5 and 14 more")
