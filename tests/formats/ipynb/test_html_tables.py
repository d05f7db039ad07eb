"""The tables that trainers display."""

import pandas as pd
import pytest

import tbbridge
from tbbridge.errors import NoCurvesError
from tests.formats.ipynb.helpers import code, displayed, read, save, table

FASTAI = ("epoch", "train_loss", "valid_loss", "time")
HISTORY = pd.DataFrame({"epoch": [1, 2], "loss": [0.5, 0.25]})


def test_hugging_face():
    shown = table(("Step", "Training Loss", "Validation Loss"), (50, "No log", "0.750000"), (100, "0.500000", "nan"))
    runs, notes = read(save(code(shown)))
    assert runs["nb/cell1"]["Training Loss"] == [(100, 0.5)]
    assert str(runs["nb/cell1"]["Validation Loss"]) == "[(50, 0.75), (100, nan)]"
    assert notes == []


def test_the_tables_of_fine_tuning_with_fastai_are_one_run():
    frozen, unfrozen = (
        table(FASTAI, (0, 0.75, 0.5, "00:27")),
        table(FASTAI, (0, 0.5, "#na#", "00:31"), (1, 0.25, 0.125, "00:30")),
    )
    runs, _ = read(save(code(frozen, unfrozen)))
    assert runs == {"nb/cell1": {"train_loss": [(0, 0.75), (0, 0.5), (1, 0.25)], "valid_loss": [(0, 0.5), (1, 0.125)]}}


@pytest.mark.parametrize(
    "cell",
    [
        code(displayed(HISTORY.to_html())),
        code(displayed(HISTORY.set_index("epoch").to_html())),
        code(table(("epoch", "loss"), ("i64", "f64"), (1, 0.5))),
        code(table(("Text", "Prediction", "Loss"), (1, 0, 0.5), (2, 1, 0.25))),
        code(table(("Step", "Price"), (1, 0.5), (2, 0.25))),
        code(table(("Step", "Training Loss"))),
        code(table(FASTAI, (0, 3.5, "#na#", "00:02")), source="learn.lr_find()"),
    ],
)
def test_other_tables_give_no_runs(cell):
    with pytest.raises(NoCurvesError):
        read(save(cell))


def test_the_time_of_equally_long_epochs_is_no_setting():
    path = save(code(table(FASTAI, (0, 0.75, 0.5, "00:02"), (1, 0.5, 0.25, "00:02"))))
    assert tbbridge.read(path)["nb/cell1"].hparams == {}
