"""A program's text and data, in pieces that a client's model has room for."""

from dataclasses import dataclass

from selfmod.errors import BadReply
from selfmod.program.version import LoadedVersion
from selfmod.source.render import show
from selfmod.source.values import Value
from selfmod.text import count, shorten

PAGE_CHARACTERS = 20_000
_BRACKETS = {"list": "[]", "tuple": "()", "set": "{}", "dict": "{}"}


@dataclass(frozen=True)
class TextPage:
    text: str
    next_offset: int | None


def page(
    version: LoadedVersion, name: str | None, offset: int = 0, containing: str = ""
) -> TextPage:
    """With no `name`, of the program's own text. It ends with a line, unless that is very long."""
    text = version.form.text if name is None else _literal(_value(version, name))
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
    listed = ", ".join(f"{name} ({size(value)})" for name, value in version.data.items())
    return f"The data: {shorten(listed, 4_000) or 'none yet'}."


def size(value: Value) -> str:
    return f"{value.kind} of {count(len(value.items), 'item')}" if value.items else value.kind


def _value(version: LoadedVersion, name: str) -> Value:
    if name not in version.data:
        raise BadReply(f"There is no data named `{name}`. {contents(version)}")
    return version.data[name]


def _literal(value: Value) -> str:
    """An item to a line, so that a search for lines finds whole items."""
    if value.kind not in _BRACKETS or not value.items:
        return show(value)
    labels = [f"{show(key)}: " for key in value.keys] or [""] * len(value.items)
    lines = (f"{label}{show(item)}," for label, item in zip(labels, value.items, strict=True))
    opening, closing = _BRACKETS[value.kind][0], _BRACKETS[value.kind][1]
    return "\n".join([opening, *lines, closing])
