"""The steps of curves that `define_metric` gave an axis."""

import pytest

import tbbridge
from tbbridge.formats.wandb.axes import Definitions
from tbbridge.formats.wandb.messages import Record
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File


def read(source, **options):
    """The steps by tag, and the text of the guesses."""
    runs = tbbridge.read(source, reporter=Reporter(), **options)
    (run,) = runs.values()
    guesses = "\n".join(notice.message for notice in runs.notices if notice.kind is NoticeKind.INFERRED)
    return {tag: series.steps.tolist() for tag, series in run.series.items()}, guesses


def test_a_hugging_face_run_is_at_its_global_steps(projects):
    steps, guesses = read(projects / "hugging_face")
    assert steps["train/loss"] == steps["eval/loss"] == steps["mine.x"] == [500, 1000, 1500]
    assert steps["train/global_step"] == [500] * 3 + [1000] * 3 + [1500] * 3
    assert not guesses


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"step": "_step"}, [1, 4, 7]),
        ({"step": "not logged"}, [500, 1000, 1500]),
        ({"step_from": "train/global_step"}, [500, 1000, 1500]),
        ({"step_from": "train/epoch", "step_scale": 10}, [5, 10, 15]),
    ],
)
def test_options_give_another_axis(projects, options, expected):
    assert read(projects / "hugging_face", **options)[0]["eval/loss"] == expected


def test_a_resumed_run_goes_on_and_the_clients_zero_is_noted(projects):
    assert "'loss'" not in read(projects / "lightning")[1]
    starts = [next((projects / name).rglob("run-*.wandb")) for name in ("lightning", "resumed")]
    steps, guesses = read({"joined": starts})
    assert steps["loss"] == [0, 49, 99, 149]
    assert steps["memory"] == [0, 0, 49, 0, 99, 149]
    assert "'memory': step 0 may only mean" in guesses


def test_definitions_apply_in_the_clients_order(projects):
    steps, guesses = read(projects / "definitions")
    assert steps["blocked"] == steps["overwritten"] == steps["rows"] == [0, 1]
    assert steps["bound"] == [10, 20]
    assert steps["merged"] == steps["late"] == steps["val/x"] == [100, 200]
    assert steps["new"] == [200]
    assert "globs match 'val/x'" in guesses


def test_an_axis_may_be_given_by_its_index():
    definitions = Definitions()
    for metric in ({"name": "loss"}, {"name": "epoch"}, {"name": "a\\.b", "step_metric_index": 2}):
        definitions.add(Record(metric=metric).metric)
    assert definitions.axes(["loss", "a.b"], None, File("", 0, ""), Reporter()) == {"a.b": "epoch"}


def test_a_faulty_axis_loses_no_point_and_is_reported(projects):
    steps, guesses = read(projects / "faulty_axes")
    assert steps["fraction"] == steps["typo"] == steps["timed"] == steps["epoch"] == [0, 1, 2, 3, 4]
    assert steps["gaps"] == [0, 64, 64, 64, 256]
    assert steps["seen"] == [1, 3, 4]
    assert {line.split("'")[1] for line in guesses.splitlines()} == {"fraction", "typo", "timed", "gaps"}


def test_step_from_places_curves_that_have_different_axes(projects):
    steps, _ = read(projects / "faulty_axes", step_from="epoch", step_scale=10)
    assert steps["fraction"] == steps["gaps"] == steps["plain"] == [0, 5, 10, 15, 20]
