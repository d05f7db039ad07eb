"""Editing many records at once.

Most records of a series differ only in their steps, times and numbers. One is edited field by field, and the
result serves as a template into which those parts of the others are copied, as columns of a byte matrix.
In a rename the tag is one more such part, so that thousands of tags with a few records each still share templates.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tbbridge.arrays import Integers
from tbbridge.formats.records.editing import splicing
from tbbridge.formats.records.editing.values import FieldPath, ValueEdit, ValueEditor
from tbbridge.formats.records.framing import Framing
from tbbridge.formats.records.scanning import Label
from tbbridge.formats.rewriting import SETTINGS
from tbbridge.native import wire
from tbbridge.native.records import loops

# The bit of a varint's byte that says another byte follows.
_CONTINUES = 0x80


class NewTags:
    """The new tag of each label.

    Labels have the same `shape` number if their old tags are equally long and their new tags are too, so that they can
    share a template. It is -1 for a label that is not renamed.
    """

    def __init__(self, labels: Sequence[Label], renames: Mapping[str, str]) -> None:
        new = [b"" if label.kind in SETTINGS else renames.get(label.tag, "").encode() for label in labels]
        lengths = [(len(label.tag.encode()), len(tag)) for label, tag in zip(labels, new, strict=True)]
        numbers: dict[tuple[int, int], int] = {}
        self.shape = np.array([numbers.setdefault(pair, len(numbers)) if all(pair) else -1 for pair in lengths])
        self._bounds = np.cumsum([0, *map(len, new)])
        self._joined = np.frombuffer(b"".join(new), np.uint8)

    def of(self, labels: Integers) -> NDArray[np.uint8]:
        """The new tags of labels of one shape, as the rows of a byte matrix."""
        length = self._bounds[labels[0] + 1] - self._bounds[labels[0]]
        return np.asarray(sliding_window_view(self._joined, length)[self._bounds[labels]])


class _VaryingField(NamedTuple):
    """A field in which similar records may differ. `value` is the index of the value that holds it, if one does."""

    field: wire.FieldSpan
    value: int | None

    @property
    def columns(self) -> slice:
        return slice(self.field.start, self.field.end)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.field.number, self.field.wire_type, self.field.end - self.field.start


def _blanks(payload: bytes, editor: ValueEditor, paths: frozenset[FieldPath]) -> list[_VaryingField]:
    """The fields of `payload` that `paths` lead to, in stored order."""
    leads_on = {path[:depth] for path in paths for depth in range(1, len(path))}
    place = -1

    def walk(start: int, end: int, outer: FieldPath) -> Iterator[_VaryingField]:
        nonlocal place
        for _, field in splicing.fields(payload, start, end):
            path = (*outer, field.number)
            if path in leads_on and field.wire_type == wire.SIZED:
                place += path == editor.value_path
                yield from walk(field.start, field.end, path)
            elif path in paths:
                yield _VaryingField(field, place if len(path) > len(editor.value_path) else None)

    return list(walk(0, len(payload), ()))


def _floats_to_scale(
    payload: bytes, blanks: Sequence[_VaryingField], edits: Sequence[ValueEdit], editor: ValueEditor
) -> dict[_VaryingField, tuple[str, str]] | None:
    """The type and tag of each number to rescale; None unless each is a single float in a single blank."""
    candidates: dict[int | None, list[_VaryingField]] = {}
    for blank in blanks:
        if blank.field.wire_type != wire.VARINT:
            candidates.setdefault(blank.value, []).append(blank)
    numbers = {}
    for place, (value, edit) in enumerate(zip(editor.values_of(payload), edits, strict=False)):
        if edit.is_to_scale:
            dtype, own = editor.float_type(value), candidates.get(place, [])
            if dtype is None or [blank.shape[2] for blank in own] != [np.dtype(dtype).itemsize]:
                return None
            numbers[own[0]] = dtype, edit.label.tag
    return numbers


def edit_alike(
    payloads: NDArray[np.uint8],
    edits: Sequence[ValueEdit],
    editor: ValueEditor,
    framing: Framing,
    tags: NDArray[np.uint8] | None = None,
) -> tuple[NDArray[np.bool_], list[bytes]]:
    """Which rows of `payloads` are built like the first, and their new records. `edits` are those of the first row.

    With `tags`, each record holds one value, which gets the tag in its row.
    """
    first = payloads[0].tobytes()
    template = editor.edited(first, edits)
    blanks = _blanks(first, editor, editor.varying_paths)
    sources = [blank for blank in blanks if blank.value is None or not edits[blank.value].is_dropped]
    targets = _blanks(template, editor, editor.varying_paths)
    fits = [blank.shape for blank in sources] == [blank.shape for blank in targets]
    if tags is not None:
        tag_paths = frozenset({(*editor.value_path, editor.tag_field)})
        old_tags, new_tags = (_blanks(payload, editor, tag_paths) for payload in (first, template))
        fits &= [blank.shape[1:] for blank in new_tags] == [(wire.SIZED, tags.shape[1])] and len(old_tags) == 1
        fits &= all(editor.is_named_once(value, edits[0].label) for value in editor.values_of(first))
        blanks += old_tags
    numbers = _floats_to_scale(first, sources, edits, editor)
    if not fits or numbers is None:
        return np.zeros(len(payloads), np.bool_), []
    fixed_bits = np.full(len(first), 0xFF, np.uint8)
    for blank in blanks:
        fixed_bits[blank.columns] = _CONTINUES if blank.field.wire_type == wire.VARINT else 0
    alike = np.asarray(~((payloads ^ payloads[0]) & fixed_bits).any(axis=1))
    old = payloads[alike]
    for blank, (dtype, tag) in numbers.items():
        products = editor.scaler(tag).stored_float(old[:, blank.columns].tobytes(), dtype)
        old[:, blank.columns] = np.frombuffer(products, np.uint8).reshape(len(old), -1)
    framed = framing.frame(template)
    records = bytearray(framed) * len(old)
    new = np.frombuffer(records, np.uint8).reshape(len(old), -1)[:, framing.header_size :]
    for source, target in zip(sources, targets, strict=True):
        new[:, target.columns] = old[:, source.columns]
    if tags is not None:
        new[:, new_tags[0].columns] = tags[alike]
    if framing.checksummed:
        loops.seal(records, np.arange(0, len(records), len(framed), dtype=np.int64).tobytes())
    return alike, np.frombuffer(records, f"V{len(framed)}").tolist()
