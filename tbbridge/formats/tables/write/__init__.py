"""From runs to the text of long and wide tables, and to Arrow tables."""
