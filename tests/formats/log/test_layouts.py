"""Values whose meaning lies in how the lines are laid out, printed by the libraries that lay them out."""

import io

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from tqdm import tqdm

from tbbridge.formats.inputs import Context
from tbbridge.formats.log.reader import LogReader
from tbbridge.notices import Reporter
from tests.formats.log.helpers import FOUR, NAMES, by_rich, lines, pairs, points, read, reports


def assert_all_reported(run):
    assert {tag: pairs(run.series[tag]) for tag in run.series if tag != "epoch"} == {
        name: [(step, n + value) for step, value in FOUR] for n, name in enumerate(NAMES)
    }


@pytest.mark.parametrize("show_path", [True, False])
@pytest.mark.parametrize("width", [*range(70, 100, 3), 200])
def test_messages_that_rich_wraps_are_read_whole(width, show_path):
    run, _ = read(by_rich(reports(), width, show_path=show_path))
    assert_all_reported(run)
    times = run.series["val_loss"].wall_times
    assert (times - times[0]).tolist() == [0, 0, 1, 1]


def test_what_a_rich_console_logs_is_read_whole():
    console = Console(file=io.StringIO(), width=80)
    for report in reports():
        console.log(report)
    assert_all_reported(read(console.file.getvalue())[0])


def test_line_ends_within_a_rich_message_stay():
    text = by_rich([f"step {i}\n{i / 8} loss\n0.9{i} accuracy" for i in range(1, 5)])
    assert points(text)["loss"] == FOUR


def test_a_wrapped_message_waits_for_its_rest_only_until_a_silence():
    reader = LogReader("log", Context(Reporter(), {}))
    for line in by_rich(reports()).encode().splitlines(keepends=True):
        reader.feed(line)
    reader.feed(b"")
    assert_all_reported(reader.snapshot(Reporter()))


@pytest.mark.parametrize("remark", ["Saved checkpoint at epoch {}", "New best result at epoch {}"])
def test_remarks_on_epochs_do_not_cut_a_bar_that_spans_the_training(remark):
    screen, losses = io.StringIO(), [round(1 / epoch, 3) for epoch in range(2, 14)]
    for epoch, loss in enumerate(bar := tqdm(losses, file=screen, mininterval=0), 1):
        bar.set_postfix(loss=loss, prev_loss=losses[epoch - 2] if epoch > 1 else np.nan)
        if epoch % 3 == 0:
            print(remark.format(epoch), file=screen)
    run, _ = read(screen.getvalue())
    assert {tag: pairs(series) for tag, series in run.series.items()} == {"loss": list(enumerate(losses))}


def test_a_row_with_blank_cells_goes_by_where_its_numbers_stand():
    assert points(
        "Starting\n"
        "  Iteration    Train loss    Val loss    Step norm\n"
        "      1           0.91                      1.51\n"
        "      2           0.82         0.72         1.42\n"
        "      3                        0.63         1.33\n"
        "      4           0.64         0.54         1.24\n"
        "      5           0.55         0.45         1.15\n"
    ) == {
        "train/loss": [(1, 0.91), (2, 0.82), (4, 0.64), (5, 0.55)],
        "val/loss": [(2, 0.72), (3, 0.63), (4, 0.54), (5, 0.45)],
        "Step norm": [(1, 1.51), (2, 1.42), (3, 1.33), (4, 1.24), (5, 1.15)],
    }


def test_a_short_row_that_is_not_aligned_is_not_guessed():
    rows = "".join(f"      {i}           {i / 8}        0.7{i}\n" for i in range(1, 5))
    assert points("Starting\n  Iteration      loss         acc\n" + rows + "5 0.3\n")["loss"] == FOUR


def test_the_history_printed_after_the_training_repeats_its_curves():
    history = pd.DataFrame({"epoch": [1, 2, 3, 4], "loss": [2.016091, 1.082565, 0.527518, 0.051200], "lr": 0.003})
    text = "".join(f"Epoch {row.epoch} loss={row.loss:.2f} lr={row.lr}\n" for row in history.itertuples())
    assert points(f"{text}{history}\n") == {
        "loss": [(1, 2.02), (2, 1.08), (3, 0.53), (4, 0.05)],
        "lr": [(epoch, 0.003) for epoch in range(1, 5)],
    }


def test_a_heading_with_a_value_of_its_own_still_gives_its_phase():
    found = points(
        lines(
            "Epoch {i} - time: 1.{i} - Train metrics:\n acc: {v}\nEpoch {i} - time: 0.1 - Test metrics:\n acc: 0.{i}1"
        )
    )
    assert list(found) == ["train/time", "train/acc", "test/time", "test/acc"]
    assert found["train/acc"] == FOUR


def test_values_before_the_announcement_of_a_phase_are_not_of_it():
    found = points(lines("Epoch {i} loss {v} lr 0.0{i} grad_norm 1.{i}3, running validation:\n acc 0.{i}1"))
    assert list(found) == ["loss", "lr", "grad_norm", "validation/acc"]


def test_a_matrix_under_a_table_is_none_of_its_rows():
    rows = "".join(f"    {i}       {i / 8:5}     0.7{i}\n" for i in range(1, 5))
    assert points(f"Starting\nepoch        loss      acc\n{rows}Confusion matrix:\n  950          50\n")["loss"] == FOUR


@pytest.mark.parametrize("width", range(70, 110, 3))
def test_a_message_may_be_wrapped_within_its_padding(width):
    messages = [
        f"Epoch {i}/4 | " + " | ".join(f"{name}: {n + i / 8:10.3f}" for n, name in enumerate(NAMES))
        for i in range(1, 5)
    ]
    assert_all_reported(read(by_rich(messages, width))[0])
