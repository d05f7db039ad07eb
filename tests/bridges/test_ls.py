import json

import numpy as np
import pytest

import tbbridge
from tbbridge import Run
from tbbridge.formats.conventions.words import goal_of
from tests.bridges.trees import event_log
from tests.support import SAMPLES, cli, curve


@pytest.fixture
def archive():
    series = {
        "val/loss": curve([3, 0.1, np.nan, 2], steps=[10, 20, 30, 40], dtype=np.float32),
        "Acc@1": curve([0.5, 0.9, 0.9, np.inf]),
        "lr": curve([np.nan]),
    }
    return tbbridge.write(Run("r", series, {"batch": 32}), "runs.parquet").output


def test_figures(archive):
    (run,) = tbbridge.ls(archive, at=25)
    loss, _, rate = run.tags
    assert (loss.records, loss.first_step, loss.last_step, loss.non_finite) == (4, 10, 40, 1)
    assert (loss.last, loss.min, loss.max, loss.best, loss.at) == (2, 0.1, 3, (20, 0.1), (20, 0.1))
    assert rate.best is None
    assert tbbridge.ls(archive, best="max", at=5)[0].tags[0][-3:-1] == ((10, 3), None)


def test_json_is_strict(archive):
    (run,) = json.loads(cli("ls", archive, "--json").stdout, parse_constant=pytest.fail)["runs"]
    assert (run["name"], run["formats"], run["points"], run["hparams"]) == ("r", ["parquet"], 9, {"batch": 32})
    assert [tag["last"] for tag in run["tags"]] == [2, "Infinity", "NaN"]
    assert run["tags"][0]["best"] == {"step": 20, "value": 0.1}


def test_the_table(archive):
    lines = cli("ls", archive, "--at", "20").stdout.splitlines()
    assert lines[1] == "  hparams: batch=32"
    assert " ".join(lines[3].split()).endswith("10:40 2 0.1 3 0.1 @ 20 0.1 █▁ ▆ 1 not finite")


def test_media_and_empty_runs_are_listed():
    kinds = {tag.tag: tag.kind for tag in tbbridge.ls(SAMPLES / "torch_writer")[0].tags}
    assert (kinds["picture"], kinds["weights"]) == ("image", "histogram")
    event_log("runs/a"), event_log("runs/b", [])
    assert cli("ls", "runs").stdout.splitlines()[-1].endswith("empty)")


@pytest.mark.parametrize(
    ("goal", "tags"),
    [
        ("min", ["loss", "val_loss", "trainLoss", "train/logloss", "top1_err", "损失", "RMSE"]),
        ("max", ["Acc@1", "accuracy", "metrics/mAP50(B)", "mIoU", "F1", "val/f1_score", "rollout/ep_rew_mean"]),
        (None, ["lr", "epoch", "loss_scale", "grad_norm", "mapping", "ep_rew_std"]),
    ],
)
def test_the_goal_follows_the_name(goal, tags):
    assert {tag: goal_of(tag) for tag in tags} == dict.fromkeys(tags, goal)


def test_an_aggregate_says_which_figures_rest_on_fewer_runs():
    values = ([0.5, 0.9], [0.3, 0.8, 0.7], [0.1, 0.7, 0.8, 0.95])
    tbbridge.write([Run(f"seed{n}", {"acc": curve(each)}) for n, each in enumerate(values)], "seeds.parquet")
    arguments = ("ls", "seeds.parquet", "--aggregate", "mean,std,count", "--at", 2)
    mean, _, count = json.loads(cli(*arguments, "--json").stdout)["runs"][0]["tags"]
    assert mean["fewer_runs"] == {"of": 3, "all_until": 1, "last": 1, "min": 3, "max": 1, "best": 1, "at": 2}
    assert count["fewer_runs"] is None
    shown = " ".join(cli(*arguments).stdout.split())
    assert "0.95* 1 of 3, all to step 1 0.3 0.95*" in shown and "tbbridge table SOURCE --group-by" in shown
    assert "*" not in cli(*arguments, "--steps", ":1").stdout
