"""Reading an output back, to prove that it holds what was read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tbbridge import storage
from tbbridge.bridges.sources.jobs import Job
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import Request, Source
from tbbridge.bridges.transforms import Matches, Plan
from tbbridge.errors import OutputError, SourceError, TbbridgeError
from tbbridge.formats.base import Context, Format
from tbbridge.model import HParam, Run, Series
from tbbridge.notices import Notice, Reporter
from tbbridge.wording import counted


class CurvePrint(NamedTuple):
    """Stands in for a curve, so that no run has to be kept, or read twice, to be checked."""

    points: int
    digests: dict[str, bytes]  # by column; values have one for each precision that they can be compared at


class RunPrint(NamedTuple):
    curves: dict[str, CurvePrint]
    hparams: dict[str, HParam]


def _digest(column: Any) -> bytes:
    import hashlib

    if column.dtype.kind == "f":
        # One NaN for all NaNs, and one zero for both.
        column = np.where(np.isnan(column), column.dtype.type("nan"), column + column.dtype.type(0))
    return hashlib.sha256(np.ascontiguousarray(column).data).digest()[:16]


def as_set(series: Series) -> Series:
    """The distinct points in a fixed order, for comparing with a format that keeps no order."""
    ordered = series.take(np.lexsort((series.values, series.wall_times, series.steps)))
    is_new = np.zeros(len(ordered), bool)
    is_new[:1] = True
    for column in (ordered.steps, ordered.wall_times, ordered.values):
        is_new[1:] |= (column[1:] != column[:-1]) & ~(np.isnan(column[1:]) & np.isnan(column[:-1]))
    return ordered.take(is_new)


def _curve_print(series: Series, target: Format) -> CurvePrint:
    stored = target.precision.apply(series)
    if not target.keeps_order:
        stored = as_set(stored)
    digests = {"steps": _digest(stored.steps), "times": _digest(stored.wall_times)}
    with np.errstate(over="ignore", invalid="ignore"):
        digests["float32"] = _digest(stored.values.astype(np.float32))
        if stored.values.dtype == np.float64:
            digests["float64"] = _digest(stored.values)
    return CurvePrint(len(stored), digests)


def fingerprint(run: Run, target: Format) -> RunPrint:
    """`run` as it should come back from `target`."""
    curves = {tag: _curve_print(series, target) for tag, series in run.series.items() if len(series)}
    return RunPrint(curves, target.stored_hparams(run.hparams) if target.holds_hparams else {})


def same_setting(first: HParam, second: HParam) -> bool:
    """Equal, allowing for formats that keep every number as a float or every setting as text."""
    return first == second or str(first) == str(second)


def _faults(expected: RunPrint, found: RunPrint) -> Iterator[str]:
    for tag, wanted in expected.curves.items():
        got = found.curves.get(tag)
        if got is None:
            yield f"tag {tag!r} is missing"
        elif got.points != wanted.points:
            yield f"tag {tag!r} has {counted(got.points, 'point')}, not {wanted.points:,}"
        else:
            values = "float64" if "float64" in wanted.digests else "float32"
            for column, noun in (("steps", "steps"), ("times", "times"), (values, "values")):
                if got.digests.get(column) != wanted.digests[column]:
                    yield f"tag {tag!r} has other {noun}"
    for tag in found.curves.keys() - expected.curves.keys():
        yield f"tag {tag!r} is there but was not written"
    for name, value in expected.hparams.items():
        if name not in found.hparams or not same_setting(value, found.hparams[name]):
            yield f"hparam {name!r} is {found.hparams.get(name)!r}, not {value!r}"


@dataclass(frozen=True)
class _PrintTask:
    target: Format

    def __call__(self, job: Job, context: Context, matches: Matches) -> Iterator[tuple[str, RunPrint]]:
        for run in job.read(context):
            yield run.name, fingerprint(run, self.target)


class _ProgressOnly(Reporter):
    """What a reader says about our own output would only repeat what was said of the source."""

    def __init__(self, shown: Reporter) -> None:
        super().__init__()
        self._shown = shown

    def add(self, notice: Notice) -> None:
        pass

    def begin(self, activity: str, total_bytes: int) -> None:
        self._shown.begin("verifying", total_bytes)

    def advance(self, size: int) -> None:
        self._shown.advance(size)

    def end(self) -> None:
        self._shown.end()


def verify_output(
    written: Mapping[str, RunPrint], location: str, target: Format, request: Request, reporter: Reporter
) -> None:
    """Raise unless `location` holds each of the `written` runs."""
    back = replace(
        request,
        sources=(Source(location),),
        from_formats=(target.name,),
        flatten=False,
        plan=Plan({}),
        format_options=target.read_back_options(request.format_options),
    )
    faults: list[str] = []
    missing = {name for name, expected in written.items() if expected.curves or expected.hparams}
    try:
        with Pipeline(back, _ProgressOnly(reporter)) as pipeline:
            pipeline.keep_only([job for job in pipeline.jobs if job.name in written or not job.is_one_known_run])
            for _, name, found in pipeline.results(_PrintTask(target)):
                if name in written:
                    missing.discard(name)
                    faults += [f"run {name!r}: {fault}" for fault in _faults(written[name], found)]
    except SourceError as error:
        raise _failed(location, str(error)) from error
    faults += [f"run {name!r} is missing" for name in sorted(missing)]
    if faults:
        raise _failed(location, faults[0] + (f" (and {counted(len(faults) - 1, 'more fault')})" if faults[1:] else ""))


def _failed(location: str, fault: str) -> TbbridgeError:
    return OutputError(f"{storage.redact(location)}: does not read back as written: {fault}; keep the originals")
