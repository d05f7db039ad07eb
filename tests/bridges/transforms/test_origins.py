import shlex

import pytest

from tbbridge.errors import UsageError
from tbbridge.patterns import NoMatchError
from tests.bridges.transforms.helpers import transform
from tests.support import run_of

CURVES = {"lm loss": [1], "a;b": [2], "val/x": [3], "val/y": [4]}
RUNS = [run_of(name, **CURVES) for name in ("adam/0", "adam/1", "sgd/0")]


def refusal(**options):
    with pytest.raises(NoMatchError) as caught:
        transform(*RUNS, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("option", "name", "others", "maker"),
    [
        ("tags", "loss", {"rename": ("lm loss", "loss")}, "--rename"),
        ("tags", "c", {"rename": [("a;b", "b"), ("b", "c")]}, "--rename"),
        ("tags", "test/x", {"rename": ("val/(.*)", r"test/\1"), "regex": True}, "--rename"),
        ("tags", "total", {"rename": ("val/x", "x"), "combine": ("x;val/y", "total", "sum")}, "--combine"),
        ("tags", "loss/mean", {"rename": ("lm loss", "loss"), "aggregate": "mean"}, "--aggregate"),
        ("runs", "old/sgd/0", {"rename_run": ("*", "old/{run}")}, "--rename-run"),
        ("runs", "adam", {"aggregate": "mean"}, "--aggregate"),
    ],
)
def test_the_offered_pattern_gives_the_name_that_was_meant(option, name, others, maker):
    message = refusal(**{option: name}, **others)
    assert f"{maker} makes {name!r}" in message
    _, pattern = shlex.split(message.partition("so write ")[2])
    runs, _ = transform(*RUNS, **{option: pattern}, **others)
    assert list(runs) == [name] if option == "runs" else all(name in run and "a;b" not in run for run in runs.values())


def test_parts_are_not_offered_where_they_would_do_something_else():
    assert "second command" in refusal(exclude="total", combine=("val/*", "total", "sum"))
    assert "write --exclude 'lm loss'" in refusal(exclude="loss", rename=("lm loss", "loss"))


def test_one_item_of_a_list_is_explained_and_a_typo_is_not():
    _, (notice,) = transform(*RUNS, tags="val/x;loss;lm loss", rename=("lm loss", "loss"))
    assert "--rename makes 'loss'" in notice.message
    assert "nearest: 'val/x'" in refusal(tags="val/xx", rename=("lm loss", "loss"))


def test_a_derived_curve_can_be_selected():
    assert list(transform(RUNS[0], tags="twice", derive="twice=2*{val/x}")[0]["adam/0"]) == ["twice"]


@pytest.mark.parametrize("options", [{"derive": "twice=2*loss"}, {"where": "last(loss) > 0"}])
def test_an_expression_is_offered_the_name_from_before(options):
    with pytest.raises(UsageError, match=r"applies first, so write \{lm loss\}"):
        transform(*RUNS, rename=("lm loss", "loss"), **options)
