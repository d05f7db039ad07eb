import math

import numpy as np
import pytest
from tensorboard.util import tensor_util

import tbbridge
from tbbridge import TbbridgeError
from tests.bridges.edit import logs
from tests.bridges.edit.logs import (
    EVENTS,
    curves,
    event,
    image,
    numbers,
    sample,
    scalar,
    simple_run,
    tensor,
    write_events,
)
from tests.support import files_in


@pytest.mark.parametrize(
    "name", ["tf2_tensor_dtypes", "tf1_tensor_encodings", "tf2_summary", "torch_writer", "estimator"]
)
def test_every_encoding_is_scaled_and_kept(name):
    def encodings():
        values = [value for each in logs.events_in(folder) for value in each.summary.value]
        return [
            (value.WhichOneof("value"), value.tensor.dtype, [f.name for f, _ in value.tensor.ListFields()])
            for value in values
        ]

    folder = sample(name)
    before, stored = curves(folder), encodings()
    scaled = set()
    for tag in {tag for _, tag in before}:
        try:
            tbbridge.rescale(folder, tag, 2, no_backup=True)
            scaled.add(tag)
        except TbbridgeError as error:
            largest = max(np.nanmax(np.abs(curve.values)) for key, curve in before.items() if key[1] == tag)
            assert "bool" in str(error) or largest >= 64
    assert len(scaled) > len({tag for _, tag in before}) / 2
    for key, curve in curves(folder).items():
        expected = before[key].values * (2 if key[1] in scaled else 1)
        assert curve == tbbridge.Series(before[key].steps, before[key].wall_times, expected)
    assert encodings() == stored


@pytest.mark.parametrize("as_content", [False, True])
@pytest.mark.parametrize(
    ("dtype", "number", "factor", "expected"),
    [
        (np.int32, 300, 0.01, 3),
        (np.int8, 5, -3, -15),
        (np.int64, 2**53 + 1, 3, 3 * (2**53 + 1)),
        (np.uint64, 2**62 + 1, 2, 2**63 + 2),
        (np.float16, 1.5, 0.1, np.float16(0.15)),
        (np.float64, 0.1, 3, 0.1 * 3),
        (np.float32, 3, 1e-2, np.float32(0.03)),
    ],
)
def test_tensors_get_the_exact_product(dtype, number, factor, expected, as_content):
    value = tensor("x", number, dtype, "scalars")
    if as_content:
        value.tensor.CopyFrom(type(value.tensor)(dtype=value.tensor.dtype, tensor_content=dtype(number).tobytes()))
    write_events(f"run/{EVENTS}", [event(0, value)])
    tbbridge.rescale("run", "x", factor)
    stored = logs.values_in("run", "x")[0].tensor
    result = np.array(stored.uint64_val, dtype) if stored.uint64_val else tensor_util.make_ndarray(stored)
    assert (result.dtype, result.item()) == (dtype, expected)


@pytest.mark.parametrize(
    ("value", "factor", "complaint"),
    [
        (scalar("x", 1e30), 1e10, "overflows float32"),
        (tensor("x", 60000, np.float16), 2, "overflows float16"),
        (tensor("x", 1e300, np.float64), 1e10, "overflows float64"),
        (tensor("x", 5, np.int32), 0.5, "int32, which cannot hold 5 times 0.5"),
        (tensor("x", 200, np.uint8), 2, "uint8, which cannot hold"),
        (tensor("x", 2, np.uint8), -1, "uint8, which cannot hold"),
        (tensor("x", True, np.bool_), 2, "bool, which cannot hold"),
        (image("x"), 2, "not a scalar but holds image"),
        (scalar("x", 1), math.inf, "finite"),
        (scalar("x", 1), math.nan, "finite"),
        (scalar("x", 1), "ten", "finite"),
    ],
)
def test_a_refusal_in_the_last_file_leaves_the_first_alone(value, factor, complaint):
    simple_run("runs/a", tags=["y"])
    write_events(f"runs/b/{EVENTS}", [event(0, value)])
    before = files_in("runs")
    with pytest.raises(TbbridgeError, match=complaint):
        tbbridge.rescale("runs", "x;y", factor)
    assert files_in("runs") == before


def test_special_values_survive_and_a_loss_of_small_ones_is_reported():
    stored = [math.nan, math.inf, -0.0, 1e-30, 4]
    write_events(f"run/{EVENTS}", [event(step, scalar("x", number)) for step, number in enumerate(stored)])
    report = tbbridge.rescale("run", "x", -(2.0**-70))
    assert str(numbers("run", "x")) == str([math.nan, -math.inf, 0.0, -0.0, -(2.0**-68)])
    assert "to zero in 'x'" in logs.messages(report)


def test_the_megatron_fix_changes_only_its_records():
    tags = ["iteration-time/samples per second", "iteration-time/tokens per second vs samples", "iteration-time/ms"]
    path = simple_run(tags=tags)
    before = logs.payloads(path)
    tbbridge.rescale("run", "iteration-time/* per second*", 1000)
    assert [numbers("run", tag)[1] for tag in tags] == [2000, 2000, 2]
    assert logs.payloads(path)[0::3] == before[0::3]


def test_a_glob_passes_over_what_is_no_scalar():
    write_events(f"run/{EVENTS}", [event(0, scalar("a", 1), image("b"))])
    assert "no scalars: 'b'" in logs.messages(tbbridge.rescale("run", "*", 2))
    assert numbers("run", "a") == [2]


@pytest.mark.parametrize("name", ["vdl2_all_kinds", "vdl2_beta_seconds", "vdl1_storage"])
def test_visualdl_scalars_of_every_type(name):
    folder = sample(name)
    before = curves(folder)
    tbbridge.rescale(folder, "*", -1)
    assert curves(folder) == {key: tbbridge.Series(c.steps, c.wall_times, -c.values) for key, c in before.items()}


def test_a_factor_of_one_touches_nothing():
    path = simple_run()
    inode = path.stat().st_ino
    assert tbbridge.rescale("run", "loss", 1).files == []
    assert (path.stat().st_ino, list(files_in("run"))) == (inode, [EVENTS])


def test_a_repeat_needs_force_even_in_a_copy_and_after_an_append():
    path = simple_run()
    tbbridge.rescale("run", "loss", 10)
    logs.write_files("copy", files_in("run"))
    path.write_bytes(path.read_bytes() + simple_run("more").read_bytes())
    for folder in ("run", "copy", path):
        with pytest.raises(TbbridgeError, match=r"last edit did this already \(rescale loss 10\)"):
            tbbridge.rescale(folder, "loss", "1e1")
    tbbridge.rescale("copy", "loss", 10, force=True)
    assert numbers("copy", "loss")[0] == 100


def test_a_repeat_is_known_without_a_backup():
    path = simple_run()
    logs.require_extended_attributes(path)
    tbbridge.rescale("run", "loss", 10, no_backup=True)
    assert list(files_in("run")) == [EVENTS]
    with pytest.raises(TbbridgeError, match="--force"):
        tbbridge.rescale("run", "loss", 10, no_backup=True)


def test_what_is_no_repeat():
    first, second = simple_run(), simple_run(name=EVENTS + "2")
    original = first.read_bytes()
    for path in (first, second):  # as `find -exec` does
        tbbridge.rescale(path, "loss", 10)
    tbbridge.undo(second)
    tbbridge.rescale(second, "loss", 10)
    first.write_bytes(original)
    tbbridge.rescale(first, "loss", 10)
    tbbridge.rescale("run", "acc", 10)
    tbbridge.rescale("run", "loss", 10)
    assert numbers("run", "loss")[::10] == [100, 100]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int64])
def test_a_long_curve_is_rescaled_point_for_point_beside_one_that_is_not(dtype):
    def logged(factor):
        for step in range(100, 160):
            packed = logs.tensor("loss", 0, dtype, "scalars")
            packed.tensor.CopyFrom(type(packed.tensor)(dtype=packed.tensor.dtype))
            packed.tensor.tensor_content = dtype(step * factor).tobytes()
            yield logs.event(step, logs.tensor("acc", step, dtype), logs.tensor("loss", step * factor, dtype))
            yield logs.event(step, packed)

    path = logs.write_events(f"run/{logs.EVENTS}", logged(1))
    tbbridge.rescale("run", "loss", 4)
    assert path.read_bytes() == logs.write_events("expected", logged(4)).read_bytes()
