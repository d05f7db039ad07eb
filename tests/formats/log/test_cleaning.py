"""Encodings, terminal codes, redrawn lines, echoes and times."""

import datetime

import numpy as np
import pytest

from tests.formats.log.helpers import FOUR, lines, points, read

PLAIN = lines("step {i} loss {v}")


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        PLAIN.encode("utf-16-be"),
        PLAIN.encode("utf-32"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\r\r\n"),
        PLAIN.rstrip(),
        b"\0" * 5000 + PLAIN.encode(),
        PLAIN.encode().replace(b"step 2", b"\xff\xfestep 2").replace(b"loss 0.5", b"\x80loss 0.5"),
        lines("\x1b[1;32mstep {i}\x1b[0m loss \x1b[31m{v}\x1b[0m\x1b]2;title loss=9.1\x07"),
        lines("step {i} loss 9.9\b\b\b{v}"),
        lines("step\u00a0{i} loss {v}"),
    ],
    ids=range(12),
)
def test_however_it_was_saved_it_reads_the_same(content):
    assert points(content) == {"loss": FOUR}


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("gbk", "损失"), ("cp1251", "Потери"), ("cp1252", "pérdida"), ("cp932", "テストの損失"), ("euc_kr", "손실")],
)
def test_legacy_encodings_are_found_even_after_a_long_ascii_start(encoding, name):
    content = "starting\n" * 10_000 + lines(f"step {{i}} {name}: {{v}}")
    assert points(content.encode(encoding)) == {name: FOUR}


def test_carriage_returns_alone_end_lines():
    content = lines("epoch {i} batch 1 loss 9.{i}\nepoch {i} batch 2 loss {v}")
    assert points(content.replace("\n", "\r")) == points(content)


def test_the_encoding_can_be_given():
    assert points(lines("step {i} 損失: {v}").encode("big5"), encoding="big5") == {"損失": FOUR}


def bar(epoch, count, loss, total=3):
    return f"Epoch {epoch}: {33 * count:3}%|{'█' * count:3}| {count}/{total} [00:01<00:02,  3.10it/s, loss={loss}]"


@pytest.mark.parametrize("between", ["\r", "\n", "\b" * 90])
def test_a_redrawn_bar_counts_once(between):
    content = "".join(between.join([bar(i, 1, 9.1), bar(i, 2, 9.2), bar(i, 3, i / 8)]) + "\n" for i in range(1, 5))
    assert points(content) == {"loss": FOUR}
    assert len(points(content, every_redraw=True)["loss"]) == 12


def test_a_long_bar_ends_each_epoch_in_its_final_state():
    content = "".join(
        "".join("\r" + bar(i, 1, n / 7, 400).replace("| 1/", f"| {n}/") for n in range(400))
        + "\r"
        + bar(i, 1, i / 8, 400).replace("| 1/", "| 400/")
        + "\n"
        for i in range(1, 5)
    )
    assert points(content) == {"loss": FOUR}


def test_a_redrawn_status_line_counts_once():
    assert points(lines("epoch {i} batch 1 loss 9.1\repoch {i} batch 2 loss {v}")) == {"loss": FOUR}


def test_one_bar_over_the_whole_training_gives_a_curve_and_says_so():
    run, notes = read("".join(f"\r {i}%|█| {i}/4 [00:01<00:02, 3.1it/s, loss={i / 8}]" for i in range(1, 5)) + "\n")
    assert run.series["loss"].values.tolist() == [0.125, 0.25, 0.375, 0.5]
    assert "spans the whole training" in notes[0]


def test_a_message_on_a_bar_takes_its_step_from_the_bar():
    content = lines("\r 1%|█| {i}/400 [00:01<00:02, 3.1it/s]{{'loss': {v}, 'epoch': 0.0{i}}}")
    assert points(content) == {"loss": FOUR}


@pytest.mark.parametrize(
    "template",
    [
        "step {i} loss {v}\nstep {i} loss {v}",
        "INFO:tensorflow:step {i} loss {v}\nI0102 03:04:05.678901 1234 hooks.py:12] step {i} loss {v}",
        "[rank0]: step {i} loss {v}\n[rank1]: step {i} loss {v}",
        "0: step {i} loss {v}\n1: step {i} loss {v}",
        "[1,0]<stdout>:step {i} loss {v}\n[1,1]<stdout>:step {i} loss {v}",
        "Step {i} loss {v}Step {i} loss {v}",
    ],
)
def test_an_echo_is_one_point(template):
    assert points(lines(template)) == {"loss": FOUR}


def test_ranks_that_differ_keep_all_their_points():
    assert len(points(lines("[rank0]: step {i} loss {v}\n[rank1]: step {i} loss 7.{i}"))["loss"]) == 8


def test_a_value_that_happens_to_repeat_is_no_echo():
    values = [0.51, 0.42, 0.42, 0.33, 0.33, 0.33, 0.21]
    assert [v for _, v in points("".join(f"loss: {v}\n" for v in values))["loss"]] == values


def utc(*parts):
    return datetime.datetime(*parts, tzinfo=datetime.timezone.utc).timestamp()


@pytest.mark.parametrize(
    ("stamp", "options", "expected"),
    [
        ("2023-04-05 06:07:08,009 - INFO -", {}, utc(2023, 4, 5, 6, 7, 8, 9000)),
        ("2023-04-05T06:07:08.5+08:00", {"timezone": "-03:00"}, utc(2023, 4, 4, 22, 7, 8, 500000)),
        ("[2023/04/05 06:07:08]", {"timezone": "Asia/Shanghai"}, utc(2023, 4, 4, 22, 7, 8)),
        ("2023.04.05 06:07:08", {}, utc(2023, 4, 5, 6, 7, 8)),
        ("20230405_060708", {}, utc(2023, 4, 5, 6, 7, 8)),
        ("05.04.2023 06:07:08", {}, utc(2023, 4, 5, 6, 7, 8)),
        ("25/04/2023 06:07:08 PM", {}, utc(2023, 4, 25, 18, 7, 8)),
        ("04/05/2023 06:07:08", {"date": "2023-05-04"}, utc(2023, 5, 4, 6, 7, 8)),
        ("[Wed Apr  5 06:07:08 2023]", {}, utc(2023, 4, 5, 6, 7, 8)),
        ("I0405 06:07:08.250000 123 solver.cpp:228]", {"date": "2019"}, utc(2019, 4, 5, 6, 7, 8, 250000)),
        ("[06:07:08]", {"date": "2019-02-03"}, utc(2019, 2, 3, 6, 7, 8)),
        ("[1680674828.5]", {"timezone": "+08:00"}, 1680674828.5),
    ],
)
def test_timestamps_become_wall_times(stamp, options, expected):
    run, notes = read(lines(stamp + " step {i} loss {v}"), **options)
    assert list(run.series) == ["loss"]
    assert run.series["loss"].wall_times[0] == pytest.approx(expected, abs=1e-4)
    assert notes == []


@pytest.mark.parametrize(("before", "after"), [("[12/31 23:59:59]", "[01/01 00:00:01]"), ("23:59:59", "00:00:01")])
def test_times_run_on_past_midnight_and_new_year(before, after):
    run, notes = read(f"{before} step 1 loss 0.5\n{after} step 2 loss 0.4\n")
    assert np.diff(run.series["loss"].wall_times).tolist() == [2]
    assert "--date" in notes[0]


def test_a_line_without_a_time_has_none():
    assert np.isnan(read(PLAIN)[0].series["loss"].wall_times).all()
