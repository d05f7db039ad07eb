"""A table reads the same wherever its blocks, chunks and parts end."""

import json
import math
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tbbridge
from tbbridge.formats.conventions import encoding
from tbbridge.formats.parquet import foreign
from tbbridge.formats.tables import growing
from tbbridge.formats.tables.parse import ending, flattening, gathering, splitting

from .helpers import Read

#: The cell of each column, from the row's number and a random fraction.
COLUMNS = {
    "run": lambda row, x: ("007", "a, b", "two\nlines", "#3", "损失")[row // 30],
    "tag": lambda row, x: ("loss", "NaN", "'=acc")[row % 3],
    "step": lambda row, x: row // 3,
    "wall_time": lambda row, x: None if 40 < row < 80 else 1_700_000_000 + row / 4,
    "value": lambda row, x: math.nan if x < 0.1 else int(9 * x) if row < 50 else x,
    "epoch": lambda row, x: row // 50,
    "seed": lambda row, x: row % 3,
    "loss": lambda row, x: -0.0 if x < 0.05 else round(x, 4),
    "val_loss": lambda row, x: x if row % 10 == 0 else None,
    "ppl": lambda row, x: f"{1 + 9 * x:.3f}",
    "acc": lambda row, x: "NA" if x < 0.3 else f"{100 * x:.1f}%",
    "speed": lambda row, x: f"{row}ms",
    "date": lambda row, x: f"{12 + row // 100}/01/2024 10:{row // 60:02}:{row % 60:02}",
    "prompt": lambda row, x: f'say "{row}",\nplease',
    "optimizer": lambda row, x: "adam",
}
OURS = list(COLUMNS)[:5]
FLAWS = ["", "# paused", "oops", "Total", "{}", '"open,1', "{header}", "{row},,", "x{row}"]


def random_table(seed):
    """The text of a table with a few flaws, and a name for its file."""
    rng = random.Random(seed)
    header = OURS if seed % 3 == 0 else ["step", "loss", *rng.sample([*COLUMNS][5:7] + [*COLUMNS][8:] + ["run"], 4)]
    rows = [[COLUMNS[name](row, rng.random()) for name in header] for row in range(150)]
    if rng.random() < 0.4:
        rng.choice(rows)[rng.randrange(len(header))] = rng.choice(["oops", None])
    delimiter = rng.choice([",", "\t", ";", None])
    if delimiter is None:
        lines = [json.dumps(dict(zip(header, row, strict=True))).replace(" NaN", '"NaN"') for row in rows]
    else:
        lines = [delimiter.join(_cell(cell, delimiter) for cell in row) for row in [header, *rows]]
    for flaw in rng.sample(FLAWS, rng.randrange(3)):
        at = rng.randrange(20, len(lines) + 1)
        lines.insert(at, flaw.replace("{header}", lines[0]).replace("{row}", lines[at - 1]))
    end = rng.choice(["\n", "\r\n"])
    return (end.join(lines) + end)[: rng.choice([None, None, -3])], "t.csv" if delimiter else "t.jsonl"


def _cell(cell, delimiter):
    text = "" if cell is None else str(cell).replace(".", "," if delimiter == ";" else ".")
    return '"' + text.replace('"', '""') + '"' if set(text) & {delimiter, *'"\n#'} else text


def outcome(text, name):
    try:
        found = Read(text, name)
    except tbbridge.TbbridgeError as error:
        return str(error)
    curves = [
        (run.name, run.hparams, tag, series.steps.tolist(), repr([series.wall_times.tolist(), series.values.tolist()]))
        for run in found.runs.values()
        for tag, series in run.series.items()
    ]
    return curves, found.warnings, found.notes


def shrink(monkeypatch):
    monkeypatch.setattr(encoding, "_BLOCK_SIZE", 300)
    monkeypatch.setattr(encoding, "HEAD_SIZE", 100)
    monkeypatch.setattr(splitting, "_WIDE_ROWS", 1)
    monkeypatch.setattr(growing, "CHUNK", 16)
    monkeypatch.setattr(gathering, "_ROWS_IN_PART", 20)
    monkeypatch.setattr(gathering, "_MOST_TEXT_IN_MEMORY", 500)
    monkeypatch.setattr(gathering, "_MOST_LABELS", 20)


@pytest.mark.parametrize("seed", range(30))
def test_small_blocks_give_what_one_block_gives(seed, monkeypatch):
    monkeypatch.setattr(ending, "REACH", 250)  # less than a block, as it is with real sizes
    whole = outcome(*random_table(seed))
    shrink(monkeypatch)
    assert outcome(*random_table(seed)) == whole


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("value", "ok"),
        ("value", "5ms"),
        ("step", "end"),
        ("step", None),
        ("step", 0.5),
        ("wall_time", "2024-01-31"),
        ("run", 1.5),
        ("run", None),
        ("value", None),
        ("", ""),
    ],
)
def test_our_layout_with_other_cells_in_its_later_rows_reads_as_a_whole(column, cell, name, monkeypatch):
    rows = [dict(zip(OURS, ("a", "loss", row, 1_700_000_000 + row, row / 4), strict=True)) for row in range(150)]
    rows[100:] = [row | {"tag": "late", column: cell} for row in rows[100:]]
    lines = [json.dumps({key: row[key] for key in OURS}) for row in rows]
    if name == "t.csv":
        lines = [",".join(OURS), *(",".join(_cell(row[key], ",") for key in OURS) for row in rows)]
    text = "\n".join([*lines, lines[-1][:12]])
    whole = outcome(text, name)
    assert whole[0][0][3] == list(range(100))
    shrink(monkeypatch)
    assert outcome(text, name) == whole


@pytest.mark.parametrize(
    "storage",
    [{}, {"use_dictionary": False}, {"use_dictionary": False, "column_encoding": {"run": "DELTA_BYTE_ARRAY"}}],
)
def test_small_batches_of_parquet_give_what_one_batch_gives(storage, monkeypatch):
    header = ["run", "step", "wall_time", "val_loss", "prompt", "optimizer"]
    table = pa.table({name: [COLUMNS[name](row, row / 150) for row in range(150)] for name in header})
    pq.write_table(table, "one.parquet")
    whole = outcome(Path("one.parquet").read_bytes(), "t.parquet")
    assert [len(steps) for *_, steps, _ in whole[0]] == [3] * 5
    shrink(monkeypatch)
    monkeypatch.setattr(foreign, "_BATCH_SIZE", 0)
    monkeypatch.setattr(foreign, "_FEWEST_ROWS", 7)
    pq.write_table(table, "many.parquet", row_group_size=40, **storage)
    assert outcome(Path("many.parquet").read_bytes(), "t.parquet") == whole


def test_a_name_keeps_its_spelling_where_whole_blocks_look_like_numbers(monkeypatch):
    shrink(monkeypatch)
    rows = [f"{model},{step},0.5\n" for model in ("0.10", "base", "large") for step in range(100)]
    assert list(Read("model,step,loss\n" + "".join(rows)).runs) == ["0.10", "base", "large"]


def test_a_late_decimal_comma_settles_the_numbers_of_earlier_blocks(monkeypatch):
    shrink(monkeypatch)
    rows = [f"{step};1.250;{'0,5' if step == 199 else ''}\n" for step in range(200)]
    curves = Read("step;reward;loss\n" + "".join(rows)).curves
    assert curves == {"reward": [(step, 1250) for step in range(200)], "loss": [(199, 0.5)]}


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("end", ["\r", "\r\n", "\r\r\n"])
def test_characters_and_line_ends_may_span_blocks(codec, end, monkeypatch):
    shrink(monkeypatch)
    lines = ["run,step,训练损失", *(f"实验一,{step},0.5" for step in range(300)), "oops", ""]
    found = Read(end.join(lines).encode(codec))
    assert found.curves == {"实验一|训练损失": [(step, 0.5) for step in range(300)]}
    assert found.warnings == ["line 302: skipped, as 'oops' is not a row of 3 cells"]


@pytest.mark.parametrize("finite", [0.5, *flattening._STAND_INS.values()])
def test_arrow_parses_json_with_words_for_numbers_and_takes_no_number_for_one(finite):
    values = [math.nan, math.inf, -math.inf, finite]
    tbbridge.write([tbbridge.Run("a", {"loss": tbbridge.Series(range(4), None, values)})], "t.jsonl", to="jsonl")
    assert repr(tbbridge.read("t.jsonl")["a"]["loss"].values.tolist()) == repr(values)
    assert (flattening.flat_block(Path("t.jsonl").read_bytes()) is not None) == (finite == 0.5)
