"""Which cells are runs."""

import json

import pandas as pd
import pytest

from tbbridge.errors import NoCurvesError
from tests.formats.ipynb.helpers import code, displayed, printed, read, save
from tests.formats.log.helpers import lines

FIT = "model.fit(x, y)"
HISTORY = pd.DataFrame({"epoch": range(1, 7), "loss": [0.9, 0.71, 0.62, 0.55, 0.41, 0.33]})
STATES = "".join(f"\r{i}/6 [==>...] - ETA: 0s - loss: 0.{9 - i}123" for i in range(1, 7)) + "\n"
FALLING = [0.912, 0.713, 0.624, 0.555, 0.416, 0.337]
LEVEL = [0.512, 0.473, 0.534, 0.455, 0.526, 0.497]


def each(template, values):
    return "".join(template.format(i=i, v=value) + "\n" for i, value in enumerate(values, 1))


@pytest.mark.parametrize(
    ("text", "source", "count"),
    [
        (lines("step {i}00: loss {v}", 2), "go()", 2),
        (lines("Epoch {i}: distance {v}"), "go()", 4),
        (lines("Episode {i}00\tAverage Score: {v}"), "go()", 4),
        ("Epoch 1/1\n30/30 [======] - 1s 3ms/step - loss: 0.2500\n", FIT, 1),
        (lines("[{i}]\tvalidation_0-logloss:{v}"), FIT, 4),
        (lines("loss: {v}", 6), "loss.backward()", 6),
        ("0 0.91\n100 0.52\n200 0.33\n300 0.24\n400 0.15\n500 0.11\n", "optimizer.step()", 6),
        (STATES, FIT, 6),
        (lines("epoch 0, batch {i}00, loss {v}"), "go()", 4),
        (lines("train loss: {v}", 6), "go()", 6),
        (each("train loss: {v}", FALLING[:3]), "train(net)", 3),
        (each("i={i}00 loss={v}", FALLING), "go()", 6),
        (each("{i}:\tlearn: {v}", FALLING), "go()", 6),
        (each("[{i}00]\tvalid_0's binary_logloss: {v}", FALLING[:2]), "go()", 2),
        (each("tensor({v}, grad_fn=<MseLossBackward0>)", FALLING), "loss.backward()", 6),
        (each("Training accuracy: {v}", FALLING[::-1]), "train(net)", 6),
        (each("cost: {v}", FALLING), "gradient_descent(x, y)", 6),
        (each("       Loss\n{i}0  {v}", FALLING), "trainer.train(60)", 6),
        (lines("[stage1 ep{i}/50] loss={v}"), "go()", 4),
        (lines("Episode {i}: reward {v}"), "env.step(action)\nagent.update()", 4),
        (lines("Episode {i}00: reward {v}"), "env.step(action)", 4),
    ],
)
def test_trainings(text, source, count):
    (run,) = read(save(code(printed(text), source=source)))[0].values()
    assert [len(points) for points in run.values()] == [count]


@pytest.mark.parametrize(
    ("text", "source"),
    [
        (lines("Downloading loss-1.{i}.whl ({v} MB)\n   ━━━━━━━━━━ {v}/{v} MB 3.{i} MB/s eta 0:00:00", 6), "!pip"),
        (lines("1/1 [======] - 0s 2{i}ms/step", 9), FIT),
        (STATES, "model.evaluate(train_set)  # after model.fit(x)"),
        (lines("Test batch {i}/9 loss {v}", 9), "test()"),
        (lines("loss: {v}", 6), "train_test_split(x)"),
        (lines("Step {i}: probability {v}", 9), "generate()"),
        (lines("Fold {i}: accuracy {v}", 5), FIT),
        (lines("k={i} accuracy: {v}", 9), FIT),
        (lines("{i} {v}", 9), FIT),
        (each("RMSE: {v}", LEVEL), FIT),
        (each("i={i}00 loss={v}", LEVEL), "go()"),
        (each("degree {i}: train MSE {v}", FALLING), FIT),
        (each("Epoch {i}: lr = {v}", FALLING), "scheduler.step()"),
        (each("[t-SNE] Iteration {i}00: error = {v}", FALLING), "tsne.fit_transform(x)"),
        (each("Epoch {i}/6: 100% 9/9 [00:03<00:00, 3.00it/s]\npeak: {v} GB", LEVEL), "!python benchmark.py"),
        (lines("Episode {i}: reward {v}"), "env.step(env.action_space.sample())"),
        (lines("Episode {i}: reward {v}"), "evaluate(agent)"),
        ("Test accuracy: 0.91\n", FIT),
        ("Loaded the checkpoint of epoch 12, loss 0.25\n", "load()"),
        (
            "       precision  recall  f1-score  support\n\n" + lines("    {i}      {v}   {v}     {v}       5{i}", 6),
            FIT,
        ),
        (f"{HISTORY}\n", FIT),
        (HISTORY.assign(val_loss=HISTORY.loss * 2).to_string(line_width=20) + "\n", "print(history)"),
        (f"{HISTORY[['loss']]}\n", "print(history)"),
        (json.dumps(dict(enumerate([1.93, 1.52, 0.87, 0.61, 0.44])), indent=2), FIT),
        (f"{HISTORY.set_index('epoch')}\n", "print(history)"),
    ],
)
def test_other_output(text, source):
    with pytest.raises(NoCurvesError, match="no cell's output shows a training"):
        read(save(code(printed(text), source=source)))


@pytest.mark.parametrize(
    "output",
    [
        printed("Epoch 9: 100%|██████████| 469/469 [00:10<00:00, 44.5it/s, loss=0.123, v_num=0]\n"),
        printed("\rIteration: 150/150, mean reward: 190.3"),
        displayed({"model_id": "a1"}, "application/vnd.jupyter.widget-view+json"),
    ],
)
def test_the_last_state_of_a_bar_is_no_curve(output):
    with pytest.raises(NoCurvesError, match="in cell 1, only the last state of a progress bar was saved"):
        read(save(code(output, source="trainer.fit(model)")))


def test_the_finished_bars_of_one_epoch_are_a_run():
    bar = "100%|██████████| {0}/{0} [00:11<00:00, 14.74it/s, Epoch=3, {1}]\n".format
    cell = code(printed(bar(90, "Train_Loss=0.25") + bar(30, "Valid_Loss=0.5")), source="train(net)")
    assert read(save(cell))[0] == {"nb/cell1": {"Train_Loss": [(3, 0.25)], "Valid_Loss": [(3, 0.5)]}}
