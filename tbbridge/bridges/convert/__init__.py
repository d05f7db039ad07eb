"""`convert` and `write`, with `--update` and `--follow`."""
