"""Finding a program's large literals, and cutting each into chunks of whole items.

A chunk starts after the opening bracket or after a comma, so it means the same wherever it stands.
One that an earlier version had is recognised whole. So after an edit, only the chunks that it
touched are scanned, and only those need to be compiled.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from selfmod.source.syntax import parsing

Span = tuple[int, int]
LARGE_LITERAL = 2_000  # characters, from which a literal is scanned and not parsed
CHUNK_CHARACTERS = 16_000
_START = 200  # characters by which a known chunk is looked up
# What stands before a literal's opening bracket: `name = ` or `name: type = frozenset`.
_BINDING = re.compile(
    rf"""^[^\W\d]\w*[ \t]*(?::(?:[^=\n"'#]|{parsing.STRING})*+)?=[ \t]*(?:(?:frozen)?set)?"""
    rf"(?P<opening>[(\[{{])|{parsing.STRING}|{parsing.COMMENT}",
    re.MULTILINE | re.DOTALL,
)


class Chunk(NamedTuple):
    """Items of a literal, up to a comma or, in the last chunk, up to the closing bracket."""

    text: str
    names: frozenset[str]  # that it mentions
    comments: tuple[str, ...]
    commas: int  # that end an item
    newlines: int

    @classmethod
    def of(cls, text: str, commas: int) -> "Chunk":
        comments = tuple(found[0] for found in parsing.comments(text))
        return cls(text, frozenset(parsing.names_in(text)), comments, commas, text.count("\n"))

    @property
    def is_last(self) -> bool:
        return self.text[-1] != ","


def large_literals(text: str, known: Iterable[Chunk]) -> dict[Span, list[Chunk]]:
    """The long pairs of brackets that are bound to a name, each with its chunks."""
    # A short chunk is cut anew, so that it joins its neighbour and they do not multiply.
    by_start = {
        chunk.text[:_START]: chunk
        for chunk in known
        if chunk.is_last or 2 * len(chunk.text) >= CHUNK_CHARACTERS
    }
    literals, at = {}, 0
    while len(text) - at >= LARGE_LITERAL and (found := _BINDING.search(text, at)):
        at = found.end()
        if not found["opening"]:
            continue
        start = at - 1
        if end := _end_if_small(text, start):
            at = end
        elif chunks := _cut(text, at, by_start):
            at += sum(len(chunk.text) for chunk in chunks)
            literals[start, at] = chunks
        else:
            break
    return literals


def _end_if_small(text: str, start: int) -> int:
    for at, end in parsing.item_ends(text, start + 1):
        if end - start >= LARGE_LITERAL:
            break
        if text[at] != ",":
            return end
    return 0


def _cut(text: str, start: int, known: dict[str, Chunk]) -> list[Chunk]:
    """The chunks from here to the closing bracket, or none if there is no such bracket."""
    chunks: list[Chunk] = []
    while not (chunks and chunks[-1].is_last):
        chunk = known.pop(text[start : start + _START], None)
        if chunk is None or not text.startswith(chunk.text, start):
            chunk = _scanned(text, start, known)
        if chunk is None:
            return []
        chunks.append(chunk)
        start += len(chunk.text)
    return chunks


def _scanned(text: str, start: int, known: dict[str, Chunk]) -> Chunk | None:
    """The chunk that starts here. It ends early where a known one starts."""
    for commas, (at, end) in enumerate(parsing.item_ends(text, start), 1):
        if text[at] != ",":
            return Chunk.of(text[start:end], commas - 1)
        following = known.get(key := text[end : end + _START]) if known else None
        if following and not text.startswith(following.text, end):
            following = None
            del known[key]  # or alike items would each be compared with all of it
        if following or end - start >= CHUNK_CHARACTERS:
            return Chunk.of(text[start:end], commas)
    return None


def comma_end(chunks: Iterable[Chunk], number: int) -> int:
    """The offset past that comma, counted from 1, in the text after the opening bracket."""
    passed = 0
    for chunk in chunks:
        if number <= chunk.commas:
            return passed + list(parsing.item_ends(chunk.text, 0))[number - 1][1]
        number -= chunk.commas
        passed += len(chunk.text)
    raise IndexError(number)


def chunks_of(literal: str) -> list[Chunk]:
    """The chunks of a text that is one pair of brackets, or none if it is anything else."""
    chunks = _cut(literal, 1, {})
    return chunks if 1 + sum(len(chunk.text) for chunk in chunks) == len(literal) else []
