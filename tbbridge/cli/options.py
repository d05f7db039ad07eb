"""The options that commands share, built from the library's `Option` declarations."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from tbbridge import formats
from tbbridge.bridges import transforms
from tbbridge.bridges.options_file import OPTIONS_FILE, with_options_file
from tbbridge.bridges.sources.request import SOURCE_OPTIONS
from tbbridge.cli.help import TwoHelpsCommand
from tbbridge.cli.reporting import TerminalReporter
from tbbridge.notices import Reporter
from tbbridge.options import Option

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

sources_argument = click.argument("sources", nargs=-1, type=click.Path(allow_dash=True), metavar="SOURCE...")


def complete_format(context: click.Context, option: click.Parameter, typed: str) -> list[CompletionItem]:
    """Shell completion for --to and --from."""
    from click.shell_completion import CompletionItem

    writes = option.name == "to_format"
    return [
        CompletionItem(candidate.name, help=candidate.description)
        for candidate in formats.each(Reporter())
        if candidate.name.startswith(typed) and (candidate.can_write if writes else candidate.can_read)
    ]


def _only(context: click.Context, option: click.Parameter, paths: tuple[str, ...]) -> str | None:
    """Click would keep the last, and so drop a whole file of options."""
    if paths[1:]:
        raise click.BadParameter("it takes one file; put the keys of both into one.")
    return paths[0] if paths else None


def click_option(option: Option) -> click.Option:
    if option.type is bool:
        return click.Option([option.spelling, option.name], is_flag=True, help=option.help)
    if option is OPTIONS_FILE:
        return click.Option([option.spelling], multiple=True, callback=_only, metavar=option.metavar, help=option.help)
    return click.Option(
        [option.spelling, option.name],
        type=click.Choice(option.choices) if option.choices else option.type,
        nargs=option.arity,
        multiple=option.repeatable,
        metavar=option.metavar,
        help=option.help,
        shell_complete=complete_format if option.name == "from_format" else None,
    )


def with_reporter(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --quiet and --verbose, and calls the command with a `reporter` in their place."""

    @click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors besides the data.")
    @click.option("-v", "--verbose", is_flag=True, help="Print every notice, however many there are.")
    @functools.wraps(function)
    def reported(*, quiet: bool, verbose: bool, **arguments: Any) -> Any:
        reporter = TerminalReporter(quiet=quiet, verbose=verbose)
        click.get_current_context().call_on_close(reporter.finish)
        return function(reporter=reporter, **arguments)

    return reported


class ReadingCommand(TwoHelpsCommand):
    """A command that reads curves. It gets the source, transform and format options as keywords, ready for a bridge.

    One that `writes` gets the formats' write options too. `left_out` names shared options that it does not take.
    """

    def __init__(self, *arguments: Any, writes: bool = False, left_out: tuple[str, ...] = (), **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._writes, self._left_out = writes, left_out
        self._add("Options", [OPTIONS_FILE])
        self._add("Sources", SOURCE_OPTIONS)
        self._add("Selecting and reshaping, in the order they apply", transforms.OPTIONS)

    def _add(self, heading: str, options: Iterable[Option]) -> None:
        for option in options:
            taken = any(option.spelling in known.opts or option.name == known.name for known in self.params)
            if not taken and option.name not in self._left_out:
                self.params.append(click_option(option))
                self.headings[option.name] = heading

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Loading every format and plug-in takes time, so their options are added only if a flag is unknown so far.
        known = {flag for parameter in self.params for flag in parameter.opts}
        flags = {word.partition("=")[0] for word in args if word.startswith("--") or word == "-h"}
        if ctx.resilient_parsing or flags - known:
            for candidate in formats.each(Reporter()):
                self._add("Reading text logs, tables and trackers", candidate.read_options)
                self._add("Writing", candidate.write_options if self._writes else ())
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if (path := ctx.params.pop("options")) is not None:
            self._add_stored_options(ctx, path)
        # The command owns its process, so it may fork; a library call must not.
        ctx.params["executor"] = "processes"
        return super().invoke(ctx)

    def _add_stored_options(self, ctx: click.Context, path: str) -> None:
        typed = {
            "source" if name == "sources" else name: value
            for name, value in ctx.params.items()
            if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE
        }
        merged = with_options_file(typed | {"options": path}, str(self.name))
        ctx.params.update({"sources" if name == "source" else name: value for name, value in merged.items()})
