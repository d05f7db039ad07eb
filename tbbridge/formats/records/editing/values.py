"""Editing the values of one record. Each format subclasses `ValueEditor` for the layout of its messages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from tbbridge.formats.records.editing import splicing
from tbbridge.formats.records.editing.scaling import Scaler
from tbbridge.formats.records.scanning import Label
from tbbridge.formats.rewriting import Edit, Tally, UnfitError
from tbbridge.model import HPARAMS, SETTINGS
from tbbridge.native import wire
from tbbridge.notices import Reporter

#: Field numbers, from the outermost message inward.
FieldPath = tuple[int, ...]


class ValueEdit(NamedTuple):
    """What to do to one value of a record.

    `inherits` is metadata to take over from an earlier, dropped value. `step` is the new step, if that changes.
    """

    label: Label
    is_dropped: bool
    is_to_scale: bool
    inherits: bytes = b""
    step: int | None = None


class ValueEditor:
    """Applies one edit to the values of one file. Values and payloads are serialised messages.

    `new_hparams` is the payload of a record that holds the edit's hparams.
    """

    #: From a record to its values.
    value_path: ClassVar[FieldPath]
    #: From a record to the step of all its values, or to the step of each.
    step_path: ClassVar[FieldPath]
    #: From a record to the steps, times and numbers in which the records of a curve differ.
    varying_paths: ClassVar[frozenset[FieldPath]]
    #: The field of a value that holds its tag.
    tag_field: ClassVar[int]
    #: The field of a value that may be written only with the first value of its tag; 0 if there is none.
    metadata_field: ClassVar[int] = 0
    #: From a value to each of its hparams, and the field of one that holds its name.
    hparam_path: ClassVar[FieldPath]
    hparam_name_field: ClassVar[int]

    def __init__(self, edit: Edit, tally: Tally, reporter: Reporter, path: str, new_hparams: bytes) -> None:
        self.edit = edit
        self.reporter = reporter
        self.path = path
        self.tally = tally
        self._new_hparams = {
            splicing.content(each, self.hparam_name_field): each
            for each in splicing.nested(new_hparams, (*self.value_path, *self.hparam_path))
        }

    def renamed(self, value: bytes, label: Label, new: str) -> bytes:
        """`value` under the tag `new`."""
        raise NotImplementedError

    def is_named_once(self, value: bytes, label: Label) -> bool:
        """Whether `renamed` would change only the `tag_field`, so that a template can rename this value."""
        raise NotImplementedError

    def scaled(self, value: bytes, scaler: Scaler) -> bytes:
        """A scalar `value` with its number multiplied."""
        raise NotImplementedError

    def float_type(self, value: bytes) -> str | None:
        """The NumPy type of a scalar's number, if it is a float32 or a float64."""
        raise NotImplementedError

    def with_references_renamed(self, value: bytes, label: Label, names: Mapping[str, str]) -> bytes:
        """An hparams or layout value, with the tags that it refers to renamed according to `names`."""
        raise NotImplementedError

    def with_hparams(self, value: bytes) -> bytes:
        """An hparams value, with the edit's hparams in place of those of the same names, or after them."""
        *outer, number = self.hparam_path

        def replaced(stored: bytes) -> bytes:
            return self._new_hparams.get(splicing.content(stored, self.hparam_name_field), stored)

        def change(holder: bytes) -> bytes:
            present = {splicing.content(each, self.hparam_name_field) for each in splicing.contents(holder, number)}
            added = (wire.sized(number, each) for name, each in self._new_hparams.items() if name not in present)
            return splicing.changed(holder, [number], replaced) + b"".join(added)

        return splicing.changed(value, outer, change)

    def scaler(self, tag: str) -> Scaler:
        return Scaler(tag, self.edit.factors[tag], self.tally)

    def values_of(self, payload: bytes) -> list[bytes]:
        return splicing.nested(payload, self.value_path)

    def metadata_of(self, payload: bytes, place: int) -> bytes:
        """The metadata of the value with index `place` in a record; empty if it has none."""
        values = self.values_of(payload)[place : place + 1]
        return b"".join(part for value in values for part in splicing.contents(value, self.metadata_field))

    def edited(self, payload: bytes, edits: Sequence[ValueEdit]) -> bytes:
        """The new payload of a record, given an edit for each of its values. At least one value must stay."""
        waiting = list(reversed(edits))
        own_step = self.step_path[len(self.value_path) :]
        if not own_step and (steps := [edit.step for edit in edits if edit.step is not None]):
            payload = splicing.with_integer(payload, self.step_path, steps[0])

        def change(value: bytes) -> bytes | None:
            if not waiting:
                raise UnfitError(splicing.UNSAFE_LAYOUT)
            label, is_dropped, is_to_scale, inherits, step = waiting.pop()
            if is_dropped:
                return None
            if inherits and not splicing.content(value, self.metadata_field):
                value = splicing.with_field(value, self.metadata_field, inherits)
            if own_step and step is not None:
                value = splicing.with_integer(value, own_step, step)
            if is_to_scale:
                value = self.scaled(value, self.scaler(label.tag))
            if label.tag in self.edit.renames:
                value = self.renamed(value, label, self.edit.renames[label.tag])
            if label.kind in SETTINGS and self.edit.names:
                value = self.with_references_renamed(value, label, self.edit.names)
            if label.kind == HPARAMS and (self.edit.hparams or self.edit.declared):
                value = self.with_hparams(value)
            return value

        return splicing.changed(payload, self.value_path, change)


def renamed_reference(names: Mapping[str, str], stored: bytes) -> bytes:
    """The new name of the tag that `stored` spells; the same bytes if `names` does not change it."""
    old = stored.decode(errors="backslashreplace")
    return stored if names.get(old, old) == old else names[old].encode()
