"""Protobuf classes from short schemas of our own.

Each schema gets a private descriptor pool, so TensorBoard's and VisualDL's classes can share the process.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tbbridge.errors import raise_if_out_of_memory

P = ParamSpec("P")
T = TypeVar("T")

_Field = descriptor_pb2.FieldDescriptorProto


def build_messages(package: str, schema: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """The proto3 class for each message of `schema`.

    A field is written `NUMBER NAME TYPE`, followed by `repeated` or `oneof GROUP` where that applies.
    TYPE is a protobuf scalar type or another message of the schema.
    """
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax="proto3")
    for message_name, fields in schema.items():
        message = file.message_type.add(name=message_name)
        groups: dict[str, int] = {}
        for declaration in fields:
            number, name, type_name, *qualifiers = declaration.split()
            label = _Field.LABEL_REPEATED if qualifiers == ["repeated"] else _Field.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            if type_name in schema:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{package}.{type_name}"
            else:
                field.type = getattr(_Field, f"TYPE_{type_name.upper()}")
            if qualifiers[:1] == ["oneof"]:
                field.oneof_index = groups.setdefault(qualifiers[1], len(groups))
        for group in groups:
            message.oneof_decl.add(name=group)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{package}.{name}")) for name in schema}


def build_outline(package: str, schema: Mapping[str, Sequence[str]], *levels: Collection[str]) -> dict[str, Any]:
    """Classes that decode only what a scan needs, so that a bad image or a tag that is not UTF-8 loses no scalar.

    Each level names messages of `schema`. Their strings, and fields with a message outside the level, stay bytes.
    """

    def outlined(declaration: str, level: Collection[str]) -> str:
        number, name, type_name, *qualifiers = declaration.split()
        is_opaque = type_name == "string" or (type_name in schema and type_name not in level)
        return " ".join([number, name, "bytes" if is_opaque else type_name, *qualifiers])

    outline = {name: [outlined(field, level) for field in schema[name]] for level in levels for name in level}
    return build_messages(package, outline)


def numbers_by_name(message_class: Any) -> dict[str, int]:
    """The number of each field of a message."""
    return {field.name: field.number for field in message_class.DESCRIPTOR.fields}


def none_if_invalid(decode: Callable[P, T]) -> Callable[P, T | None]:
    """Makes a function return None where protobuf finds its bytes malformed."""

    @functools.wraps(decode)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> T | None:
        try:
            return decode(*arguments, **keywords)
        except DecodeError as error:
            raise_if_out_of_memory(error)
            return None

    return guarded
