"""What else must change in the records of the hparams plug-in, so that TensorBoard shows an hparam that was set."""

from __future__ import annotations

import hashlib
import re
import struct
from collections.abc import Mapping
from functools import partial

from tbbridge.formats.records.editing import splicing
from tbbridge.formats.tfevents.tensors import setting
from tbbridge.model import HParam
from tbbridge.native import wire

# Field numbers: of a session's start, of an experiment, and of its declaration of an hparam.
_GROUP_NAME = 4
_DECLARATION = 4
_NAME, _TYPE, _CHOICES, _INTERVAL = 1, 4, 5, 6
# The types of hparam.
_STRING, _BOOL, _NUMBER = 1, 2, 3

_HASH = re.compile(rb"[0-9a-f]{64}")


def regrouped(hparams: Mapping[str, HParam], session_start: bytes) -> bytes:
    """A session's start under a new group name, if the old one was a hash of its hparams.

    TensorBoard shows one row for each group, with the hparams of only one of its sessions.
    """

    def change(name: bytes) -> bytes:
        changes = ascii(sorted(hparams.items())).encode()
        return hashlib.sha256(name + changes).hexdigest().encode() if _HASH.fullmatch(name) else name

    return splicing.changed(session_start, [_GROUP_NAME], change)


def declare_in_experiment(hparams: Mapping[str, HParam], experiment: bytes) -> bytes:
    """An experiment that admits these hparams. Where there is one, TensorBoard shows only what it declares."""
    for name, value in hparams.items():
        declared = [splicing.content(each, _NAME) for each in splicing.contents(experiment, _DECLARATION)]
        if name.encode() in declared:
            experiment = splicing.changed(experiment, [_DECLARATION], partial(_admitting, name.encode(), value))
        else:
            declaration = splicing.with_integer(wire.sized(_NAME, name.encode()), [_TYPE], _type_of(value))
            experiment += wire.sized(_DECLARATION, declaration)
    return experiment


def _type_of(value: HParam) -> int:
    return _STRING if isinstance(value, str) else _BOOL if isinstance(value, bool) else _NUMBER


def _admitting(name: bytes, value: HParam, declaration: bytes) -> bytes:
    """The declaration, widened if it is of `name`: the page filters out a run whose value lies outside the domain."""
    if splicing.content(declaration, _NAME) != name:
        return declaration
    kind, choice = _type_of(value), setting(value)
    if splicing.integer_field(declaration, _TYPE) not in (0, kind):
        # TensorBoard itself declares an hparam of mixed types as text.
        declaration = splicing.with_integer(declaration, [_TYPE], _STRING)

    def with_choice(choices: bytes) -> bytes:
        return choices if choice in splicing.contents(choices, 1) else choices + wire.sized(1, choice)

    def widened(interval: bytes) -> bytes | None:
        if isinstance(value, str | bool):
            return None
        for number, widest in ((1, min), (2, max)):
            *_, stored = [bytes(8), *splicing.contents(interval, number, wire.FIXED64)]
            if (end := struct.pack("<d", widest(struct.unpack("<d", stored)[0], value))) != stored:
                interval = splicing.with_field(interval, number, end, wire.FIXED64)
        return interval

    return splicing.changed(splicing.changed(declaration, [_CHOICES], with_choice), [_INTERVAL], widened)
