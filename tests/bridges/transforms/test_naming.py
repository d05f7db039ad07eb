import pytest

from tbbridge.errors import TbbridgeError
from tbbridge.model import Content, Run
from tests.bridges.transforms.helpers import curves_after, points, transform
from tests.support import curve, run_of


def test_renames_keep_the_order_of_tags_and_follow_each_other():
    curves = run_of(a=[1], b=[2], c=[3]).series
    renamed = curves_after(curves, rename=(("a", "t"), ("b", "a"), ("t", "b")))
    assert [(tag, series.values[0]) for tag, series in renamed.items()] == [("b", 1), ("a", 2), ("c", 3)]


def test_regular_expressions_rename_media_too_but_not_the_graph():
    contents = [Content("a", "scalar", 1, 4), Content("img", "image", 2, 9), Content("", "graph", 1, 5)]
    runs, _ = transform(Run("r", {"a": curve([1])}, contents=contents), rename=(("(.*)", r"x/\1"),), regex=True)
    assert list(runs["r"].series) == ["x/a"]
    assert [entry.tag for entry in runs["r"].contents] == ["x/a", "x/img", ""]


@pytest.mark.parametrize("rename", [("a", "b"), ("?", "c")])
def test_landing_on_one_tag_needs_merge(rename):
    curves = {"a": curve([1, 3], [1, 3]), "b": curve([2], [2])}
    with pytest.raises(TbbridgeError, match=r"run 'run'.*'a', 'b' under one tag.*--merge"):
        curves_after(curves, rename=(rename,))
    assert points(curves_after(curves, rename=(rename,), merge=True)[rename[1]]) == [(1, 1), (2, 2), (3, 3)]


def test_a_list_merges_in_the_order_of_logging():
    curves = {"new": curve([3, 4], [0, 1], [30, 40]), "old": curve([1, 2], [5, 6], [10, 20])}
    contents = [Content("new", "scalar", 2, 8), Content("old", "scalar", 2, 8)]
    run = transform(Run("r", curves, contents=contents), rename=(("old;new", "x"),))[0]["r"]
    assert run.series["x"].values.tolist() == [1, 2, 3, 4]
    assert run.contents == [Content("x", "scalar", 4, 16)]


def test_a_tag_cannot_lose_its_name():
    with pytest.raises(TbbridgeError, match="without a name"):
        transform(run_of(a=[1]), rename=(("a(.*)", r"\1"),), regex=True)


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        (".", ".*", "{host}/{start}", r"n\1.example.org/2001-09-09_01-46-40"),
        (".", ".*", "{host}/{run}", r"n\1.example.org"),
        ("job-{host}", "job-(.*)", r"\1/{other}", "{host}/{other}"),
        ("other", "other", ".", "."),
    ],
)
def test_runs_are_renamed_with_placeholders(name, old, new, expected):
    run = Run(name, {"x": curve([1])}, host=r"n\1.example.org", start_time=1e9)
    assert list(transform(run, rename_run=((old, new),), regex=True)[0]) == [expected]


@pytest.mark.parametrize("placeholder", ["{host}", "{start}"])
def test_an_unknown_placeholder_value_is_an_error(placeholder):
    with pytest.raises(TbbridgeError, match="is unknown"):
        transform(run_of(x=[1]), rename_run=(("*", placeholder),))
