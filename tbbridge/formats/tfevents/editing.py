"""Editing the values of event files."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial

import numpy as np

from tbbridge.formats.records.editing import splicing
from tbbridge.formats.records.editing.scaling import Scaler
from tbbridge.formats.records.editing.values import ValueEditor
from tbbridge.formats.records.scanning import Label
from tbbridge.formats.rewriting import UnfitError
from tbbridge.formats.tfevents.references import rename_in_experiment, rename_in_layout
from tbbridge.formats.tfevents.sessions import declare_in_experiment, regrouped
from tbbridge.formats.tfevents.tensors import BFLOAT16, DOUBLE_VAL, FLOAT16, FLOAT32, FLOAT64, FLOAT_VAL, NUMBER_TYPES
from tbbridge.model import HPARAMS
from tbbridge.native import wire
from tbbridge.notices import NoticeKind
from tbbridge.wording import listed

# Field numbers: of an event, of a value, of its metadata, and of a tensor.
_WALL_TIME, _STEP, _SUMMARY, _VALUE = 1, 2, 5, 1
_TAG, _SIMPLE_VALUE, _NODE_NAME, _TENSOR, _METADATA = 1, 2, 7, 8, 9
_PLUGIN_CONTENT, _DISPLAY_NAME, _MESH_NAME = (1, 2), 2, 2
_DTYPE, _TENSOR_CONTENT, _STRING_VAL = 1, 4, 8
_EXPERIMENT, _SESSION_START = 2, 3  # of the hparams plug-in's content
_USUAL_NUMBERS = ((_SIMPLE_VALUE,), (_TENSOR, _TENSOR_CONTENT), (_TENSOR, FLOAT_VAL), (_TENSOR, DOUBLE_VAL))
_FLOAT_TYPES = {FLOAT32: "<f4", FLOAT64: "<f8"}
_FLOAT_WIRE_TYPES = {FLOAT_VAL: wire.FIXED32, DOUBLE_VAL: wire.FIXED64}

_SUMMARY_SUFFIX = re.compile(r"/(scalar|image|audio|histogram|text)_summary(/\d+)?\Z")
_MESH_SUFFIX = re.compile(r"_(VERTEX|FACE|COLOR)\Z")
_NOT_IN_CLEAN_TAGS = re.compile(r"[^-/\w.]")


class EventEditor(ValueEditor):
    value_path = (_SUMMARY, _VALUE)
    step_path = (_STEP,)
    varying_paths = frozenset({(_WALL_TIME,), step_path, *((_SUMMARY, _VALUE, *path) for path in _USUAL_NUMBERS)})
    tag_field = _TAG
    metadata_field = _METADATA
    hparam_path, hparam_name_field = (_METADATA, *_PLUGIN_CONTENT, _SESSION_START, 1), 1

    def renamed(self, value: bytes, label: Label, new: str) -> bytes:
        filled = {field.number for _, field in splicing.fields(value) if field.end > field.start}
        is_named_by_node = _NODE_NAME in filled and _TAG not in filled
        value = splicing.with_field(value, _NODE_NAME if is_named_by_node else _TAG, new.encode())
        if _METADATA not in filled:
            return value
        value = splicing.changed(value, (_METADATA, _DISPLAY_NAME), partial(_display_name, label.tag, new))
        if label.kind == "mesh" and _MESH_SUFFIX.search(new):
            mesh = _MESH_SUFFIX.sub("", new).encode()
            value = splicing.changed(value, (_METADATA, *_PLUGIN_CONTENT, _MESH_NAME), lambda _: mesh)
        return value

    def is_named_once(self, value: bytes, label: Label) -> bool:
        has_title = any(splicing.content(part, _DISPLAY_NAME) for part in splicing.contents(value, _METADATA))
        return label.kind != "mesh" and not has_title

    def scaled(self, value: bytes, scaler: Scaler) -> bytes:
        value = splicing.changed(value, [_SIMPLE_VALUE], scaler.stored_float, wire.FIXED32)
        return splicing.changed(value, [_TENSOR], partial(_scaled_tensor, scaler))

    def float_type(self, value: bytes) -> str | None:
        stored = splicing.contents(value, _TENSOR)
        return _FLOAT_TYPES.get(splicing.integer_field(b"".join(stored), _DTYPE)) if stored else "<f4"

    def with_references_renamed(self, value: bytes, label: Label, names: Mapping[str, str]) -> bytes:
        passed_over: list[str] = []
        try:
            if label.kind == HPARAMS:
                return splicing.changed(value, (_METADATA, *_PLUGIN_CONTENT), partial(rename_in_experiment, names))
            value = splicing.changed(value, (_TENSOR, _STRING_VAL), partial(rename_in_layout, names, passed_over))
        except UnfitError:
            message = f"{label.tag!r} does not decode, so the tags that it refers to are left as they are"
            self.reporter.notify(NoticeKind.CAUTION, message, path=self.path)
        if passed_over:
            message = f"a custom layout selects tags by {listed(passed_over)}; check that it still finds them"
            self.reporter.notify(NoticeKind.CAUTION, message, path=self.path)
        return value

    def with_hparams(self, value: bytes) -> bytes:
        content = (_METADATA, *_PLUGIN_CONTENT)
        if (edited := super().with_hparams(value)) != value:
            return splicing.changed(edited, (*content, _SESSION_START), partial(regrouped, self.edit.hparams))
        declared = {**self.edit.declared, **self.edit.hparams}
        return splicing.changed(value, (*content, _EXPERIMENT), partial(declare_in_experiment, declared))


def _display_name(old: str, new: str, stored: bytes) -> bytes:
    """The display name after a rename: the new tag if the name repeated the old one, else unchanged.

    Writers derive tags from display names, so `val loss` counts as repeating `scope/val_loss/scalar_summary`.
    """
    title = stored.decode(errors="replace")
    if title == old and _SUMMARY_SUFFIX.search(old):
        return new.encode()
    repeats_tag = any(f"/{form}/" in f"/{old}/" for form in (title, _NOT_IN_CLEAN_TAGS.sub("_", title)))
    return _SUMMARY_SUFFIX.sub("", new).encode() if title and repeats_tag else stored


def _scaled_tensor(scaler: Scaler, tensor: bytes) -> bytes:
    dtype = splicing.integer_field(tensor, _DTYPE)
    if dtype not in NUMBER_TYPES:
        raise UnfitError(f"a tensor of {scaler.tag!r} is laid out in a way that tbbridge cannot edit safely")
    scaled = partial(_scaled_item, scaler, dtype)
    if content := splicing.content(tensor, _TENSOR_CONTENT):
        return splicing.with_field(tensor, _TENSOR_CONTENT, scaled(content))
    stored_type, number = NUMBER_TYPES[dtype]
    wire_type = _FLOAT_WIRE_TYPES.get(number, wire.VARINT)

    def change(stored: bytes) -> bytes:
        if wire_type != wire.VARINT or not stored:
            return stored and scaled(stored)
        item = np.array([splicing.integer(stored)]).astype(stored_type).tobytes()
        return wire.varint(int(np.frombuffer(scaled(item), stored_type)[0]))

    # A list of one number has the same content whether or not it is packed.
    return splicing.changed(splicing.changed(tensor, [number], change), [number], change, wire_type)


def _scaled_item(scaler: Scaler, dtype: int, stored: bytes) -> bytes:
    """The product of one number. Both are in the form that `tensor_content` stores."""
    stored_type = "<f2" if dtype == FLOAT16 else NUMBER_TYPES[dtype][0]
    if dtype == BFLOAT16:
        return scaler.stored_bfloat16(stored)
    if np.dtype(stored_type).kind == "f":
        return scaler.stored_float(stored, stored_type)
    return np.array([scaler.integer(int(np.frombuffer(stored, stored_type)[0]), stored_type)], stored_type).tobytes()
