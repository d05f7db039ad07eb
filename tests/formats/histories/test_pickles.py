"""Pickles give their plain data, and nothing that they name is run."""

import argparse
import collections
import os
import pickle
import random
import shutil
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge import NoticeKind, Reporter, SourceError
from tests.formats.histories.support import LOSS, curves_in, dump

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_plain_container_and_number(protocol):
    history = collections.defaultdict(list)
    history["list"] = LOSS
    history["tuple"] = tuple(LOSS)
    history["deque"] = collections.deque(LOSS, 5)
    history["scalars"] = [np.float32(0.5), np.float64(0.25), np.array(0.125)]
    history["array"] = np.array(LOSS, ">f4")
    history["objects"] = np.array(LOSS, object)
    history["boxed"] = [np.array([value]) for value in LOSS]
    history["nested"] = collections.OrderedDict(loss=LOSS)
    history["val", "loss"] = history["array"]
    history["épreuve"] = LOSS
    dump(history, "h.pkl", protocol)
    tags = ["list", "tuple", "deque", "scalars", "array", "objects", "boxed", "nested/loss", "val/loss", "épreuve"]
    assert curves_in("h.pkl") == {"h": dict.fromkeys(tags, LOSS)}


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_matrices_and_records_keep_their_order(protocol):
    records = np.array([(value, 7) for value in LOSS], [("loss", "f4"), ("acc", "i8")])
    dump({"m": np.asfortranarray([[value, 1.5] for value in LOSS]), "r": records}, "h.pkl", protocol)
    assert curves_in("h.pkl")["h"] == {"m/column1": LOSS, "m/column2": [1.5] * 3, "r/loss": LOSS, "r/acc": [7] * 3}


def test_python_2_with_numpy_1():
    scalar = b"cnumpy.core.multiarray\nscalar\n(cnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntb"
    text = b"(dp0\nS'p\\xc3\\xa9rdida'\np1\n(lp2\nF0.5\na" + scalar + b"S'\\x00\\x00\\x80>'\ntRaL2L\nas."
    Path("text.pkl").write_bytes(text)
    Path("binary.pkl").write_bytes(b"\x80\x02}q\x00U\x04loss]q\x01(K\x03" + scalar + b"U\x04\x00\x00\x80>tRes.")
    assert curves_in("text.pkl") == {"text": {"pérdida": [0.5, 0.25, 2]}}
    assert curves_in("binary.pkl") == {"binary": {"loss": [3, 0.25]}}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([{"loss": [value]} for value in LOSS], {"loss": LOSS}),
        ([{"epoch": epoch, "loss": np.float32(value)} for epoch, value in enumerate(LOSS)], {"loss": LOSS}),
        ({epoch: {"loss": value} for epoch, value in enumerate(LOSS)}, {"loss": LOSS}),
        ({"loss": list(zip((10, 20, 30), LOSS, strict=True))}, {"loss": LOSS}),
        ({"loss": [0.5, None, 0.25], "val_loss": []}, {"loss": [0.5, 0.25]}),
        ((LOSS, LOSS[:2], 0.9), {"column1": LOSS, "column2": LOSS[:2]}),
        ({"loss": LOSS, "y_pred": [0.1] * 9, "confusion": np.eye(4)}, {"loss": LOSS}),
    ],
)
def test_layouts(value, expected):
    dump(value, "h.pkl")
    assert curves_in("h.pkl") == {"h": expected}


def test_steps_and_settings():
    dump({"epoch": range(1, 4), "loss": LOSS, "model": "vgg", "lr": np.float32(0.5)}, "h.pkl")
    (run,) = tbbridge.read("h.pkl").values()
    assert run.series["loss"].steps.tolist() == [1, 2, 3]
    assert run.hparams == {"model": "vgg", "lr": 0.5}


def test_pickles_appended_to_one_file_are_rows():
    Path("h.pkl").write_bytes(b"".join(pickle.dumps({"loss": value}) for value in LOSS))
    assert curves_in("h.pkl") == {"h": {"loss": LOSS}}


def test_the_containers_of_torch_save():
    with zipfile.ZipFile("new.pkl", "w") as archive:
        archive.writestr("new/data.pkl", pickle.dumps({"loss": LOSS}, 2))
    old = (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}, {"loss": LOSS}, [])
    Path("history.pkl").write_bytes(b"".join(pickle.dumps(part, 2) for part in old))
    assert curves_in("new.pkl") == {"new": {"loss": LOSS}}
    assert curves_in("history.pkl") == {"history": {"loss": LOSS}}
    os.mkdir("saved"), shutil.copy("new.pkl", "saved/best_loss.pt"), shutil.copy("new.pkl", "saved/train_history.pt")
    assert curves_in("saved") == {"train_history": {"loss": LOSS}}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_object_is_refused_by_name_and_not_run(protocol):
    dump({"loss": [MakesFolder()]}, "h.pkl", protocol)
    with pytest.raises(SourceError, match=r"h.pkl: refused '\w+\.mkdir'"):
        curves_in("h.pkl")
    assert not os.path.exists("ran")


def test_curves_beside_an_object_are_read_with_a_warning():
    np.save("h.npy", {"loss": LOSS, "hook": MakesFolder(), "args": argparse.Namespace(lr=0.1)})
    reporter = Reporter()
    assert curves_in("h.npy", reporter) == {"h": {"loss": LOSS}}
    (warning,) = (notice for notice in reporter.notices if notice.is_warning)
    assert warning.kind is NoticeKind.LEFT_OUT
    assert "mkdir', 'argparse.Namespace'" in warning.message
    assert not os.path.exists("ran")


def doubled(times):
    value = [{"loss": 1.0}]
    for _ in range(times):
        value = [value, value]
    return value


@pytest.mark.parametrize(
    ("pickled", "cause"),
    [
        (pickle.dumps(doubled(28)), "unfolds to far more"),
        (pickle.dumps(["x" * 10**5] * 10**4), "unfolds to far more"),
        (pickle.dumps({"epoch": range(10**12)}), "unfolds to far more"),
        (b"\x80\x02" + b"]" * 20_000 + b"a" * 19_999 + b".", "nested over 32 levels"),
        (b"\x80\x02]q\x00h\x00a.", "contains itself"),
        (b"\x80\x02})" + b"2\x86" * 5000 + b"K\x01s.", "no list or array"),  # a key whose hash would never end
        (b"\x80\x04]\x8e" + (2**60).to_bytes(8, "little") + b"abc", "cut short"),
        (b"\x80\x02]r\xff\xff\xff\xff.", "no list or array"),
        (pickle.dumps({"loss": LOSS})[:-9], "cut short"),
        (b"\x80\x02]h\x07a.", "damaged near byte 5"),
        (b"x\x9c\x03\x00\xff\xfe", "is not a pickle"),
    ],
    ids=range(11),
)
def test_bombs_and_damage_are_refused(pickled, cause):
    Path("h.pkl").write_bytes(pickled)
    with pytest.raises(SourceError, match=cause):
        curves_in("h.pkl")


def test_changed_bytes_give_curves_or_an_error_of_ours():
    history = {"loss": [np.float32(1), 2.0], "m": np.ones((3, 2)), "o": np.array([{"a": 1}, None]), "r": range(3)}
    chance = random.Random(0)
    for _ in range(300):
        pickled = bytearray(pickle.dumps(history, chance.choice(PROTOCOLS)))
        pickled[chance.randrange(len(pickled))] = chance.choice(pickled)
        Path("h.pkl").write_bytes(pickled)
        try:
            assert curves_in("h.pkl")
        except SourceError as error:
            assert "h.pkl" in str(error)


def test_what_joblib_compressed_is_read_within_the_limit(monkeypatch):
    Path("vgg.joblib").write_bytes(zlib.compress(pickle.dumps({"loss": LOSS, "note": " " * 9999}), 3))
    assert curves_in(".") == {"vgg": {"loss": LOSS}}
    monkeypatch.setattr("tbbridge.formats.histories.pickle_files.MOST_PICKLED_BYTES", 999)
    with pytest.raises(SourceError, match="limit"):
        curves_in("vgg.joblib")
