"""Nested settings, and files of them, as hparams."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from tbbridge.errors import SourceError
from tbbridge.formats.conventions.encoding import TextDecoder
from tbbridge.formats.inputs import Context
from tbbridge.model import HParam
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import byte_size

KeyPath = tuple[str, ...]

LARGEST_FILE = 1_000_000
#: What W&B and SwanLab store for each setting, and what W&B adds to the user's settings.
_WRAPPER_KEYS = {"value", "desc", "sort"}
_CLIENTS_OWN = {"_wandb", "wandb_version"}


def read_settings(file: File, context: Context) -> dict[str, HParam]:
    """The settings in a YAML or JSON file. A broken file gives a warning and no settings."""
    try:
        return as_hparams(_unwrapped(_document_in(file)))
    except (ValueError, RecursionError, SourceError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        message = f"its settings are left out: {cause.removeprefix(f'{file.label}: ')}"
        context.reporter.notify(NoticeKind.LEFT_OUT, message, path=file.label)
        return {}


def _document_in(file: File) -> dict[str, Any]:
    if file.size > LARGEST_FILE or len(data := _content(file)) > LARGEST_FILE:
        raise ValueError(f"it is larger than {byte_size(LARGEST_FILE)}")
    decoder = TextDecoder()
    text = decoder.decode_lines(decoder.transcode(data, is_last=True)).decode("utf-8-sig")
    if file.name.endswith(".json"):
        try:
            document = json.loads(text) if text.strip() else None
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not valid JSON in line {error.lineno}") from None
    else:
        from tbbridge.formats.conventions.plain_yaml import parse_yaml

        document = parse_yaml(text)
    if document is not None and not isinstance(document, dict):
        raise ValueError("it holds no names with values")
    return document or {}


def _content(file: File) -> bytes:
    with file.open(Reporter()) as stream:
        return stream.read(LARGEST_FILE + 1)


def _unwrapped(document: dict[str, Any]) -> dict[str, Any]:
    """`lr: {desc: null, value: 0.1}` gives `lr: 0.1`, if every setting has that form."""
    own = {key: value for key, value in document.items() if key not in _CLIENTS_OWN}
    if all(isinstance(value, dict) and "value" in value and value.keys() <= _WRAPPER_KEYS for value in own.values()):
        return {key: value["value"] for key, value in own.items()}
    return own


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
