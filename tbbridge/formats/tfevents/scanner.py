"""Telling what each value of an event file is."""

from __future__ import annotations

from tbbridge.formats.records.values import BOOKKEEPING, HPARAMS, SCALAR, Decoded, Key, Label, Scanner
from tbbridge.formats.tfevents.framing import FRAMING
from tbbridge.formats.tfevents.tensors import BFLOAT16, FLOAT16, FLOAT32, INT64, UINT64

#: The label of a session log, whose step tells TensorBoard where a training restarted.
SESSION_LOG = Label("session_log", BOOKKEEPING)

# An event without summary values has the negated number of its own field in its key.
_EVENTS = {
    -4: Label("", "graph"),
    -6: Label("", "log_message"),
    -7: SESSION_LOG,
    -8: Label("", "run_metadata"),
    -9: Label("", "graph"),
}
_KIND_OF_FIELD = {2: SCALAR, 3: "histogram", 4: "image", 5: "histogram", 6: "audio"}
_KIND_OF_PLUGIN = {
    "": "tensor",
    "scalars": "tensor",
    "images": "image",
    "histograms": "histogram",
    "hparams": HPARAMS,
    "pr_curves": "pr_curve",
    "custom_scalars": "layout",
    "graphs": "graph",
    "graph_keras_model": "graph",
    "graph_run_metadata": "run_metadata",
    "graph_run_metadata_graph": "graph",
}
_PLUGINS_NAMED_AS_THEIR_KIND = {"audio", "text", "mesh", "tensor"}


class EventScanner(Scanner):
    framing = FRAMING

    def __init__(self) -> None:
        super().__init__()
        self._first_plugins: dict[bytes, bytes] = {}
        self.tags_of_long_integers: dict[str, None] = {}

    def decode(self, payload: bytes) -> list[Decoded] | None:
        from tbbridge.formats.tfevents.decoding import decode_values

        return decode_values(payload)

    def label(self, key: Key) -> Label:
        stored_tag, own_plugin, field, dtype = key
        if field < 0:
            return _EVENTS.get(field, Label("", BOOKKEEPING))
        tag = stored_tag.decode(errors="backslashreplace")
        # TF1 writes the metadata only with a tag's first value.
        first_plugin = self._first_plugins.setdefault(stored_tag, own_plugin)
        plugin = (own_plugin or first_plugin).decode(errors="replace")
        if field in _KIND_OF_FIELD:
            return Label(tag, _KIND_OF_FIELD[field])
        if dtype and plugin in ("", "scalars"):
            if dtype in (INT64, UINT64):
                self.tags_of_long_integers[tag] = None
            return Label(tag, SCALAR, is_wide=dtype not in (FLOAT32, FLOAT16, BFLOAT16))
        return Label(tag, plugin if plugin in _PLUGINS_NAMED_AS_THEIR_KIND else _KIND_OF_PLUGIN.get(plugin, "tensor"))
