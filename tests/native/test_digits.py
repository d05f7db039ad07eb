"""The compiled printer against Arrow. TBBRIDGE_FUZZ_ROUNDS makes it a longer run."""

import os

import numpy as np
import pytest

from tbbridge.formats.tables.write.printing import PRINTER, by_arrow, lines
from tests.support import require

require(PRINTER or os.environ.get("TBBRIDGE_PURE_PYTHON"), "the compiled extension")
pytestmark = pytest.mark.skipif(PRINTER is None, reason="the compiled extension is switched off")

ROUNDS = int(os.environ.get("TBBRIDGE_FUZZ_ROUNDS", "10"))


def assert_same(numbers):
    kind = "q" if numbers.dtype.kind == "i" else numbers.dtype.char
    ours = PRINTER.print_rows(b"", kind, (numbers.tobytes(),), len(numbers), b",")
    assert ours.split() == bytes(by_arrow([numbers], ",", "", None)).split()


@pytest.mark.parametrize(("dtype", "lowest"), [(np.float32, -32), (np.float64, -12)])
def test_every_size_of_number(dtype, lowest):
    random = np.random.default_rng(0)
    powers = np.concatenate([10.0 ** np.arange(lowest, 10), 2.0 ** np.arange(3 * lowest, 33)]).astype(dtype)
    for numbers in (powers, np.nextafter(powers, dtype(0)), np.nextafter(powers, dtype(np.inf))):
        assert_same(numbers)
    assert_same(np.array([0, -0.0, np.nan, -np.nan, np.inf, -np.inf], dtype))
    for _ in range(ROUNDS):
        sizes = 10.0 ** random.integers(lowest + 4, 7, 2000)
        few_bits = random.integers(1, 2**20, 2000) * 2.0 ** random.integers(-30, 12, 2000)
        for numbers in (random.uniform(-1000, 1000, 2000) * sizes, random.integers(1, 9999, 2000) * sizes, few_bits):
            assert_same(numbers[np.abs(numbers) > 10.0**lowest].astype(dtype))
        assert_same((1.7e9 + random.uniform(0, 1e8, 2000)).astype(dtype))


def test_integers():
    assert_same(np.array([0, -1, 10, 2**63 - 1, -(2**63)]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_bits_print_the_same_or_are_left_to_arrow(dtype):
    random = np.random.default_rng(1)
    odd = np.array([7.038531e-26, 1e10, 1e-45, 3e38], dtype)
    for value in np.append(np.frombuffer(random.bytes(400 * min(ROUNDS, 500)), dtype), odd):
        columns = [np.array([3]), np.array([np.nan]), np.array([value], dtype)]
        with np.errstate(invalid="ignore"):
            expected = bytes(by_arrow(columns, "\t", "é\t", 1))
            assert lines(columns, "\t", "é\t", time_column=1) == expected


@pytest.mark.parametrize(
    ("kinds", "columns", "rows"), [("d", (bytes(8),), 2), ("dd", (bytes(8),), 1), ("", (), 0), ("f", (b"",), -1)]
)
def test_columns_that_do_not_fit_are_refused(kinds, columns, rows):
    with pytest.raises(ValueError, match="column"):
        PRINTER.print_rows(b"", kinds, columns, rows, b",")
