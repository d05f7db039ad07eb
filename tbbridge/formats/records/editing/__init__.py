"""Editing files of framed records, for any format that describes its messages in a `Dialect`."""

from tbbridge.formats.records.editing.dialect import Dialect
from tbbridge.formats.records.editing.log import RecordLog

__all__ = ["Dialect", "RecordLog"]
