"""Hparams from run names, set and selected."""

import pytest

import tbbridge
from tbbridge import Run, Series
from tests.bridges.transforms.helpers import transform


def run(name, **hparams):
    return Run(name, {"loss": Series([1], None, [1])}, hparams)


def test_named_groups_become_typed_hparams_and_win():
    regex = r"(?P<model>[a-z0-9]+)_bs(?P<batch>\d+)_lr(?P<lr>[^_]+)(_(?P<hash>\w+))?"
    runs, notices = transform(run("x/r50_bs064_lr1e-3", batch=1), run("v_bs8_lr.5_3e812"), run("x"), hparams_from=regex)
    assert [each.hparams for each in runs.values()] == [
        {"model": "r50", "batch": 64, "lr": 0.001},
        {"model": "v", "batch": 8, "lr": 0.5, "hash": "3e812"},
        {},
    ]
    assert [(notice.run, notice.is_warning) for notice in notices] == [("x", True)]


def test_the_options_apply_in_order_and_leave_their_input_alone():
    given = run("n8", lr=0.1, seed=1, out="a")
    settings = ["amp=true", "note=a=b", "n=2", "v=nan"]
    runs, _ = transform(given, hparams_from=r"n(?P<n>\d)", set_hparam=settings, keep_hparams=["n*;amp", "lr;v"])
    assert runs["n8"].hparams == {"lr": 0.1, "n": 2, "amp": True, "note": "a=b", "v": "nan"}
    assert given.hparams == {"lr": 0.1, "seed": 1, "out": "a"}
    assert transform(given, set_hparam={"seed": "007"})[0]["n8"].hparams["seed"] == "007"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hparams_from": r"n(\d)"}, "named groups"),
        ({"hparams_from": r"m(?P<n>\d)"}, "in no run's name; there are 'n8'"),
        ({"set_hparam": "gpus"}, "NAME=VALUE"),
        ({"set_hparam": "=1"}, "NAME=VALUE"),
        ({"keep_hparams": "sed"}, "no hparam matches 'sed'; nearest: 'seed'"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(tbbridge.TbbridgeError, match=cause):
        transform(run("n8", seed=1), **options)
