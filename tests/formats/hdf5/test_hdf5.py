import json
import os
import pickle
import shutil

import h5py
import numpy as np
import pytest

import tbbridge
from tbbridge import NoCurvesError, NoticeKind, Reporter, Run, SourceError
from tbbridge.formats.hdf5.pandas_frames import _pickled_cells
from tests.support import FIXTURES, curve, run_of

VALUES = [0.5, 0.25, 0.125]


def read(source="log.h5", **options):
    return tbbridge.read(source, reporter=Reporter(), **options)


def save(datasets, path="log.h5", **options):
    with h5py.File(path, "w", **options) as file:
        for name, data in datasets.items():
            file[name] = data
    return path


def said(runs, kind):
    return [notice.message for notice in runs.notices if notice.kind is kind]


def test_plain_h5py_finds_curves_under_their_names():
    loss = curve(np.arange(100), times=np.arange(100) + 1.7e9, dtype="f4")
    tbbridge.write([Run("sweep/seed0", {"train/损失": loss}, {"lr": 0.1}), run_of(".", acc=[1])], "log.h5")
    with h5py.File("log.h5") as file:
        assert file.attrs["tbbridge_format_version"] == 1
        assert json.loads(file["sweep/seed0"].attrs["hparams"]) == {"lr": 0.1}
        group = file["sweep/seed0"]["train/损失"]
        assert tbbridge.Series(group["step"][:], group["wall_time"][:], group["value"][:]) == loss
        assert (group["value"].dtype, group["value"].compression) == (np.float32, "gzip")
        assert group.attrs["tag"].decode() == "train/损失" and file["acc/value"][0] == 1


def test_changes_made_with_h5py_are_followed_or_reported():
    tbbridge.write([run_of("a", x=[1], y=[2], z=[3]), run_of("b", x=[4])], "log.h5")
    with h5py.File("log.h5", "a") as file:
        del file["b"], file["a/y/step"]
        file["a/mine"] = VALUES
        file.copy("a/z", "a/z2")
    runs = read()
    assert list(runs) == ["a"] and list(runs["a"].series) == ["x", "z"]
    assert "'/a/mine'" in said(runs, NoticeKind.LEFT_OUT)[0]
    assert "'/a/y', '/a/z2'" in said(runs, NoticeKind.DAMAGED)[0]


def test_a_group_for_each_tag_as_mdnt_writes():
    columns = {"step": [10, 20, 30], "wall_time": [1.7e9] * 3, "value": VALUES}
    save({f"{tag}/{name}": np.float32(data) for tag in ("train/loss", "lr") for name, data in columns.items()})
    runs = read()
    assert runs["log"].series == dict.fromkeys(("train/loss", "lr"), curve(VALUES, [10, 20, 30], [1.7e9] * 3))
    assert len(runs.notices) == 1


def test_bare_arrays_count_their_rows_as_in_neon_brainstorm_and_h5logger():
    save({"cost/train": VALUES, "cost/loss": [[2.5], [1.5]], "time_markers/minibatch": [2, 3], "a/b/acc": [1, 2, 3]})
    assert read()["log"].series == {
        "cost/train": curve(VALUES),
        "cost/loss": curve([2.5, 1.5]),
        "a/b/acc": curve([1, 2, 3]),
    }


def test_steps_are_shared_with_equally_long_columns_below():
    save({"step": [5, 6, 9], "train/loss": VALUES, "val/loss": [1.5], "lr/steps": [1, 2, 4], "lr/values": VALUES})
    assert read()["log"].series == {
        "train/loss": curve(VALUES, [5, 6, 9]),
        "val/loss": curve([1.5]),
        "lr": curve(VALUES, [1, 2, 4]),
    }


def test_records_big_endian_numbers_and_a_user_block():
    rows = np.array([(7, 0.5, (1, 2)), (9, 0.25, (3, 4))], [("iter", ">i4"), ("loss", ">f4"), ("box", "f4", 2)])
    save({"history": rows, "seed": 3, "wave": [1j], "nothing": h5py.Empty("f4")}, userblock_size=512)
    runs = read()
    assert runs["log"].series == {"history/loss": curve([0.5, 0.25], [7, 9])}
    assert said(runs, NoticeKind.PASSED_OVER)[0].startswith("passed over 'nothing', 'seed', 'wave' and 1 more")


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_data_frames_as_pandas_stores_them(layout):
    (run,) = read(FIXTURES / "archives" / f"pandas-{layout}.h5.gz").values()
    times = [1704067200, 1704067260, 1704067320]
    assert run.series == {
        "loss": curve(VALUES, [10, 20, 40], times),
        "val_acc": curve([0.75], [40], times[2:]),
        "损失": curve([3, 1, 2], [10, 20, 40], times),
    }


def test_a_dataset_that_was_never_written_gives_no_zeros():
    with h5py.File(save({"loss": VALUES}), "a") as file:
        file.create_dataset("acc", (3,), "f4")
    assert list(read()["log"].series) == ["loss"]


def test_links_that_go_round_or_nowhere_end():
    with h5py.File(save({"a/loss": VALUES, "n": [3, 4, 8]}), "a") as file:
        file["a/again"], file["a/root"] = file["a"], file["/"]
        file["a/step"] = h5py.SoftLink("/n")
        for name, target in {"up": "/a", "self": "/a/self", "gone": "/nowhere"}.items():
            file[f"a/{name}"] = h5py.SoftLink(target)
    series = read()["log"].series
    assert series.keys() == {"a/loss", "n"} and series["a/loss"].steps.tolist() == [3, 4, 8]


def link_out(file, name):
    file[name] = h5py.ExternalLink("other.h5", "/secret")


def store_outside(file, name):
    file.create_dataset(name, (3,), "f8", external=[("other.h5", 0, 24)])


def map_outside(file, name):
    mapping = h5py.VirtualLayout((3,), "f8")
    mapping[:] = h5py.VirtualSource("other.h5", "secret", (3,))
    file.create_virtual_dataset(name, mapping)


@pytest.mark.parametrize("reach_out", [link_out, store_outside, map_outside])
@pytest.mark.parametrize("is_ours", [True, False])
def test_data_in_other_files_is_refused(reach_out, is_ours):
    save({"secret": VALUES}, "other.h5")
    if is_ours:
        tbbridge.write([run_of("a", loss=VALUES)], "log.h5")
    else:
        save({"a/loss/value": VALUES, "a/loss/step": [1, 2, 3]})
    with h5py.File("log.h5", "a") as file:
        del file["a/loss/value"]
        reach_out(file, "a/loss/value")
    with pytest.raises(SourceError, match=r"log\.h5: '/a/loss/value' .* another file"):
        read()


def test_sizes_and_depths_beyond_reason_are_refused():
    with h5py.File("log.h5", "w") as file:
        file.create_dataset("loss", (10**12,), "f8", chunks=(100,))[0] = 1
    with pytest.raises(SourceError, match="over the limit of 2"):
        read()
    with pytest.raises(SourceError, match="nest more than 100 deep"):
        read(save({"a/" * 200 + "loss": VALUES}))


@pytest.mark.parametrize(
    "arrays",
    [
        {"dense/kernel:0": np.ones((8, 4)), "dense/bias:0": np.ones(4), "optimizer/iter:0": 7},
        {"observations": np.ones((50, 4)), "rewards": np.ones(50)},
        {"labels": np.arange(50) % 3},
    ],
)
def test_a_search_passes_over_weights_and_data_sets(arrays):
    os.mkdir("logs")
    save(arrays, "logs/big.h5")
    shutil.move(save({"loss": VALUES}), "logs")
    runs = read("logs")
    assert list(runs) == ["log"]
    assert any(notice.kind is NoticeKind.PASSED_OVER and "big.h5" in str(notice) for notice in runs.notices)


def test_a_model_is_no_log_even_when_named():
    with pytest.raises(NoCurvesError, match="weights"):
        read(save({"layers/dense/vars/0": np.ones((8, 4)), "layers/dense/vars/1": np.ones(4)}))


def preallocate(length, written, **options):
    with h5py.File("log.h5", "w") as file:
        for name, cells in written.items():
            file.create_dataset(name, (length,), np.asarray(cells).dtype, **options)[: len(cells)] = cells


@pytest.mark.parametrize("options", [{}, {"chunks": (64,)}, {"compression": "gzip"}, {"fillvalue": -1}])
@pytest.mark.parametrize("has_steps", [True, False])
def test_cells_that_were_never_written_are_no_points(options, has_steps):
    loss = 1 / np.arange(1, 101)
    preallocate(100_000, {"train/loss": loss} | ({"step": np.arange(100)} if has_steps else {}), **options)
    runs = read()
    assert runs["log"].series == {"train/loss": curve(loss)}
    (notice,) = [each for each in runs.notices if "99,900 cells at the end of 'train/loss'" in each.message]
    assert notice.is_warning == (not has_steps and not {"chunks", "compression"} & options.keys())


def test_steps_show_which_zeros_were_written():
    preallocate(5, {"step": [1, 2, 3, 4], "errors": [2, 1, 0, 0]})
    assert read()["log"].series == {"errors": curve([2, 1, 0, 0], [1, 2, 3, 4])}
    preallocate(9, {"step": [1, 2], "loss": VALUES})
    assert read()["log"].series == {"loss": curve(VALUES[:2], [1, 2])}
    save({"step": [1, 2, -1, -1], "loss": [0.5, np.nan, np.nan, np.nan]})
    assert read()["log"].series == {"loss": curve([0.5, np.nan], [1, 2])}
    preallocate(9, {"log": np.array([(1, 0.5), (2, 0)], [("step", "i4"), ("loss", "f4")])})
    assert read()["log"].series == {"log/loss": curve([0.5, 0], [1, 2])}


def test_a_missing_chunk_ends_a_column_whose_steps_were_filled_in_beforehand():
    preallocate(100, {"step": np.arange(100), "loss": VALUES}, chunks=(8,))
    assert read()["log"].series == {"loss": curve(VALUES)}


@pytest.mark.parametrize(
    "columns",
    [
        {"errors": [3, 1, 0, 0, 0]},
        {"errors": [3, 0, 1] + [0] * 50},
        {"errors": [0] * 50},
        {"errors": [3, 1] + [0] * 50, "loss": np.arange(52, 0, -1)},
        {"errors": [3, 1] + [0] * 50, "step": np.arange(52)},
        {"errors": [3, 1] + [np.nan] * 50},
    ],
)
def test_zeros_that_were_logged_stay(columns):
    assert read(save(columns))["log"].series["errors"] == curve(columns["errors"])


@pytest.mark.parametrize("name", ["text-pandas2", "text-pandas3", "categories"])
def test_text_columns_of_a_data_frame_name_its_runs(name):
    runs = read(FIXTURES / "archives" / f"{name}.h5.gz")
    assert {name: (run.series, run.hparams) for name, run in runs.items()} == {
        "a": ({"loss": curve([0.5, 0.25], [1, 2])}, {"opt": "adam"}),
        "b": ({"loss": curve([0.75, 0.125], [1, 2])}, {"opt": "sgd"}),
    }


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_gives_its_plain_values_and_is_never_run(protocol):
    cells = np.array([["é", MakesFolder(), 300, None, [1, "x"], 0.5, 2**70] * 3] * 400, object)
    found = ["?" if type(cell) is object else cell for cell in _pickled_cells(pickle.dumps(cells, protocol))]
    assert found == ["é", "?", 300, None, "?", 0.5, 2**70] * 1200
    assert not os.path.exists("ran")
