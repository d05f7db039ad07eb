"""The compiled scanner against its twin. TBBRIDGE_FUZZ_ROUNDS makes the fuzzing longer."""

import os
import random
import struct

import numpy as np
import pytest

from tbbridge.native import _text_py, text
from tests.support import require

PIECES = [
    *(bytes([byte]) for byte in b"0123456789" * 3 + b"....--++eE  \t\n\r,)]([/%@_:=amsx\0\1\x1b\xe4\xff"),
    *(b"nan", b"NaN", b"inf", b"Infinity", b"inity", b".0", b"ms", b"+/-", b"e-", b"e+30", b"e-324", b"loss"),
    *(b"9007199254740993", b"0" * 30, b"7" * 63, b"1e22", b"1e23"),
]


def random_text(generator):
    choice = generator.random()
    if choice < 0.1:
        return generator.randbytes(generator.randrange(200))
    if choice < 0.2:
        numbers = struct.unpack("20d", generator.randbytes(160))
        return " ".join(f"{x!r} {generator.random():.{generator.randrange(20)}f}" for x in numbers).encode()
    return b"".join(generator.choices(PIECES, k=generator.choice([1, 2, 3, 5, 30, 30, 300, 3000])))


def test_the_extension_and_its_twin_agree():
    try:
        from tbbridge.native import _text
    except ImportError:
        require(False, "the compiled extension")
    generator = random.Random(5)
    for _ in range(int(os.environ.get("TBBRIDGE_FUZZ_ROUNDS", "1500"))):
        data = random_text(generator)
        assert _text.scan_lines(data) == _text_py.scan_lines(data), data


@pytest.mark.parametrize(
    ("line", "shape", "numbers"),
    [
        ("loss: -1.5e-3, acc=+.5", "loss: #, acc=#", [-0.0015, 0.5]),
        ("2020-11-02 top-1", "#-#-# top-#", [2020, 11, 2, 1]),
        ("[1. 0. -2.] 1.e-05", "[# # #] #", [1, 0, -2, 1e-5]),
        ("F1: 95.5. Epoch 3. Done", "F#: #. Epoch #. Done", [1, 95.5, 3]),
        ("nanms -inf nan.0 info banana", "#ms # # info banana", [np.nan, -np.inf, np.nan]),
        ("  a   1 \t 2 +/-3  ", "a #\t# +/-#", [1, 2, 3]),
        ("0.1234567890123456789 1e999", "# #", [0.1234567890123456789, np.inf]),
    ],
)
def test_numbers_are_masked(line, shape, numbers):
    scanned = text.scan(line.encode())
    assert scanned.shapes == [shape.replace("#", "\1").encode()]
    np.testing.assert_array_equal(scanned.numbers, numbers)


def test_lines_are_grouped_by_shape():
    scanned = text.scan(b"a 1\nb\na  22\na 3\r")
    assert scanned.shapes == [b"a \1", b"b", b"a \1\r"]
    assert scanned.ids.tolist() == [0, 1, 0, 2]
    assert scanned.starts.tolist() == [0, 4, 6, 12, 16]
    assert scanned.firsts.tolist() == [0, 1, 1, 2]
