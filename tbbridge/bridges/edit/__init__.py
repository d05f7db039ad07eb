"""Editing event logs in place: search -> survey -> plan -> rewrite into staging -> swap all."""

from tbbridge.bridges.edit.commands import drop, edit, rename, repair, rescale, undo
from tbbridge.bridges.edit.report import EditReport

__all__ = ["EditReport", "drop", "edit", "rename", "repair", "rescale", "undo"]
