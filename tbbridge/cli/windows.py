"""Expanding `~` and wildcards in paths, which the shells of Windows leave to each program.

Click would expand every word, and so turn `--run "adam/*"` or the tag `loss*` into the names of files.
"""

from __future__ import annotations

import os
from typing import Any

import click

from tbbridge.storage.locations import expanded


def expand_paths(command: click.Command) -> None:
    """Make `command` expand the parameters that are paths, and no others."""
    for parameter in command.params:
        if parameter.name == "named":
            parameter.callback = _named_sources
        elif isinstance(parameter.type, click.Path):
            parameter.callback = _sources if isinstance(parameter, click.Argument) else _output


def _sources(context: click.Context, parameter: click.Parameter, given: Any) -> Any:
    if not isinstance(given, str):
        return given and tuple(match for path in given for match in expanded(path))
    first, *others = expanded(given)
    if others:
        raise click.BadParameter(f"{given} matches {len(others) + 1} paths, but one is needed.")
    return first


def _named_sources(context: click.Context, parameter: click.Parameter, given: Any) -> Any:
    return tuple((name, match) for name, path in given for match in expanded(path))


def _output(context: click.Context, parameter: click.Parameter, given: str | None) -> str | None:
    return given and os.path.expanduser(given)
