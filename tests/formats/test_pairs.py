"""Generated runs go through every pair of writable file formats, and are judged by what those formats declare."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import tbbridge
from tbbridge import Format, Run, Series, formats
from tbbridge.errors import OutputError
from tbbridge.notices import NoticeKind, Reporter
from tests.support import files_in

# A format that `serves` addresses is a service or a database, and has tests of its own against the real one.
FORMATS = [each for each in formats.each(Reporter()) if each.can_write and type(each).serves is Format.serves]
# W&B's client takes long over each run, so it has tests of its own with fewer examples.
QUICK_FORMATS = [each for each in FORMATS if each.name != "wandb"]

HOSTILE_NAMES = [
    *("loss", "Loss", "train/loss", "train%loss", "train%2Floss", "train~loss", "loss/value", "Acc@1"),
    *("step", "run", "value", "embedding", "con", "nan", "1", "007", "..", "../up", "/abs", "a//b", "dot.", " padded "),
    *("=1+1", "'=1+1", "-1", "#hash", 'a,"b";c', "tab\there", "two\nlines", "cr\rlf", "back\\slash", "*?", "nul\0"),
    *("\ufeffbom", "lone\udc80", "x.gz", "my.tfevents.1", "y" * 300, "损失", "é", "e\u0301", "\x01\x02" * 99),
]  # fmt: skip
HOSTILE_POINTS = Series(
    [0, 5, 5, -3, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)],
    [np.nan, 1.7e9, 1.7e9 + 0.1234567, 0.0, np.nan, 1.5, 4e9, 1e9],
    [np.nan, np.inf, -np.inf, -0.0, 0.1, 1e300, 5e-324, 2.0**24 + 1],
)
HOSTILE_HPARAMS = {"lr": 1e-3, "layers": 12, "amp": True, "off": False, "note": 'a "b"\n损', "empty": "", "max": np.inf}

names = st.sampled_from(HOSTILE_NAMES) | st.text(min_size=1, max_size=8)
hparams = st.dictionaries(
    st.text(min_size=1, max_size=8),
    st.text(max_size=8) | st.booleans() | st.integers(-(2**24), 2**24) | st.floats(allow_nan=False, width=32),
    max_size=3,
)


@st.composite
def curves(draw):
    width = draw(st.sampled_from([32, 64]))
    steps = st.integers(-2, 5) | st.integers(-(2**63), 2**63 - 1)
    times = st.just(np.nan) | st.floats(1e9, 4e9) | st.integers(0, 10**6).map(lambda millis: millis / 1000)
    points = draw(st.lists(st.tuples(steps, times, st.floats(width=width)), min_size=1, max_size=6))
    step_column, time_column, values = zip(*points, strict=True)
    return Series(step_column, time_column, np.array(values, f"f{width // 8}"))


def numbered(plan):
    """Runs from {name: (curves, hparams)}. Each curve ends in a point that identifies it, whatever it is renamed to."""
    return [
        Run(
            name,
            {
                tag: Series.concatenate([series, Series([r], [1.8e9], np.array([t], series.values.dtype))])
                for t, (tag, series) in enumerate(by_tag.items())
            },
            settings_of_run,
        )
        for r, (name, (by_tag, settings_of_run)) in enumerate(plan.items())
    ]


run_lists = st.dictionaries(
    names | st.just("."),
    st.tuples(st.dictionaries(names, curves(), min_size=1, max_size=3), hparams),
    min_size=1,
    max_size=3,
).map(numbered)
HOSTILE_RUNS = numbered(
    {".": (dict.fromkeys(HOSTILE_NAMES, HOSTILE_POINTS), HOSTILE_HPARAMS)}
    | {name: ({"x": HOSTILE_POINTS}, {}) for name in HOSTILE_NAMES}
)
FEW_RUNS = numbered(
    {
        ".": ({"top 1%": HOSTILE_POINTS, "Loss": HOSTILE_POINTS, "loss": HOSTILE_POINTS}, HOSTILE_HPARAMS),
        "../a": ({"=b/c": HOSTILE_POINTS}, {}),
    }
)


def fingerprint(runs):
    return [
        (
            run.name,
            repr(run.hparams),
            [(tag, *map(bytes, (s.steps, s.wall_times, s.values))) for tag, s in run.series.items()],
        )
        for run in runs
    ]


def with_small_steps(runs):
    return [
        Run(
            run.name,
            {tag: Series(s.steps.astype("i4"), s.wall_times, s.values) for tag, s in run.series.items()},
            run.hparams,
        )
        for run in runs
    ]


def check_names(given_names, stored, legal, target, reporter):
    """A name is the nearest legal one, with a suffix only if it has a rival; any change is reported."""
    keys = [target.name_key(legal(name)) for name in given_names]
    for name, key, kept in zip(given_names, keys, stored, strict=True):
        assert kept == legal(name) or (keys.count(key) > 1 and kept.startswith(legal(name))), (target.name, name, kept)
    if list(given_names) != list(stored):
        assert any(notice.kind is NoticeKind.RENAMED for notice in reporter.notices)


def check_points(series, stored, target):
    expected = target.precision.apply(series)
    assert stored.steps.tolist() == expected.steps.tolist()
    np.testing.assert_array_equal(stored.wall_times, expected.wall_times)
    # Text holds the shortest digits that single out a float32, and they are read as a float64.
    values = stored.values.astype(expected.values.dtype)
    assert list(map(repr, values.tolist())) == list(map(repr, expected.values.tolist()))


def check_hparams(given_hparams, stored, reporter):
    """A number that the format cannot hold may come back as text, if the user was told."""
    assert stored.keys() == given_hparams.keys()
    for name, value in given_hparams.items():
        if stored[name] != value:
            assert stored[name] == str(value)
            assert any("written as text" in notice.message for notice in reporter.notices)


def check(runs, location, target, reporter):
    """Returns the runs at `location`, having compared them with those that were written there."""
    stored = sorted(
        tbbridge.iter_runs(location, reporter=Reporter(), strict=True),
        key=lambda run: next(iter(run.series.values())).steps[-1],
    )
    check_names([run.name for run in runs], [run.name for run in stored], target.legal_run, target, reporter)
    for run, kept in zip(runs, stored, strict=True):
        kept.series = dict(sorted(kept.series.items(), key=lambda curve: curve[1].values[-1]))
        check_names(run.series, kept.series, target.legal_tag, target, reporter)
        for series, kept_series in zip(run.series.values(), kept.series.values(), strict=True):
            check_points(series, kept_series, target)
        check_hparams(run.hparams if target.holds_hparams else {}, kept.hparams, reporter)
    return stored


def place(folder, stem, target):
    return Path(folder, stem + (target.suffixes[0] if target.suffixes else ""))


def write_and_check(runs, location, target):
    reporter, before = Reporter(), fingerprint(runs)
    try:
        tbbridge.write(runs, location, to_format=target.name, reporter=reporter)
    except OutputError as error:
        check_refusal(error, runs, location)
        return write_and_check(with_small_steps(runs), location, target)
    assert fingerprint(runs) == before
    return check(runs, location, target, reporter)


def check_refusal(error, runs, location):
    """The one thing that a format may refuse is a step beyond 32 bits."""
    assert "32 bits" in str(error) and fingerprint(with_small_steps(runs)) != fingerprint(runs)
    assert not location.exists()


def test_the_registry_offers_the_formats_of_the_manual():
    expected = {"tfevents", "visualdl", "visualdl1", "parquet", "hdf5", "columns", "json", "jsonl", "csv", "tsv"}
    assert expected <= {each.name for each in FORMATS}


@pytest.mark.parametrize("target", FORMATS, ids=lambda each: each.name)
def test_every_hostile_name(target):
    write_and_check(HOSTILE_RUNS, place(".", "out", target), target)


@pytest.mark.parametrize("first", QUICK_FORMATS, ids=lambda each: each.name)
@settings(max_examples=6, phases=[Phase.explicit, Phase.generate])
@given(runs=run_lists)
@example(runs=FEW_RUNS)
@example(runs=with_small_steps(FEW_RUNS))
def test_every_pair(first, runs):
    with tempfile.TemporaryDirectory(dir=".") as folder:
        source = place(folder, "first/source", first)
        stored = write_and_check(runs, source, first)
        before = files_in(source.parent)
        for second in QUICK_FORMATS:
            copy_location, reporter = place(folder, f"{second.name}/copy", second), Reporter()
            try:
                tbbridge.convert(source, copy_location, to_format=second.name, reporter=reporter)
            except OutputError as error:
                check_refusal(error, stored, copy_location)
            else:
                check(stored, copy_location, second, reporter)
        assert files_in(source.parent) == before


@pytest.mark.parametrize("first", FORMATS, ids=lambda each: each.name)
def test_every_format_into_wandb_and_back(first, one_wandb_client):
    location = place(".", "source", first)
    stored = write_and_check(with_small_steps(FEW_RUNS[:1]), location, first)
    for stem, target in (("there", formats.get("wandb")), ("back", first)):
        source, location, reporter = location, place(".", stem, target), Reporter()
        tbbridge.convert(source, location, to_format=target.name, reporter=reporter)
        stored = check(stored, location, target, reporter)


@settings(max_examples=6, phases=[Phase.generate])
@given(runs=run_lists)
def test_generated_runs_in_wandb(runs, one_wandb_client):
    with tempfile.TemporaryDirectory(dir=".") as folder:
        write_and_check(runs, Path(folder, "out"), formats.get("wandb"))
