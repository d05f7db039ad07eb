"""Which saved files a search takes for histories, and which of them are one run."""

import argparse
import os
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge import NoticeKind, Reporter
from tbbridge.formats.conventions.file_names import training_and_tag
from tests.formats.histories.support import LOSS, curves_in, dump


@pytest.mark.parametrize(
    ("name", "training", "tag"),
    [
        ("train_loss.npy", "", "train_loss"),
        ("vgg16_valLoss.pkl", "vgg16", "valLoss"),
        ("vgg_val_loss_lr0.1.npy", "vgg_lr0.1", "val_loss"),
        ("loss_lr_0.01.npy", "lr_0.01", "loss"),
        ("acc_epoch_10.npy", "epoch_10", "acc"),
        ("G_losses.npy", "", "G_losses"),
        ("fold-2-test-accuracy-list.p", "fold-2", "test-accuracy-list"),
        ("lr_history.npy", "", "lr_history"),
        ("history.npy", "history", ""),
    ],
)
def test_a_file_name_has_a_training_and_a_tag(name, training, tag):
    assert training_and_tag(name) == (training, tag)


def test_siblings_are_one_run():
    os.mkdir("exp")
    for name in ("train_loss", "val_loss", "acc", "f1"):
        np.save(f"exp/{name}.npy", LOSS)
    np.save("exp/epochs.npy", [1, 2, 3])
    np.save("exp/test_scores.npy", np.linspace(0, 1, 50))
    for name in ("vgg_loss", "vgg_acc", "resnet_loss"):
        dump(LOSS, f"{name}.pkl")
    for name in ("mlp_loss", "mlp_acc"):
        dump({"train": LOSS, "val": LOSS}, f"{name}.pkl")
    assert curves_in(".") == {
        "exp": dict.fromkeys(["train_loss", "val_loss", "acc", "f1"], LOSS),
        "vgg": {"loss": LOSS, "acc": LOSS},
        "resnet": {"loss": LOSS},
        "mlp": dict.fromkeys(["loss/train", "loss/val", "acc/train", "acc/val"], LOSS),
    }
    assert tbbridge.read("exp")["."].series["acc"].steps.tolist() == [1, 2, 3]
    assert curves_in(["vgg_loss.pkl", "vgg_acc.pkl"]) == {"vgg": {"loss": LOSS, "acc": LOSS}}


@pytest.mark.parametrize("protocol", [0, 1, 3, 4])
@pytest.mark.parametrize("name", ["trainHistoryDict", "resnet.p", "results.pickle", "face_mask_history.pkl"])
def test_a_history_is_found_by_its_keys(name, protocol):
    dump({"loss": LOSS, "val_acc": LOSS}, name, protocol)
    assert curves_in(".") == {name.partition(".")[0]: {"loss": LOSS, "val_acc": LOSS}}


def test_a_folder_may_name_the_curve():
    dump(LOSS, "rewards/seed1.pkl")
    assert curves_in(".") == {"rewards/seed1": {"rewards": LOSS}}


def test_models_and_data_give_no_run_and_no_warning():
    values = np.linspace(0, 1, 40)
    for name in ("y_pred", "bias", "scores", "test_scores", "loss_weights", "precision", "depth_map", "hist", "a"):
        np.save(f"{name}.npy", values)
    np.save("vgg_loss_landscape.npy", np.ones((20, 20)))
    np.savez("mnist.npz", x_train=np.ones((20, 20)), y_train=values)
    np.savez("expert.npz", rewards=values, observations=np.ones((40, 3)), actions=values)
    dump({"the": 1, "loss": 2, "accuracy": 3, "step": 4}, "words.pkl", 0)
    dump({"loss": 0.5, "accuracy": 0.9, "epoch": 3}, "final.pkl")
    dump(argparse.Namespace(loss=LOSS), "model_acc_0.9.pkl")
    dump([{"role": "user", "tokens": 3}, {"role": "bot", "tokens": 5}], "chat_history.pkl")
    dump({"loss": LOSS}, "run.pkl")
    Path("broken.pkl").write_bytes(b"\x80\x04junk")
    reporter = Reporter()
    assert curves_in(".", reporter) == {"run": {"loss": LOSS}}
    assert [str(notice) for notice in reporter.notices if notice.is_warning] == []


def test_a_history_among_thousands_of_arrays_is_found_without_opening_each(monkeypatch):
    np.save("loss.npy", LOSS)
    for number in range(1000):
        os.link("loss.npy", f"utterance{number}.npy")
    opened, head = set(), tbbridge.storage.File.head
    monkeypatch.setattr(tbbridge.storage.File, "head", lambda file, size: opened.add(file) or head(file, size))
    assert curves_in(".") == {".": {"loss": LOSS}}
    assert len(opened) < 50


def test_a_history_that_cannot_be_read_is_named_and_the_rest_go_on():
    np.save("train_loss.npy", LOSS)
    Path("val_loss.npy").write_bytes(Path("train_loss.npy").read_bytes()[:-4])
    dump(argparse.Namespace(history={"loss": LOSS}), "history.pkl")
    reporter = Reporter()
    assert curves_in(".", reporter) == {".": {"train_loss": LOSS}}
    said = {Path(notice.path).name: notice for notice in reporter.notices}
    assert said["val_loss.npy"].kind is NoticeKind.DAMAGED
    assert "refused 'argparse.Namespace'" in said["history.pkl"].message


def test_siblings_in_two_formats_are_both_read():
    np.save("loss.npy", LOSS)
    dump([0.61, 0.72, 0.83, 0.94], "acc.pkl")
    assert curves_in(".") == {".": {"acc": [0.61, 0.72, 0.83, 0.94]}, "npy": {"loss": LOSS}}


@pytest.mark.parametrize(("path", "value"), [("vgg.pkl", {"acc": [0.7, 0.8]}), ("vgg/acc.pkl", [0.7, 0.8])])
def test_a_name_that_is_taken_is_left_alone(path, value):
    dump(LOSS, "vgg_loss.pkl")
    dump(value, path)
    assert curves_in(".") == {"vgg": {"acc": [0.7, 0.8]}, "vgg_loss": {"vgg_loss": LOSS}}
