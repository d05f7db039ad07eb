"""The loops over tfevents and VisualDL records: the C module if it was built, else its Python twin."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tbbridge.native import compiled

if TYPE_CHECKING:
    from tbbridge.native import _records as loops
else:
    loops = compiled("_records")
    if loops is None:
        from tbbridge.native import _records_py as loops

__all__ = ["loops"]
