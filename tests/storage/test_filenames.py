import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tbbridge.storage import filenames

names = st.lists(st.sampled_from([*"aA/.%+~- \\\0é😀41", "..", "con", ".git", "x" * 150]), max_size=8).map("".join)


def assert_safe(name):
    assert name not in ("", ".", "..")
    assert not set(name) & set("/\\\0")
    assert len(name.encode()) <= 255


@given(names | st.text())
@example("x" * 200 + "..")
def test_run_folders_are_safe_and_reversible(run):
    folders = filenames.run_folders(run)
    for folder in folders:
        assert_safe(folder)
    assert filenames.run_name("/".join(folders) or ".") == run


@given(names | st.text())
def test_tag_files_are_safe_visible_and_reversible_unless_cut(tag):
    stem = filenames.tag_stem(tag)
    assert_safe(stem + ".txt")
    assert stem[0] not in ".-"
    assert "%+" in stem or filenames.tag_name(stem) == tag


def test_long_tags_stay_apart():
    assert filenames.tag_stem("x" * 300 + "a") != filenames.tag_stem("x" * 300 + "b")


@pytest.mark.parametrize("name", ["ResNet-50", "lr=0.1,bs 32", "top5%", "损失", ".guild"])
def test_ordinary_run_names_stay_as_they_are(name):
    assert filenames.run_folders(name) == [name]


def test_look_alikes_get_distinct_reversible_names():
    tags = ["loss", "Loss", "LOSS", "lOSS", "é", "e\u0301", "É"]
    space = filenames.Namespace()
    claimed = [space.claim(filenames.tag_stem(tag)) for tag in tags]
    assert claimed[0] == "loss"
    assert len({unicodedata.normalize("NFD", name).casefold() for name in claimed}) == len(tags)
    assert [filenames.tag_name(name) for name in claimed] == tags
    assert filenames.Namespace(claimed).claim("Loss") == claimed[1]
