"""Other people's JSON: lines, and whole documents."""

import json

import pytest

from tbbridge import TbbridgeError
from tests.formats.tables.helpers import Read

RECORDS = [{"step": 10, "loss": 0.5}, {"step": 20, "loss": 0.25}]
LOSS = [(10, 0.5), (20, 0.25)]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("name", ["loss.json", "loss.log"])
@pytest.mark.parametrize(
    "text",
    [
        lines(*RECORDS),
        lines(*RECORDS).replace("\n", ",\r\n\r\n"),
        lines(*RECORDS).encode("utf-16"),
        lines(*RECORDS).replace("\n", ""),
        "// exported\n" + lines(*RECORDS),
        lines({"loss": "0.5", "step": "10"}, {"step": 20.0, "loss": 0.25}, {"step": 30, "loss": None}),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "[\n" + lines(*RECORDS).replace("\n", ",\n") + "]",
        "".join(json.dumps(record, indent=2) + "\n" for record in RECORDS),
        json.dumps({"best": 0.25, "log_history": RECORDS}, indent=1),
        json.dumps({"step": [10, 20], "loss": [0.5, 0.25]}),
        json.dumps({"history": {"epoch": [10, 20], "loss": [0.5, 0.25]}}),
        json.dumps({"10": {"loss": 0.5}, "20": {"loss": 0.25}}),
        json.dumps({"epoch_10": {"loss": 0.5}, "epoch_20": {"loss": 0.25}}),
        json.dumps({"10": 0.5, "20": 0.25}),
        json.dumps({"loss": {"10": 0.5, "20": 0.25}}),
        json.dumps({"step": {"0": 10, "1": 20}, "loss": {"0": 0.5, "1": 0.25}}),
        json.dumps({"columns": ["step", "loss"], "index": [0, 1], "data": LOSS}),
        json.dumps([["step", "loss"], *LOSS]),
        json.dumps(LOSS),
        lines(*LOSS),
        json.dumps({"loss": LOSS}),
        json.dumps({"loss": [{"step": step, "value": value} for step, value in LOSS]}),
        json.dumps({"loss": {"steps": [10, 20], "values": [0.5, 0.25]}}),
        json.dumps([[1705320000.5, *point] for point in LOSS]),
        json.dumps({"loss": [[1705320000.5, *point] for point in LOSS]}),
    ],
)
def test_shapes_of_one_curve(text, name):
    read = Read(text, name)
    assert (read.curves, read.warnings) == ({"loss": LOSS}, [])


def test_nested_keys_and_short_lists():
    record = {"step": 1, "train": {"loss": 5, "top": [0.25, 0.5]}, "weights": [0] * 500, "done": False}
    read = Read(lines(record, {"step": 2, "train": {"loss": 4}}), "t.jsonl")
    assert read.curves == {"train/loss": [(1, 5), (2, 4)], "train/top/0": [(1, 0.25)], "train/top/1": [(1, 0.5)]}
    assert "'weights'" in read.notes


def test_lists_of_unequal_length_with_settings_beside_them():
    read = Read(json.dumps({"train": {"loss": [5, 4, 3]}, "val": {"loss": [6]}, "config": {"lr": 0.1}}), "t.json")
    assert read.curves == {"train/loss": [(0, 5), (1, 4), (2, 3)], "val/loss": [(0, 6)]}
    assert read.runs[""].hparams == {"lr": 0.1}


def test_a_first_line_of_configuration_and_rows_without_the_step():
    text = lines({"seed": 3, "lr_max": 0.1, "net": "a"}, RECORDS[0], {"val": 7}, RECORDS[1], {"epoch": 1, "map": 8})
    read = Read(text, "t.jsonl")
    assert {tag: read.curves[tag] for tag in ("loss", "val", "map")} == {
        "loss": LOSS,
        "val": [(10, 7)],
        "map": [(1, 8)],
    }
    assert read.runs[""].hparams == {"seed": 3, "lr_max": 0.1, "net": "a"}


def test_modes_with_batches_that_start_anew():
    train = [{"mode": "train", "epoch": e, "iter": i, "loss": 1} for e in (1, 2) for i in (50, 100)]
    val = [{"mode": "val", "epoch": e, "iter": 100, "mAP": 2} for e in (1, 2)]
    curves = Read(lines({"env_info": "x"}, *train[:2], val[0], *train[2:], val[1]), "t.json").curves
    assert curves["train/loss"] == [(50, 1), (100, 1), (150, 1), (200, 1)]
    assert curves["val/mAP"] == [(100, 2), (200, 2)]


def test_a_broken_line_is_reported_and_an_unfinished_one_is_not_damage():
    read = Read(lines(RECORDS[0]) + '{"step": 15, "lo\n' + lines(RECORDS[1]) + '{"step": 30, "loss": 0.', "t.jsonl")
    assert (read.curves, read.warnings) == ({"loss": LOSS}, ["line 2: not JSON, so skipped"])
    assert "line 4 is unfinished" in read.notes
    assert Read('{"step": 5, "lo\n' + lines(*RECORDS), "t.jsonl").curves == {"loss": LOSS}


def test_a_list_that_was_cut_short_is_salvaged():
    read = Read(json.dumps([*RECORDS, {"step": 30, "loss": 0.125}], indent=1)[:-12], "t.json")
    assert read.curves == {"loss": LOSS}
    assert "line 10" in read.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"hidden_size": 768, "name": "bert"}', "holds no history"),
        ('{\n"loss": [1, 2,\n oops', "line 3: not valid JSON"),
        ('{"a":' * 100_000, "nested too deeply"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(TbbridgeError, match=cause):
        Read(text, "t.json")


def test_catboost_names_its_metrics_apart_from_their_values():
    metrics = [{"best_value": "Min", "name": "Logloss"}, {"best_value": "Max", "name": "AUC"}]
    meta = {"test_sets": ["test"], "test_metrics": metrics, "learn_metrics": metrics[:1], "learn_sets": ["learn"]}
    iterations = [
        {"learn": [0.5], "iteration": 0, "passed_time": 0.5, "remaining_time": 1.0, "test": [0.75, 0.625]},
        {"learn": [0.25], "iteration": 1, "passed_time": 1.0, "remaining_time": 0.5, "test": [0.5, 0.875]},
        {"learn": [0.125], "iteration": 2, "passed_time": 1.5, "remaining_time": 0},
    ]
    assert Read(json.dumps({"meta": meta, "iterations": iterations}), "catboost_training.json").curves == {
        "learn/Logloss": [(0, 0.5), (1, 0.25), (2, 0.125)],
        "test/Logloss": [(0, 0.75), (1, 0.5)],
        "test/AUC": [(0, 0.625), (1, 0.875)],
    }
