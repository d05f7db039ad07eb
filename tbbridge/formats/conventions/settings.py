"""Nested settings, and files of them, as hparams."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping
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
_MOST_CHARACTERS_IN_NAMES = 2 * LARGEST_FILE
_OVERRIDE = re.compile(r"\+{0,2}(?P<name>[^~=][^=]*)=(?P<value>(?![\[{'\"]).*)")
#: What W&B and SwanLab store for each setting, and what W&B adds to the user's settings.
_WRAPPER_KEYS = {"value", "desc", "sort"}
_CLIENTS_OWN = {"_wandb", "wandb_version"}


def read_settings(file: File, context: Context) -> dict[str, HParam]:
    """The settings in a YAML or JSON file. A broken file gives a warning and no settings."""
    return _read(file, _unwrapped, context)


def read_overrides(file: File, context: Context) -> dict[str, HParam]:
    """As `read_settings`, for Hydra's list of what the command line set: `- +optim.lr=0.1`."""
    return _read(file, _assigned, context)


def _read(file: File, settings_in: Callable[[Any], dict[str, Any]], context: Context) -> dict[str, HParam]:
    try:
        document = _document_in(file)
        settings = {} if document is None else settings_in(document)
        # Each name repeats the keys above it.
        lengths = itertools.accumulate(len(".".join(path)) for path, _ in leaves_of((), settings))
        if any(length > _MOST_CHARACTERS_IN_NAMES for length in lengths):
            raise ValueError("its names are too long")
        return as_hparams(settings)
    except (ValueError, RecursionError, SourceError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        message = f"its settings are left out: {cause.removeprefix(f'{file.label}: ')}"
        context.reporter.notify(NoticeKind.LEFT_OUT, message, path=file.label)
        return {}


def _document_in(file: File) -> Any:
    if file.size > LARGEST_FILE or len(data := _content(file)) > LARGEST_FILE:
        raise ValueError(f"it is larger than {byte_size(LARGEST_FILE)}")
    decoder = TextDecoder()
    text = decoder.decode_lines(decoder.transcode(data, is_last=True)).decode("utf-8-sig")
    if not file.name.endswith(".json"):
        from tbbridge.formats.conventions.plain_yaml import parse_yaml

        return parse_yaml(text)
    try:
        return json.loads(text) if text.strip() else None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON in line {error.lineno}") from None


def _content(file: File) -> bytes:
    with file.open(Reporter()) as stream:
        return stream.read(LARGEST_FILE + 1)


def _unwrapped(document: Any) -> dict[str, Any]:
    """`lr: {desc: null, value: 0.1}` gives `lr: 0.1`, if every setting has that form."""
    if not isinstance(document, dict):
        raise ValueError("it holds no names with values")
    own = {key: value for key, value in document.items() if key not in _CLIENTS_OWN}
    if all(isinstance(value, dict) and "value" in value and value.keys() <= _WRAPPER_KEYS for value in own.values()):
        return {key: value["value"] for key, value in own.items()}
    return own


def _assigned(overrides: Any) -> dict[str, Any]:
    """The plain values that were set. Lists, mappings and quoted texts are in Hydra's config, parsed."""
    from tbbridge.formats.conventions.plain_yaml import typed

    if not isinstance(overrides, list):
        raise ValueError("it is no list of overrides")
    matches = filter(None, (_OVERRIDE.fullmatch(str(each)) for each in overrides))
    return {match["name"]: typed(match["value"]) for match in matches}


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
