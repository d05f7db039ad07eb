"""Telling what each value of a VisualDL log is."""

from __future__ import annotations

from tbbridge.formats.records.values import BOOKKEEPING, HPARAMS, INVALID, SCALAR, Decoded, Key, Label, Scanner
from tbbridge.formats.visualdl.framing import FRAMING

_SUB_TAGGED = 14
_KIND_OF_FIELD = {
    4: SCALAR,
    5: "image",
    6: "audio",
    7: "embedding",
    8: "histogram",
    9: "pr_curve",
    10: BOOKKEEPING,
    11: "roc_curve",
    12: "text",
    13: HPARAMS,
    _SUB_TAGGED: SCALAR,
}


class RecordScanner(Scanner):
    framing = FRAMING

    def decode(self, payload: bytes) -> list[Decoded] | None:
        from tbbridge.formats.visualdl.decoding import decode_values

        return decode_values(payload)

    def label(self, key: Key) -> Label:
        tag, sub_tag, field, _ = key
        try:
            name = (tag + b"/" + sub_tag if field == _SUB_TAGGED else tag).decode()
        except UnicodeDecodeError:
            # No writer stores such a tag, and there is no checksum to say that the rest is sound.
            return Label("", INVALID)
        return Label(name, _KIND_OF_FIELD.get(field, "unknown"))
