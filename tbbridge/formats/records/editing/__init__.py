"""Editing files of records, from the largest unit to the smallest.

log.py         the files of a run: surveying them, and which to keep, replace or remove
runs.py        which values of each block to drop, rescale, move or rename
blocks.py      rebuilding a block, with templates.py for many similar records at once
values.py      `ValueEditor`, which a format subclasses to change one value
splicing.py    changing one field of a message
scaling.py     multiplying one stored number
"""
