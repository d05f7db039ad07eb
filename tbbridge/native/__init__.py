"""The loops that run once for each record or line. Each C module has a fallback that gives identical results."""

from __future__ import annotations

import importlib
import os
import sys
from types import ModuleType


def compiled(name: str) -> ModuleType | None:
    """The extension module `name`, or None if it was not built or TBBRIDGE_PURE_PYTHON is set."""
    if os.environ.get("TBBRIDGE_PURE_PYTHON", "0") not in ("", "0"):
        return None
    if "t" in getattr(sys, "abiflags", ""):  # Free-threaded Python would crash on what another built in this clone.
        return None
    try:
        return importlib.import_module(f"{__name__}.{name}")
    except ImportError:
        return None
