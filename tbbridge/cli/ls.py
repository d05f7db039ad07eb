"""`tbbridge ls`."""

from __future__ import annotations

import contextlib
import math
import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from tbbridge.bridges.ls import FewerRuns, Point, RunListing, TagListing, iter_listings
from tbbridge.cli.options import ReadingCommand, sources_argument, with_reporter
from tbbridge.cli.reporting import TerminalReporter
from tbbridge.cli.terminal import styled, table
from tbbridge.model import SCALAR
from tbbridge.wording import byte_size, clipped, counted, first_few, json_value, printable, text_width

_BARS = "▁▂▃▄▅▆▇█"
_ASCII_BARS = "_.-~=+*#"
_MOST_HPARAMS = 8
_DOUBT_MARK, _FEWER_MARK = "?", "*"
_NUMBERS = ("count", "bytes", "last", "min", "max")


@click.command(
    "ls", cls=ReadingCommand, short="as_json at best all_hparams runs tags exclude steps join aggregate options"
)
@sources_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--at", type=int, metavar="STEP", help="Also show the last value at or before this step.")
@click.option(
    "--best", type=click.Choice(["min", "max"]), help="Which end is best. Default: by name (loss: min, accuracy: max)."
)
@click.option("--hparams", "all_hparams", is_flag=True, help="Show every setting, not only the first few.")
@with_reporter
def command(
    sources: tuple[str, ...], as_json: bool, all_hparams: bool, reporter: TerminalReporter, **options: Any
) -> None:
    """List runs and tags, with counts, steps and values.

    \b
    Examples:
      tbbridge ls runs/
      tbbridge ls train.log --tag '*acc*' --at 1000
      tbbridge ls runs/ --json
    """
    listings = iter_listings(sources, reporter=reporter, **options)
    if as_json:
        _print_json(listings)
        return
    has_doubts = has_fewer_runs = False
    try:
        for number, listing in enumerate(listings):
            reporter.hide_bar()
            click.echo(("\n" if number else "") + "\n".join(_lines(listing, options["at"], all_hparams)))
            has_doubts |= any(tag.doubt for tag in listing.tags)
            has_fewer_runs |= any(tag.fewer_runs for tag in listing.tags)
    finally:
        if has_fewer_runs:
            group_by = ".*/|" if options.get("group_by") is None else printable(options["group_by"])
            click.echo(
                f"\n{_FEWER_MARK} marks a figure of only some of the runs. For the mean and deviation of each run's "
                f"own last value:\n  tbbridge table SOURCE --group-by {shlex.quote(group_by)}"
            )
        if has_doubts:
            click.echo(
                f"\n{_DOUBT_MARK} marks a curve read with a guess; `tbbridge explain LOG` says what was guessed."
            )


def _print_json(listings: Iterator[RunListing]) -> None:
    import json

    runs: list[object] = []
    try:
        runs.extend(map(_run_as_json, listings))
    finally:
        # The runs that could be read are printed even if others failed.
        if runs:
            click.echo(json.dumps({"runs": runs}, indent=2, allow_nan=False))


def _json_value(value: object) -> object:
    if isinstance(value, FewerRuns):
        return value._asdict()
    return {"step": value.step, "value": json_value(value.value)} if isinstance(value, Point) else json_value(value)


def _run_as_json(run: RunListing) -> dict[str, object]:
    def tag_as_json(tag: TagListing) -> dict[str, object]:
        fields = {"tag": tag.tag, "kind": tag.kind, "count": tag.records, "bytes": tag.size, "doubt": tag.doubt}
        names = ("first_step", "last_step", "last", "min", "max", "non_finite", "goal", "best", "at", "fewer_runs")
        return fields | {name: _json_value(getattr(tag, name)) for name in names if tag.kind == SCALAR}

    return {
        "name": run.name,
        "formats": run.formats,
        "files": run.files,
        "bytes": run.size,
        "points": run.points,
        "hparams": {name: _json_value(value) for name, value in run.hparams.items()},
        "tags": list(map(tag_as_json, run.tags)),
    }


def _lines(run: RunListing, at: int | None, all_hparams: bool) -> Iterator[str]:
    curves = sum(tag.kind == SCALAR for tag in run.tags)
    facts = [*run.formats, counted(run.files, "file"), byte_size(run.size)] if run.files else [*run.formats]
    facts += [counted(curves, "curve"), counted(run.points, "point")] if run.tags else ["empty"]
    yield f"{styled(printable(run.name), sys.stdout, 'blue', bold=True)}  ({', '.join(facts)})"
    settings = [printable(f"{name}={value}") for name, value in run.hparams.items()]
    if settings and all_hparams:
        yield from (f"  {setting}" for setting in settings)
    elif settings:
        shown = first_few(settings, _MOST_HPARAMS, lambda setting: clipped(setting, 40))
        yield f"  hparams: {shown}{' (--hparams)' * (len(settings) > _MOST_HPARAMS)}"
    if run.tags:
        yield _fitted_table([_row(tag, at) for tag in run.tags], all_curves=curves == len(run.tags))


def _fitted_table(rows: Sequence[Mapping[str, str]], *, all_curves: bool) -> str:
    """The table, with fewer columns if the terminal is too narrow for all."""
    room = os.get_terminal_size().columns if sys.stdout.isatty() else 0
    spare = ["kind", "bytes", "max", "min", "trend"] if all_curves else ["max", "min", "trend", "best @ step"]
    for count in range(len(spare) + 1):
        header = [name for name in rows[0] if name not in spare[:count]]
        text = table([header, *([row[name] for name in header] for row in rows)], right=_NUMBERS, indent="  ")
        if not room or max(map(text_width, click.unstyle(text).splitlines())) <= room:
            break
    return text


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.5g}"


def _row(tag: TagListing, at: int | None) -> dict[str, str]:
    """The cells of one tag, by their column's heading."""

    def point(found: Point | None, expected_step: int | None = None) -> str:
        if found is None:
            return ""
        return _number(found.value) + ("" if found.step == expected_step else f" @ {found.step}")

    def marked(figure: str, text: str) -> str:
        runs = tag.fewer_runs
        return text + _FEWER_MARK if runs and getattr(runs, figure) not in (None, runs.of) else text

    return {
        "tag": f"{tag.tag} {_DOUBT_MARK}" if tag.doubt else tag.tag,
        "kind": tag.kind,
        "count": f"{tag.records:,}",
        "bytes": "" if tag.size is None else byte_size(tag.size),
        "steps": "" if tag.first_step is None else f"{tag.first_step}:{tag.last_step}",
        "last": marked("last", _number(tag.last)),
        "runs": _runs_at_the_end(tag.fewer_runs) if tag.fewer_runs else "",
        **{name: marked(name, _number(getattr(tag, name))) for name in ("min", "max")},
        "best @ step": marked("best", point(tag.best)),
        f"at {at}": marked("at", point(tag.at, at)),
        "trend": _sparkline(tag.outline),
        "": f"{tag.non_finite:,} not finite" if tag.non_finite else "",
    }


def _runs_at_the_end(runs: FewerRuns) -> str:
    if runs.last == runs.of:
        return f"all {runs.of}, fewer earlier"
    return f"{runs.last} of {runs.of}" + ("" if runs.all_until is None else f", all to step {runs.all_until}")


def _sparkline(outline: Sequence[float]) -> str:
    bars = _ASCII_BARS
    with contextlib.suppress(UnicodeEncodeError):
        _BARS.encode(sys.stdout.encoding or "ascii")
        bars = _BARS
    # Halved, so that the distance between the largest numbers cannot overflow.
    finite = [value / 2 for value in outline if math.isfinite(value)]
    lowest = min(finite, default=0.0)
    spread = max(finite, default=0.0) - lowest or 1.0
    return "".join(
        bars[round((value / 2 - lowest) / spread * (len(bars) - 1))] if math.isfinite(value) else " "
        for value in outline
    )
