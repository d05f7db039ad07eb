"""Editing many records at once.

Most records of a series differ only in their steps, times and numbers. One is edited field by field, and the
result serves as a template into which those parts of the others are copied, as columns of a byte matrix.
In a rename or a change of steps the tag is one more such part, so that thousands of tags with a few records each still
share templates.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tbbridge.arrays import Integers
from tbbridge.formats.records.editing import splicing
from tbbridge.formats.records.editing.values import FieldPath, ValueEdit, ValueEditor
from tbbridge.formats.records.framing import Framing
from tbbridge.formats.records.scanning import Label
from tbbridge.formats.rewriting import Edit
from tbbridge.model import SETTINGS
from tbbridge.native import wire
from tbbridge.native.records import loops

# The bit of a varint's byte that says another byte follows.
_CONTINUES = 0x80
# Where each byte of a varint has its seven bits in the number.
_VARINT_SHIFTS = np.arange(0, 64, 7, dtype=np.uint64)


class NewTags:
    """The new tag of each label.

    Labels have the same `shape` number if their old tags are equally long and their new tags are too, so that they can
    share a template. It is -1 for a label that is neither renamed nor moved.
    """

    def __init__(self, labels: Sequence[Label], edit: Edit) -> None:
        tags = [edit.renames.get(label.tag, label.tag if edit.steps else "") for label in labels]
        new = [b"" if label.kind in SETTINGS else tag.encode() for label, tag in zip(labels, tags, strict=True)]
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
    is_step: bool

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
                yield _VaryingField(
                    field, place if len(path) > len(editor.value_path) else None, path == editor.step_path
                )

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


def varint_sizes(numbers: Integers) -> NDArray[np.intp]:
    """How many bytes each number takes in a message, which leaves 0 out."""
    return np.searchsorted(np.uint64(1) << _VARINT_SHIFTS, numbers.view(np.uint64), "right")


def _varints(numbers: Integers, size: int) -> NDArray[np.uint8]:
    """Numbers that take `size` bytes each, as the rows of a byte matrix."""
    encoded = (numbers.view(np.uint64)[:, None] >> _VARINT_SHIFTS[:size]).astype(np.uint8) | np.uint8(_CONTINUES)
    encoded[:, -1] ^= _CONTINUES
    return encoded


def _changing_steps(
    blanks: Sequence[_VaryingField], edits: Sequence[tuple[int, ValueEdit]]
) -> dict[_VaryingField, int]:
    """For each blank that holds a step which changes, the number in `edits` of a value with that step."""
    return {
        blank: number
        for blank in blanks
        if blank.is_step
        for number, edit in (edits if blank.value is None else [edits[blank.value]])
        if edit.step is not None
    }


def edit_alike(
    payloads: NDArray[np.uint8],
    steps: Integers,
    edits: Sequence[ValueEdit],
    editor: ValueEditor,
    framing: Framing,
    tags: NDArray[np.uint8] | None = None,
) -> tuple[NDArray[np.bool_], list[bytes]]:
    """Which rows of `payloads` are built like the first, and their new records. `edits` are those of the first row.

    `steps` has a column of new steps for each value, all of one size. With `tags`, each record holds one value, which
    gets the tag in its row.
    """
    first = payloads[0].tobytes()
    template = editor.edited(first, edits)
    blanks = _blanks(first, editor, editor.varying_paths)
    sources = [blank for blank in blanks if blank.value is None or not edits[blank.value].is_dropped]
    targets = _blanks(template, editor, editor.varying_paths)
    old_steps = _changing_steps(sources, list(enumerate(edits)))
    new_steps = _changing_steps(targets, [(number, edit) for number, edit in enumerate(edits) if not edit.is_dropped])
    sources = [blank for blank in sources if blank not in old_steps]
    targets = [blank for blank in targets if blank not in new_steps]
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
    for target, value in new_steps.items():
        new[:, target.columns] = _varints(steps[alike, value], target.shape[2])
    if tags is not None:
        new[:, new_tags[0].columns] = tags[alike]
    if framing.checksummed:
        loops.seal(records, np.arange(0, len(records), len(framed), dtype=np.int64).tobytes())
    return alike, np.frombuffer(records, f"V{len(framed)}").tolist()
