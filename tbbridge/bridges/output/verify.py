"""Reading an output back, to prove that it holds what was read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tbbridge import storage
from tbbridge.arrays import canonical, unequal
from tbbridge.bridges.output.destination import is_stream
from tbbridge.bridges.output.media import media_digests
from tbbridge.bridges.output.omissions import omissions, records_omitted
from tbbridge.bridges.output.report import Report
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import Request, Source
from tbbridge.bridges.transforms import Plan
from tbbridge.errors import OutputError, SourceError, UsageError
from tbbridge.formats.base import Format, Precision
from tbbridge.formats.inputs import Context
from tbbridge.model import SCALAR, HParam, Key, Run, Series, Tracking
from tbbridge.notices import LOSSES, Notice, NoticeKind, Relay, Reporter
from tbbridge.wording import counted, counted_values


class CurveFingerprint(NamedTuple):
    """Stands in for a curve, so that no run has to be kept, or read twice, to be checked."""

    points: int
    digests: dict[str, bytes]  # by column; values have one for each precision that they can be compared at


class RunFingerprint(NamedTuple):
    series: dict[Key, CurveFingerprint]  # of curves and media
    hparams: dict[str, HParam]
    tracking: Tracking | None = None


def _digest(column: Any) -> bytes:
    import hashlib

    return hashlib.sha256(np.ascontiguousarray(canonical(column)).data).digest()[:16]


def as_set(series: Series) -> Series:
    """The distinct points in a fixed order, for comparing with a format that keeps no order."""
    ordered = series.take(np.lexsort((series.values, series.wall_times, series.steps)))
    is_new = np.zeros(len(ordered), bool)
    is_new[:1] = True
    for column in (ordered.steps, ordered.wall_times, ordered.values):
        is_new[1:] |= unequal(column[1:], column[:-1])
    return ordered.take(is_new)


def _curve_fingerprint(series: Series, precision: Precision, *, keeps_order: bool = True) -> CurveFingerprint:
    stored = precision.apply(series)
    if not keeps_order:
        stored = as_set(stored)
    digests = {"steps": _digest(stored.steps), "times": _digest(stored.wall_times)}
    with np.errstate(over="ignore", invalid="ignore"):
        digests["float32"] = _digest(stored.values.astype(np.float32))
        if stored.values.dtype == np.float64:
            digests["float64"] = _digest(stored.values)
    return CurveFingerprint(len(stored), digests)


def fingerprint(run: Run, target: Format) -> RunFingerprint:
    """`run` as it should come back from `target`."""
    found = {
        Key(tag, SCALAR): _curve_fingerprint(curve, target.precision, keeps_order=target.keeps_order)
        for tag, curve in run.series.items()
        if len(curve)
    }
    for key, series in media_digests(run, [target], Reporter()).items():
        found[key] = _curve_fingerprint(series, target.precision._replace(float32=False))
    return RunFingerprint(found, target.stored_hparams(run.hparams) if target.holds_hparams else {})


def same_setting(first: HParam, second: HParam) -> bool:
    """Equal, allowing for formats that keep every number as a float or every setting as text."""
    return first == second or str(first) == str(second)


def _faults(expected: RunFingerprint, found: RunFingerprint) -> Iterator[str]:
    for key, wanted in expected.series.items():
        got = found.series.get(key)
        if got is None:
            yield f"tag {key.tag!r} is missing"
        elif got.points != wanted.points:
            yield f"tag {key.tag!r} has {counted_values(got.points, key.kind)}, not {wanted.points:,}"
        else:
            values = "float64" if "float64" in wanted.digests else "float32"
            for column, noun in (("steps", "steps"), ("times", "times"), (values, "values")):
                if got.digests.get(column) != wanted.digests[column]:
                    yield f"tag {key.tag!r} has other {noun}"
    for key in found.series.keys() - expected.series.keys():
        yield f"tag {key.tag!r} is there but was not written"
    for name, value in expected.hparams.items():
        if name not in found.hparams or not same_setting(value, found.hparams[name]):
            yield f"hparam {name!r} is {found.hparams.get(name)!r}, not {value!r}"
    if expected.tracking and found.tracking:
        yield from _tracking_faults(expected.tracking, found.tracking)


def _tracking_faults(expected: Tracking, found: Tracking) -> Iterator[str]:
    """A store fills in a time that the source lacks, and people may add tags."""
    for noun, wanted, got in (
        ("the status", expected.status, found.status),
        ("the start time", expected.start_time or found.start_time, found.start_time),
        ("the end time", expected.end_time or found.end_time, found.end_time),
        *((f"the run tag {key!r}", value, found.tags.get(key)) for key, value in expected.tags.items()),
    ):
        if got != wanted:
            yield f"{noun} is {got!r}, not {wanted!r}"


def _fingerprint_found(target: Format, run: Run, context: Context) -> RunFingerprint:
    return fingerprint(run, target)._replace(tracking=run.tracking)


class _ProgressOnly(Relay):
    """What a reader says about our own output would only repeat what was said of the source."""

    def add(self, notice: Notice) -> None:
        pass

    def begin(self, activity: str, total_bytes: int) -> None:
        super().begin("verifying", total_bytes)


def check_verifiable(location: str, target: Format, request: Request) -> None:
    if is_stream(location):
        raise UsageError("--verify reads the output back, so it cannot write to standard output or a pipe")
    target.read_back_options(request.format_options)


def list_not_carried(request: Request, report: Report, reporter: Reporter) -> None:
    """Fill in `report.not_carried`, and warn unless it is empty."""
    records = records_omitted({run.name: run.left_behind for run in report.runs})
    report.not_carried = omissions(records, reporter.notices, request)
    if reasons := "; ".join(dict.fromkeys(LOSSES[entry.kind] for entry in report.not_carried)):
        message = f"what was written is verified, but the originals may hold more ({reasons}): keep them"
        reporter.notify(NoticeKind.CAUTION, message)


def read_back(
    written: Mapping[str, RunFingerprint], location: str, target: Format, request: Request, reporter: Reporter
) -> None:
    """Raise unless `location` holds each of the `written` runs."""
    back = replace(
        request,
        sources=(Source(location),),
        from_formats=(target.name,),
        reading_options=(),
        flatten=False,
        no_settings=True,
        exhaustive=False,
        plan=Plan({}),
        held=None,
        format_options={**target.options_for_sources, **target.read_back_options(request.format_options)},
    )
    if target.has_media:
        back = back.asking_for_media()
    faults: list[str] = []
    missing = {name for name, expected in written.items() if any(expected)}
    try:
        with Pipeline(back, _ProgressOnly(reporter)) as pipeline:
            pipeline.keep_only([job for job in pipeline.jobs if job.name in written or not job.is_one_known_run])
            for _, name, found in pipeline.finished(partial(_fingerprint_found, target)):
                if name in written:
                    missing.discard(name)
                    faults += [f"run {name!r}: {fault}" for fault in _faults(written[name], found)]
        faults += [f"run {name!r} is missing" for name in sorted(missing)]
    except SourceError as error:
        faults = [str(error)]
    if faults:
        more = f" (and {counted(len(faults) - 1, 'more fault')})" if faults[1:] else ""
        raise OutputError(
            f"{storage.redact(location)}: does not read back as written: {faults[0]}{more}; keep the originals"
        )
