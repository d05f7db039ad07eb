import datetime
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import tbbridge
from tbbridge import NoCurvesError, NoticeKind, Reporter, Run, Series
from tests.support import curve, require_module

LOSS = curve([0.1, np.nan, 0.3], [10, 20, 30], [1.7e9, np.nan, 1.7e9 + 2], "f4")
RUNS = [Run("a", {"train/loss": LOSS, "lr": curve([0.1], [10])}, {"lr": 0.1}), Run("b", {"lr": curve([0.2], [15])})]


def read(source, **options):
    return tbbridge.read(source, reporter=Reporter(), **options)


def read_table(columns, **options):
    pq.write_table(pa.table(columns), "table.parquet")
    return read("table.parquet", **options)


@pytest.fixture
def ours():
    tbbridge.write(RUNS, "runs.parquet")
    return "runs.parquet"


def test_pandas_sees_a_plain_table(ours):
    frame = pd.read_parquet(ours)
    assert list(frame) == ["run", "tag", "step", "wall_time", "value"]
    assert frame[frame.tag == "lr"][["run", "step", "value"]].values.tolist() == [["a", 10, 0.1], ["b", 15, 0.2]]
    assert pq.read_metadata(ours).metadata[b"tbbridge_format_version"] == b"1"


def test_duckdb_queries_it_and_we_read_what_it_writes(ours):
    require_module("duckdb")
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        query = f"select run, tag, max(step), count(wall_time) from '{ours}' group by all order by all"
        assert database.sql(query).fetchall() == [("a", "lr", 10, 0), ("a", "train/loss", 30, 2), ("b", "lr", 15, 0)]
        database.sql(f"copy (select * from '{ours}' order by step) to 'sorted.parquet'")
    assert {name: run.series for name, run in read("sorted.parquet").items()} == {run.name: run.series for run in RUNS}


def test_a_copy_through_pandas_keeps_every_point(ours):
    pd.read_parquet(ours).astype({"run": "category"}).to_parquet("copy.parquet")
    assert read("copy.parquet")["a"].series == RUNS[0].series


def test_the_rows_decide_when_the_footer_is_stale(ours):
    table = pq.read_table(ours).replace_schema_metadata(pq.read_metadata(ours).metadata)
    table = table.set_column(4, "value", pc.divide(table["value"], 3.0)).sort_by("step")
    pq.write_table(table.filter(pc.field("step") < 30), "changed.parquet", row_group_size=1)
    runs = read("changed.parquet")
    assert runs["a"].series["train/loss"] == Series([10, 20], [1.7e9, np.nan], LOSS.values[:2].astype("f8") / 3)
    assert runs["a"].hparams == {"lr": 0.1} and runs["b"].points == 1
    pq.write_table(table.filter(pc.field("run") == "b").drop_columns(["run", "tag"]), "loss.parquet")
    assert read("loss.parquet")["loss"].points == 1


def test_long_rows_without_a_step_or_a_name_are_reported():
    runs = read_table(
        {"run": ["a", "a", None], "tag": ["x"] * 3, "step": [1, None, 3], "wall_time": [1.0] * 3, "value": [0.5] * 3}
    )
    assert list(runs) == ["a"] and runs["a"].series["x"].steps.tolist() == [1]
    assert runs.notices[0].kind is NoticeKind.DAMAGED and runs.notices[0].message.startswith("2 rows")


def test_a_wide_table_of_every_type():
    start = datetime.datetime(2024, 1, 1, 8, tzinfo=datetime.timezone(datetime.timedelta(hours=8)))
    runs = read_table(
        {
            "global_step": pa.array([5, 10, 15], pa.uint16()),
            "timestamp": [start + datetime.timedelta(seconds=n) for n in range(3)],
            "loss": pa.array([0.1, np.nan, None], pa.float32()),
            "eval": [None, {"acc": decimal.Decimal("0.57")}, {"acc": None}],
            "best": [True, False, True],
            "weights": [[1.0], [2.0], []],
            "nothing": [None] * 3,
        }
    )
    series = runs["table"].series
    assert list(series) == ["loss", "eval/acc", "best"]
    assert series["loss"] == Series([5, 10], [1704067200, 1704067201], np.float32([0.1, np.nan]))
    assert series["eval/acc"] == Series([10], [1704067201], [0.57])
    assert any("'weights'" in notice.message for notice in runs.notices)


def test_a_long_table_under_other_names():
    runs = read_table({"run_name": list("abab"), "metric": ["x"] * 4, "iter": [1, 1, 2, 2], "value": [1, 2, 3, 4]})
    assert runs["b"].series == {"x": curve([2, 4], [1, 2])}


@pytest.mark.parametrize("index", [pd.RangeIndex(10, 40, 10, name="epoch"), pd.Index([10, 20, 45])])
def test_the_index_of_a_data_frame_gives_the_steps(index):
    pd.DataFrame({"loss": [3.5, 2.5, 1.5]}, index).to_parquet("history.parquet")
    assert read("history.parquet")["history"].series == {"loss": curve([3.5, 2.5, 1.5], list(index))}


def test_the_user_can_name_the_step():
    runs = read_table({"step": [1, 2], "tokens": [64, 128], "loss": [0.5, 0.25]}, step="tokens")
    assert runs["table"].series["loss"].steps.tolist() == [64, 128]


@pytest.mark.parametrize(
    "data_set",
    [
        {"width": [1.5, 2.5], "height": [2.5, 0.5]},
        {"text": ["a", "b"], "perplexity": [10.5, 20.5]},
        {"step": [0, 1], "reward": [0.5, 1.5], "observation": [[1.0], [2.0]]},
    ],
)
def test_a_search_passes_over_data_sets(data_set):
    Path("logs").mkdir()
    pq.write_table(pa.table(data_set), "logs/data.parquet")
    pq.write_table(pa.table({"loss": [0.5, 0.25]}), "logs/history.parquet")
    runs = read("logs")
    assert list(runs) == ["history"]
    assert any(notice.kind is NoticeKind.PASSED_OVER and "data.parquet" in str(notice) for notice in runs.notices)
    assert read("logs/data.parquet")["data"].points


@pytest.mark.parametrize("columns", [{"text": ["a", "b"]}, {"loss": pa.array([], pa.float64())}, {"x": [[1]]}])
def test_a_table_without_numbers_says_so(columns):
    with pytest.raises(NoCurvesError, match=r"table\.parquet"):
        read_table(columns)
