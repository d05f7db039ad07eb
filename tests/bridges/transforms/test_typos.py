"""An item of a pattern that matches nothing gets a warning, in every option and command."""

import pytest

import tbbridge
from tbbridge import Reporter, TbbridgeError
from tests.bridges.trees import event_log, messages
from tests.support import SAMPLES


@pytest.fixture(autouse=True)
def runs(in_empty_folder):
    event_log("runs/adam", tag="loss"), event_log("runs/sgd", tag="val/acc")


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"tags": "loss;val/*"}, ""),
        ({"tags": "loss|typo", "regex": True}, ""),
        ({"runs": "adam;s*"}, ""),
        ({"tags": "loss;val/ac"}, "no tag matches 'val/ac' in 'loss;val/ac'; nearest: 'val/acc'"),
        ({"tags": ["loss", "val/*;los?s"]}, "no tag matches 'los?s' in 'val/*;los?s'; nearest: 'loss'"),
        ({"exclude": "los;val/*"}, "no tag matches 'los' in 'los;val/*'; nearest: 'loss'"),
        ({"rescale": ("los;val/*", 2)}, "no tag matches 'los' in 'los;val/*'; nearest: 'loss'"),
        ({"runs": "adam;sdg"}, "no run matches 'sdg' in 'adam;sdg'; nearest: 'sgd'"),
        ({"rename_run": ("adam;sdg", "x")}, "no run matches 'sdg' in 'adam;sdg'; nearest: 'sgd'"),
    ],
)
def test_an_item_must_match_in_some_run(options, expected, jobs):
    assert messages(tbbridge.read("runs", reporter=Reporter(), jobs=jobs, **options)) == expected


def test_a_name_with_a_semicolon_is_no_list():
    event_log("odd", tag="a;b")
    assert messages(tbbridge.read("odd", tags="a;b")) == ""


def test_a_repeated_flag_that_matches_nothing_is_an_error():
    with pytest.raises(TbbridgeError, match="no tag matches 'typo'"):
        tbbridge.read("runs", tags=["loss", "typo"])


def test_an_update_that_skips_runs_cannot_tell():
    def update():
        return messages(tbbridge.convert("runs", "out.csv", tags="loss;val/*;typo", update=True, reporter=Reporter()))

    assert update().count("no tag matches") == 1
    event_log("runs/new")
    assert update() == ""


def test_diff_warns_only_of_what_neither_side_has():
    result = tbbridge.diff("runs/adam", "runs/sgd", tags="loss;val/acc;typo", reporter=Reporter())
    assert [notice.message.split(" in ")[0] for notice in result.notices] == ["no tag matches 'typo'"]


def test_edits_and_extract_warn_too():
    for result in (
        tbbridge.rescale("runs", "val/*;typo", 2, dry_run=True, force=True, reporter=Reporter()),
        tbbridge.drop("runs", tags="loss;typo*", dry_run=True, force=True, reporter=Reporter()),
        tbbridge.extract(SAMPLES / "torch_writer", "media", tags="*;typo", reporter=Reporter()),
    ):
        assert messages(result).count("no tag matches 'typo") + messages(result).count("no media tag matches") == 1
