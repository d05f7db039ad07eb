import itertools
import re

import pytest

from tbbridge.formats.log.cleaning.signs import may_match

BLOCKS = [bytes(letters) for size in range(4) for letters in itertools.product(b"abA.1", repeat=size)]


@pytest.mark.parametrize(
    "source", ["ab", "ab?", "ab*", "ab{0,2}", "ab+", "a|b", "(?i)a", r"a\.", r"a\.?", r"a\d", "a.", "ab(?#c)?", "[ab]1"]
)
def test_no_block_with_a_match_is_ruled_out(source):
    pattern = re.compile(source)
    matching = [block for block in BLOCKS if pattern.search(block.decode())]
    assert matching
    assert all(may_match(pattern, block) for block in matching)


def test_a_block_without_a_byte_of_the_start_is_ruled_out():
    assert not may_match(re.compile(r"stop_gradient=\w+,"), b"stop gradient=True,")
