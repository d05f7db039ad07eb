"""Drawing with matplotlib, on a figure of our own: no pyplot, no display."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from tbbridge.bridges.plot.labels import font_families, legible, run_labels, shortened
from tbbridge.bridges.plot.layout import FONT_SIZE, LETTER_WIDTH, TITLE_SIZE, Grid, Layout
from tbbridge.bridges.plot.options import PictureOptions
from tbbridge.bridges.plot.traces import RunTraces, Trace
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import text_width

MOST_LEGEND_RUNS = 60
_SMALLEST_TITLE_SIZE = 7

_STYLE = {
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.xmargin": 0.02,
    "grid.color": "0.9",
    "xtick.labelsize": FONT_SIZE - 1,
    "ytick.labelsize": FONT_SIZE - 1,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "tbbridge",
    "pdf.fonttype": 42,
}
# No dates, so that the same input gives the same bytes.
_METADATA: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_BANDS = {"std": ("± std", 0.25), "range": ("min to max", 0.12)}
_STRONG, _FAINT = 0.85, 0.55  # the opacity of a line, and of one that rests on fewer runs
_TIME_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


def draw(
    runs: Sequence[RunTraces], panels: Sequence[str], picture: PictureOptions, kind: str, reporter: Reporter
) -> bytes:
    """The bytes of the picture. `kind` is png, svg or pdf."""
    texts = [*panels, *(each.run for each in runs), picture.title or "", picture.x_label or ""]
    style = _STYLE | {"font.family": font_families(map(legible, texts), kind, reporter)}
    if len(runs) > MOST_LEGEND_RUNS:
        reporter.notify(
            NoticeKind.ADVICE,
            f"all {len(runs):,} runs are drawn, coloured in order, and the legend names {MOST_LEGEND_RUNS}; "
            "--run or --aggregate makes fewer lines",
        )
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        stream = io.BytesIO()
        compose(runs, panels, picture).savefig(stream, format=kind, metadata=_METADATA[kind])
    return stream.getvalue()


def compose(runs: Sequence[RunTraces], panels: Sequence[str], picture: PictureOptions) -> Figure:
    """The figure: a panel for each title in `panels`, the heading and the legend."""
    grid = Grid.of(len(panels), picture)
    colours = _colours(len(runs))
    every_trace = [trace for each in runs for traces in each.traces.values() for trace in traces]
    statistics = {trace.statistic for trace in every_trace}
    entries = [*_run_legend(runs, colours, grid), *_statistic_legend(statistics)]
    if any(trace.has_fewer_runs for trace in every_trace):
        entries.append(("fewer runs", Line2D([], [], color="0.3", linestyle=":", alpha=_FAINT)))
    layout = Layout(grid, [label for label, _ in entries], bool(picture.title))
    figure = Figure(figsize=(grid.width, layout.height), dpi=layout.dpi)
    unit_name, unit = _time_unit(every_trace) if picture.by_time else ("", 1)
    for number, title in enumerate(panels):
        axes = figure.add_axes(layout.box(number))
        _set_title(axes, legible(title), grid.title_letters)
        axes.set_xlabel(shortened(legible(picture.x_label or f"elapsed {unit_name}"), grid.title_letters))
        traces = [
            (trace._replace(x=trace.x / unit), colour)
            for each, colour in zip(runs, colours, strict=True)
            for trace in each.traces.get(title, ())
        ]
        _draw_panel(axes, traces, picture, dashed_median="mean" in statistics)
    if picture.title:
        heading = shortened(legible(picture.title), int(grid.width / LETTER_WIDTH * 0.75))
        figure.suptitle(heading, y=layout.heading_y, fontsize=FONT_SIZE + 3)
    if entries:
        handles = [handle for _, handle in entries]
        legend = figure.legend(handles, ["run"] * len(entries), loc="lower center", ncols=layout.legend_columns)
        # Set afterwards, since matplotlib skips labels that start with an underscore.
        for text, (label, _) in zip(legend.get_texts(), entries, strict=True):
            text.set_text(label)
    return figure


def _set_title(axes: Axes, title: str, room: int) -> None:
    """A title of more than `room` letters gets a smaller font, and is shortened if that is not enough."""
    size = max(TITLE_SIZE * room / max(text_width(title), room), _SMALLEST_TITLE_SIZE)
    # Finding a height that clears the y axis's exponent is slow, and only a long title reaches that far.
    height = 1.0 if text_width(title) < room / 2 else None
    axes.set_title(shortened(title, round(room * TITLE_SIZE / size)), fontsize=size, y=height)


def _draw_panel(
    axes: Axes, traces: Sequence[tuple[Trace, Any]], picture: PictureOptions, *, dashed_median: bool
) -> None:
    if not any(np.isfinite(trace.y).any() for trace, _ in traces if trace.top is None):
        axes.text(0.5, 0.5, "nothing to draw", ha="center", color="0.4", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    lines = sum(trace.top is None and not trace.has_fewer_runs for trace, _ in traces)
    for trace, colour in traces:
        if trace.top is not None:
            axes.fill_between(trace.x, trace.y, trace.top, color=colour, alpha=_BANDS[trace.statistic][1], linewidth=0)
            continue
        is_busy = lines > 10 or len(trace.x) > 1000
        dashes = "--" if dashed_median and trace.statistic == "median" else "-"
        dashes, opacity, filling = (":", _FAINT, "white") if trace.has_fewer_runs else (dashes, _STRONG, colour)
        axes.plot(trace.x, trace.y, dashes, color=colour, linewidth=0.8 if is_busy else 1.4, alpha=opacity)
        dots = _dots(trace)
        if dots.any():
            axes.plot(trace.x[dots], trace.y[dots], "o", color=colour, markersize=3, markerfacecolor=filling)
    _set_scales(axes, picture)


def _dots(trace: Trace) -> Any:
    """The points to mark: all of a very short curve, and those that no line reaches."""
    shown = np.pad(np.isfinite(trace.y), 1)
    return shown[1:-1] & ((len(trace.y) <= 12) | ~(shown[:-2] | shown[2:]))


def _colours(count: int) -> list[Any]:
    """Distinct colours for a few runs. For more, a spectrum in the legend's order, so that related runs look alike."""
    if count <= 10:
        return [f"C{number}" for number in range(count)]
    return list(matplotlib.colormaps["turbo"](np.linspace(0.03, 0.97, count)) * (0.9, 0.9, 0.9, 1))


def _run_legend(runs: Sequence[RunTraces], colours: Sequence[Any], grid: Grid) -> list[tuple[str, Artist]]:
    if [each.run for each in runs] == ["."]:
        return []
    named = np.linspace(0, len(runs) - 1, min(len(runs), MOST_LEGEND_RUNS)).round().astype(int)
    labels = run_labels([runs[number].run for number in named], grid.label_letters)
    return [(label, Line2D([], [], color=colours[n], linewidth=2.5)) for label, n in zip(labels, named, strict=True)]


def _statistic_legend(statistics: set[str]) -> list[tuple[str, Artist]]:
    entries: list[tuple[str, Artist]] = [
        (name, Line2D([], [], color="0.3", linestyle="--" if name == "median" and "mean" in statistics else "-"))
        for name in ("mean", "median")
        if name in statistics
    ]
    for name, (label, opacity) in _BANDS.items():
        if name in statistics:
            entries.append((label, Patch(color="0.3", alpha=opacity, linewidth=0)))
    return entries


def _time_unit(traces: Sequence[Trace]) -> tuple[str, int]:
    """The name and the seconds of the largest unit of which the longest curve lasts at least three."""
    longest = max(trace.x.max(initial=0) for trace in traces)
    return next((unit for unit in _TIME_UNITS if longest >= 3 * unit[1]), _TIME_UNITS[-1])


class _ShortLogFormatter(ticker.LogFormatter):
    """Labels the same ticks as matplotlib does on a log axis, but as `0.03` or `20k`."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return _short_number(x) if super().__call__(x, pos) else ""


def _short_number(number: float, pos: int | None = None) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(number) < 1e15:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"


def _format_ticks(axis: Axis, low: float, high: float) -> None:
    largest = max(abs(low), abs(high))
    if axis.get_scale() == "log":
        axis.set_major_formatter(_ShortLogFormatter())
        axis.set_minor_formatter(_ShortLogFormatter(minor_thresholds=(1.5, 0.4)))
    elif 1e4 <= largest < 1e15 and high - low > largest / 100:
        axis.set_major_formatter(ticker.FuncFormatter(_short_number))
    else:
        formatter = ticker.ScalarFormatter(useMathText=False)
        formatter.set_powerlimits((-3, 5))
        axis.set_major_formatter(formatter)


def _set_scales(axes: Axes, picture: PictureOptions) -> None:
    """Set scales, limits and tick labels. The curves must be drawn first, since the limits follow from them."""
    if picture.log_x:
        axes.set_xscale("log")
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=not picture.by_time))
    if picture.log_y:
        axes.set_yscale("log")
    low, high = picture.y_range
    bottom, top = axes.get_ylim()
    # A single bound beyond all of a panel's values would turn the axis upside down.
    if (low, high) != (None, None) and (bottom if low is None else low) < (top if high is None else high):
        axes.set_ylim(low, high)
    _format_ticks(axes.xaxis, *axes.get_xlim())
    _format_ticks(axes.yaxis, *axes.get_ylim())
