"""Convert, inspect and repair training logs. Only the names in `__all__` are public."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tbbridge.bridges.convert.commands import convert, write
    from tbbridge.bridges.diff import Comparison, diff
    from tbbridge.bridges.edit import EditReport, drop, rename, repair, rescale, undo
    from tbbridge.bridges.events import events
    from tbbridge.bridges.extract import extract
    from tbbridge.bridges.ls import ls
    from tbbridge.bridges.output.report import Report
    from tbbridge.bridges.plot import plot
    from tbbridge.bridges.read import Runs, iter_runs, read
    from tbbridge.errors import (
        DamageError,
        NoCurvesError,
        OutputError,
        RunsFailedError,
        SourceError,
        TbbridgeError,
        UsageError,
    )
    from tbbridge.formats.base import Format, Precision
    from tbbridge.formats.inputs import Context, Input, Match, Probe
    from tbbridge.formats.sinks import FileSink, FolderSink, Sink
    from tbbridge.model import Run, Series
    from tbbridge.notices import Notice, NoticeKind, Reporter, TbbridgeWarning
    from tbbridge.options import Option
    from tbbridge.storage import File, Output

# Each name loads on first use, which keeps a short command short.
_HOMES = {
    "bridges.diff": "Comparison diff",
    "bridges.convert.commands": "convert write",
    "bridges.edit": "EditReport drop rename repair rescale undo",
    "bridges.events": "events",
    "bridges.extract": "extract",
    "bridges.ls": "ls",
    "bridges.plot": "plot",
    "bridges.read": "Runs iter_runs read",
    "bridges.output.report": "Report",
    "errors": "DamageError NoCurvesError OutputError RunsFailedError SourceError TbbridgeError UsageError",
    "formats.base": "Format Precision",
    "formats.inputs": "Context Input Match Probe",
    "formats.sinks": "FileSink FolderSink Sink",
    "model": "Run Series",
    "notices": "Notice NoticeKind Reporter TbbridgeWarning",
    "options": "Option",
    "storage": "File Output",
}

__all__ = [
    "Comparison",
    "Context",
    "DamageError",
    "EditReport",
    "File",
    "FileSink",
    "FolderSink",
    "Format",
    "Input",
    "Match",
    "NoCurvesError",
    "Notice",
    "NoticeKind",
    "Option",
    "Output",
    "OutputError",
    "Precision",
    "Probe",
    "Report",
    "Reporter",
    "Run",
    "Runs",
    "RunsFailedError",
    "Series",
    "Sink",
    "SourceError",
    "TbbridgeError",
    "TbbridgeWarning",
    "UsageError",
    "__version__",
    "convert",
    "diff",
    "drop",
    "events",
    "extract",
    "iter_runs",
    "ls",
    "plot",
    "read",
    "rename",
    "repair",
    "rescale",
    "undo",
    "write",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
