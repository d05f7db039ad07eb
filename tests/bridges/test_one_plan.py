"""The same options give the same result in a conversion, in a copy to the same format, and as edits in place."""

import itertools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tbbridge
from tbbridge import Reporter, Run, Series, TbbridgeError
from tbbridge.formats.rewriting import Edit, StepCut
from tbbridge.model import Key
from tbbridge.patterns import StepRange
from tests.bridges.edit import logs
from tests.support import run_of

HPARAMS = {"lr": 0.5}
TAGS = ["loss", "acc", "train/loss", "val/loss", "val/acc", "a*"]
PATTERNS = st.sampled_from(["*", "*loss", "*a*", "*/*", "val/*", "loss;acc", "???", "loss", r"a\*", "new"])
NEW_NAMES = st.sampled_from(["new", "loss", "val/new"])

STORED = st.dictionaries(
    st.sampled_from(TAGS), st.lists(st.floats(-100, 100, width=32), min_size=4, max_size=8), min_size=5
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "exclude": st.sampled_from(["acc", "*/*", "val/*", "loss;acc"]),
        "steps": st.tuples(st.integers(0, 3), st.integers(3, 6)),
        "rename": st.lists(st.tuples(PATTERNS, NEW_NAMES), min_size=1, max_size=2),
        "rescale": st.lists(st.tuples(PATTERNS, st.sampled_from([0.1, -3, 1000])), min_size=1, max_size=2),
    },
)


def write_log(curves, folder, to_format):
    """No two points have the same time, so merged curves have one right order."""
    series = {
        tag: Series(range(len(values)), 1.7e9 + number + 10 * np.arange(len(values)), np.float32(values))
        for number, (tag, values) in enumerate(curves.items())
    }
    tbbridge.write(Run("run", series, HPARAMS), folder, to_format=to_format, reporter=Reporter())


def converted(source, to_format, options):
    output = source.with_name(f"to-{to_format}")
    tbbridge.convert(source, output, to_format=to_format, verify=True, reporter=Reporter(), **options)
    return output


def edited(source, options):
    path = shutil.copytree(source, source.with_name("edited"))
    how = {"no_backup": True, "force": True, "reporter": Reporter()}
    if "exclude" in options:
        tbbridge.drop(path, tags=options["exclude"], **how)
    if "steps" in options:
        first, last = options["steps"]
        tbbridge.drop(path, steps=(None, first - 1), **how)
        tbbridge.drop(path, steps=(last + 1, None), **how)
    for old, new in options.get("rename", ()):
        tbbridge.rename(path, old, new, merge=options.get("merge", False), **how)
    for tags, factor in options.get("rescale", ()):
        tbbridge.rescale(path, tags, factor, **how)
    return path


def outcome(make, *arguments):
    try:
        return tbbridge.read(make(*arguments), reporter=Reporter())["run"]
    except TbbridgeError:
        return None


@pytest.mark.parametrize("own", ["tfevents", "visualdl", "visualdl1"])
@given(curves=STORED, options=OPTIONS, merge=st.sampled_from([True, True, False]))
def test_conversions_copies_and_edits_agree(own, curves, options, merge):
    options = options | ({"merge": True} if merge and "rename" in options else {})
    with tempfile.TemporaryDirectory(dir=".") as folder:
        source = Path(folder, "source")
        write_log(curves, source, own)
        conversion = outcome(converted, source, "parquet", options)
        copy = outcome(converted, source, own, options)
        edit = outcome(edited, source, options)
    assert copy == conversion
    if conversion is None:
        assert edit is None
        return
    assert edit.hparams == conversion.hparams == ({} if own == "visualdl1" else HPARAMS)
    assert edit.series.keys() == conversion.series.keys()
    # Two edits round twice, where one command multiplies its factors first.
    tolerance = 1e-6 if len(options.get("rescale", ())) > 1 else 0
    for tag, series in conversion.series.items():
        assert edit.series[tag].steps.tolist() == series.steps.tolist()
        assert edit.series[tag].wall_times.tolist() == series.wall_times.tolist()
        np.testing.assert_allclose(edit.series[tag].values, series.values, rtol=tolerance, atol=tolerance * 1e-30)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(["tfevents", "visualdl"], repeat=2)))
@pytest.mark.parametrize("options", [{"exclude": "*/*"}, {"exclude": "h*;val/*"}, {"tags": "loss"}], ids=str)
def test_selecting_tags_keeps_the_hparams(source, target, options):
    tbbridge.write(run_of("run", HPARAMS, loss=[1], **{"val/loss": [2]}), "in", to_format=source)
    tbbridge.convert("in", "out", to_format=target, **options)
    (run,) = tbbridge.read("out").values()
    assert (list(run.series), run.hparams) == (["loss"], HPARAMS)


def test_media_fare_the_same_in_a_copy_and_an_edit():
    values = [logs.scalar("loss", 1), logs.image("picture"), logs.image("other")]
    source = logs.write_events(Path("source", logs.EVENTS), [logs.event(step, *values) for step in range(5)]).parent
    options = {"exclude": "other", "steps": (1, 3), "rename": [("pic*", "a"), ("a", "b")]}
    copy, edit = (
        logs.tensorboard_view(path) for path in (converted(source, "tfevents", options), edited(source, options))
    )
    assert copy == edit
    assert [step for step, _, _ in copy[".", "b"]] == [1, 2, 3]
    assert sorted(copy) == [(".", "b"), (".", "loss")]


def test_edits_compose():
    early, late = StepCut(StepRange(0, 1)), StepCut(StepRange(3, 3))
    first = Edit({"a": "b", "c": "b"}, factors={"a": 2}, cuts={Key("a", "scalar"): early})
    both = first.then(Edit({"b": "c"}, factors={"b": 5}, cuts={Key("b", "scalar"): late}))
    assert (both.renames["a"], both.renames.get("c", "c"), both.factors["a"], both.factors["c"]) == ("c", "c", 10, 5)
    steps = np.arange(4)
    assert both.cuts["a", "scalar"](steps, steps).tolist() == [True, True, False, True]
    assert both.cuts["c", "scalar"](steps, steps).tolist() == [False, False, False, True]
