"""Nested settings as hparams."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from tbbridge.model import HParam

KeyPath = tuple[str, ...]


def as_hparams(settings: Mapping[Any, Any]) -> dict[str, HParam]:
    """`{"optim": {"lr": 0.1}}` gives `optim.lr`."""
    return {".".join(path): as_hparam(value) for path, value in leaves_of((), dict(settings))}


def as_hparam(value: Any) -> HParam:
    """Lists and None become JSON text."""
    return value if isinstance(value, (str, int, float)) else json.dumps(value, ensure_ascii=False)


def leaves_of(path: KeyPath, value: Any) -> Iterator[tuple[KeyPath, Any]]:
    """Each leaf of a nested value, with its path."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves_of((*path, str(key)), inner)
    else:
        yield path, value
