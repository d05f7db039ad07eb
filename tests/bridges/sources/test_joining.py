"""--join, and the order of --as."""

from pathlib import Path

import pytest

import tbbridge
from tbbridge import NoticeKind, Reporter, Run, Series
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import Request
from tests.support import cli

PART = r"(.*)_part\d+"


def part(name, first_step, time, value, **hparams):
    times = None if time is None else [1.7e9 + time + second for second in range(3)]
    return Run(name, {"loss": Series(range(first_step, first_step + 3), times, [value] * 3)}, hparams)


def attempts():
    """The names of `a` contradict its times."""
    return [part("a_part1", 1, 100, 2), part("a_part2", 0, 0, 1), part("b_part1", 0, 0, 3), part("c", 0, 0, 4)]


def values(runs):
    return {name: run.series["loss"].values.tolist() for name, run in runs.items()}


def said(runs, kind):
    return " ".join(str(notice) for notice in runs.notices if notice.kind is kind)


def read(source, **options):
    return tbbridge.read(source, reporter=Reporter(), **options)


def stored(layout):
    if layout == "memory":
        return attempts()
    if layout == "a table each":
        Path("tables").mkdir()
        for run in attempts():
            rows = zip(*(getattr(run.series["loss"], name) for name in ("steps", "wall_times", "values")), strict=True)
            Path(f"tables/{run.name}.csv").write_text(
                "step,wall_time,loss\n" + "".join(f"{s},{t},{v}\n" for s, t, v in rows)
            )
        return sorted(Path("tables").iterdir())
    return tbbridge.write(attempts(), layout, to_format="csv" if layout == "one.csv" else layout).output


@pytest.mark.parametrize("layout", ["tfevents", "one.csv", "a table each", "memory"])
def test_parts_join_by_time_before_restarts(layout):
    runs = read(stored(layout), join=PART, restarts="stitch")
    assert values(runs) == {"a": [1, 2, 2, 2], "b": [3] * 3, "c": [4] * 3}
    assert said(runs, NoticeKind.ADVICE) == "run 'a': joins 'a_part2', 'a_part1' in order of time"


def test_runs_inside_different_tables_join_with_a_folder():
    tbbridge.write([part("x", 0, 0, 1), part("y", 0, 0, 5)], "day1.csv")
    tbbridge.write([part("x", 3, 10, 2), part("y", 3, 10, 6)], "day2.csv")
    tbbridge.write(part("x", 6, 20, 3), "day3", to_format="tfevents")
    runs = read(["day3", "day2.csv", "day1.csv"], join="[^/]+$")
    assert values(runs) == {"x": [1, 1, 1, 2, 2, 2, 3, 3, 3], "y": [5, 5, 5, 6, 6, 6]}


@pytest.mark.parametrize("layout", ["tfevents", "a table each"])
def test_each_joined_run_is_a_job_of_its_own(layout):
    with Pipeline(Request.build(stored(layout), {"join": PART}, Reporter()), Reporter()) as pipeline:
        jobs = [(job.name, len(job.parts)) for job in pipeline.jobs]
    # Runs inside the table `c` could have names that match.
    assert jobs == ([("a", 2), ("b", 1), ("c", 1)] if layout == "tfevents" else [("a", 4)])


def test_without_times_steps_decide_and_then_names():
    parts = [part("j_part10", 0, None, 2, lr=2), part("j_part9", 0, 50, 1, lr=1), part("j_part1", 5, None, 3, lr=3)]
    runs = read(parts, join=PART)
    assert values(runs) == {"j": [1, 1, 1, 2, 2, 2, 3, 3, 3]} and runs["j"].hparams == {"lr": 3}
    assert "'j_part9', 'j_part10', 'j_part1' in order of first step" in said(runs, NoticeKind.INFERRED)


def test_parts_that_ran_at_once_get_a_warning():
    runs = read([part("j_part1", 0, 1, 1), part("j_part2", 3, 0, 2)], join=PART)
    assert values(runs) == {"j": [1, 1, 1, 2, 2, 2]} and "times overlap" in said(runs, NoticeKind.CAUTION)


def test_a_run_that_does_not_match_joins_those_that_get_its_name():
    tbbridge.write([part("job", 0, 0, 1), part("job_resumed", 3, 9, 2)], "runs", to_format="tfevents")
    assert values(read("runs", join="(.*)_resumed")) == {"job": [1, 1, 1, 2, 2, 2]}


@pytest.mark.parametrize("layout", ["tfevents", "one.csv", "memory"])
def test_a_regex_that_matches_nothing_is_an_error_but_not_for_being_deselected(layout):
    source = stored(layout)
    assert list(read(source, join=PART, runs="c")) == ["c"]
    with pytest.raises(tbbridge.TbbridgeError, match="no run matches 'prat'"):
        read(source, join="prat")


def test_workers_verify_diff_and_update():
    stored("tfevents")
    done = cli(
        "convert", "tfevents", "--join", PART, "--jobs", 2, "--to", "columns", "-o", "out", "--update", "--verify"
    )
    assert "Verified:" in done.stderr and tbbridge.diff("tfevents", "out", join=PART, reporter=Reporter()).same
    tbbridge.write(part("a_part3", 5, 200, 7), "tfevents", to_format="tfevents")
    report = tbbridge.convert("tfevents", "out", to_format="columns", join=PART, update=True, reporter=Reporter())
    assert [run.name for run in report.with_status("written")] == ["a"]
    assert values(read("out"))["a"] == [1, 1, 1, 2, 2, 2, 7, 7, 7]


def test_an_order_of_as_that_contradicts_the_times_is_kept_with_a_warning():
    stored("tfevents")
    wrong = read({"a": ["tfevents/a_part1", "tfevents/a_part2"]})
    assert values(wrong) == {"a": [2, 2, 2, 1, 1, 1]}
    assert "puts tfevents/a_part1 before tfevents/a_part2, which started earlier" in said(wrong, NoticeKind.CAUTION)
    assert not said(read({"a": ["tfevents/a_part2", "tfevents/a_part1"]}), NoticeKind.CAUTION)
