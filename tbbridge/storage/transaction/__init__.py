"""Changing files in place, all or none, in a way that can be undone. docs/editing.md describes the protocol."""

from tbbridge.storage.transaction.drafting import EditDraft
from tbbridge.storage.transaction.editing import Transaction
from tbbridge.storage.transaction.undoing import PastEdit, UndoHistory, UndoResult, take_back_interrupted

__all__ = ["EditDraft", "PastEdit", "Transaction", "UndoHistory", "UndoResult", "take_back_interrupted"]
