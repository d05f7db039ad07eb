"""Whole notebooks: names, searches, options and `explain`."""

import pytest

import tbbridge
from tbbridge.errors import NoCurvesError
from tests.formats.ipynb.helpers import MARKDOWN, TRAINING, code, printed, read, save, table
from tests.formats.log.helpers import FOUR, lines
from tests.support import cli

CELLS = (
    MARKDOWN,
    code(printed(TRAINING)),
    code(printed("Test accuracy: 0.91\n")),
    code(table(("Epoch", "Training Loss"), *FOUR)),
)
RUNS = {"nb/cell2": {"loss": FOUR}, "nb/cell4": {"Training Loss": FOUR}}


def test_a_run_has_the_same_name_by_path_and_in_a_search():
    save(*CELLS, path=".ipynb_checkpoints/nb-checkpoint.ipynb")
    save(code(printed("3\n")), path="plots.ipynb")
    assert read(save(*CELLS)) == read(".") == (RUNS, [])


def test_a_notebook_without_outputs_says_so():
    with pytest.raises(NoCurvesError, match="saved without outputs"):
        read(save(code(), path="plots.ipynb"))
    save(code(source="model.fit(x)"), path="train.ipynb")
    save(*CELLS)
    runs, (note,) = read(".")
    assert runs == RUNS
    assert note.endswith("train.ipynb: holds no curves: it was saved without outputs")


def test_a_pattern_makes_a_run_of_any_cell_that_it_matches():
    assert read(save(*CELLS), pattern=r"accuracy: (?P<acc>\S+)")[0] == {"nb/cell3": {"acc": [(0, 0.91)]}}


def test_a_cell_without_the_chosen_step_keeps_its_own():
    runs, warnings = read(save(*CELLS, code(printed(lines("epoch {i} seen {i}00 loss {v}", 2)))), step="seen")
    assert runs == {**RUNS, "nb/cell5": {"loss": [(100, 0.125), (200, 0.25)]}}
    assert [warning.partition(": --step")[0] for warning in warnings] == ["nb.ipynb, cell 2", "nb.ipynb, cell 4"]


def test_explain_shows_each_cell_that_trained():
    found = tbbridge.explain(save(*CELLS))
    assert [part.label for part in found.parts] == ["nb.ipynb, cell 2", "nb.ipynb, cell 4"]
    assert list(found.run.series) == ["cell2/loss", "cell2/epoch", "cell4/Training Loss"]
    shown = cli("explain", "nb.ipynb").stdout
    assert "nb.ipynb, cell 4: 4 lines; 1 curve, 4 points" in shown
    assert "curve 'loss'" in shown


def test_a_saved_dialect_makes_a_run_of_a_cell_that_was_none(tmp_path):
    save(code(printed(lines("Fold {i}: accuracy {v}"))))
    found = tbbridge.explain("nb.ipynb", save="mine.toml")
    assert not found.run.series
    assert (found.unread[0].example, found.unread[0].reasons) == ("Fold 1: accuracy 0.125", ["no training"])
    assert read("nb.ipynb", dialect="mine.toml")[0] == {"nb/cell1": {"accuracy": FOUR}}
