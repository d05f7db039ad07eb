"""Convert, inspect and repair training logs. Only the names in `__all__` are public."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# For type checkers, which take `X as X` for a public name. A test keeps these equal to `_HOMES`.
if TYPE_CHECKING:
    from tbbridge.bridges.convert.commands import convert as convert, write as write  # noqa: I001
    from tbbridge.bridges.diff import Comparison as Comparison, diff as diff
    from tbbridge.bridges.edit import (
        EditReport as EditReport,
        drop as drop,
        edit as edit,
        rename as rename,
        repair as repair,
        rescale as rescale,
        undo as undo,
    )
    from tbbridge.bridges.events import events as events
    from tbbridge.bridges.explain import explain as explain
    from tbbridge.bridges.extract import extract as extract
    from tbbridge.bridges.ls import ls as ls
    from tbbridge.bridges.output.report import Report as Report
    from tbbridge.bridges.plot import plot as plot
    from tbbridge.bridges.read import Runs as Runs, iter_runs as iter_runs, read as read
    from tbbridge.bridges.table import table as table
    from tbbridge.bridges.table.results import ResultsTable as ResultsTable
    from tbbridge.errors import (
        DamageError as DamageError,
        LimitError as LimitError,
        NoCurvesError as NoCurvesError,
        OutputError as OutputError,
        RunsFailedError as RunsFailedError,
        SourceError as SourceError,
        TbbridgeError as TbbridgeError,
        UsageError as UsageError,
    )
    from tbbridge.formats.base import Format as Format, Precision as Precision
    from tbbridge.formats.inputs import Context as Context, Input as Input, Match as Match, Probe as Probe
    from tbbridge.formats.sinks import FileSink as FileSink, FolderSink as FolderSink, Sink as Sink
    from tbbridge.model import Run as Run, Series as Series
    from tbbridge.notices import (
        Notice as Notice,
        NoticeKind as NoticeKind,
        Reporter as Reporter,
        TbbridgeWarning as TbbridgeWarning,
    )
    from tbbridge.options import Option as Option
    from tbbridge.storage import File as File, Output as Output

# Each name loads on first use, which keeps a short command short.
_HOMES = {
    "bridges.diff": "Comparison diff",
    "bridges.convert.commands": "convert write",
    "bridges.edit": "EditReport drop edit rename repair rescale undo",
    "bridges.events": "events",
    "bridges.explain": "explain",
    "bridges.extract": "extract",
    "bridges.ls": "ls",
    "bridges.plot": "plot",
    "bridges.read": "Runs iter_runs read",
    "bridges.table": "table",
    "bridges.table.results": "ResultsTable",
    "bridges.output.report": "Report",
    "errors": "DamageError LimitError NoCurvesError OutputError RunsFailedError SourceError TbbridgeError UsageError",
    "formats.base": "Format Precision",
    "formats.inputs": "Context Input Match Probe",
    "formats.sinks": "FileSink FolderSink Sink",
    "model": "Run Series",
    "notices": "Notice NoticeKind Reporter TbbridgeWarning",
    "options": "Option",
    "storage": "File Output",
}

if not TYPE_CHECKING:
    __all__ = sorted(["__version__", *" ".join(_HOMES.values()).split()])

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
