"""Files of settings beside curves become the hparams of the right runs."""

import json
import os
import shutil
from pathlib import Path

import pytest

import tbbridge
from tbbridge import NoticeKind, Reporter, Run, Series
from tests.bridges.trees import event_log, text_log
from tests.servers import Mock, serving

LOSSES = [0.91, 0.72, 0.53, 0.44]
LR = {"lr": 0.001}


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def table(path, start=0):
    put(path, "step,loss\n" + "".join(f"{step},{start + loss}\n" for step, loss in enumerate(LOSSES)))


def lay_out(*paths):
    """Curves that differ, and settings that hold `LR`, by the names' suffixes."""
    for number, path in enumerate(paths):
        if path.endswith(".csv"):
            table(path, number)
        elif path.endswith("/"):
            event_log(path, [number + loss for loss in LOSSES])
        elif path.endswith(".log"):
            text_log(path, [f"{number + loss:.2f}" for loss in LOSSES])
        else:
            put(path, json.dumps(LR) if path.endswith(".json") else "lr: 1e-3\n")


def hparams(source=".", **options):
    return {name: run.hparams for name, run in tbbridge.read(source, reporter=Reporter(), **options).items()}


@pytest.mark.parametrize(
    ("paths", "with_settings"),
    [
        ("a/metrics.csv a/hparams.yaml b/metrics.csv", "a/metrics"),
        ("a/ a/opt.yaml b/", "a"),
        ("a/train.log a/args.json", "a/train"),
        ("a/vgg.csv a/config.yaml", "a/vgg"),
        ("a/vgg_train.csv a/vgg_val.csv a/train_config.yml", "a/vgg_train a/vgg_val"),
        ("a/tb/train/ a/tb/val/ a/config.json", "a/tb/train a/tb/val"),
        ("a/runs/Jan01_host/ a/args.json", "a/runs/Jan01_host"),
        ("a/ a/train.py a/config.yaml", "a"),
        ("a/results.csv a/vgg.csv a/args.yaml", "a/results"),
        ("vgg.csv vgg_args.json net.csv net.yaml other.csv", "vgg net"),
        ("a/csv/version_0/metrics.csv a/x/ a/.hydra/config.yaml b/metrics.csv", "a/csv/version_0/metrics a/x"),
        ("vgg.csv resnet.csv args.yaml", ""),
        ("run1.log run2.log config.yaml", ""),
        ("a/ b/ hparams.yaml", ""),
        ("train.py config.yaml logs/train.log", ""),
        ("train.py params.yaml runs/a/", ""),
        ("train.py .hydra/config.yaml runs/a/", ""),
        ("a/metrics.csv a/data.yaml a/data_config.yaml a/adapter_config.json a/environment.yml", ""),
    ],
)
def test_which_runs_get_settings(paths, with_settings):
    lay_out(*paths.split())
    found = hparams()
    assert {name: each for name, each in found.items() if each} == dict.fromkeys(with_settings.split(), LR)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.json", '{"architectures": ["Net"], "seed": 0, "dropout": 0.1}'),
        ("config.json", '{"model_type": "net", "dropout": 0.1, "batch_norm": true}'),
        ("config.yaml", "train: images/train\nnc: 2\nnames: [cat, dog]\n"),
        ("config.yaml", "{{ a template"),
    ],
)
def test_other_configurations_are_not_settings(name, text):
    table("metrics.csv")
    put(name, text)
    runs = tbbridge.read(".")
    assert runs["metrics"].hparams == {}
    assert not [notice for notice in runs.notices if name in str(notice)]


def test_a_file_without_curves_is_no_other_training():
    lay_out("vgg.log", "config.yaml")
    put("notes.txt", "try a wider net\n")
    assert hparams() == {"vgg": LR}


def test_settings_lie_outside_the_source(monkeypatch):
    lay_out("a/logs/metrics.csv", "a/args.yaml", "b/x/y/", "b/.hydra/config.yaml", "c/p.csv", "c/q.csv", "c/args.yaml")
    assert hparams("a/logs/metrics.csv") == hparams("a/logs/") == {"metrics": LR}
    assert hparams("b/x/y") == {".": LR}
    assert hparams("c/p.csv") == {"p": {}}
    assert hparams("a", no_settings=True) == {"logs/metrics": {}}
    monkeypatch.chdir("a/logs")
    assert hparams("metrics.csv") == hparams(".") == {"metrics": LR}


class FilesWithoutIndex(Mock):
    def do_GET(self):
        self.server.asked.append(self.path)
        path = Path("." + self.path)
        self.answer(*((200, path.read_bytes()) if path.is_file() else (404,)))


def test_settings_at_a_server_that_lists_no_files():
    lay_out("a/metrics.csv", "a/hparams.yaml")
    with serving(FilesWithoutIndex, asked=[]) as server:
        assert hparams(f"{server.url}/a/metrics.csv") == {"metrics": LR}
    assert len(server.asked) < 16


def test_a_table_of_several_runs_gets_none():
    put("results.csv", "run,step,loss\na,0,0.9\na,1,0.8\nb,0,0.7\nb,1,0.6\n")
    lay_out("args.yaml")
    runs = tbbridge.read("results.csv")
    assert [run.hparams for run in runs.values()] == [{}, {}]
    assert ["several runs" in each.message for each in runs.notices if "args.yaml" in str(each)] == [True]


def test_our_own_output_gets_none():
    lay_out("a/metrics.csv", "b/args.yaml")
    tbbridge.convert("a", "b/metrics.parquet")
    assert [*hparams("b").values(), *hparams("b/metrics.parquet").values()] == [{}, {}]


def test_hydras_overrides_come_first():
    table("0/metrics.csv")
    put("0/.hydra/config.yaml", "model: {depth: 50}\nout: ${root}/x\nlr: 0.1\ntags: [a]\n")
    put("0/.hydra/overrides.yaml", "- model=resnet\n- ++lr=1e-1\n- ~debug\n- tags=[a]\n")
    expected = {"model": "resnet", "lr": 0.1, "model.depth": 50, "out": "${root}/x", "tags": '["a"]'}
    assert list(hparams()["0/metrics"].items()) == list(expected.items())


def test_sacreds_folder_is_one_run():
    curve = {"steps": list(range(400)), "timestamps": ["2024-01-01T10:00:00.5"] * 400, "values": LOSSES * 100}
    put("1/metrics.json", json.dumps({"loss": curve}, indent=2))
    text_log("1/cout.txt", ["9.1", "7.3", "5.2", "4.8"])
    put("1/config.json", '{"width": 3}')
    put("1/run.json", '{"status": "COMPLETED", "result": 0.44}')
    assert hparams() == {"1/metrics": {"width": 3}}


@pytest.mark.parametrize("has_history", [True, False])
def test_a_wandb_folder_without_its_own_file_is_one_run(has_history):
    rows = [{"loss": loss, "_step": step, "_timestamp": 1.6e9 + step} for step, loss in enumerate(LOSSES)]
    put("files/config.yaml", "wandb_version: 1\n_wandb: {value: {cli: 1}}\nwidth: {desc: null, value: 3}\n")
    put("files/wandb-summary.json", json.dumps(rows[-1]))
    system = [{"system.cpu": 10 + step, "_runtime": step, "_timestamp": 1.6e9 + step} for step in range(30)]
    put("files/wandb-events.jsonl", "".join(json.dumps(row) + "\n" for row in system))
    text_log("files/output.log", ["0.95", "0.8", "0.7", "0.6"])
    if has_history:
        put("files/wandb-history.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    assert hparams() == {"files/wandb-history" if has_history else "files/output": {"width": 3}}


def test_one_note_names_the_files():
    lay_out(*(f"{run}/{name}" for run in "abcde" for name in ("", "args.yaml")))
    (note,) = tbbridge.read(list("abcde")).notices
    assert note.names == tuple(os.path.join(run, "args.yaml") for run in "abcde")


def test_a_broken_file_costs_a_warning_under_strict_too():
    lay_out("a/")
    put("a/hparams.yaml", "a: 1\nb: [")
    runs = tbbridge.read("a", strict=True, reporter=Reporter())
    assert runs["."].points == len(LOSSES)
    assert [notice.kind for notice in runs.notices if notice.is_warning] == [NoticeKind.LEFT_OUT]


def own_log(format):
    """A trainer's log in `a`, with hparams of its own and more in a file."""
    run = Run(".", {"loss": Series([0, 1], [1e9, 1e9 + 1], [0.5, 0.25])}, {"lr": 0.5, "net/depth": 3})
    tbbridge.write(run, "a", to_format=format)
    (log,) = Path("a").glob("[ev]*")
    log.rename(log.with_name(log.name.replace("tbbridge", "host")))
    put("a/hparams.yaml", "lr: 0.1\nnet: {depth: 3}\nseed: 7\n")


@pytest.mark.parametrize("format", ["tfevents", "visualdl"])
def test_a_copy_carries_settings_and_the_logs_own_win(format):
    own_log(format)
    report = tbbridge.convert("a", "out", to_format=format, verify=True)
    copy = tbbridge.read("out")
    assert (report.verified, report.not_carried, copy.notices) == (True, [], [])
    assert copy["."].hparams == {"lr": 0.5, "net/depth": 3, "seed": 7}
    assert tbbridge.diff("a", "out").same


def test_diff_compares_settings_unless_one_side_is_bare():
    lay_out("a/", "a/args.yaml")
    shutil.copytree("a", "b")
    put("b/args.yaml", "lr: 0.5")
    assert not tbbridge.diff("a", "b").same
    os.remove("b/args.yaml")
    comparison = tbbridge.diff("a", "b")
    assert comparison.same
    assert "1 hparam" in comparison.not_compared[0].message


@pytest.mark.parametrize(("output", "format"), [("out", "tfevents"), ("out.parquet", None)])
def test_update_follows_settings_and_loses_none(output, format):
    def updated():
        (run,) = tbbridge.convert("a", output, to_format=format, update=True, reporter=Reporter()).runs
        return run.status, hparams(output)["."]

    lay_out("a/")
    assert updated() == ("written", {})
    put("a/args.yaml", "lr: 0.5")
    assert updated() == ("written", {"lr": 0.5})
    assert updated() == ("unchanged", {"lr": 0.5})
    put("a/args.yaml", "lr: 0.25")
    assert updated() == ("written", {"lr": 0.25})
    os.remove("a/args.yaml")
    assert updated() == ("kept", {"lr": 0.25})
