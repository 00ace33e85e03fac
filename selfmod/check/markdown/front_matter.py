"""The YAML at the head of a Markdown file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from selfmod.text import one_line, shorten

MAX_CHARACTERS = 50_000
_MAX_DEPTH = 30
_MAX_VALUES = 20_000
# A rule with prose under it opens a file too, so the first line that says anything must be a key.
_OPENING = re.compile(r"---[ \t]*\n(?=(?:[ \t]*+(?:#.*+)?\n)*+[ \t]*+[\w\"'$][\w\"'. -]{0,60}:)")
_ANY_OPENING = re.compile(r"---[ \t]*\n(?=\S)")
_CLOSING = re.compile(r"\n(?:---|\.\.\.)[ \t]*+(?=\n|\Z)")
_PLAIN_FIELD = re.compile(r"([a-z][a-z_-]+): ([A-Za-z][\w ,.;()/'-]*[\w.)])")
_YAML_WORDS = {"yes", "no", "on", "off", "true", "false", "null"}


@dataclass(frozen=True)
class FrontMatter:
    """The fields, or else why they cannot be read and on which line."""

    fields: Mapping[str, Any] = field(default_factory=dict)
    fault: str = ""
    line: int = 1


def end_of(text: str) -> int:
    """The offset at which the body starts."""
    opening = _OPENING.match(text) or _ANY_OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end() - 1)
    return closing.end() if closing else 0


def read(text: str) -> FrontMatter:
    end = end_of(text)
    if not end:
        return FrontMatter(fault="it has no closing `---`" if _OPENING.match(text) else "")
    if end > MAX_CHARACTERS:
        return FrontMatter(fault=f"it is over {MAX_CHARACTERS:,} characters")
    source = text[:end].partition("\n")[2].rpartition("\n")[0]
    return _plain(source) or _parsed(source)


def _plain(source: str) -> FrontMatter | None:
    """Reads plain `key: words` lines, which spares most writes the slow import of PyYAML."""
    fields = {}
    for line in source.split("\n"):
        found = _PLAIN_FIELD.fullmatch(line)
        if not found or not _YAML_WORDS.isdisjoint((found[1], found[2].lower())):
            return None
        fields[found[1]] = found[2]
    return FrontMatter(fields)


def _parsed(source: str) -> FrontMatter:
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        if _is_bomb(source, loader):
            return FrontMatter(fault="it nests too deeply, or its aliases expand too far")
        fields = yaml.load(source, loader)
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line, source.count("\n")) + 2 if error.problem_mark else 1
        return FrontMatter(
            fault=shorten(one_line(error.problem or "it is not YAML"), 99), line=line
        )
    except Exception as error:  # PyYAML lets ValueError, KeyError and others out for odd values
        return FrontMatter(fault=shorten(str(error).partition("\n")[0], 99))
    if isinstance(fields, dict):
        return FrontMatter({str(key): value for key, value in fields.items()})
    return FrontMatter(fault="" if fields is None else "it is not made of `key: value` lines")


def _is_bomb(source: str, loader: Any) -> bool:
    """Whether it nests too deeply, or would be too large with every alias written out."""
    import yaml

    if "*" not in source and sum(map(source.count, "[{-:?")) < _MAX_DEPTH:
        return False
    total = 0
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(source, loader):
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            sizes[event.anchor] = _MAX_VALUES  # while it is open, an alias to it is a circle
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = total - before
        if total > _MAX_VALUES or len(open_collections) > _MAX_DEPTH:
            return True
    return False
