"""The exporter needs Neptune's service, so these files are written to its schema."""

from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tbbridge.errors import SourceError
from tests.formats.trackers.offline import points, read, said

PROJECT = Path("exports/data/lab")
SCHEMA = pa.schema(
    {
        **dict.fromkeys(["project_id", "run_id", "attribute_path", "attribute_type", "string_value"], pa.string()),
        "step": pa.decimal128(18, 6),
        "timestamp": pa.timestamp("ms", "UTC"),
        "int_value": pa.int64(),
        "float_value": pa.float64(),
        "bool_value": pa.bool_(),
        "string_set_value": pa.list_(pa.string()),
    }
)


def point(tag, step, value):
    row = {"attribute_path": tag, "attribute_type": "float_series", "float_value": value, "timestamp": 1500}
    return row | {"step": None if step is None else Decimal(step)}


def single(path, kind, value):
    return {"attribute_path": path, "attribute_type": kind, f"{kind}_value": value}


def write(*rows, run="DEM-1", part=0, suffix=""):
    PROJECT.mkdir(parents=True, exist_ok=True)
    path = PROJECT / f"{run}_part_{part}.parquet{suffix}"
    pq.write_table(pa.Table.from_pylist([row | {"run_id": run} for row in rows], SCHEMA), path)
    return path


@pytest.mark.parametrize(
    ("source", "name"), [(".", "exports/data/lab/adam"), (PROJECT, "adam"), (PROJECT / "DEM-1_part_3.parquet", "adam")]
)
def test_the_parts_of_a_run_are_joined_in_order(source, name):
    settings = [single("p/lr", "float", 0.1), single("p/n", "int", 2), single("p/on", "bool", True)]
    own = [single("sys/name", "string", "adam"), single("sys/tags", "string_set", ["a"]), point("monitoring/cpu", 0, 9)]
    write(*settings, *own, point("验证/acc", 1, None), {"attribute_path": "notes", "attribute_type": "string_series"})
    for part in range(1, 12):
        write(point("loss", part, part), part=part)
    Path("exports/files/lab").mkdir(parents=True)
    Path("exports/files/lab/upload.csv").write_text("step,loss\n1,0.5\n2,0.25\n")
    runs, notices = read(source)
    assert list(runs) == [name]
    assert points(runs[name]) == {"验证/acc": "1:nan", "loss": " ".join(f"{n}:{n}" for n in range(1, 12))}
    assert runs[name].series["loss"].wall_times[0] == 1.5
    assert runs[name].hparams == {"p/lr": 0.1, "p/n": 2, "p/on": True}
    assert [each.tag for each in runs[name].contents if each.kind == "text"] == ["notes"]
    assert said(notices) == ["passed over 2 system values ('sys/tags', 'monitoring/cpu')"]


def test_fractions_in_any_part_scale_the_whole_curve():
    write(point("loss", 1, 4), point("acc", 100, 1), point("late", "999999999999.000001", 1))
    write(point("loss", "1.25", 3), point("loss", "1.5", 2), point("gaps", 5, 1), point("gaps", None, 2), part=1)
    runs, notices = read(PROJECT)
    assert points(runs["DEM-1"]) == {
        "loss": "100:4 125:3 150:2",
        "acc": "100:1",
        "late": "999999999999000001:1",
        "gaps": "5:1 5:2",
    }
    assert said(notices, warnings_only=True)[0] == (
        "in 1 curve ('loss'), steps have fractions, so they are multiplied by 100"
    )
    assert said(notices)[-1] == "in 1 curve ('gaps'), a point with no step gets that of the point before, or 0"


def test_runs_with_one_name_or_none():
    for run, name in {"DEM-10": "a", "DEM-9": "a", "DEM-11": "Untitled"}.items():
        write(single("sys/name", "string", name), point("loss", 0, 1), run=run)
    assert list(read(PROJECT)[0]) == ["a", "a-DEM-10", "DEM-11"]


@pytest.mark.parametrize(
    ("part", "suffix", "size", "warning"),
    [(2, "", None, "part 1 of this run is missing"), (1, ".tmp", None, "did not finish"), (1, "", 300, "cut short")],
)
def test_a_run_that_is_not_whole_is_read_with_a_warning(part, suffix, size, warning):
    write(point("loss", 0, 1))
    other = write(point("loss", 1, 2), part=part, suffix=suffix)
    other.write_bytes(other.read_bytes()[:size])
    runs, notices = read(PROJECT)
    assert points(runs["DEM-1"]) == {"loss": "0:1" if size else "0:1 1:2"}
    (message,) = said(notices)
    assert warning in message


def test_a_table_with_only_some_of_the_columns_is_refused():
    pq.write_table(pa.table(dict.fromkeys(["attribute_path", "attribute_type", "float_value"], ("1",))), "a.parquet")
    with pytest.raises(SourceError, match="is not from Neptune's exporter, as it has no column 'run_id'"):
        read("a.parquet")
