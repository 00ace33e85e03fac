"""The program's text and data as resources, in pages that a client's model has room for."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from mcp import types

from selfmod.app.memory import Memory
from selfmod.errors import BadReply
from selfmod.models.interface import encodable
from selfmod.program.version import LoadedVersion
from selfmod.source.values import Value, show
from selfmod.text import count, shorten

PROGRAM_URI = "selfmod://program"
PAGE_CHARACTERS = 20_000
_URI = re.compile(r"(selfmod://(?:program|data/([^?]+)))(?:\?offset=([0-9]{1,12}))?")
_LISTED_AT_ONCE = 500
_BRACKETS = {"list": "[]", "tuple": "()", "set": "{}", "dict": "{}"}


@dataclass(frozen=True)
class TextPage:
    """A piece of a text, and where the next piece starts if there is one."""

    text: str
    next_offset: int | None


def list_resources(memory: Memory, cursor: str | None) -> types.ListResourcesResult:
    if cursor and not re.fullmatch(r"[0-9]{1,12}", cursor):
        raise BadReply("That cursor is not one that this server gave.")
    found = [(PROGRAM_URI, memory.path.name, "The whole file: instructions, data and commands")]
    for name, value in memory.current().data.items():
        found.append((f"selfmod://data/{quote(name, safe='')}", name, _size(value)))
    start = int(cursor or 0)
    end = start + _LISTED_AT_ONCE
    return types.ListResourcesResult(
        resources=[
            types.Resource(uri=uri, name=encodable(name), description=about, mime_type="text/plain")
            for uri, name, about in found[start:end]
        ],
        next_cursor=str(end) if end < len(found) else None,
    )


def read_resource(memory: Memory, uri: str) -> types.ReadResourceResult:
    """One page of a resource. If there is more, a second content says where."""
    found = _URI.fullmatch(uri)
    if not found:
        raise BadReply(f"There is no such resource. Read {PROGRAM_URI} or selfmod://data/NAME.")
    shown = page(memory.current(), found[2] and unquote(found[2]), int(found[3] or 0))
    texts = [shown.text]
    if shown.next_offset:
        texts.append(f"Continued at {found[1]}?offset={shown.next_offset}")
    return types.ReadResourceResult(
        contents=[
            types.TextResourceContents(uri=uri, mime_type="text/plain", text=encodable(text))
            for text in texts
        ]
    )


def page(
    version: LoadedVersion, name: str | None, offset: int = 0, containing: str = ""
) -> TextPage:
    """A page of one name's data, or of the file. It ends with a line, unless that is very long."""
    text = version.encoding.text if name is None else _literal(_value(version, name))
    if containing:
        wanted = containing.casefold()
        text = "".join(f"{line}\n" for line in text.split("\n") if wanted in line.casefold())
    if not 0 <= offset <= len(text):
        raise BadReply(f"The offset must be from 0 to {len(text)}.")
    end = offset + PAGE_CHARACTERS
    if end >= len(text):
        return TextPage(text[offset:], None)
    end = text.rfind("\n", offset + PAGE_CHARACTERS // 2, end) + 1 or end
    return TextPage(text[offset:end], end)


def contents(version: LoadedVersion) -> str:
    """A sentence that lists the data names and their sizes."""
    listed = ", ".join(f"{name} ({_size(value)})" for name, value in version.data.items())
    return f"The data: {shorten(listed, 4_000) or 'none yet'}."


def _size(value: Value) -> str:
    return f"{value.kind} of {count(len(value.items), 'item')}" if value.items else value.kind


def _value(version: LoadedVersion, name: str) -> Value:
    if name not in version.data:
        raise BadReply(f"There is no data named `{name}`. {contents(version)}")
    return version.data[name]


def _literal(value: Value) -> str:
    """A value as Python with an item to a line, so that a search for lines finds whole items."""
    if value.kind not in _BRACKETS or not value.items:
        return show(value)
    labels = [f"{show(key)}: " for key in value.keys] or [""] * len(value.items)
    lines = (f"{label}{show(item)}," for label, item in zip(labels, value.items, strict=True))
    opening, closing = _BRACKETS[value.kind][0], _BRACKETS[value.kind][1]
    return "\n".join([opening, *lines, closing])
