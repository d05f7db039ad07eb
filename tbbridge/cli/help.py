"""Help in two lengths: `-h` fits a screen, and `--help` lists every option under headings."""

from __future__ import annotations

import inspect
import re
from typing import Any

import click

_MOST_EXAMPLES = 3
_FLAG_WIDTH = 22


class TwoHelpsCommand(click.Command):
    """`short` names the options that `-h` shows, by keyword and separated by spaces, each with its first sentence.

    `headings` holds the heading in `--help` of each option that is not under Options.
    """

    def __init__(self, *arguments: Any, short: str = "", **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.short = short.split()
        self.headings: dict[str | None, str] = {}

    def get_help_option_names(self, ctx: click.Context) -> list[str]:
        return ["--help"] if self.short else super().get_help_option_names(ctx)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *([_SHORT_HELP] if self.short else [])]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, row in self._rows(ctx).items():
            sections.setdefault(self.headings.get(name, "Options"), []).append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)

    def get_short_help(self, ctx: click.Context) -> str:
        formatter, rows = ctx.make_formatter(), self._rows(ctx)
        text = inspect.cleandoc(self.help or "")
        self.format_usage(ctx, formatter)
        with formatter.indentation():
            formatter.write_text(text.partition("\n\n")[0])
        with formatter.section("Examples"):
            for line in text.partition("Examples:\n")[2].partition("\n\n")[0].splitlines()[:_MOST_EXAMPLES]:
                formatter.write(f"{line}\n")
        with formatter.section("Common options; --help lists all"):
            shown = [(flags, re.split(r"(?<=\.) ", about)[0]) for flags, about in (rows[name] for name in self.short)]
            formatter.write_dl(shown, col_max=_FLAG_WIDTH)
        return formatter.getvalue().rstrip("\n")

    def _rows(self, ctx: click.Context) -> dict[str | None, tuple[str, str]]:
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        return {option.name: row for option in options if (row := option.get_help_record(ctx))}


def _show_short_help(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted and not context.resilient_parsing and isinstance(context.command, TwoHelpsCommand):
        click.echo(context.command.get_short_help(context))
        context.exit()


_SHORT_HELP = click.Option(
    ["-h"], is_flag=True, is_eager=True, expose_value=False, callback=_show_short_help, help="Show the common options."
)
