"""The engine of event files: framing, scanning, writing and editing length-prefixed records."""
