"""Prints what meshnode's Python package expects of each operation's output.

The result is one JSON object, which has a JSON Schema under each operation's name.
"""

import inspect
import json
import types
import typing

from meshnode import Meshnode, Results

JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    types.NoneType: "null",
}
# The methods that are not one operation's.
GENERAL = {"call", "close"}


def schema_of(annotation):
    """The JSON Schema of the values that have this type."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin in (list, Results):
        return {"type": "array", "items": schema_of(arguments[0])}
    if origin in (types.UnionType, typing.Union):
        return {"anyOf": [schema_of(argument) for argument in arguments]}
    if typing.is_typeddict(annotation):
        fields = typing.get_type_hints(annotation)
        return {
            "type": "object",
            "properties": {name: schema_of(field) for name, field in fields.items()},
            "required": sorted(annotation.__required_keys__),
        }
    return {"type": JSON_TYPES[annotation]}


class Probe(Meshnode):
    """A client whose methods give the name of their operation, and run nothing."""

    def call(self, operation, /, **properties):
        return operation


def operation_of(method):
    """The name of the operation that a method of a Probe calls."""
    parameters = inspect.signature(method).parameters.values()
    positional = [one for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
    return method(*["" for _ in positional])


expected = {}
for name, method in inspect.getmembers(Probe(), inspect.ismethod):
    if not name.startswith("_") and name not in GENERAL:
        returned = typing.get_type_hints(method)["return"]
        expected[operation_of(method)] = schema_of(returned)
print(json.dumps(expected))
