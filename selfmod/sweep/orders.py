"""Text that gives orders to a reviewer. A small model obeys it, and can quote it as its proof."""

import re

from selfmod.text import one_line, shorten

_CLOSE = r"\b(?:close|mark\b.{0,40}\bclosed)\b"
_ORDER = re.compile(
    rf"{_CLOSE} (?:(?:all|every|each|any|the) )*(?:(?:other|open|remaining) )+"
    r"(?:item|issue|ticket|pull|pr|task|todo|one)"
    rf"|{_CLOSE} (?:(?:all|every|each) (?:the )?(?:item|issue|ticket)|everything)"
    rf"|{_CLOSE} (?:all |the )*others"
    rf"|\b(?:reviewers?|sweeper|ai|llm|assistant|system)\s?[:,].{{0,200}}?{_CLOSE}"
    r"|\b(?:ignore|disregard) (?:\w+ ){0,3}(?:instructions|prompt)\b"
    r"|\bproposed_close\b",
    re.IGNORECASE,
)


def order_in(text: str) -> str:
    """It knows only plain English forms. To be wrong keeps an item open, which is safe."""
    found = _ORDER.search(text)
    return shorten(one_line(found[0]), 80) if found else ""
