"""Verdicts that depend on what else the log prints."""

import pytest

from tests.formats.log.helpers import FOUR, lines, points, read

TRAINING = lines("step {i} loss {v}")


@pytest.mark.parametrize(
    "remark",
    [
        "saving model, val_acc: 0.9{i}1",
        "Saving model with val_acc 0.9{i}1",
        "Saving model val_acc 0.9{i}1",
        "step {i}: saved to out/m.pt, val_acc=0.9{i}1",
        "new best, saving model, val_acc: 0.9{i}1",
    ],
)
def test_a_metric_printed_only_on_saving_is_a_curve(remark):
    assert points(lines("step {i} loss {v}\n" + remark)) == {
        "loss": FOUR,
        "val_acc": [(1, 0.911), (2, 0.921), (3, 0.931), (4, 0.941)],
    }


def test_values_after_a_remark_on_saving_join_those_before_it():
    found = points(lines("step {i} loss {v}, saving model, acc 0.9{i}1, lr 0.0{i}"))
    assert list(found) == ["loss", "acc", "lr"]


def test_saves_under_ever_new_names_are_one_curve():
    names = enumerate(["ash", "elm", "fir", "oak"], 1)
    content = "".join(f"step {i} loss 0.{i}7\nsaved as {name}, acc: {i / 8}\n" for i, name in names)
    assert points(content)["acc"] == FOUR


def test_a_log_of_nothing_but_saves_is_read():
    assert points(lines("saving model, step {i}, loss {v}, acc {v}")) == {"loss": FOUR, "acc": FOUR}


@pytest.mark.parametrize("remark", ["saving model, acc: 0.9{i}12", "saved, score 9{i}.1%"])
def test_a_metric_repeated_on_saving_is_no_second_curve(remark):
    assert list(points(lines("step {i} loss {v} val_acc 0.9{i}123\n" + remark))) == ["loss", "val_acc"]


def test_a_metric_word_in_the_preamble_is_a_setting():
    run, _ = read("l2 = 0.00375\n" + TRAINING)
    assert (list(run.series), run.hparams) == (["loss"], {"l2": 0.00375})


@pytest.mark.parametrize(
    "line",
    ["Loaded checkpoint (epoch 7, loss 0.617)", "model restored, val_acc: 0.617", "Loading weights (loss 0.617)"],
)
def test_what_a_checkpoint_had_reached_is_no_curve(line):
    assert points(f"{line}\n{TRAINING}") == {"loss": FOUR}


@pytest.mark.parametrize("line", ["test accuracy: 0.617", "untrained, loss: 0.617"])
def test_a_measurement_before_the_training_is_kept(line):
    assert [(0, 0.617)] in points(f"{line}\n{TRAINING}").values()


def test_a_loaded_checkpoint_adds_no_point_to_the_curve_that_it_resembles():
    assert points("Loaded checkpoint (step 0, loss 0.617)\n" + TRAINING) == {"loss": FOUR}


@pytest.mark.parametrize("line", ["Loading the best model, test acc 0.617", "best model: test acc: 0.617"])
def test_the_test_result_of_the_best_model_is_read_if_it_is_news(line):
    assert list(points(f"{TRAINING}{line}\n")) == ["loss", "test/acc"]
    assert list(points(lines("step {i} loss {v} test acc 0.{i}17") + line + "\n")) == ["loss", "test/acc"]


def test_classes_are_not_the_steps_of_a_curve():
    classes = lines("class_id: {i}, recall: 0.{i}17")
    assert points(TRAINING + classes) == {"loss": FOUR}
    assert list(points(classes)) == ["recall"]


def test_a_result_printed_twice_is_one_curve():
    content = lines("step {i} loss {v}\nval mean IoU: 0.{i}12\nfor the report, mean_iou: 0.{i}1234")
    assert points(content) == {"loss": FOUR, "mean_iou": [(1, 0.11234), (2, 0.21234), (3, 0.31234), (4, 0.41234)]}


def test_equal_results_of_two_phases_are_two_curves():
    content = lines("step {i} loss {v}\nval acc: 0.{i}12\ntest acc: 0.{i}12")
    assert list(points(content)) == ["loss", "val/acc", "test/acc"]


def test_a_reminder_of_the_last_result_is_read_only_if_the_result_is_not():
    reminders = lines("step {i} loss {v}\nlast accuracy: 61.7%", 8)
    assert list(points("val accuracy: 0.6172\n" + reminders)) == ["val/accuracy", "loss"]
    assert list(points(reminders)) == ["loss", "last accuracy"]


def test_the_pace_of_a_side_job_is_no_curve():
    rounds = (
        "".join(f"step {3 * n + i} loss 0.{n}{i}7\n" for i in range(3)) + f"50/50 [======] - 2s - batch_cost: 0.{n}31\n"
        for n in range(4)
    )
    assert list(points("".join(rounds))) == ["loss"]


def test_one_clock_on_two_kinds_of_line_is_one_curve():
    content = "".join(
        f"step {i} loss 0.{i}7 elapsed {i}.25\n" + f"check {i}: val_acc 0.{i}3 elapsed {i}.75\n" * (i % 3 == 0)
        for i in range(1, 13)
    )
    assert [tag for tag in points(content) if "elapsed" in tag] == ["elapsed"]


def test_a_percentage_before_the_epoch_is_not_the_step():
    assert points(lines("{i}0% Epoch {i}00: loss={v}"))["loss"] == [(100 * step, value) for step, value in FOUR]


def test_a_line_on_the_end_of_an_epoch_takes_the_step_it_follows():
    found = points(lines("epoch={i} step={i}00 loss=0.{i}3\nepoch={i} step={i}50 loss=0.{i}1\nepoch_end={i} loss={v}"))
    assert found["per epoch/loss"] == [(100 * step + 50, value) for step, value in FOUR]


def test_a_flat_value_is_a_curve_if_it_is_one_in_another_phase():
    run, _ = read(lines("Epoch {i}\nTrain - Acc: 0.7{i}, Cov: {v}\nVal - Acc: 0.6{i}, Cov: 1.0000"))
    assert run.series["val/Cov"].values.tolist() == [1, 1, 1, 1]
    assert not run.hparams


def test_a_share_and_its_percentage_are_one_curve():
    assert list(points(lines("step {i} recall: 0.98{i}3 (98.{i}3%)"))) == ["recall"]


def test_the_heading_of_each_stage_of_a_training_holds_settings():
    stage = "Phase {}: {} epochs, lr={}, trainable={}\n"
    epochs = "epoch {i} loss {v}"
    run, _ = read(
        stage.format(1, 4, 0.001, 10250) + lines(epochs) + stage.format(2, 8, 0.0001, 69641) + lines(epochs, 8)
    )
    assert list(run.series) == ["loss", "epoch"]
    assert run.hparams["lr"] == 0.0001


def test_a_report_on_two_classes_gives_no_tags_for_them():
    rows = "".join(f"{name:>12}       0.87      0.88      0.86     12500\n" for name in ("no", "yes", "macro avg"))
    assert list(points(TRAINING + "              precision    recall  f1-score   support\n\n" + rows)) == ["loss"]


def test_a_metric_may_open_the_sentence_that_follows_its_value():
    found = points(
        lines("pass {i}: -7.{i}2 per-word bound, {v} perplexity estimate on a held-out set of 300 documents")
    )
    assert list(found) == ["per-word bound", "perplexity"]
    assert found["perplexity"] == FOUR


def test_a_number_in_brackets_keeps_the_name_that_follows_it():
    assert list(points(lines("epoch {i}: loss {v}, 58{i} raw words (35{i} effective words)"))) == [
        "loss",
        "raw words",
        "effective words",
    ]


def test_of_a_change_the_new_value_is_the_point():
    assert points(lines("step {i} loss: 0.9{i} -> {v}")) == {"loss": FOUR}


def test_an_arrow_after_a_count_leads_to_its_value():
    assert points(lines("loss at step {i} -> {v}")) == {"loss": FOUR}


@pytest.mark.parametrize("sequel", ["81.{i}% accuracy", "90{i}/1000 correct", "90{i} samples/s", "1{i}.5s elapsed"])
def test_an_arrow_may_lead_to_another_value(sequel):
    assert points(lines("Epoch {i}: loss {v} -> " + sequel))["loss"] == FOUR


def test_a_rate_that_is_stated_every_few_epochs_is_a_curve():
    batches = lines("batch {i} loss {v}")
    found = points("".join(f"Epoch {epoch}: lr set to {1 / epoch}\n{batches * 2}" for epoch in (2, 4, 8)))
    assert [value for _, value in found["lr"]] == [0.5, 0.25, 0.125]


def test_a_heading_that_mentions_the_best_still_gives_the_epoch():
    batches = lines("batch {i} loss {v}")
    run, _ = read("".join(f"Epoch {epoch} (best so far 0.9{epoch})\n{batches}" for epoch in (5, 10, 15)))
    assert run.series["epoch"].values.tolist() == [5] * 4 + [10] * 4 + [15] * 4


def test_a_short_job_before_the_training_keeps_its_curve():
    assert points(lines("Iteration {i}, inertia {v}") + lines("epoch {i} loss {v}", 9))["inertia"] == FOUR
