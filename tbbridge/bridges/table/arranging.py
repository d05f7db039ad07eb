"""Grouping and sorting the rows of a table."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from tbbridge.bridges.table.layout import GROUP_SIZE, RUN, ResultsLayout, Row, Spread, value_in
from tbbridge.bridges.table.measuring import differs
from tbbridge.bridges.transforms.groups import in_groups
from tbbridge.errors import UsageError
from tbbridge.model import HParam
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted_names, listed, nearest_hint, reading_order


def summarised(layout: ResultsLayout, group_by: re.Pattern[str], reporter: Reporter) -> ResultsLayout:
    """A row for each group. Unless the user chose it, a setting that varies within a group, as a seed does, goes."""
    groups = in_groups(((str(row[RUN]), row) for row in layout.rows), group_by, reporter)
    rows: list[Row] = [{RUN: name, GROUP_SIZE: len(members)} for name, members in groups.items()]
    columns, spreads = [], set()
    for column in layout.columns[1:]:
        by_group = [[value_in(row, column) for row in members] for members in groups.values()]
        is_unasked = column in layout.settings and not layout.is_chosen
        if is_unasked and any(map(differs, by_group)):
            continue
        is_spread = not is_unasked and not any(isinstance(value, str) for values in by_group for value in values)
        if column == GROUP_SIZE and layout.is_chosen:
            raise UsageError(f"-c: with --group-by, {GROUP_SIZE!r} is the number of runs; choose another name")
        heading = f"{'hparams' if is_unasked else 'last'}/{column}" if column == GROUP_SIZE else column
        columns.append(heading)
        spreads.update([heading] if is_spread else [])
        for row, values in zip(rows, by_group, strict=True):
            if present := [value for value in values if value is not None]:
                row[heading] = _spread(present) if is_spread else _in_one(present)
    grouped = ResultsLayout([RUN, *columns, GROUP_SIZE], rows, layout.settings, layout.is_chosen, frozenset(spreads))
    _warn_of_fewer_runs(grouped, reporter)
    return grouped


def _spread(values: Sequence[HParam]) -> Spread:
    numbers = np.array(values, np.float64)
    if np.isfinite(numbers[0]) and (numbers == numbers[0]).all():  # exact, where a sum would round
        return Spread(float(numbers[0]), 0.0 if len(numbers) > 1 else None, len(numbers))
    with np.errstate(all="ignore"):
        return Spread(float(numbers.mean()), float(numbers.std(ddof=1)) if len(numbers) > 1 else None, len(numbers))


def _in_one(values: list[HParam]) -> HParam:
    return ", ".join(map(str, dict.fromkeys(values))) if differs(values) else values[0]


def _warn_of_fewer_runs(layout: ResultsLayout, reporter: Reporter) -> None:
    short = [
        (str(row[RUN]), column)
        for row in layout.rows
        for column, cell in row.items()
        if isinstance(cell, Spread) and cell.runs != row[GROUP_SIZE]
    ]
    if short:
        groups, columns = (list(dict.fromkeys(names)) for names in zip(*short, strict=True))
        message = f"in {counted_names(groups, 'group')}, fewer than n runs have a value for {listed(columns)}"
        reporter.notify(NoticeKind.CAUTION, message, names=groups)


def in_order(layout: ResultsLayout, keys: Sequence[str]) -> ResultsLayout:
    """The rows by rising values of each key, or falling for `-key`. Rows without a value come last."""
    sources = layout.data_columns() | {column: (column, "") for column in layout.columns}
    rows = layout.rows
    for key in reversed(keys):
        name = key if key in sources else key.removeprefix("-")
        if name not in sources:
            raise UsageError(f"--sort: there is no column {name!r}; {nearest_hint(name, layout.columns)}")
        ranked = [(_rank(value_in(row, *sources[name])), row) for row in rows]
        known = sorted((pair for pair in ranked if pair[0]), key=lambda pair: pair[0], reverse=name != key)
        rows = [row for _, row in known] + [row for rank, row in ranked if not rank]
    return layout._replace(rows=rows)


def _rank(value: HParam | None) -> tuple[HParam, ...]:
    """Numbers come before text. No value and NaN have no rank."""
    if isinstance(value, str):
        return 1, reading_order(value)
    return () if value is None or value != value else (0, value)
