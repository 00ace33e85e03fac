"""The program and each of its data names, as resources."""

import re
from urllib.parse import quote, unquote

from mcp import types

from selfmod.errors import BadReply
from selfmod.mcp import pages
from selfmod.mcp.memory import Memory
from selfmod.models.limits import encodable

PROGRAM_URI = "selfmod://program"
_URI = re.compile(r"(selfmod://(?:program|data/([^?]+)))(?:\?offset=([0-9]{1,12}))?")
_LISTED_AT_ONCE = 500


def list_resources(memory: Memory, cursor: str | None) -> types.ListResourcesResult:
    if cursor and not re.fullmatch(r"[0-9]{1,12}", cursor):
        raise BadReply("That cursor is not one that this server gave.")
    found = [(PROGRAM_URI, memory.path.name, "The whole file: instructions, data and commands")]
    for name, value in memory.current().data.items():
        found.append((f"selfmod://data/{quote(name, safe='')}", name, pages.size(value)))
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
    """If there is more, a second content says where."""
    found = _URI.fullmatch(uri)
    if not found:
        raise BadReply(f"There is no such resource. Read {PROGRAM_URI} or selfmod://data/NAME.")
    page = pages.page(memory.current(), found[2] and unquote(found[2]), int(found[3] or 0))
    texts = [page.text]
    if page.next_offset:
        texts.append(f"Continued at {found[1]}?offset={page.next_offset}")
    return types.ReadResourceResult(
        contents=[
            types.TextResourceContents(uri=uri, mime_type="text/plain", text=encodable(text))
            for text in texts
        ]
    )
