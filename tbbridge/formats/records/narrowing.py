"""Warnings for writers whose format holds float32 values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, SupportsFloat

import numpy as np

from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed

if TYPE_CHECKING:
    from numpy.typing import NDArray

_PIECE = 1 << 20


def warn_of_narrowing(run: Run, reporter: Reporter) -> None:
    """Say where float32 does more than round a fraction: it overflows, reaches zero, or changes a whole number."""
    harmed: dict[str, dict[str, str]] = {}
    for tag, series in run.series.items():
        if series.values.dtype == np.float32:
            continue
        for start in range(0, len(series), _PIECE):
            for harm, example in _harms(series.values[start : start + _PIECE]):
                harmed.setdefault(harm, {}).setdefault(tag, example)
    for harm, examples in harmed.items():
        reporter.notify(
            NoticeKind.PRECISION,
            f"float32 {harm} in {listed(examples)} ({next(iter(examples.values()))}); "
            "csv, columns, parquet and hdf5 keep them exact",
            run=run.name,
        )


def _harms(values: NDArray[Any]) -> Iterator[tuple[str, str]]:
    """Each with its first example."""
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        narrow = values.astype(np.float32)
        changed = np.isfinite(values) & (narrow != values)
    if not changed.any():
        return
    overflows = changed & np.isinf(narrow)
    for harm, where in (
        ("overflows to infinity", overflows),
        ("rounds small numbers to zero", changed & (narrow == 0)),
        ("changes whole numbers", changed & ~overflows & (values == np.trunc(values))),
    ):
        if where.any():
            first = int(where.argmax())
            yield harm, f"{_shown(values[first])} becomes {_shown(narrow[first])}"


def _shown(value: SupportsFloat) -> str:
    return repr(float(value)).removesuffix(".0")
