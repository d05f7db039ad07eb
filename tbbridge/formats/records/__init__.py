"""The engine of event files, which hold a run as length-prefixed protobuf records. tfevents and VisualDL run on it.

    format.py                   `RecordFormat`, which ties the parts below together
    framing.py, window.py       a stream into blocks of intact records, and gaps of damage
    scanning.py                 a block into a table with a row for each value
    collecting.py, media.py     the rows into curves, and into images, sounds and other media
    schema.py                   protobuf classes, for whatever the compiled scan does not decode
    writing.py, time_order.py   curves and media into records
    editing/                    records into edited records
    leveldb.py                  the other framing, in blocks, which W&B and SwanLab use without the rest
    fields.py                   the fields of many messages at once, in NumPy

A format subclasses `RecordFormat`, `Framing`, `Scanner` and `ValueEditor`, and has a module that is a `PayloadDecoder`
and one that is a `MediaCodec`. Importing protobuf takes longer than reading a small run, so those modules, messages.py
and schema.py load only if needed.
"""
