"""The last state of progress bars that were widgets, which Colab and some editors save in a notebook's metadata."""

from __future__ import annotations

import html
from typing import Any

from tbbridge.formats.log.cleaning.mending import BAR

_REFERENCE = "IPY_MODEL_"


def saved_bars(metadata: object) -> dict[str, str]:
    """Each of tqdm's bars, by its widget's id, as the line that a terminal would show."""
    saved = _entry(_entry(metadata, "widgets"), "application/vnd.jupyter.widget-state+json")
    widgets = _entry(saved, "state") or saved  # Colab leaves that level out
    states = {name: _entry(widget, "state") for name, widget in widgets.items()}
    bars = {}
    for name, state in states.items():
        if isinstance(children := state.get("children"), list):
            parts = [states.get(str(child).removeprefix(_REFERENCE), {}) for child in children]
            if any("bar_style" in part for part in parts):
                bars[name] = " ".join(" ".join(map(_shown, parts)).split()) + "\n"
    return bars


def _shown(state: dict[str, Any]) -> str:
    if "bar_style" in state:
        return f"{state.get('description', '')} {BAR}"
    return html.unescape(str(state.get("value", "")))


def _entry(parent: object, key: str) -> dict[str, Any]:
    found = parent.get(key) if isinstance(parent, dict) else None
    return found if isinstance(found, dict) else {}
