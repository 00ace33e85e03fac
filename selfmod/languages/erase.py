"""Taking out the items and lines of instructions that mention a text."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from selfmod.errors import BadReply
from selfmod.languages.interface import Language, language_of
from selfmod.source.erase import Eraser
from selfmod.source.mention import Mention
from selfmod.source.render import show


def eraser_for(path: Path, mention: Mention) -> Eraser:
    language = language_of(path)
    return Eraser(mention, partial(_without_items, language, mention) if language else None)


def _without_items(language: Language, mention: Mention, text: str) -> str:
    try:
        return "".join(_sources(language, mention, text))
    except BadReply:
        return text


def _sources(language: Language, mention: Mention, text: str) -> Iterator[str]:
    for block in language.blocks(text):
        items = block.items or () if block.kind != "import" else ()
        is_named = block.kind == "data" and mention.is_in(block.name)
        kept = [
            item
            for item in items
            if not (
                is_named
                or any(mention.is_in(show(part)) for part in (item.key, item.value) if part)
            )
        ]
        yield block.source if len(kept) == len(items) else block.holding(kept)
