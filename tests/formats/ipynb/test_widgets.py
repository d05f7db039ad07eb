"""What a cell displayed as text: the saved state of its bars, and the lines of Rich."""

import json
from pathlib import Path

import pytest

from tbbridge.errors import NoCurvesError
from tests.formats.ipynb.helpers import code, displayed, notebook, printed, read, save

LOSSES = {1: 0.75, 2: 0.5, 3: 0.25}
RUNS = {"nb/cell1": {"loss": list(LOSSES.items())}}


def view(epoch):
    return displayed({"model_id": f"box{epoch}"}, "application/vnd.jupyter.widget-view+json")


def bars(title):
    states = {}
    for epoch, loss in LOSSES.items():
        states[f"box{epoch}"] = {"children": [f"IPY_MODEL_{part}{epoch}" for part in ("left", "bar", "right")]}
        states[f"left{epoch}"] = {"value": title.format(epoch) + "100%"}
        states[f"bar{epoch}"] = {"bar_style": "success", "description": "", "value": 40}
        states[f"right{epoch}"] = {"value": f"\u200740/40\u2007[00:02&lt;00:00,\u200720.00it/s,\u2007loss={loss}]"}
    return {name: {"state": state} for name, state in states.items()}


def save_with(widgets, *outputs):
    metadata = {"widgets": {"application/vnd.jupyter.widget-state+json": widgets}}
    Path("nb.ipynb").write_text(json.dumps({**json.loads(notebook(code(*outputs))), "metadata": metadata}))
    return "nb.ipynb"


@pytest.mark.parametrize("widgets", [bars("Epoch {}: "), {"state": bars("Epoch {}: "), "version_major": 2}])
def test_saved_bars_are_read(widgets):
    assert read(save_with(widgets, *map(view, LOSSES)))[0] == RUNS


def test_bars_stand_between_the_printed_lines():
    outputs = [output for epoch in LOSSES for output in (printed(f"Epoch {epoch}/3\n"), view(epoch))]
    assert read(save_with(bars(""), *outputs))[0] == RUNS


def test_a_printed_training_is_read_without_its_bars():
    outputs = [output for epoch in LOSSES for output in (view(epoch), printed(f"Epoch {epoch}: acc 0.{epoch}\n"))]
    assert list(read(save_with(bars(""), *outputs))[0]["nb/cell1"]) == ["acc"]


@pytest.mark.parametrize("widgets", [None, [], {"box1": 3}, {"box1": {"state": {"children": [None, "IPY_MODEL_x"]}}}])
def test_odd_state_is_no_bar(widgets):
    with pytest.raises(NoCurvesError):
        read(save_with(widgets, view(1)))


def test_displayed_lines_are_read():
    outputs = [displayed(f"Epoch \x1b[1;36m{epoch}\x1b[0m loss {loss}", "text/plain") for epoch, loss in LOSSES.items()]
    assert read(save(code(*outputs)))[0] == RUNS
