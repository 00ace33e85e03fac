"""The tools: `read`, `edit`, `recall`, and one for each of the program's commands."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from importlib.resources import files
from typing import Any, TypeVar

from mcp import types

from selfmod.app.memory import Memory
from selfmod.errors import BadReply, SelfmodError, explain
from selfmod.models.interface import encodable
from selfmod.program.languages.interface import SUFFIXES
from selfmod.source.syntax.commands import Parameter, Signature, ToolCall
from selfmod.text import shorten
from selfmod.turn.proposal import Outcome
from selfmod.ui.mcp import resources
from selfmod.ui.mcp.resources import PAGE_CHARACTERS

T = TypeVar("T")
Json = dict[str, Any]
_MOST_CHANGES = 100
_OWN_TOOLS = ("read", "edit")
_READ_ARGUMENTS = {
    "name": {"type": "string", "description": "A data name. Leave it out for the whole file."},
    "containing": {"type": "string", "description": "Only the lines with this text, in any case."},
    "offset": {"type": "integer", "description": "Where to go on, as the last page said."},
}
_EDIT_ARGUMENTS = {
    "request": {"type": "string", "description": "What the user asked for: the commit's subject."},
    "code": {"type": "string", "description": "The change."},
}
_RECALL_ARGUMENTS = {"text": {"type": "string", "description": "A question, or a few words."}}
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


def list_tools(memory: Memory) -> types.ListToolsResult:
    language = SUFFIXES.get(memory.path.suffix, "python")
    tools = [
        types.Tool(
            name="read",
            description=read_prompt("read"),
            input_schema={"type": "object", "properties": _READ_ARGUMENTS},
            annotations=types.ToolAnnotations(read_only_hint=True),
        ),
        types.Tool(
            name="edit",
            description=read_prompt(f"edit_{language}"),
            input_schema={
                "type": "object",
                "properties": _EDIT_ARGUMENTS,
                "required": list(_EDIT_ARGUMENTS),
            },
        ),
    ]
    try:
        named = _commands(memory)
    except (SelfmodError, OSError):  # a client would drop the server; a call tells the cause
        named = {}
    tools.append(
        types.Tool(
            name=_recall_name(named),
            description=read_prompt("recall"),
            input_schema={"type": "object", "properties": _RECALL_ARGUMENTS, "required": ["text"]},
            annotations=types.ToolAnnotations(read_only_hint=True),
        )
    )
    for name, command in named.items():
        about = encodable(shorten(command.purpose, 1_000)) or f"The command `{command.name}`."
        schema = _input_schema(command)
        tools.append(types.Tool(name=name, description=about, input_schema=schema))
    return types.ListToolsResult(tools=tools)


def call_tool(
    memory: Memory, name: str, arguments: Mapping[str, Any], client: str
) -> types.CallToolResult:
    """Run a tool. A failure is a result, so that the client's model reads it."""
    try:
        if name == "read":
            return _read(memory, arguments)
        if name == "edit":
            return _edit(memory, arguments, client)
        named = _commands(memory)
        if name == _recall_name(named):
            return _recall(memory, arguments)
        if name not in named:
            known = ", ".join([*_OWN_TOOLS, _recall_name(named), *named])
            raise BadReply(f"There is no tool `{name}`. The tools are {known}.")
        return _outcome_result(memory.run(_tool_call(named[name], arguments), client))
    except (SelfmodError, OSError) as error:
        return _text_result(explain(error), is_error=True)


def _read(memory: Memory, arguments: Mapping[str, Any]) -> types.CallToolResult:
    _require_known(arguments, _READ_ARGUMENTS)
    version, name = memory.current(), _argument(arguments, "name", "") or None
    offset, containing = _argument(arguments, "offset", 0), _argument(arguments, "containing", "")
    page = resources.page(version, name, offset, containing)
    return _text_result(
        page.text or "Nothing was found.",
        f"There is more: read again with offset {page.next_offset}." if page.next_offset else "",
        "" if name or offset else resources.contents(version),
    )


def _edit(memory: Memory, arguments: Mapping[str, Any], client: str) -> types.CallToolResult:
    _require_known(arguments, _EDIT_ARGUMENTS)
    code, request = _argument(arguments, "code", ""), _argument(arguments, "request", "").strip()
    if not (code.strip() and request):
        raise BadReply("Give both `request` and `code`.")
    outcome = memory.edit(code, request, client)
    if outcome.status == "unchanged" and outcome.notes and not outcome.output:
        raise BadReply("Nothing changed: that was read as words for the user. Send code.")
    return _outcome_result(outcome)


def _recall(memory: Memory, arguments: Mapping[str, Any]) -> types.CallToolResult:
    _require_known(arguments, _RECALL_ARGUMENTS)
    if not (text := _argument(arguments, "text", "").strip()):
        raise BadReply("Give `text`: what to look for.")
    facts, remark = memory.recall(text)
    return _text_result("\n".join(fact.noted() for fact in facts) or "Nothing was found.", remark)


def _recall_name(commands: Collection[str]) -> str:
    """The search tool's name. As with the verb, a command of the program's own keeps its name."""
    name = "recall"
    while name in commands:
        name += "_facts"
    return name


def _argument(arguments: Mapping[str, Any], name: str, default: T) -> T:
    value = default if arguments.get(name) is None else arguments[name]
    if not isinstance(value, type(default)):
        raise BadReply(f"`{name}` takes {'a string' if default == '' else 'a whole number'}.")
    return value


def read_prompt(name: str) -> str:
    return files("selfmod.ui.mcp").joinpath(f"prompts/{name}.txt").read_text("utf-8").strip()


def _commands(memory: Memory) -> dict[str, Signature]:
    """The program's commands by the names of their tools."""
    commands = memory.current().commands
    taken = {command.name for command in commands}.union(_OWN_TOOLS)
    tools = {}
    for command in commands:
        name = _portable(command.name)
        if name in _OWN_TOOLS:
            while name in taken:
                name = f"run_{name}"
        tools[name] = command
    return tools


def _portable(name: str) -> str:
    if _PORTABLE.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return f"{re.sub(r'[^A-Za-z0-9_]', '_', name)[:30]}_{digest}"


def _input_schema(command: Signature) -> Json:
    parameters = _by_name(command)
    return {
        "type": "object",
        "properties": {name: _schema(parameter) for name, parameter in parameters.items()},
        "required": [name for name, parameter in parameters.items() if parameter.is_required],
        "additionalProperties": False,
    }


def _by_name(command: Signature) -> dict[str, Parameter]:
    return {_portable(parameter.name): parameter for parameter in command.parameters}


def _schema(parameter: Parameter) -> Json:
    kind = parameter.annotation.partition("|")[0].strip("' ").rpartition(".")[2]
    schema = _SCHEMAS.get(kind, {"type": "string"})
    return {"type": "array", "items": schema} if parameter.takes_many else schema


def _tool_call(command: Signature, arguments: Mapping[str, Any]) -> ToolCall:
    """The call that named arguments in JSON stand for: words, in the parameters' order."""
    parameters = _by_name(command)
    _require_known(arguments, parameters)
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
            words += [_word(name, item, parameter) for item in values]
    return ToolCall(command.name, tuple(words))


def _require_known(arguments: Mapping[str, Any], names: Collection[str]) -> None:
    for name in arguments:
        if name not in names:
            raise BadReply(f"There is no argument `{name}`. It takes {', '.join(names) or 'none'}.")


def _word(name: str, value: Any, parameter: Parameter) -> str:
    if not isinstance(value, str | int | float):
        raise BadReply(f"`{name}` takes a string, a number or a boolean.")
    if isinstance(value, float) and value.is_integer() and parameter.annotation.startswith("int"):
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)


def _text_result(*parts: str, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=_bounded(part)) for part in parts if part],
        is_error=is_error,
    )


def _outcome_result(outcome: Outcome) -> types.CallToolResult:
    """An outcome both as text and as fields, since a client may show its model only one."""
    changes = [encodable(shorten(line, 300)) for line in outcome.changes[:_MOST_CHANGES]]
    if more := len(outcome.changes) - len(changes):
        changes.append(f"... and {more:,} more")
    message = _message(outcome)
    result = _text_result(
        "\n".join([message, *changes]), outcome.output, is_error=bool(outcome.error)
    )
    result.structured_content = {
        "status": outcome.status,
        "message": _bounded(message),
        "commit": outcome.commit,
        "pending": outcome.pending,
        "changes": changes,
        "output": _bounded(outcome.output),
    }
    return result


def _message(outcome: Outcome) -> str:
    parts = [f"Saved as {outcome.commit[:7]}." if outcome.commit else "", outcome.error]
    if outcome.pending:
        parts.append(
            "Not saved yet: this waits for the user. Do not submit it again or approve it "
            f"yourself. Tell the user that `selfmod pending approve {outcome.pending}` approves it."
        )
    return " ".join([" ".join(filter(None, parts)) or "Nothing changed.", *outcome.hints])


def _bounded(text: str) -> str:
    more = len(text) - PAGE_CHARACTERS
    note = f"\n[{more:,} more characters: ask for less]" if more > 0 else ""
    return encodable(text[:PAGE_CHARACTERS] + note)
