"""The first points of an input, and whether they are the same as those of another."""

from __future__ import annotations

import io
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tbbridge import formats, storage
from tbbridge.arrays import Floats, Integers, falls
from tbbridge.bridges.sources.recognise import Found
from tbbridge.errors import TbbridgeError
from tbbridge.formats.conventions.words import goal_of, metrics_in
from tbbridge.formats.inputs import Context
from tbbridge.model import Run, Series
from tbbridge.notices import Reporter
from tbbridge.storage import File

#: Of a file that cannot be read in part, such as Parquet or a notebook, a larger one gives no sample.
_LARGEST_WHOLE, _LARGEST_WHOLE_AT_URL = 64 << 20, 1 << 20
_MOST_POINTS, _MOST_CURVES = 2000, 24
_MOST_DIGITS = 7
#: Only curves that have this many of the first values of another are compared with it.
_FIRST_VALUES = 3
_LEAST_AGREEMENT, _LEAST_OVERLAP = 0.9, 0.5
#: A running mean stays within this share of the values that it is made of.
_FAR_APART = 0.1
#: How far a value may lie from its copy with four decimals or four digits.
_USUAL_ROUNDING = 5.1e-5


class _FileStart(File):
    """The first `size` plain bytes of a file, as if it ended there."""

    def open(self, reporter: Reporter, start: int = 0, *, limit: object = None) -> io.BufferedReader:
        return io.BufferedReader(io.BytesIO(File(*self).head(self.size)[start:]))


class Sample(NamedTuple):
    runs: list[Run]
    is_whole: bool

    @property
    def has_points(self) -> bool:
        return any(run.points for run in self.runs)


def sample_of(found: Found, size: int) -> Sample:
    """The runs in about the first `size` bytes of an input. What is wrong with it is said when it is read in full."""
    reader, source = formats.get(found.format), found.input
    files, total = source.files, sum(file.size for file in source.files)
    is_whole = total <= size and (reader.is_store or not any(file.is_compressed for file in files))
    if not is_whole and (reader.can_edit or not (reader.is_binary or reader.is_store)):
        share = max(size // len(files), 1 << 12)
        files = tuple(_FileStart(*file._replace(size=share)) for file in files)
    elif not is_whole:
        if total > (_LARGEST_WHOLE_AT_URL if storage.is_remote(source.location) else _LARGEST_WHOLE):
            return Sample([], False)
        is_whole = True
    start = found._replace(input=source._replace(files=files))
    try:
        return Sample(list(start.read(Context(Reporter(), {}))), is_whole)
    except (TbbridgeError, ValueError):
        return Sample([], is_whole)


def last_attempt(run: Run) -> Run:
    """The curves whose steps go back, from where they last do."""
    starts = {tag: np.flatnonzero(falls(series.steps)) + 1 for tag, series in run.series.items()}
    return Run(run.name, {tag: run.series[tag].take(slice(at[-1], None)) for tag, at in starts.items() if len(at)})


class _Measured(NamedTuple):
    """The start of a curve of measurements. `margins` are half a unit of each value's last digit."""

    owner: int
    is_metric: bool
    is_whole: bool
    steps: Integers
    values: Floats
    margins: Floats


def _measured(owner: int, run: Run, is_whole: bool) -> Iterator[_Measured]:
    metrics_first = sorted(run.series.items(), key=lambda curve: (goal_of(curve[0]) is None, -len(curve[1])))
    for tag, series in metrics_first[:_MOST_CURVES]:
        start = series.take(slice(_MOST_POINTS))
        start = start.take(np.isfinite(start.values) & (start.values != 0))
        values = start.values.astype(np.float64)
        is_metric = goal_of(tag) is not None
        if len(values) and (is_metric or (values != np.rint(values)).any()):
            is_all = is_whole and len(series) <= _MOST_POINTS
            yield _Measured(owner, is_metric, is_all, start.steps, values, _margins(values))


def _margins(values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        units = 10.0 ** (np.floor(np.log10(np.abs(values)))[:, None] - np.arange(_MOST_DIGITS))
        is_exact = np.abs(np.rint(values[:, None] / units) * units - values[:, None]) <= 1e-7 * np.abs(values)[:, None]
    is_exact[:, -1] = True
    margins: Floats = units[np.arange(len(values)), is_exact.argmax(axis=1)] / 2 + 2e-7 * np.abs(values)
    return margins


class SampleIndex:
    """Finds the runs that have the same values as a given one. Runs go by their place in `runs`."""

    def __init__(self, runs: Sequence[tuple[Run, bool]]) -> None:
        self._by_run = [list(_measured(number, *each)) for number, each in enumerate(runs)]
        self._curves = [curve for curves in self._by_run for curve in curves]
        values = np.concatenate([np.empty(0), *(curve.values for curve in self._curves)])
        order = np.argsort(values)
        self._values = values[order]
        self._owners = np.repeat(np.arange(len(self._curves)), [len(curve.values) for curve in self._curves])[order]

    def holders_of(self, number: int, is_wanted: Callable[[int], bool]) -> list[tuple[int, float]]:
        """The wanted runs that hold this one's values, the surest first, each with the digits that agree.

        The first digit of a value does not count, since it agrees by chance.
        """
        digits = Counter[int]()
        for curve in self._by_run[number]:
            best: dict[int, float] = {}
            for other in self._with_first_values(curve):
                is_comparable = (curve.is_metric or other.is_metric) and is_wanted(other.owner)
                if is_comparable and (common := _digits_in_common(curve, other)) is not None:
                    best[other.owner] = max(best.get(other.owner, 0), common)
            digits.update(best)
        return [(owner, count) for owner, count in digits.most_common()]

    def _with_first_values(self, curve: _Measured) -> list[_Measured]:
        found: set[int] | None = None
        for value, margin in zip(curve.values[:_FIRST_VALUES], curve.margins, strict=False):
            reach = max(margin, _USUAL_ROUNDING * max(1, 10 * abs(value)))
            low, high = self._values.searchsorted([value - reach, value + reach])
            near = set(self._owners[low:high].tolist())
            found = near if found is None else found & near
        return [self._curves[position] for position in sorted(found or ())]


def _digits_in_common(curve: _Measured, other: _Measured) -> float | None:
    """None if the curves differ. Points are paired by their order, or by their steps."""
    shared = np.arange(min(len(curve.values), len(other.values)))
    found = []
    for mine, theirs in [(shared, shared), *_by_steps(curve.steps, other.steps)]:
        if other.is_whole and len(mine) < _LEAST_OVERLAP * len(curve.values):
            continue
        values, margins = curve.values[mine], np.maximum(curve.margins[mine], other.margins[theirs])
        agrees = np.abs(values - other.values[theirs]) <= margins
        if agrees.mean() >= _LEAST_AGREEMENT:
            _, distinct = np.unique(values[agrees], return_index=True)
            digits = np.log10(np.abs(values[agrees]) / (2 * margins[agrees]))[distinct] - 1
            # A lone round value, or one that repeats, says nothing.
            if len(distinct) > 2 or digits.sum() >= 2:
                found.append(float(digits.clip(0).sum()))
    return max(found, default=None)


def are_far_apart(one: Sample, other: Sample) -> bool:
    """Whether the metrics that both have differ widely at the same steps."""
    verdicts = []
    for (tag, mine), (name, theirs) in itertools.product(_metrics(one), _metrics(other)):
        for here, there in _by_steps(mine.steps, theirs.steps) if metrics_in(tag) == metrics_in(name) else ():
            with np.errstate(all="ignore"):
                first, second = mine.values[here].sum(dtype=np.float64), theirs.values[there].sum(dtype=np.float64)
                verdicts.append(abs(first - second) > _FAR_APART * abs(second))
    return bool(verdicts) and all(verdicts)


def _metrics(sample: Sample) -> list[tuple[str, Series]]:
    curves = (each for run in sample.runs for each in run.series.items() if goal_of(each[0]))
    return [(tag, series.take(slice(_MOST_POINTS))) for tag, series in itertools.islice(curves, _MOST_CURVES)]


def _by_steps(mine: Integers, theirs: Integers) -> list[tuple[Integers, Integers]]:
    """The positions of the shared steps, if any. One record may count from 0 and the other from 1."""
    pairings = (np.intersect1d(mine + shift, theirs, return_indices=True) for shift in (-1, 0, 1))
    return [(here, there) for shared, here, there in pairings if len(shared)]
