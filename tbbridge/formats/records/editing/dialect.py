"""What differs between formats when one record is edited."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from tbbridge.formats.records import splicing
from tbbridge.formats.records.scaling import Scaler
from tbbridge.formats.records.values import Label
from tbbridge.formats.rewriting import SETTINGS, Edit, Tally, UnfitError
from tbbridge.notices import Reporter

Path = tuple[int, ...]


class Fate(NamedTuple):
    """What becomes of one value of a record. `inherits` is the metadata of a dropped value before it."""

    label: Label
    is_dropped: bool
    is_to_scale: bool
    inherits: bytes = b""


class Dialect:
    """Applies one edit to the values of one file. Paths are field numbers, from the outermost message inward."""

    #: From a record to its values.
    value_path: ClassVar[Path]
    #: From a record to the steps, times and numbers in which the records of a curve differ.
    varying_paths: ClassVar[frozenset[Path]]
    #: The field of a value that holds its tag.
    tag_field: ClassVar[int]
    #: The field of a value that may be written only with the first value of its tag.
    metadata_field: ClassVar[int | None] = None

    def __init__(self, edit: Edit, tally: Tally, reporter: Reporter, path: str) -> None:
        self.edit = edit
        self.reporter = reporter
        self.path = path
        self.tally = tally

    def renamed(self, value: bytes, label: Label, new: str) -> bytes:
        raise NotImplementedError

    def is_named_once(self, value: bytes, label: Label) -> bool:
        """Whether `renamed` would change just the `tag_field`, whatever the old and the new tag."""
        raise NotImplementedError

    def scaled(self, value: bytes, scaler: Scaler) -> bytes:
        raise NotImplementedError

    def float_type(self, value: bytes) -> str | None:
        """The NumPy type of a scalar's number, if it is a float32 or a float64."""
        raise NotImplementedError

    def followed(self, value: bytes, label: Label, names: Mapping[str, str]) -> bytes:
        """A value of settings, with the tags that it refers to renamed."""
        raise NotImplementedError

    def values_of(self, payload: bytes) -> list[bytes]:
        found = [payload]
        for number in self.value_path:
            found = [inner for outer in found for inner in splicing.contents(outer, number)]
        return found

    def metadata_of(self, payload: bytes, place: int) -> bytes:
        if self.metadata_field is None:
            return b""
        values = self.values_of(payload)[place : place + 1]
        return b"".join(part for value in values for part in splicing.contents(value, self.metadata_field))

    def edited(self, payload: bytes, fates: Sequence[Fate]) -> bytes:
        """The payload of a record of which at least one value stays."""
        waiting = list(reversed(fates))

        def change(value: bytes) -> bytes | None:
            if not waiting:
                raise UnfitError("a record is laid out in a way that tbbridge cannot edit safely")
            label, is_dropped, is_to_scale, inherits = waiting.pop()
            if is_dropped:
                return None
            if inherits and self.metadata_field and not splicing.content(value, self.metadata_field):
                value = splicing.with_field(value, self.metadata_field, inherits)
            if is_to_scale:
                value = self.scaled(value, Scaler(label.tag, self.edit.factors[label.tag], self.tally))
            if label.tag in self.edit.renames:
                value = self.renamed(value, label, self.edit.renames[label.tag])
            if label.kind in SETTINGS and self.edit.names:
                value = self.followed(value, label, self.edit.names)
            return value

        return splicing.changed(payload, self.value_path, change)
