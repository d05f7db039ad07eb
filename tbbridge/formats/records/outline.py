"""Schemas cut down to what a scan looks at."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence


def outline(schema: Mapping[str, Sequence[str]], opened: Collection[str]) -> dict[str, list[str]]:
    """The `opened` messages, with their strings and all other messages as plain bytes.

    A bad image or a tag in another encoding then costs no scalar, just as in the compiled scan.
    """

    def plain(declaration: str) -> str:
        number, name, type_name, *qualifiers = declaration.split()
        is_opaque = type_name == "string" or (type_name in schema and type_name not in opened)
        return " ".join([number, name, "bytes" if is_opaque else type_name, *qualifiers])

    return {name: list(map(plain, schema[name])) for name in opened}
