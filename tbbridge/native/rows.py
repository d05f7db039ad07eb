"""The layouts of the arrays that the loops over records give and take."""

import numpy as np

#: A value that was read. `value` counts only for scalars. `size` is in bytes, and a record's first value includes
#: the framing. `record` is an index into the block, and `label` an index into the scanner's `labels`.
#: `value_at` is where in the block's data a float32 scalar lies, or 0 if that is not known.
ROW = np.dtype(
    [
        ("step", "i8"),
        ("wall_time", "f8"),
        ("value", "f8"),
        ("size", "u4"),
        ("value_at", "u4"),
        ("record", "i4"),
        ("label", "i4"),
    ]
)

#: A scalar to write. `time` holds the bits of the format's own number, and `tag` is an index into the tags.
POINT = np.dtype([("step", "i8"), ("time", "u8"), ("value", "f4"), ("tag", "u4")])
