"""What both event formats promise about their output."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tbbridge
from tbbridge import NoticeKind, Run, Series, formats
from tbbridge.formats.records import time_order
from tests.formats.records import logs
from tests.support import curve, files_in, run_of

both = pytest.mark.parametrize("name", ["tfevents", "visualdl"])

POINTS = st.lists(
    st.tuples(st.integers(-(2**63), 2**63 - 1), st.floats() | st.floats(0, 2e9), st.floats()), min_size=1, max_size=8
)
# VisualDL gets the others under mapped names.
TAGS = st.text(min_size=1, max_size=200).filter(lambda tag: "%" not in tag and tag not in ("hparam", "meta_data_tag"))
CURVES = st.dictionaries(TAGS, POINTS, min_size=1)


def write(run, name, output="out", **options):
    """The notices about writing `run`."""
    reporter = tbbridge.Reporter()
    tbbridge.write({run.name: run}, output, to_format=name, reporter=reporter, **options)
    return [notice for notice in reporter.notices if notice.is_warning]


def read(folder="out"):
    (run,) = tbbridge.read(folder, strict=True, reporter=tbbridge.Reporter()).values()
    return run


@both
@given(curves=CURVES)
def test_round_trip_to_the_declared_precision(name, curves):
    run = Run("run", {tag: Series(*map(np.array, zip(*rows, strict=True))) for tag, rows in curves.items()})
    write(run, name, force=True)
    assert read().series == {tag: formats.get(name).precision.apply(series) for tag, series in run.series.items()}


@both
def test_many_points_and_tags_give_the_same_bytes_each_time(name):
    steps = np.arange(40)
    series = {f"tag/{n}": curve(steps * n, steps, logs.START + steps, np.float32) for n in range(1500)}
    write(Run("run", series, {"b": 1, "a": "x"}), name)
    write(Run("run", series, {"b": 1, "a": "x"}), name, "again")
    assert files_in("out") == files_in("again")
    assert list(read().series.items()) == list(series.items())


def test_events_are_in_time_order_with_each_tags_own_order_kept():
    series = {"a": curve([1, 2, 3], times=[10, 30, 20]), "b": curve([4, 5, 6], times=[5, 25, 40])}
    write(Run("run", series), "tfevents")
    assert [event.summary.value[0].simple_value for event in list(tbbridge.events("out"))[1:]] == [4, 1, 5, 2, 3, 6]


@both
@pytest.mark.parametrize("seed", range(5))
def test_a_run_sorted_in_stretches_gives_the_same_bytes(name, seed, monkeypatch):
    random, series = np.random.default_rng(seed), {}
    for number, size in enumerate([1, 0, 40, 900, 2000, 2000]):
        times = logs.START + random.integers(-1, 3, size).cumsum() // 20.0
        times[random.random(size) < random.choice([0, 0.1, 1])] = np.nan
        series[f"tag{number}"] = Series(random.integers(-2, 4, size).cumsum(), times, random.random(size))
    write(Run("run", series), name)
    monkeypatch.setattr(time_order, "_STRETCH_POINTS", 640)
    assert len(list(time_order.in_time_order(list(series.values())))) > 5
    write(Run("run", series), name, "again")
    assert files_in("out") == files_in("again")


def test_without_times_events_are_in_step_order_at_time_zero():
    write(run_of(a=[1, 2], b=[3, 4]), "tfevents")
    events = list(tbbridge.events("out/run/events.out.tfevents.0000000000.tbbridge"))
    assert [(event.step, event.wall_time) for event in events[1:]] == [(0, 0), (0, 0), (1, 0), (1, 0)]


@both
def test_narrowing_is_reported_where_it_does_more_than_round(name):
    assert not write(run_of(loss=[0.1, np.nan, np.inf]), name, "plain")
    notices = write(run_of(huge=[1e39], tokens=[16777217]), name)
    assert [notice.kind for notice in notices] == [NoticeKind.PRECISION] * 2


@both
def test_settings_keep_their_values(name):
    settings = {"lr": 1e-3, "batch": 32, "zero": 0, "amp": True, "name": "résnet", "empty": "", "number": "12"}
    assert not write(run_of(hparams=settings, loss=[1]), name, verify=True)
    assert read().hparams == settings


@both
def test_settings_that_are_no_numbers_to_the_viewer_become_text(name):
    notice, *_ = write(run_of(hparams={"seed": 2**64 - 1, "clip": float("inf")}, loss=[1]), name, verify=True)
    assert "'seed', 'clip'" in notice.message
    assert read().hparams == {"seed": "18446744073709551615", "clip": "inf"}


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("tfevents", ["_hparams_/session_start_info", "lone\ud800"]),
        ("visualdl", ["a%", "apct", "hparam", "lone\ud800"]),
    ],
)
def test_forbidden_tags_are_mapped_and_kept_apart(name, tags):
    notices = write(Run("run", {tag: curve([n]) for n, tag in enumerate(tags)}, {"lr": 1}), name)
    assert {notice.kind for notice in notices} == {NoticeKind.RENAMED}
    assert sorted(series.values[0] for series in read().series.values()) == list(range(len(tags)))


def test_early_times_are_not_misread_by_visualdl():
    notice, *_ = write(Run("run", {"loss": curve([1, 2], times=[12.4, 90])}), "visualdl", verify=True)
    assert "whole seconds" in notice.message
    assert read().series["loss"].wall_times.tolist() == [12, 90]


@pytest.mark.parametrize(
    ("name", "file", "record", "refusal"),
    [
        ("tfevents", logs.EVENT_FILE, logs.scalar_event(7), "already holds"),
        ("visualdl", "vdlrecords.model.log", logs.scalar_record(7), "hide"),
    ],
    ids=["tfevents", "visualdl"],
)
def test_only_force_replaces_a_log_and_nothing_else(name, file, record, refusal):
    old = logs.save(f"out/run/{file}", record)
    others = [logs.save(path, b"\0keep") for path in ("out/run/model.ckpt", "out/run/tfevents_vdlrecords.zip")]
    others.append(logs.save(f"out/run/eval/{file}", record))
    with pytest.raises(tbbridge.OutputError, match=refusal):
        write(run_of(loss=[1]), name)
    assert old.read_bytes() == record
    write(run_of(loss=[1]), name, force=True)
    assert not old.exists()
    assert all(map(Path.exists, others))


def test_a_large_run_can_be_read_as_python_exits():
    tbbridge.write(Run("run", {"loss": curve(np.ones(500_000))}), "big", to_format="tfevents")
    program = "import atexit, tbbridge; atexit.register(lambda: print(tbbridge.read('big')['run'].points))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "500000\n", done.stderr
