"""Progress bars and other redrawn lines."""

import io

import numpy as np
import pytest
from tqdm import tqdm

from tests.formats.log.helpers import FOUR, lines, pairs, points, read


@pytest.mark.parametrize("remark", ["Saved checkpoint at epoch {}", "New best result at epoch {}"])
def test_remarks_on_epochs_do_not_cut_a_bar_that_spans_the_training(remark):
    screen, losses = io.StringIO(), [round(1 / epoch, 3) for epoch in range(2, 14)]
    for epoch, loss in enumerate(bar := tqdm(losses, file=screen, mininterval=0), 1):
        bar.set_postfix(loss=loss, prev_loss=losses[epoch - 2] if epoch > 1 else np.nan)
        if epoch % 3 == 0:
            print(remark.format(epoch), file=screen)
    run, _ = read(screen.getvalue())
    assert {tag: pairs(series) for tag, series in run.series.items()} == {"loss": list(enumerate(losses))}


def test_carriage_returns_alone_end_lines():
    content = lines("epoch {i} batch 1 loss 9.{i}\nepoch {i} batch 2 loss {v}")
    assert points(content.replace("\n", "\r")) == points(content)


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


def keras2(epoch, count=30, total=30):
    if count == total:
        return f"30/30 [======] - 1s 3ms/step - loss: {epoch / 8:.4f} - val_loss: {epoch / 8:.4f}"
    if total is None:
        return f"{count:7}/Unknown - 1s 3ms/step - loss: 9.{count:04}"
    return f"{count:2}/30 [==>...] - ETA: 0s - loss: 9.{count:04}"


def keras3(epoch, count=30, total=30):
    drawn = f"\x1b[1m{count:2}/30\x1b[0m \x1b[32m{'━' * 20}\x1b[0m" if total else f"{count:7}/Unknown"
    values = f"{epoch / 8:.4f} - val_loss: {epoch / 8:.4f}" if count == total else f"9.{count:04}"
    return f"{drawn} \x1b[1m1s\x1b[0m 3ms/step - loss: {values}"


def epoch_of(state, epoch, counts=(1, 12, 30), total=30):
    states = [state(epoch, count, 30 if count == 30 else total) for count in counts]
    return f"Epoch {epoch}/9\n" + "".join(each + "\b" * len(each) + "\r" for each in states[:-1]) + states[-1] + "\n"


@pytest.mark.parametrize("state", [keras2, keras3])
def test_keras_does_not_know_the_length_of_its_first_epoch(state):
    content = "".join(epoch_of(state, i, total=None if i == 1 else 30) for i in range(1, 5))
    assert points(content) == {"loss": FOUR, "val_loss": FOUR}


@pytest.mark.parametrize("state", [keras2, keras3])
def test_an_interrupted_epoch_is_left_out_with_a_note(state):
    content = "".join(epoch_of(state, i) for i in range(1, 5)) + epoch_of(state, 5, (1, 12))
    assert points(content) == {"loss": FOUR, "val_loss": FOUR}
    assert "left out 1 unfinished epoch" in read(content)[1][0]
    assert points(content, every_redraw=True)["loss"][-1][1] == 9.0012


def test_bars_that_often_stop_short_are_not_interrupted():
    content = "".join(f"{bar(i, 1, 9.1)}\r{bar(i, 2 + i % 2, i / 8)}\n" for i in range(1, 5))
    assert points(content) == {"loss": FOUR}


@pytest.mark.parametrize(
    "second",
    [
        keras2(2, 12) + keras2(2),
        keras2(2, 12, None) + keras2(2),
        keras2(2) + ": 0s - loss: 9",
        keras2(2) + "0s - loss: 9.0012 - acc",
        keras2(2) + " - ETA: 1s - lo",
        keras2(2) + " loss: 9.01",
        keras2(2).replace("3ms/step ", "") + ".594 - ETA: 7s - loss: 9.0012 - ETA: 5s - los",
        keras2(2, 12) + " - accuracy: 0.0000e+00" + keras2(2),
    ],
)
def test_states_of_keras_that_ran_together_are_parted(second):
    content = "".join(f"Epoch {i}/4\n{second if i == 2 else keras2(i)}\n" for i in range(1, 5))
    assert points(content) == {"loss": FOUR, "val_loss": FOUR}


@pytest.mark.parametrize("start", ["30/30 - ", " - ", ""])
def test_the_seconds_of_keras_without_a_bar_are_no_curve(start):
    assert points(lines("Epoch {i}/4\n" + start + "1{i}s - loss: {v}")) == {"loss": FOUR}
