"""The layouts of a notebook, and damage to it."""

import json
from pathlib import Path

import pytest

import tbbridge
from tbbridge.formats.ipynb import document
from tests.formats.ipynb.helpers import MARKDOWN, TRAINING, code, displayed, notebook, printed, read, save
from tests.formats.log.helpers import FOUR

ONE_RUN = {"nb/cell1": {"loss": FOUR}}


@pytest.mark.parametrize("size", [1, 7, 30])
def test_chunks_that_end_within_a_line_are_joined_around_the_other_stream(size):
    text = TRAINING.replace("loss", "\x1b[1mloss\x1b[0m")
    chunks = [printed(text[start : start + size]) for start in range(0, len(text), size)]
    outputs = [each for chunk in chunks for each in (chunk, printed("a warning\n", "stderr"))]
    assert read(save(code(*outputs))) == (ONE_RUN, [])


def test_lines_of_one_stream_give_their_epochs_to_the_other():
    bar = "\r100%|##| 2/2 [00:01<00:00, 2.00it/s, loss={}]\n"
    turns = [(printed(f"Epoch {i}/4\n"), printed(bar.format(i / 8), "stderr")) for i in range(1, 5)]
    assert read(save(code(*(output for turn in turns for output in turn))))[0] == ONE_RUN


def test_nbformat_3():
    cell = {
        "cell_type": "code",
        "input": "",
        "outputs": [{"output_type": "stream", "stream": "stdout", "text": TRAINING}],
    }
    Path("nb.ipynb").write_text(json.dumps({"metadata": {}, "nbformat": 3, "worksheets": [{"cells": [cell]}]}))
    assert read("nb.ipynb") == (ONE_RUN, [])


def test_a_notebook_is_known_by_its_content():
    assert read(save(code(printed(TRAINING)), path="nb.json")) == (ONE_RUN, [])


def test_displayed_json_is_not_taken_for_a_cell_or_an_output():
    data = displayed([{"cell_type": "neuron"}, {"cell_type": "raw"}, {"output_type": 3}], "application/json")
    assert read(save(code(data, printed(TRAINING)))) == (ONE_RUN, [])


def test_images_do_not_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(document, "LARGEST_TEXT", 5000)
    monkeypatch.setattr(document, "_BLOCK_SIZE", 4096)
    image = displayed("iVBORw0KGgo/" * 2000 + "\n", "image/png")
    assert read(save(code(image, printed(TRAINING), image))) == (ONE_RUN, [])
    with pytest.raises(tbbridge.SourceError, match=r"besides its images is over the limit of 5\.0 kB"):
        read(save(code(printed(TRAINING * 100))))


TWO = notebook(code(printed(TRAINING)), MARKDOWN, code(printed(TRAINING)))
THIRD_CELL = TWO.rindex('"cell_type"')


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TWO[: THIRD_CELL + 5], "is cut short"),
        (TWO[: THIRD_CELL + 12], "is cut short"),
        (TWO[:THIRD_CELL] + "\n<<<<<<< HEAD\n" + TWO[THIRD_CELL:], "has an unresolved merge conflict in line"),
        (TWO[:THIRD_CELL] + "?" + TWO[THIRD_CELL:], "is not valid JSON from line"),
    ],
    ids=["in a string", "between tokens", "conflict", "stray"],
)
def test_the_cells_before_damage_are_read(content, cause):
    Path("nb.ipynb").write_text(content)
    runs, (warning,) = read("nb.ipynb")
    assert runs == ONE_RUN
    assert cause in warning
    assert warning.endswith("what follows cell 2 is not read")
    with pytest.raises(tbbridge.DamageError):
        read("nb.ipynb", strict=True)


def test_of_a_merge_conflict_the_first_side_is_read():
    conflict = '\n<<<<<<< HEAD\n"id": "a",\n||||||| base\n"id": "b"\n=======\n"id": "c"\n>>>>>>> 5afc686\n'
    Path("nb.ipynb").write_text(TWO[:THIRD_CELL] + conflict + TWO[THIRD_CELL:])
    runs, (warning,) = read("nb.ipynb")
    assert list(runs) == ["nb/cell1", "nb/cell3"]
    assert "only the first side is read" in warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"cells": [', "is cut short"),
        ("<!DOCTYPE html><html>", "is a web page"),
        ('{"loss": [0.5, 0.25]}', "is JSON, but not a notebook"),
        ('{"cells": ' + "[" * 100_000, "nested too deeply"),
        ("\0\1\2", "is not a notebook"),
    ],
    ids=["cut", "page", "json", "deep", "binary"],
)
def test_a_foreign_file_is_an_error_by_name_and_a_note_in_a_search(content, cause):
    Path("bad.ipynb").write_text(content)
    with pytest.raises(tbbridge.SourceError, match=cause):
        read("bad.ipynb")
    save(code(printed(TRAINING)))
    runs, (note,) = read(".")
    assert runs == ONE_RUN
    assert cause in note


def test_a_cut_notebook_fails_a_strict_search_only_if_it_shows_a_training():
    save(code(printed(TRAINING)))
    Path("other.ipynb").write_text(notebook(code(source="frame.head()"), MARKDOWN)[:-100])
    runs, notes = read(".", strict=True)
    assert runs == ONE_RUN and "other.ipynb: is cut short" in notes[0]
    Path("other.ipynb").write_text(notebook(code(source="model.fit(x)"), MARKDOWN)[:-100])
    with pytest.raises(tbbridge.TbbridgeError, match=r"other\.ipynb: is cut short"):
        read(".", strict=True)
