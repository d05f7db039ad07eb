"""Which tables and saved values of a project are trainings."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tests.formats.tables.helpers import Read

STEPS = np.arange(1, 31)
LEVEL = np.random.default_rng(0).uniform(0.5, 0.9, 30).round(4)
RISING = (STEPS / 50 + LEVEL / 5).round(4)
FALLING = (1 - RISING).round(4)


def as_csv(columns):
    rows = [columns, *zip(*columns.values(), strict=False)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def runs_beside_a_training(files):
    Path("README.md").write_text("-")
    Path("other.csv").write_text("epoch,loss\n1,7.5\n2,6.5\n")
    for name, value in files.items():
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, value)
        elif path.suffix == ".pkl":
            path.write_bytes(pickle.dumps(value))
        else:
            path.write_text(as_csv(value) if path.suffix == ".csv" else json.dumps(value, default=np.ndarray.tolist))
    runs = tbbridge.read(".", reporter=tbbridge.Reporter())
    return {name: list(run.series) for name, run in runs.items() if run.points and name != "other"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ppo.csv", {"policysteps": STEPS**2, "score": RISING}),
        ("fed.csv", {"comm_round": STEPS, "test_acc": RISING}),
        ("scores.csv", {"episode": STEPS, "score": RISING}),
        ("accuracy.csv", {"epoch": STEPS[:8], "adam": RISING, "sgd": LEVEL}),
        ("dqn.csv", {"Wall time": STEPS + 1.7e9, "Step": STEPS, "Value": LEVEL}),
        ("final.csv", {"train_acc": RISING, "val_acc": LEVEL}),
        ("dqn.json", {"episode_scores": RISING}),
        ("losses.json", {"train": FALLING[:8], "val": LEVEL[:8]}),
        ("config3_history.json", {"loss": FALLING}),
        ("lenet_trainCrv.pkl", list(RISING)),
        ("ddpg_scores.npy", RISING),
        ("rewards.npy", LEVEL),
    ],
)
def test_trainings(name, value):
    assert len(runs_beside_a_training({name: value})) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("repeats.csv", {"": STEPS, "accuracy": LEVEL, "loss": 1 - LEVEL}),
        ("evaluation.csv", {"episode": [*range(10)] * 3, "reward": LEVEL + STEPS // 10.5}),
        ("pruning.csv", {"sparsity": STEPS / 40, "loss": RISING}),
        ("snr_accuracy.csv", {"snr": STEPS, "accuracy": RISING}),
        ("auc.csv", {"method": "aaabbbccc", "noise": "xyz" * 3, "auc": RISING}),
        ("noise.csv", {"model": "aaaabbbb", "sigma": [1, 2, 4, 8] * 2, "loss": RISING}),
        ("models.csv", {"model": "abc", "epoch": [3, 9, 14], "val_loss": LEVEL}),
        ("search.csv", {"trial": STEPS, "val_loss": LEVEL}),
        ("returns.csv", {"date": [f"2020-01-{day:02}" for day in STEPS], "return": RISING}),
        ("scores.npy", LEVEL),
        ("scores.npy", np.sort(LEVEL)),
        ("anomaly_scores.npy", RISING),
        ("class_accuracy.npy", LEVEL),
        ("mse_loss/colour_bins.npy", RISING),
    ],
)
def test_other_numbers(name, value):
    assert runs_beside_a_training({name: value}) == {}


def test_tables_of_metrics_or_phases_are_one_run():
    files = {
        "a/loss.csv": {"epoch": STEPS, "train_loss": FALLING, "val_loss": FALLING + 1},
        "a/accuracy.csv": {"epoch": STEPS, "val_acc": RISING},
        "vgg_train.csv": {"epoch": STEPS, "loss": FALLING + 2},
        "vgg_val.csv": {"epoch": STEPS, "val_loss": FALLING + 3},
        "mlp_train.csv": {"epoch": STEPS, "loss": FALLING + 4},
        "mlp_val.csv": {"epoch": STEPS, "loss": FALLING + 5},
    }
    assert sorted(runs_beside_a_training(files)) == ["a", "mlp", "vgg"]


def test_a_history_in_two_layouts_is_read_once_but_one_seed_in_one_layout_twice():
    full = {"epoch": STEPS, "loss": FALLING, "acc": RISING}
    files = {"a100.csv": full, "v100.csv": full, "plotted.csv": {"epoch": STEPS, "train_loss": FALLING}}
    assert sorted(runs_beside_a_training(files)) == ["a100", "v100"]


def test_an_array_named_after_an_environment():
    np.save("TD3_Hopper-v3_0.npy", RISING)
    np.save("policy_Hopper-v3.npy", LEVEL)
    assert [run.points for run in tbbridge.read(".", reporter=tbbridge.Reporter()).values()] == [len(RISING)]


def test_the_exported_charts_of_a_run_are_one_run():
    charts = {"run-a-tag-train_loss.csv": FALLING, "run-a-tag-rollout_len.csv": RISING, "run-b-tag-acc.csv": LEVEL}
    files = {name: {"Wall time": STEPS + 1.7e9, "Step": STEPS, "Value": values} for name, values in charts.items()}
    assert runs_beside_a_training(files) == {"a": ["rollout_len", "train_loss"], "run-b-tag-acc": ["acc"]}


@pytest.mark.parametrize(
    ("columns", "runs"),
    [
        ({"alpha": [0.1] * 3 + [0.3] * 3, "episode": [1, 2, 3] * 2}, ["alpha0.1", "alpha0.3"]),
        ({"lr": [1] * 6 + [2] * 3, "k": [4] * 3 + [8] * 6, "epoch": [1, 2, 3] * 3}, ["lr1/k4", "lr1/k8", "lr2/k8"]),
        ({"epoch": [1, 2, 3] * 2, "lr": [0.1] * 3 + [0.01] * 3}, [""]),
        ({"stage": [1] * 3 + [2] * 3, "epoch": [1, 2, 3] * 2}, [""]),
        ({"alpha": [0.1] * 3 + [0.3] * 3, "epoch": [1, 2, 3, 2, 3, 4]}, [""]),
    ],
)
def test_a_swept_setting_names_runs(columns, runs):
    assert list(Read(as_csv(columns | {"loss": FALLING})).runs) == runs


def test_a_printed_history():
    read = Read("{'loss': [0.5, nan, 0.25], 'lr': [np.float32(0.1), np.float32(0.1)]}\n", "history.txt")
    assert (read.curves["loss"][2], read.curves["lr"]) == ((2, 0.25), [(0, 0.1), (1, 0.1)])


def test_the_numbers_that_pandas_puts_over_columns_are_no_row():
    read = Read(",0\n0,0.5\n1,0.25\n", "loss.csv")
    assert (read.curves, read.warnings) == ({"loss": [(0, 0.5), (1, 0.25)]}, [])
