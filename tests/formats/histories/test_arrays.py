"""The files of NumPy and MATLAB, given by their paths."""

import gzip
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import tbbridge
from tbbridge import Reporter, SourceError
from tbbridge.errors import MissingExtraError
from tests.formats.histories.support import LOSS, curves_in
from tests.support import require_module


def savemat(path, variables, **options):
    require_module("scipy")
    import scipy.io

    scipy.io.savemat(path, variables, **options)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.array(LOSS, ">f2"), {"h": LOSS}),
        (np.reshape(LOSS, (1, 3, 1)), {"h": LOSS}),
        (np.array([LOSS, LOSS[::-1]]), {"column1": LOSS, "column2": LOSS[::-1]}),
        (np.array([LOSS, LOSS[::-1]]).T, {"column1": LOSS, "column2": LOSS[::-1]}),
        (np.array([[10, 20, 30], LOSS]).T, {"h": LOSS}),
        (np.array(list(enumerate(LOSS)), [("epoch", "i4"), ("loss", "f4")]), {"loss": LOSS}),
        (np.array([("a", value) for value in LOSS], [("note", "O"), ("loss", "f8")]), {"loss": LOSS}),
        ({"loss": LOSS}, {"loss": LOSS}),
        ([{"loss": np.float64(value)} for value in LOSS], {"loss": LOSS}),
    ],
)
def test_npy(array, expected):
    np.save("h.npy", array)
    assert curves_in("h.npy") == {"h": expected}


def test_arrays_appended_to_one_file_are_rows():
    with open("h.npy", "wb") as file:
        for value in LOSS:
            np.save(file, value)
    assert curves_in("h.npy") == {"h": {"h": LOSS}}


def test_compressed_and_float32():
    np.save("h.npy", np.float32([0.1, 0.2]))
    Path("h.npy.gz").write_bytes(gzip.compress(Path("h.npy").read_bytes()))
    assert tbbridge.read("h.npy.gz")["h"].series["h"].values.dtype == np.float32


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_shares_steps_and_names_what_it_passes_over(save):
    save("h.npz", epoch=[1, 2, 3], loss=LOSS, acc=np.ones((3, 2)), w=np.ones((20, 30)), lr=0.1)
    reporter = Reporter()
    run = tbbridge.read("h.npz", reporter=reporter)["h"]
    steps = {tag: series.steps.tolist() for tag, series in run.series.items()}
    assert steps == {tag: [1, 2, 3] for tag in ("loss", "acc/column1", "acc/column2")}
    assert run.hparams == {"lr": 0.1}
    assert any("w (an array of 20 x 30)" in notice.message for notice in reporter.notices)


@pytest.mark.parametrize("shape", [(3, 5), (20, 50), (1, 5), (4, 5, 1)])
def test_evaluations_of_stable_baselines(shape):
    results = np.random.default_rng(0).normal(size=shape)
    timesteps = 500 * np.arange(1, len(results) + 1)
    np.savez("evaluations.npz", timesteps=timesteps, results=results, ep_lengths=results + 9, successes=results > 0)
    series = tbbridge.read("evaluations.npz")["evaluations"].series
    assert len(series) == 5
    assert series["eval/mean_reward"].steps.tolist() == timesteps.tolist()
    assert series["eval/mean_reward"].values == pytest.approx([row.mean() for row in results])
    assert series["eval/std_reward"].values == pytest.approx([row.std() for row in results])
    assert series["eval/success_rate"].values == pytest.approx([(row > 0).mean() for row in results])


@pytest.mark.parametrize("options", [{}, {"do_compression": True}, {"oned_as": "column"}])
def test_mat_is_found_by_its_variables(options):
    savemat("exp.mat", {"w": np.ones((20, 20)), "info": {"TrainingLoss": LOSS}, "acc": LOSS, "net": "vgg"}, **options)
    assert curves_in(".") == {"exp": {"info/TrainingLoss": LOSS, "acc": LOSS}}


def test_mat_of_version_4():
    savemat("loss.mat", {"loss": LOSS}, format="4")
    assert curves_in(".") == {"loss": {"loss": LOSS}}


def test_mat_of_version_7_3_needs_no_extra_and_reads_no_other_file(monkeypatch):
    Path("other").write_bytes(bytes(24))
    with h5py.File("exp.mat", "w", userblock_size=512) as file:
        file["loss"], file["info/acc"], file["#refs#/a"] = [LOSS], np.transpose([LOSS]), [LOSS]
        file.create_dataset("net", data=np.uint16([[118], [103]])).attrs["MATLAB_class"] = np.bytes_("char")
        file.create_dataset("outside", (3,), "f8", external=[("other", 0, 24)])
    with open("exp.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    monkeypatch.setitem(sys.modules, "scipy.io", None)
    assert curves_in(".") == {"exp": {"loss": LOSS, "info/acc": LOSS}}


def test_a_missing_extra_is_a_note_in_a_search_and_an_error_otherwise(monkeypatch):
    savemat("history.mat", {"loss": LOSS})
    np.savez("other.npz", loss=LOSS)
    monkeypatch.setitem(sys.modules, "scipy.io", None)
    reporter = Reporter()
    assert list(curves_in(".", reporter)) == ["other"]
    assert [notice.is_warning for notice in reporter.notices if "tbbridge[mat]" in notice.message] == [False]
    with pytest.raises(MissingExtraError, match=r"history.mat: .*tbbridge\[mat\]"):
        curves_in("history.mat")


@pytest.mark.parametrize("name", ["h.npy", "h.npz", "h.mat"])
@pytest.mark.parametrize("kept", [20, 300])
def test_cut_files(name, kept):
    np.save("h.npy", np.ones(99))
    np.savez("h.npz", loss=np.ones(99))
    savemat("h.mat", {"loss": np.ones(99)})
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    with pytest.raises(SourceError, match=f"{name}: .*cut short"):
        curves_in(name)


@pytest.mark.parametrize(
    ("shape", "cause"), [((10**12,), "over the limit of 500.0 MB"), ((10**6, 10**6), "an array of 1000000 x 1000000")]
)
def test_a_header_is_enough_to_refuse(shape, cause):
    with open("h.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with pytest.raises(SourceError, match=cause):
        curves_in("h.npy")


@pytest.mark.parametrize(("offset", "byte"), [(176, 0), (145, 8)], ids=["type", "complex"])
def test_damage_that_would_crash_scipy(offset, byte):
    savemat("h.mat", {"loss": LOSS, "acc": LOSS})
    stored = bytearray(Path("h.mat").read_bytes())
    stored[offset] = byte
    Path("h.mat").write_bytes(stored)
    with pytest.raises(SourceError, match="lacks its numbers"):
        curves_in("h.mat")
