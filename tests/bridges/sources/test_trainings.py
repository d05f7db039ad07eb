"""A search finds each training of a tree once, and nothing else."""

import gzip
import json
import random
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge import Reporter
from tbbridge.storage import File
from tests.bridges.trees import event_log, messages, text_log
from tests.formats.ipynb.helpers import code, printed, save

BOXES = "".join(f"{i % 3} 0.{i}1 0.{i}2 0.1{i} 0.2{i}\n" for i in range(1, 9))


def losses(seed, size=8):
    numbers = random.Random(seed)
    return [(1 + seed + numbers.random()) / (step + 1) for step in range(size)]


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def events(folder, seed):
    event_log(folder, losses(seed), tag="train/loss")


def table(path, seed, size=8):
    put(path, "epoch,loss\n" + "".join(f"{step + 1},{loss:.5g}\n" for step, loss in enumerate(losses(seed, size))))


def console(path, seed):
    text_log(path, [f"{loss:.4f}" for loss in losses(seed)])


def running_means(path, seed):
    text_log(path, [f"{loss * 1.03:.4f}" for loss in losses(seed)])


def array(path, seed):
    Path(path).parent.mkdir()
    np.save(path, losses(seed))


def cell(path, seed):
    save(code(printed("".join(f"step {step} loss {loss:.4f}\n" for step, loss in enumerate(losses(seed))))), path=path)


def state(path, seed, size=8):
    history = [{"step": step, "loss": loss} for step, loss in enumerate(losses(seed, size))]
    put(path, json.dumps({"log_history": history}, indent=1))


def found(source=".", **options):
    return sorted(name for name, run in tbbridge.read(source, reporter=Reporter(), **options).items() if run.points)


TREES = {
    "three kinds of training": (
        [(events, "a", 1), (table, "b/results.csv", 2), (console, "c/train.log", 3)],
        ["a", "b/results", "c/train"],
    ),
    "in folders with general names": (
        [(events, "events", 1), (table, "csv/results.csv", 2), (console, "logs/train.log", 3)],
        ["csv/results", "events", "logs/train"],
    ),
    "three records in one folder": ([(events, "a", 1), (table, "a/x.csv", 2), (console, "a/y.log", 3)], ["a"]),
    "three records in three folders": (
        [(events, "board/one", 1), (table, "tables/two.csv", 1), (console, "three.log", 1)],
        ["board/one"],
    ),
    "a console above its events": ([(events, "a/tb", 1), (running_means, "a/train.log", 1)], ["a/tb"]),
    "a console beside its events": ([(events, "a/tb", 1), (running_means, "a/logs/train.log", 1)], ["a/tb"]),
    "a console with the run's name": (
        [(events, "runs/vgg", 1), (running_means, "old/vgg.log", 1), (console, "old/resnet.log", 2)],
        ["old/resnet", "runs/vgg"],
    ),
    "a scheduler's output": ([(events, "runs/vgg", 1), (running_means, "slurm-7.out", 1)], ["runs/vgg"]),
    "more consoles than event logs": (
        [(events, "runs/x", 1), (console, "a.log", 1), (console, "b.log", 2)],
        ["b", "runs/x"],
    ),
    "a table and its console": ([(table, "a/results.csv", 1), (running_means, "a/train.log", 1)], ["a/results"]),
    "tables and logs of several trainings": (
        [(table, "a.csv", 1), (console, "one.log", 1), (console, "two.log", 2)],
        ["a", "two"],
    ),
    "a log and its captured output": (
        [(console, "a/train.log", 1), (console, "nohup.out", 1), (put, "README", "-")],
        ["a/train"],
    ),
    "benchmarks with one seed": (
        [(console, "v100.log", 1), (console, "a100.log", 1), (table, "other.csv", 2)],
        ["a100", "other", "v100"],
    ),
    "one table and two machines with its seed": (
        [(table, "a/one.csv", 1), (console, "a/one.log", 1), (console, "b/two.log", 1)],
        ["a/one", "b/two"],
    ),
    "one history in two formats": ([(table, "a/history.csv", 1), (state, "a/saved.json", 1, 9)], ["a/saved"]),
    "an earlier copy in a project": (
        [(partial(table, size=40), "old/vgg.csv", 1), (partial(table, size=30), "vgg.csv", 1), (put, "README", "-")],
        ["old/vgg"],
    ),
    "a shorter training with the same seed": (
        [(partial(table, size=40), "a/log.csv", 1), (partial(table, size=30), "b/log.csv", 1), (put, "README", "-")],
        ["a/log", "b/log"],
    ),
    "a log that crashed before its training": (
        [
            (console, "a.log", 1),
            (put, "b.log", "".join(f"Volume {n}: {90 + n * n}/{90 + n * n} valid slices\n" for n in range(30))),
            (put, "README", "-"),
        ],
        ["a"],
    ),
    "a copy in a project": ([(table, "a/log.csv", 1), (table, "old/a/log.csv", 1), (put, "README", "-")], ["a/log"]),
    "a single epoch": (
        [
            (events, "a", 1),
            (put, "b/results.csv", "epoch,train/box_loss\n1,0.5\n"),
            (put, "c/x.csv", "epoch,loss\n9,0.5\n"),
        ],
        ["a", "b/results"],
    ),
    "a named log far from the event log below it": ([(events, "tb/x", 1), (console, "vgg.log", 5)], ["tb/x", "vgg"]),
    "a lone array": ([(events, "a", 1), (array, "b/losses.npy", 2)], ["a", "b"]),
    "a notebook and its copies": (
        [*((cell, f"{name}.ipynb", 1) for name in "abc"), (cell, "d.ipynb", 2), (put, "README", "-")],
        ["a/cell1", "d/cell1"],
    ),
    "a notebook that saved its history": ([(cell, "a.ipynb", 1), (table, "out/saved.csv", 1)], ["out/saved"]),
    "a checkpoint's settings": (
        [(events, "a", 1), (put, "b/last.json", '{"epoch": 9, "loss": {"class_weights": [0.1, 1.5, 2.5]}}')],
        ["a"],
    ),
    "a sensor's readings": (
        [(events, "a", 1), (put, "data/acc_01.txt", "0.91 -0.11 0.51\n0.92 -0.12 0.49\n" * 20)],
        ["a"],
    ),
    "checkpoints": (
        [(state, f"a/checkpoint-{size}/trainer_state.json", 1, size) for size in (4, 8, 12)],
        ["a/checkpoint-12/trainer_state"],
    ),
    "two trainings with one name": ([(table, "a.csv", 1), (console, "a.log", 5)], ["a", "a.log"]),
}


@pytest.mark.parametrize(("tree", "runs"), TREES.values(), ids=TREES)
def test_each_training_is_found_once(tree, runs):
    for make, *arguments in tree:
        make(*arguments)
    assert found() == runs


def test_what_gave_way_is_named_and_can_be_read():
    events("a", 1), table("b.csv", 1), console("c.log", 2)
    note = messages(tbbridge.read(".", reporter=Reporter()))
    assert "b.csv" in note
    assert found(from_format=note.split("--from ")[1].split()[0]) == ["a", "b", "c"]


def test_an_event_log_without_points_hides_nothing():
    event_log("a", []), table("a/results.csv", 1)
    assert found() == ["a/results"]


@pytest.mark.parametrize(
    ("source", "runs"), [(".", ["catboost_info/learn", "history", "train"]), ("catboost_info", ["learn"])]
)
def test_catboosts_folder_is_one_training(source, runs):
    event_log("catboost_info/learn", losses(1), tag="RMSE")
    for name, column, values in (("learn_error", "RMSE", losses(1)), ("time_left", "Remaining", [90, 70, 55, 20])):
        put(f"catboost_info/{name}.tsv", f"iter\t{column}\n" + "".join(f"{i}\t{v}\n" for i, v in enumerate(values)))
    table("history.csv", 2), console("train.log", 7)
    assert found(source) == runs


def test_long_and_compressed_records_are_compared_by_their_starts(monkeypatch):
    monkeypatch.setattr("tbbridge.bridges.sources.trainings._LARGEST_SAMPLE", 1 << 12)
    event_log("runs/x", losses(1, 2000))
    text = "".join(f"step {step} loss {loss:.6f}\n" for step, loss in enumerate(losses(1, 2000)) if step % 10 == 0)
    console("old/a.log", 2), Path("old/b.out.gz").write_bytes(gzip.compress(text.encode()))
    assert found() == ["old/a", "runs/x"]


def test_a_tests_closing_figures_are_a_run_only_in_a_folder_of_logs():
    console("train.log", 1), put("test.log", "test accuracy: 0.9125\ntest loss: 0.3121\n")
    assert found() == ["test", "train"]
    put("README.md", "A project.")
    assert found() == ["train"]
    for number in range(4):
        put(f"benchmark{number}.log", f"throughput: 91{number}.5 images/sec\n")
    assert len(found()) == 5


@pytest.mark.parametrize(
    ("name", "header", "is_training"),
    [
        ("vgg.csv", "epoch,accuracy", True),
        ("eval_results.csv", "step,accuracy", True),
        ("vgg.csv", "loss,accuracy", True),
        ("dqn.csv", "episode,reward", True),
        ("evaluation.csv", "episode,reward", False),
        ("log_test.csv", "episode,reward", False),
        ("clients.csv", "client,accuracy", False),
        ("summary.csv", "loss,accuracy", False),
    ],
)
def test_a_projects_tables_of_results_are_no_trainings(name, header, is_training):
    console("train.log", 1), put("README.md", "A project.")
    put(name, f"{header}\n5,0.5\n6,0.75\n7,0.625\n")
    assert (Path(name).stem in found()) == is_training


def attempts(path, *curves, closing=""):
    text = "".join(
        "".join(f"epoch {epoch} loss {loss:.4f}\n" for epoch, loss in enumerate(curve, 1)) + closing.format(number)
        for number, curve in enumerate(curves)
    )
    save(code(printed(text)), path=path) if path.endswith("ipynb") else put(path, text)


@pytest.mark.parametrize(("path", "run"), [("folds.log", "folds"), ("folds.ipynb", "folds/cell1")])
def test_a_project_has_a_run_for_each_training_of_a_file(path, run):
    attempts(path, losses(1), losses(1, 5), losses(2), closing="test accuracy 0.8{}\n")
    assert found() == [run]
    Path(".git").mkdir()
    runs = tbbridge.read(".", reporter=Reporter())
    scores = {name: each.series["test/accuracy"].values.tolist() for name, each in runs.items()}
    assert scores == {f"{run}/attempt{number}": [score] for number, score in enumerate([0.8, 0.81, 0.82], 1)}
    assert "for 3 trainings" in messages(runs)
    assert found(path) == found(restarts="continue") == [run]


def test_a_second_stage_is_no_training_of_its_own():
    attempts("stages.log", losses(1), [loss / 9 for loss in losses(1)]), put("README", "-")
    assert found() == ["stages"]


def test_of_a_divided_file_only_what_has_a_better_record_gives_way():
    attempts("all.log", losses(1), losses(2)), table("saved/b.csv", 2), put("README", "-")
    assert found() == ["all/attempt1", "saved/b"]


@pytest.mark.parametrize(
    ("keys", "runs"),
    [("vgg resnet", ["a/resnet", "a/vgg"]), ("train val", ["a"]), ("actor critic", ["a"]), ("vgg", ["a"])],
)
def test_a_projects_document_may_hold_several_trainings(keys, runs):
    put("a.json", json.dumps({key: {"loss": losses(seed)} for seed, key in enumerate(keys.split())}))
    put("README", "-")
    assert found() == runs
    assert sum(run.points for run in tbbridge.read(".", reporter=Reporter()).values()) == 8 * len(keys.split())


def test_a_projects_means_are_no_training_but_a_first_epoch_is():
    put("README", "-"), put("history.csv", "loss,val_loss\n0.9,0.8\n"), table("seed1.csv", 1)
    put("aggregated.csv", "epoch,loss_mean,loss_std\n1,0.9,0.1\n2,0.7,0.2\n3,0.6,0.1\n")
    assert found() == ["history", "seed1"]


def test_a_doubt_about_one_file_does_not_stop_the_search_of_a_project():
    put("cut.json", json.dumps({"loss": losses(1), "acc": losses(2)})[:-30])
    put("dated.csv", "date,epoch,loss\n03/04/2024 10:00,1,0.9\n03/04/2024 10:05,2,0.8\n")
    with pytest.raises(tbbridge.RunsFailedError):
        found()
    put("README", "-")
    runs = tbbridge.read(".", reporter=Reporter())
    assert list(runs) == ["dated"] and np.isnan(runs["dated"].series["loss"].wall_times).all()
    assert "not valid JSON" in messages(runs) and "--date-order" in messages(runs)
    with pytest.raises(tbbridge.TbbridgeError, match="not valid JSON"):
        found(strict=True)


def test_a_projects_files_of_one_curve_each_are_one_run():
    for seed, name in enumerate(["train_loss.txt", "val_acc.json", "vgg_loss.txt", "vgg_acc.txt", "resnet_loss.txt"]):
        put(
            f"out/{name}",
            json.dumps(losses(seed)) if name.endswith("json") else "\n".join(map(str, losses(seed))) + "\n",
        )
    assert len(found()) == 5
    put("README", "-"), put("out/epsilon.json", json.dumps([[1.7e9 + step, step, 1 / step] for step in range(1, 9)]))
    runs = tbbridge.read(".", reporter=Reporter())
    assert {name: sorted(run.series) for name, run in runs.items()} == {
        "out": ["epsilon", "train_loss", "val_acc"],
        "out/vgg": ["vgg_acc", "vgg_loss"],
        "out/resnet_loss": ["resnet_loss"],
    }
    assert tbbridge.convert(".", "all.h5", update=True, verify=True, reporter=Reporter()).curves == 6


@pytest.mark.parametrize(
    "line", ["[{step}0]\tbuild-auc:0.7{step}31\tvalid-auc:0.7{step}22", "[1, {step}000] loss: 2.{step}19"]
)
def test_a_cell_that_counts_in_brackets_trained_whatever_it_called(line):
    save(code(printed("".join(line.format(step=step) + "\n" for step in range(1, 7)))))
    assert found() == ["nb/cell1"]


def test_a_history_may_keep_each_phase_under_its_metric():
    put("a.json", json.dumps({"name": "vgg", "losses": {"train": losses(1), "test": losses(2)}}, indent=2))
    assert found() == ["a"]
    put("a.json", json.dumps([{"name": name, "losses": {"train": losses(1)}} for name in ("vgg", "resnet")]))
    assert list(tbbridge.read("a.json", reporter=Reporter())["a"].series) == ["vgg/losses/train", "resnet/losses/train"]


@pytest.mark.parametrize("copy", ["vgg (1).csv", "vgg - Copy.csv", "vgg.csv.bak"])
def test_a_copy_under_a_marked_name_is_no_second_training(copy):
    put("README", "-"), table("vgg.csv", 1), table(copy, 1), table("vgg (2).csv", 2)
    assert found() == ["vgg", "vgg (2)"]


def test_a_history_outranks_the_report_that_repeats_it():
    put("README", "-"), put("history.json", json.dumps({"loss": losses(1)}))
    put("evaluation.json", json.dumps({"info": {"train_loss": losses(1)}}))
    assert found() == ["history"]


def test_a_few_scored_revisions_are_no_training():
    put("README", "-"), put("vgg.csv", "iteration,loss\n1,0.9\n2,0.8\n3,0.7\n")
    put("poem.csv", "iteration,words,perplexity\n1,200,81.2\n2,250,85.1\n3,190,80.6\n")
    assert found() == ["vgg"]


@pytest.mark.parametrize(
    "text",
    [
        "A line of the text that was translated.\n" * 2000 + "BLEU: 21.5\nROUGE-L: 40.8\n",
        "".join(f"Validation Accuracy: 0.9{attempt}\nValidation Recall: 0.8{attempt}\n" for attempt in range(3)),
        "".join(f"Train Accuracy: 0.9{fold * 7 % 10}\nValidation Accuracy: 0.8{fold * 3 % 10}\n" for fold in range(10)),
        "".join(f"noise {level / 4}: FID = 6{level}.5\n" for level in range(5)),
    ],
    ids=["long", "appended", "folds", "sweep"],
)
def test_a_projects_log_of_closing_figures_is_no_training(text):
    put("README", "-"), console("train.log", 1), put("svm.log", text)
    assert found() == ["train"]


@pytest.mark.parametrize(("rows", "tags"), [(8, ["test accuracy", "train accuracy"]), (30, ["train accuracy"])])
def test_a_tests_curve_joins_the_training_that_is_as_long(rows, tags):
    put("README", "-")
    for phase, size in ("train", 8), ("test", rows):
        put(
            f"a/{phase}.csv",
            f"{phase} accuracy\n" + "".join(f"{3 - loss}\n" for loss in losses(1 + size / 9 + len(phase), size)),
        )
    assert [sorted(run.series) for run in tbbridge.read(".", reporter=Reporter()).values()] == [tags]


@pytest.mark.parametrize(("done", "runs"), [(782, ["a"]), (900, ["a", "nb/cell1"])])
def test_a_cell_that_was_stopped_in_its_first_epoch_has_no_curve(done, runs):
    bar = f"Epoch 1/30\n{done}/900 [======>....] - ETA: 31s - loss: 2.2152 - accuracy: 0.2961\n"
    save(code(printed(bar), source="model.fit(x, y)")), table("a.csv", 1)
    assert found() == runs


@pytest.mark.parametrize("name", ["acc.txt", "log.txt", "val.log"])
def test_a_projects_text_logs_of_one_metric_each_are_one_run(name):
    put("README", "-")
    for path, word in (name, "Accuracy"), ("loss.txt", "Loss"):
        put(f"a/{path}", "".join(f"Epoch: {at} {word} {value:.4f}\n" for at, value in enumerate(losses(len(word)))))
    (run,) = tbbridge.read(".", reporter=Reporter()).values()
    assert (run.name, [len(series) for series in run.series.values()]) == ("a", [8, 8, 8])


def test_a_renamed_copy_in_another_folder_is_no_second_training():
    put("README", "-"), table("adam.csv", 1, 40), table("adamw.csv", 1, 40), table("report/figure2.csv", 1, 40)
    assert found() == ["adam", "adamw"]


def test_a_cell_that_lists_where_models_stopped_is_no_training():
    text = "".join(f"Stopped at epoch {epoch}\nAccuracy: 0.{epoch}1\n" for epoch in (50, 57, 63, 60))
    save(code(printed(text), source="train(model)")), table("a.csv", 1)
    assert found() == ["a"]


def test_the_tables_of_a_trainings_phases_are_one_run():
    (
        put("README", "-"),
        table("a/train.csv", 1),
        table("a/val.csv", 2),
        table("b/train.csv", 3),
        table("b/training.csv", 4),
    )
    runs = tbbridge.read(".", reporter=Reporter())
    assert {name: list(run.series) for name, run in runs.items()} == {
        "a": ["train/loss", "val/loss"],
        "b/train": ["loss"],
        "b/training": ["loss"],
    }


def test_the_table_of_an_event_logs_last_attempt_gives_way():
    twice = tbbridge.Series([*range(8)] * 2, None, losses(1) + losses(2))
    tbbridge.write([tbbridge.Run("a", {"loss": twice})], "runs", to="tfevents", reporter=Reporter())
    table("saved/b.csv", 2), table("saved/c.csv", 3)
    assert found() == ["runs/a", "saved/c"]


def test_a_table_of_how_long_each_model_trained_is_no_training():
    put("README", "-"), table("a.csv", 1)
    put(
        "b.csv",
        "epochs,loss\n"
        + "".join(f"{epochs},0.{epochs + row}\n" for row, epochs in enumerate([35, 35, 40, 40, 50, 60])),
    )
    assert found() == ["a"]


def test_a_kind_of_accuracy_names_no_training():
    Path("a").mkdir()
    np.save("a/train_loss.npy", losses(1)), np.save("a/train_pixel_accuracy.npy", losses(2))
    assert found() == ["a"]


def test_edits_see_only_the_event_logs():
    events("a", 1), console("b/train.log", 2)
    assert "train.log" not in messages(tbbridge.rename(".", "train/loss", "loss", reporter=Reporter()))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, BOXES) for name in ("boxes/7.txt", "boxes/cat.rf.90ca2fd2716d6acc.txt", "labels/val/map_7.txt")),
        (
            "db/LOG",
            "2024/01/02-10:00:00.1 7f01 RocksDB version: 6.2\n"
            + "".join(f"t 1 level {i} score 0.{i}\n" for i in range(9)),
        ),
        ("logs/debug-internal.log", "".join(f"DEBUG handle defer: {i}\n" for i in range(9))),
        ("logs/debug.log", "".join(f"INFO Main:7 [wandb_run.py:_tick():{i}] step {i} loss 0.{i}\n" for i in range(9))),
        (
            "corpus.txt",
            ("The river runs past the old mill and on to the sea.\n" * 900 + "It has a loss of 0.5 here.\n") * 3,
        ),
    ],
)
def test_files_that_are_no_trainings(name, text):
    console("train.log", 1), put(name, text)
    assert found() == ["train"]


def test_a_data_set_is_told_by_a_few_of_its_files(monkeypatch):
    for number in range(300):
        put(
            f"data/part{number % 3}/{number:06}.txt",
            f"Car 0.{number} 1 -1.5{number} 599.4\nVan 0.3 2 1.{number} 387.6\n",
        )
    console("data/part1/train_log.txt", 1), console("data/mine/vgg.txt", 2)
    opened, head = set(), File.head
    monkeypatch.setattr(File, "head", lambda file, size: opened.add(file.location) or head(file, size))
    runs = tbbridge.read(".", reporter=Reporter())
    assert list(runs) == ["data/mine/vgg", "data/part1/train_log"] and len(opened) < 40
    assert "passed over 300 files" in messages(runs)


def test_many_logs_with_plain_names_are_no_data_set():
    for number in range(210):
        put(f"sweep/{number}.csv", f"step,loss\n1,0.{number}1\n2,0.{number}\n")
    assert len(found()) == 210
