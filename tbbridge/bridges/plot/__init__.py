"""Curves as a picture: a panel for each tag, a line for each run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from tbbridge.bridges.options_file import takes_options_file
from tbbridge.bridges.output.destination import form_of
from tbbridge.bridges.plot.options import FORMATS, PictureOptions, parse_panel_size, parse_y_range
from tbbridge.bridges.plot.traces import RunTraces, trace_run
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import AnySources, PathLike, Request, location_of
from tbbridge.errors import NoCurvesError, TbbridgeError, UsageError, import_extra
from tbbridge.notices import Notice, Relay, Reporter
from tbbridge.storage import Output, StagedFile
from tbbridge.wording import reading_order

MOST_PANELS = 300


@dataclass
class PlotReport:
    """`panels` holds the titles. `points` counts the points of the curves drawn, before thinning.

    `picture` is the content of a file in `format`, which a notebook shows. `output` is empty if none was written.
    """

    output: str
    runs: list[str]
    panels: list[str]
    points: int
    notices: list[Notice]
    format: str = ""
    picture: bytes = field(default=b"", repr=False)

    def _repr_png_(self) -> bytes | None:
        return self.picture if self.format == "png" else None

    def _repr_svg_(self) -> str | None:
        return self.picture.decode() if self.format == "svg" else None


@takes_options_file("plot")
def plot(
    source: AnySources,
    output: PathLike | None = None,
    *,
    to_format: Literal["png", "svg", "pdf"] | None = None,
    x: Literal["step", "time"] = "step",
    log_x: bool = False,
    log_y: bool = False,
    y_range: str | tuple[float | None, float | None] | None = None,
    x_label: str | None = None,
    title: str | None = None,
    panel_size: str | tuple[float, float] | None = None,
    force: bool = False,
    reporter: Reporter | None = None,
    **options: Any,
) -> PlotReport:
    """Draw sources, or runs in memory, as `tbbridge plot` does; `options` are the shared ones, as keywords."""
    relay = Relay(reporter)
    location = None if output is None else location_of(output)
    kind = form_of(to_format, location, FORMATS, "a picture")
    if x not in ("step", "time"):
        raise UsageError(f"--x takes step or time, not {x!r}; --step-from puts a tag on the x axis")
    limits, size = parse_y_range(y_range, log_y), parse_panel_size(panel_size)
    picture = PictureOptions(x == "time", log_x, log_y, limits, x_label or _axis_name(x, options), title, size)
    if picture.by_time and options.get("aggregate"):
        options = _aggregated_by_time(options)
        picture = picture._replace(seconds_per_step=1 / options["step_scale"])
    request = Request.build(source, options, relay)
    import_extra("matplotlib", "plot")
    with Pipeline(request, relay, allows_namesakes=True) as pipeline:
        runs = (result.value for result in pipeline.finished(partial(trace_run, picture)))
        destined = None if location is None else Output(location, force, pipeline.source_identities)
        report = _write(runs, picture, kind, destined, relay)
        pipeline.raise_failures(report)
        if report is None:
            raise pipeline.no_curves()
    return report


def _write(
    runs: Iterable[RunTraces], picture: PictureOptions, kind: str, output: Output | None, reporter: Reporter
) -> PlotReport | None:
    """Draw and save the picture; None if there are no curves. The output is checked before any run is read."""
    location = output.location if output else ""
    with StagedFile(output) if output else contextlib.nullcontext() as staged:
        drawn, panels = _collect(runs)
        if not drawn:
            return None
        from tbbridge.bridges.plot.drawing import draw

        data = draw(drawn, panels, picture, kind, reporter)
        if staged:
            staged.commit(data)
    points = sum(each.points for each in drawn)
    return PlotReport(location, [each.run for each in drawn], panels, points, reporter.notices, kind, data)


def _collect(runs: Iterable[RunTraces]) -> tuple[list[RunTraces], list[str]]:
    """The runs that have something to draw, and the sorted titles of their panels."""
    collected: list[RunTraces] = []
    panels: dict[str, None] = {}
    some_untimed = False
    for each in runs:
        some_untimed |= each.has_untimed_curves
        if each.traces:
            collected.append(each)
        panels.update(dict.fromkeys(each.traces))
        if len(panels) > MOST_PANELS:
            raise TbbridgeError(
                f"more than {MOST_PANELS} tags do not fit one picture; choose some with --tag or --exclude"
            )
    if some_untimed and not collected:
        raise NoCurvesError("no point has a wall time, so there is nothing to draw with --x time")
    return collected, sorted(panels, key=reading_order)


def _axis_name(x: str, options: dict[str, Any]) -> str | None:
    """The default label of the x axis; None for time, whose unit depends on the data."""
    if x == "time":
        return None
    name = options.get("step_from") or "step"
    name = "elapsed seconds" if name == "elapsed" else str(name)
    return name if options.get("step_scale") in (None, 1) else f"{name} × {options['step_scale']}".removesuffix(".0")


def _aggregated_by_time(options: dict[str, Any]) -> dict[str, Any]:
    """Options that line runs up by elapsed milliseconds, since runs reach the same step at different times."""
    if any(options.get(name) is not None for name in ("step_from", "step_scale", "step_shift", "steps", "bin")):
        raise UsageError("--x time with --aggregate takes no options about steps; use --step-from elapsed instead")
    return options | {"step_from": "elapsed", "step_scale": 1000, "reduce": options.get("reduce") or "mean"}
