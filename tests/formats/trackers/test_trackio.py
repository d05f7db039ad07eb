import contextlib
import json
import math
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import tbbridge
from tbbridge.errors import SourceError
from tbbridge.storage.files import file_at
from tbbridge.storage.sqlite import open_database
from tests.formats.trackers.offline import LOSSES, SETTINGS, STORES, points, read, said
from tests.support import files_in

INSERT = "INSERT INTO metrics (run_id, run_name, step, timestamp, metrics, log_id) VALUES (?, ?, ?, ?, ?, ?)"
NOON = "2024-01-01T12:00:00+00:00"


def copy_with(*rows):
    shutil.copytree(STORES / "trackio", "store")
    with contextlib.closing(sqlite3.connect("store/demo.db")) as connection, connection:
        connection.executemany(INSERT, rows)


@pytest.mark.parametrize(
    ("source", "prefix"), [("trackio", "demo/"), ("trackio/demo.db", ""), ("trackio-inbox", "demo/")]
)
def test_runs_are_as_they_were_logged(source, prefix):
    runs, notices = read(STORES / source)
    assert list(runs) == [f"{prefix}adam", f"{prefix}killed"]
    adam, killed = runs.values()
    assert points(killed) == {"train/loss": LOSSES}
    assert points(adam) == points(killed) | {"précision/验证": "41:0.5", "time": "41:3", "nested.f1": "41:0.25"}
    assert adam.hparams == killed.hparams == SETTINGS
    assert 1.7e9 < adam.series["time"].wall_times[0] < killed.series["train/loss"].wall_times[0] < 1.9e9
    assert {each.tag: each.kind for each in adam.contents if each.kind != "scalar"} == {
        "note": "text",
        "sample": "image",
        "weights": "histogram",
    }
    assert said(notices) == ["passed over 1 system record, 1 alert"]


def test_the_oldest_of_two_runs_keeps_their_name():
    copy_with(("0123456789", "adam", 1, NOON, '{"loss": 1}', None))
    runs, notices = read("store/demo.db")
    assert list(runs) == ["adam", "killed", "adam-01234567"]
    assert runs["adam-01234567"].series["loss"].wall_times.tolist() == [1704110400]
    assert "several runs are called 'adam'" in said(notices)[0]


def test_a_damaged_row_costs_only_itself():
    copy_with(*(("id", "new", step, NOON, text, None) for step, text in enumerate(['{"a": 1}', '{"a', '{"a": 3}'])))
    runs, notices = read("store/demo.db")
    assert points(runs["new"]) == {"a": "0:1 2:3"}
    assert "cannot read 1 row of the run 'new'" in said(notices)


@pytest.mark.parametrize(("source", "name"), [("store", "demo/new"), ("store/demo.db", "new")])
def test_the_inbox_continues_the_database_and_repeats_nothing(source, name):
    copy_with(("id", "new", 0, NOON, '{"a": 0}', "call-0"))
    start = {"v": 1, "kind": "metric", "project": "de mo", "run": "new", "run_id": "id", "config": None}
    lines = [start | {"metrics": {"a": n}, "step": n, "timestamp": NOON, "log_id": f"call-{n}"} for n in (0, 1)]
    Path("store/inbox/process").mkdir(parents=True)
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    Path("store/inbox/process/00000000.jsonl").write_text(text)
    runs, _ = read(source)
    assert len(runs) == 3
    assert points(runs[name]) == {"a": "0:0 1:1"}


# The first schema, in a process that keeps the database open so that everything stays in the write-ahead log.
WRITER = """
import sqlite3
connection = sqlite3.connect("store/live.db", isolation_level=None)
connection.execute("PRAGMA journal_mode = WAL")
connection.execute('''CREATE TABLE metrics (id INTEGER PRIMARY KEY, timestamp TEXT NOT NULL,
    run_name TEXT NOT NULL, step INTEGER NOT NULL, metrics TEXT NOT NULL)''')
connection.execute('''INSERT INTO metrics VALUES (1, '2024-01-01T12:00:00', 'a', 7, '{"loss": NaN}')''')
print(flush=True)
input()
"""


@pytest.mark.parametrize("state", ["live", "killed", "copied without its index"])
def test_a_write_ahead_log_is_read_and_left_as_it_is(state):
    Path("store").mkdir()
    with subprocess.Popen([sys.executable, "-c", WRITER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        if state != "live":
            writer.kill()
            writer.wait()
        if state == "copied without its index":
            Path("store/live.db-shm").unlink()
        before = files_in("store")
        runs, notices = read("store")
        assert files_in("store") == before
        writer.kill()
    assert math.isnan(runs["live/a"].series["loss"].values[0])
    assert not notices


def test_a_write_during_the_reading_is_not_seen():
    copy_with(*(("id", "new", step, NOON, json.dumps({"a": 1, "note": "x" * 1000}), None) for step in range(50)))
    with open_database(file_at("store/demo.db"), tbbridge.Reporter()) as reader:
        with contextlib.closing(sqlite3.connect("store/demo.db")) as writer:
            writer.executescript("DELETE FROM metrics; VACUUM")
        assert reader.execute("SELECT COUNT(metrics) FROM metrics WHERE run_name = 'new'").fetchone() == (50,)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_database_at_rest_gets_no_files_beside_it(is_old):
    copy_with()
    os.utime("store/demo.db", (0, 0) if is_old else None)
    before = files_in("store")
    read("store")
    assert files_in("store") == before


def test_a_large_database_is_known_after_its_tables_were_rebuilt():
    with contextlib.closing(sqlite3.connect("big.db")) as connection, connection:
        connection.execute("CREATE TABLE traces AS SELECT zeroblob(2000000)")
        with contextlib.closing(
            sqlite3.connect(f"{(STORES / 'trackio/demo.db').as_uri()}?immutable=1", uri=True)
        ) as old:
            for (sql,) in old.execute(
                "SELECT sql FROM sqlite_master WHERE type = 'table' AND name NOT IN ('traces', 'sqlite_sequence')"
            ):
                connection.execute(sql)
        connection.execute(INSERT, ("id", "a", 1, NOON, '{"loss": 1}', None))
    assert list(read(".")[0]) == ["big/a"]


def test_cut_and_foreign_databases_are_refused():
    Path("cut.db").write_bytes((STORES / "trackio/demo.db").read_bytes()[:20000])
    with pytest.raises(SourceError, match=r"cut\.db: cannot read the database"):
        tbbridge.read("cut.db")
    with contextlib.closing(sqlite3.connect("other.db")) as connection:
        connection.execute("CREATE TABLE metrics (a)")
    with pytest.raises(SourceError, match="is a database, but not Trackio's"):
        tbbridge.read("other.db", from_format="trackio")
