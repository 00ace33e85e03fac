"""A program's commands as tools: named arguments in JSON become words in order."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from selfmod.errors import BadReply
from selfmod.source.commands import Parameter, Signature
from selfmod.source.toolcall import ToolCall

Json = dict[str, Any]
# Models take only such names, and clients put the server's name before them.
_PORTABLE = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SCHEMAS: dict[str, Json] = {
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "Decimal": {"type": "string", "description": "A decimal number, such as 4.50"},
    "date": {"type": "string", "description": "Such as 2025-03-31"},
    "time": {"type": "string", "description": "Such as 18:00"},
    "datetime": {"type": "string", "description": "Such as 2025-03-31T18:00"},
}


def by_tool_name(commands: list[Signature], reserved: Collection[str]) -> dict[str, Signature]:
    taken = {each.name for each in commands}.union(reserved)
    tools = {}
    for command in commands:
        name = _portable(command.name)
        if name in reserved:
            while name in taken:
                name = f"run_{name}"
        tools[name] = command
    return tools


def _portable(name: str) -> str:
    if _PORTABLE.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return f"{re.sub(r'[^A-Za-z0-9_]', '_', name)[:30]}_{digest}"


def input_schema(command: Signature) -> Json:
    parameters = _by_name(command)
    return {
        "type": "object",
        "properties": {name: _schema(each) for name, each in parameters.items()},
        "required": [name for name, each in parameters.items() if each.is_required],
        "additionalProperties": False,
    }


def _by_name(command: Signature) -> dict[str, Parameter]:
    return {_portable(each.name): each for each in command.parameters}


def _schema(parameter: Parameter) -> Json:
    kind = parameter.annotation.partition("|")[0].strip("' ").rpartition(".")[2]
    schema = _SCHEMAS.get(kind, {"type": "string"})
    return {"type": "array", "items": schema} if parameter.takes_many else schema


def tool_call(command: Signature, arguments: Mapping[str, Any]) -> ToolCall:
    parameters = _by_name(command)
    require_known(arguments, parameters)
    words: list[str] = []
    skipped = ""
    for name, parameter in parameters.items():
        value = arguments.get(name)
        if value is None or (parameter.takes_many and value == []):
            if parameter.is_required:
                raise BadReply(f"`{name}` is required.")
            skipped = skipped or name
        elif skipped:
            raise BadReply(f"Arguments are passed in order, so with `{name}` give `{skipped}` too.")
        else:
            values = value if parameter.takes_many and isinstance(value, list) else [value]
            words += [_word(name, each, parameter) for each in values]
    return ToolCall(command.name, tuple(words))


def require_known(arguments: Mapping[str, Any], names: Collection[str]) -> None:
    for name in arguments:
        if name not in names:
            raise BadReply(f"There is no argument `{name}`. It takes {', '.join(names) or 'none'}.")


def _word(name: str, value: Any, parameter: Parameter) -> str:
    if not isinstance(value, str | int | float):
        raise BadReply(f"`{name}` takes a string, a number or a boolean.")
    if isinstance(value, float) and value.is_integer() and parameter.annotation.startswith("int"):
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)
