"""Protobuf classes from short schemas of our own.

Each schema gets a private descriptor pool, so TensorBoard's and VisualDL's classes can share the process.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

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
