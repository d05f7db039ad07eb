"""A table of results: a row for each run, or for each group of runs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Literal

from tbbridge.bridges.options_file import takes_options_file
from tbbridge.bridges.output.destination import form_of
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import AnySources, Names, PathLike, Request, each_name, location_of
from tbbridge.bridges.table.arranging import in_order, summarised
from tbbridge.bridges.table.forms import FORMS
from tbbridge.bridges.table.measuring import MeasuredRuns, measure, parse_columns
from tbbridge.bridges.table.results import ResultsTable
from tbbridge.errors import UsageError
from tbbridge.notices import NoticeKind, Relay, Reporter
from tbbridge.patterns import compile_regex
from tbbridge.storage import Output, StagedFile

_MOST_DIGITS = 17


@takes_options_file("table")
def table(
    source: AnySources,
    output: PathLike | None = None,
    *,
    columns: Mapping[str, str] | str | Iterable[str] | None = None,
    group_by: str | None = None,
    sort: Names = None,
    digits: int = 4,
    to_format: Literal["md", "tex", "csv", "tsv", "json"] | None = None,
    force: bool = False,
    reporter: Reporter | None = None,
    **options: Any,
) -> ResultsTable:
    """What `tbbridge table` shows, written to `output` if there is one. `options` are the shared ones, as keywords.

    If some inputs fail, `RunsFailedError` is raised. Without groups, its `report` is the table of the others.
    """
    relay = Relay(reporter)
    location = None if output is None else location_of(output)
    form = form_of(to_format or options.pop("to", None), location, FORMS, "a table")
    expressions = parse_columns(columns or options.pop("column", None))
    grouping = None if group_by is None else compile_regex(group_by, option="--group-by")
    if options.get("aggregate"):
        raise UsageError("a table takes --group-by without --aggregate, and summarises each run's own value")
    if not isinstance(digits, int) or not 1 <= digits <= _MOST_DIGITS:
        raise UsageError(f"--digits takes a whole number from 1 to {_MOST_DIGITS}, not {digits!r}")
    with Pipeline(Request.build(source, options, relay), relay) as pipeline, contextlib.ExitStack() as outputs:
        staged = location and outputs.enter_context(StagedFile(Output(location, force, pipeline.source_identities)))
        measured = MeasuredRuns(expressions, (each.value for each in pipeline.finished(partial(measure, expressions))))
        if grouping or not measured.rows:
            pipeline.raise_failures()  # a mean of fewer seeds would pass for the real one
        if not measured.rows:
            raise pipeline.no_curves()
        if not pipeline.failures:
            measured.require_names()
        measured.report(relay)
        if group_by and measured.has_hparam(group_by):
            advice = f"--group-by looks for the text {group_by!r} in the runs' names, and does not go by that hparam"
            relay.notify(NoticeKind.CAUTION, f"{advice}; write a regular expression, such as '(.*)_seed'")
        layout = summarised(measured.layout(), grouping, relay) if grouping else measured.layout()
        results = ResultsTable(in_order(layout, each_name(sort)), digits, relay.notices)
        if staged:
            staged.commit(results.text(form).encode())
        pipeline.raise_failures(results)
    return results
