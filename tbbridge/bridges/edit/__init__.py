"""Editing event logs in place: search -> survey -> plan -> rewrite into staging -> swap all."""

from tbbridge.bridges.edit.commands import drop, rename, repair, rescale, undo
from tbbridge.bridges.edit.report import EditReport

__all__ = ["EditReport", "drop", "rename", "repair", "rescale", "undo"]
