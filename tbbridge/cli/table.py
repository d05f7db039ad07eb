"""`tbbridge table`."""

from __future__ import annotations

import itertools
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

from tbbridge.bridges.table import table
from tbbridge.bridges.table.forms import FORMS, Shown, aligned, shown
from tbbridge.bridges.table.layout import GROUP_SIZE, ResultsLayout
from tbbridge.bridges.table.measuring import is_result
from tbbridge.bridges.table.results import ResultsTable
from tbbridge.cli.options import ReadingCommand, sources_argument, with_reporter
from tbbridge.cli.reporting import TerminalReporter
from tbbridge.cli.terminal import GAP, with_header
from tbbridge.storage import STANDARD_STREAM
from tbbridge.wording import clipped, counted, counted_names, printable, text_width

_WIDEST_SETTING = 24
_NOTHING = {None, "", "None", "null"}


@click.command(
    "table",
    cls=ReadingCommand,
    left_out=("aggregate",),
    short="columns group_by sort to_format output runs hparams_from derive where options",
)
@sources_argument
@click.option(
    "-c",
    "--column",
    "columns",
    multiple=True,
    metavar="NAME=EXPR",
    help="Add a column. Default: the hparams that differ, and each curve's last value.",
)
@click.option("--group-by", metavar="REGEX", help="Mean ± std of the runs in whose names REGEX finds the same text.")
@click.option("--sort", multiple=True, metavar="NAME", help="Sort by this column; -NAME puts the highest first.")
@click.option("--digits", type=int, default=4, metavar="N", help="Digits of rounded numbers. Default: 4.")
@click.option("--to", "to_format", type=click.Choice(list(FORMS)), help="The form, if OUT does not tell.")
@click.option(
    "-o", "--output", type=click.Path(allow_dash=True, readable=False), metavar="OUT", help="Write to this file."
)
@click.option("--force", is_flag=True, help="Replace OUT.")
@with_reporter
def command(sources: tuple[str, ...], output: str | None, reporter: TerminalReporter, **options: Any) -> None:
    """Make a table of results, with a row for each run.

    \b
    Examples:
      tbbridge table logs/ -c gpus -c 'ips=mean({ips;*samples/s}, skip=0.2)'
      tbbridge table runs/ -c 'acc=best({val/acc})' --group-by '(.*)_seed' -o t.tex

    \b
    Functions: first last min max best mean median std sum count at at_best
      step_to time_to duration cumsum diff abs exp log sqrt
    """
    file = None if output == STANDARD_STREAM else output

    def conclude(results: ResultsTable) -> list[str]:
        reporter.finish()
        if file:
            return [f"Wrote {counted(len(results), 'row')} to {file}."]
        if options["to_format"]:
            text = results.text(options["to_format"])
            click.echo(printable(text, keep="\n\t") if sys.stdout.isatty() else text.encode(), nl=False)
            return []
        return _print_fitted(results._layout, options["digits"])

    reporter.run_and_summarise(lambda: table(sources, file, reporter=reporter, **options), conclude)


def _print_fitted(layout: ResultsLayout, digits: int) -> list[str]:
    """Print the table, and return a line on the columns that had no room. Chosen ones go on in a further block."""
    has_edge = sys.stdout.isatty() or "COLUMNS" in os.environ
    columns = dict(zip(layout.columns, shown(layout, digits), strict=True))
    for name in () if layout.is_chosen or not has_edge else layout.settings & columns.keys():
        columns[name].texts[1:] = [clipped(text, _WIDEST_SETTING) for text in columns[name].texts[1:]]
    names, *others = columns.values()
    room = (shutil.get_terminal_size().columns if has_edge else sys.maxsize) - _width(names) + GAP
    if layout.is_chosen:
        click.echo("\n\n".join(with_header(aligned([names, *block])) for block in _blocks(others, room)))
        return []
    fitting, hidden = set[str](), []
    for name in _by_importance(layout, columns):
        if _width(columns[name]) <= room or not fitting:
            fitting.add(name)
            room -= _width(columns[name])
        else:
            hidden.append(name)
    click.echo(with_header(aligned([names, *(column for name, column in columns.items() if name in fitting)])))
    return [f"No room for {counted_names(hidden, 'column')}; choose with -c, or see all with --to csv."] * bool(hidden)


def _width(column: Shown) -> int:
    return max(map(text_width, column.texts)) + GAP


def _by_importance(layout: ResultsLayout, columns: dict[str, Shown]) -> list[str]:
    """Results and settings in turn, those that most runs have first; then the other curves and the rest.

    Before all come results that leave no row empty, since each framework has its own names.
    """
    ranked = sorted(layout.columns[1:], key=lambda name: (columns[name].texts.count(""), _width(columns[name])))
    results = [name for name in ranked if name not in layout.settings and is_result(name)]
    needed = {next((name for name in results if name in row), None) for row in layout.rows}
    settings = [name for name in ranked if name in layout.settings and _tells_apart(layout, name, columns[name])]
    in_turn = itertools.chain(*itertools.zip_longest(results, settings))
    curves = [name for name in layout.columns[1:] if name not in layout.settings]
    size = [GROUP_SIZE] if layout.spreads else []
    names = [*filter(needed.__contains__, results), *size, *in_turn, *curves, *ranked]
    return list(dict.fromkeys(name for name in names if name is not None))


def _tells_apart(layout: ResultsLayout, name: str, column: Shown) -> bool:
    """Whether a setting differs in value, which 0 and 0.0 do not, and in what is left of it after clipping."""
    return all(len(cells - _NOTHING) > 1 for cells in ({row.get(name) for row in layout.rows}, {*column.texts[1:]}))


def _blocks(columns: Sequence[Shown], room: int) -> Iterator[list[Shown]]:
    block: list[Shown] = []
    for column in columns:
        if block and sum(map(_width, [*block, column])) > room:
            yield block
            block = []
        block.append(column)
    yield block
