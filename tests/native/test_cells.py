"""The compiled cutter of rows against Arrow. TBBRIDGE_FUZZ_ROUNDS makes it a longer run."""

import os
import random

import pytest

from tbbridge.formats.tables.parse.cutting import CUTTER, by_arrow, columns_of
from tests.support import require

require(CUTTER or os.environ.get("TBBRIDGE_PURE_PYTHON"), "the compiled extension")
pytestmark = pytest.mark.skipif(CUTTER is None, reason="the compiled extension is switched off")

CELLS = ["", "", "1", "0.25", " a ", "损失", "\0", "\x0b", "x" * 15, "y" * 16, "z" * 17, "long" * 40]
FLAWS = ['"', '""', "\n", "\r", "\r\n", ",", "\t", "\ufeff"]


def texts(cut):
    return cut and ([column.to_pylist() for column in cut[0]], cut[1])


def test_the_cutter_takes_every_plain_block_and_agrees_with_arrow_on_all():
    generator = random.Random(3)
    for _ in range(int(os.environ.get("TBBRIDGE_FUZZ_ROUNDS", "1500"))):
        delimiter, width = generator.choice(",\t;|"), generator.choice([2, 3, 5, 70])
        rows = [generator.choices(CELLS, k=width) for _ in range(generator.choice([1, 2, 3, 40]))]
        text = "".join(delimiter.join(row) + generator.choice(["\n", "\r\n"]) for row in rows)
        assert CUTTER.cut_cells(text.encode(), delimiter.encode(), width), text
        assert texts(columns_of(text.encode(), delimiter, width)) == ([*map(list, zip(*rows, strict=True))], len(rows))

        at = generator.randrange(len(text) + 1)
        flawed = (text[:at] + generator.choice(["", *FLAWS]) + text[at + generator.choice([0, 1, 999]) :]).encode()
        assert texts(columns_of(flawed, delimiter, width)) == texts(by_arrow(flawed, delimiter, width)), flawed


@pytest.mark.parametrize(
    ("data", "delimiter", "width"),
    [
        (b"", b",", 2),
        (b"1,2", b",", 2),
        (b"1\n\n", b",", 1),
        (b"1,2\n", b",", -1),
        (b"1,2\n", b",", 2**30),
        (b"1\n2\n", b"\n", 2),
        (b"1\0002\n", b"\0", 2),
    ],
)
def test_the_cutter_declines(data, delimiter, width):
    assert CUTTER.cut_cells(data, delimiter, width) is None
