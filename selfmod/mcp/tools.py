"""The tools: `read`, `edit`, and one for each of the program's commands."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any, TypeVar

from mcp import types

from selfmod.errors import BadReply, SelfmodError, explain
from selfmod.languages import SUFFIXES
from selfmod.mcp import commands, pages, results
from selfmod.mcp.memory import Memory
from selfmod.models.limits import encodable
from selfmod.source.commands import Signature
from selfmod.text import shorten

T = TypeVar("T")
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


def wording(name: str) -> str:
    return files("selfmod.mcp").joinpath(f"prompts/{name}.txt").read_text("utf-8").strip()


def list_tools(memory: Memory) -> types.ListToolsResult:
    language = SUFFIXES.get(memory.path.suffix, "python")
    tools = [
        types.Tool(
            name="read",
            description=wording("read"),
            input_schema={"type": "object", "properties": _READ_ARGUMENTS},
            annotations=types.ToolAnnotations(read_only_hint=True),
        ),
        types.Tool(
            name="edit",
            description=wording(f"edit_{language}"),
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
    for name, command in named.items():
        about = encodable(shorten(command.purpose, 1_000)) or f"The command `{command.name}`."
        schema = commands.input_schema(command)
        tools.append(types.Tool(name=name, description=about, input_schema=schema))
    return types.ListToolsResult(tools=tools)


def call_tool(
    memory: Memory, name: str, arguments: Mapping[str, Any], client: str
) -> types.CallToolResult:
    """A failure is a result, so that the client's model reads it."""
    try:
        if name == "read":
            return _read(memory, arguments)
        if name == "edit":
            return _edit(memory, arguments, client)
        named = _commands(memory)
        if name not in named:
            known = ", ".join([*_OWN_TOOLS, *named])
            raise BadReply(f"There is no tool `{name}`. The tools are {known}.")
        return results.of_outcome(memory.run(commands.tool_call(named[name], arguments), client))
    except (SelfmodError, OSError) as error:
        return results.texts(explain(error), is_error=True)


def _commands(memory: Memory) -> dict[str, Signature]:
    return commands.by_tool_name(memory.current().commands, _OWN_TOOLS)


def _read(memory: Memory, arguments: Mapping[str, Any]) -> types.CallToolResult:
    commands.require_known(arguments, _READ_ARGUMENTS)
    version, name = memory.current(), _argument(arguments, "name", "") or None
    offset, containing = _argument(arguments, "offset", 0), _argument(arguments, "containing", "")
    page = pages.page(version, name, offset, containing)
    return results.texts(
        page.text or "Nothing was found.",
        f"There is more: read again with offset {page.next_offset}." if page.next_offset else "",
        "" if name or offset else pages.contents(version),
    )


def _edit(memory: Memory, arguments: Mapping[str, Any], client: str) -> types.CallToolResult:
    commands.require_known(arguments, _EDIT_ARGUMENTS)
    code, request = _argument(arguments, "code", ""), _argument(arguments, "request", "").strip()
    if not (code.strip() and request):
        raise BadReply("Give both `request` and `code`.")
    outcome = memory.edit(code, request, client)
    if outcome.status == "unchanged" and outcome.notes and not outcome.output:
        raise BadReply("Nothing changed: that was read as words for the user. Send code.")
    return results.of_outcome(outcome)


def _argument(arguments: Mapping[str, Any], name: str, default: T) -> T:
    value = default if arguments.get(name) is None else arguments[name]
    if not isinstance(value, type(default)):
        raise BadReply(f"`{name}` takes {'a string' if default == '' else 'a whole number'}.")
    return value
