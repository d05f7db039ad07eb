"""Editing the values of VisualDL 2.x logs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from tbbridge import storage
from tbbridge.formats.inputs import Input
from tbbridge.formats.records.editing import splicing
from tbbridge.formats.records.editing.log import RecordLog
from tbbridge.formats.records.editing.scaling import Scaler
from tbbridge.formats.records.editing.values import ValueEditor, renamed_reference
from tbbridge.formats.records.format import RecordFormat
from tbbridge.formats.records.scanning import Label
from tbbridge.model import SCALAR
from tbbridge.native import wire
from tbbridge.storage import File

# Field numbers: of a record, of a value, and of a value with a sub-tag.
_VALUE = 1
_STEP, _TAG, _TIMESTAMP, _NUMBER, _HPARAMS, _TAG_VALUE = 1, 2, 3, 4, 13, 14
_SUB_TAG, _SUB_NUMBER = 1, 2
_NUMBERS = ((_NUMBER,), (_TAG_VALUE, _SUB_NUMBER))
_METRIC_NAMES = (_HPARAMS, 2, 4)


class VisualDLEditor(ValueEditor):
    value_path = (_VALUE,)
    step_path = (_VALUE, _STEP)
    varying_paths = frozenset((_VALUE, *path) for path in ((_STEP,), (_TIMESTAMP,), *_NUMBERS))
    tag_field = _TAG
    hparam_path, hparam_name_field = (_HPARAMS, 1), 4

    def renamed(self, value: bytes, label: Label, new: str) -> bytes:
        if label.kind == SCALAR and splicing.contents(value, _TAG_VALUE):
            return _renamed_with_sub_tag(value, new.encode())
        return splicing.with_field(value, _TAG, new.encode())

    def is_named_once(self, value: bytes, label: Label) -> bool:
        return not splicing.contents(value, _TAG_VALUE)

    def scaled(self, value: bytes, scaler: Scaler) -> bytes:
        for path in _NUMBERS:
            value = splicing.changed(value, path, scaler.stored_float, wire.FIXED32)
        return value

    def float_type(self, value: bytes) -> str:
        return "<f4"

    def with_references_renamed(self, value: bytes, label: Label, names: Mapping[str, str]) -> bytes:
        return splicing.changed(value, _METRIC_NAMES, partial(renamed_reference, names))


def _renamed_with_sub_tag(value: bytes, new: bytes) -> bytes:
    """Rename a point of `add_scalars`, whose name is `<tag>/<sub-tag>`. A name without `/` makes it a plain scalar."""
    inner = splicing.content(value, _TAG_VALUE)
    tag, sub_tag = splicing.content(value, _TAG), splicing.content(inner, _SUB_TAG)
    if new.endswith(b"/" + sub_tag):
        tag = new[: -len(sub_tag) - 1]
    elif new.startswith(tag + b"/"):
        sub_tag = new[len(tag) + 1 :]
    else:
        tag, _, sub_tag = new.rpartition(b"/")
    if tag and sub_tag:
        value = splicing.changed(value, [_TAG_VALUE], lambda stored: splicing.with_field(stored, _SUB_TAG, sub_tag))
        return splicing.with_field(value, _TAG, tag)
    *_, number = [bytes(4), *splicing.contents(inner, _SUB_NUMBER, wire.FIXED32)]
    value = splicing.with_field(splicing.changed(value, [_TAG_VALUE], lambda _: None), _TAG, new)
    return splicing.with_field(value, _NUMBER, number, wire.FIXED32)


class VisualDLLog(RecordLog):
    def __init__(self, format: RecordFormat, source: Input) -> None:
        # An empty log is not read, but if it is the newest it hides all the others.
        siblings = [] if source.named else storage.list_files(source.location)
        empty = [file for file in siblings if not file.size and format.name_mark in file.name]
        super().__init__(format, VisualDLEditor, source._replace(files=tuple(dict.fromkeys([*source.files, *empty]))))

    def shown_file(self) -> File | None:
        return next((file for file in reversed(self.files) if self._format.name_mark in file.name), None)
