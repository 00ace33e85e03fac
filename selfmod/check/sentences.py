"""A document's prose as paragraphs and sentences, for the rules that read wording."""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from selfmod.check.document import Document
from selfmod.text import one_line, shorten

_LONGEST = 2000  # of a sentence; bounds the work of every pattern that reads one
_MARKER = re.compile(r"[\s>]*(?:(?:[-*+]|\d+[.)])\s+(?:\[.\]\s+)?|\|)")
_END = re.compile(r" (?<=[.!?] )(?<!e\.g\. )(?<!i\.e\. )(?<![ap]\.m\. )(?=.)")
_MARKS = string.punctuation.replace("'", "").encode()
_PLAIN = bytes.maketrans(_MARKS, b" " * len(_MARKS)).lower()


class Sentence(NamedTuple):
    line: int
    text: str
    words: list[str]
    heading: str  # in lower case
    opening: bool  # of a paragraph, list item or table row


Paragraph = list[Sentence]


def words_of(text: str) -> list[str]:
    if text.isascii():  # several times faster
        return text.encode().translate(_PLAIN).decode().split()
    return re.findall(r"(?:[^\W_]|')+", text.lower().replace("\u2019", "'"))


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


def quoted(text: str) -> str:
    return f'"{shorten(one_line(text), 120)}"'


def paragraphs(document: Document) -> list[Paragraph]:
    """A list without blank lines counts as one paragraph."""
    return list(each_paragraph(document))


def each_paragraph(document: Document) -> Iterator[Paragraph]:
    found: Paragraph = []
    for heading, fresh, lines in _items(document):
        if fresh and found:
            yield found
            found = []
        number, text = lines[0]
        start, row, row_end = 0, 0, len(text)
        if len(lines) > 1:
            text = " ".join([text for _, text in lines])
        for part in _END.split(text):
            while start > row_end and row + 1 < len(lines):
                row += 1
                number, row_end = lines[row][0], row_end + len(lines[row][1]) + 1
            if short := part[:_LONGEST].lstrip():
                found.append(Sentence(number, short, words_of(short), heading, not start))
            start += len(part) + 1
    if found:
        yield found


def _items(document: Document) -> Iterator[tuple[str, bool, list[tuple[int, str]]]]:
    """Wrapped lines joined up, with their heading and whether they start a paragraph."""
    heading = ""
    lines: list[tuple[int, str]] = []
    fresh = True
    for number, line in document.prose:
        text = line.strip()
        titled = text.startswith("#")
        marker = None if text[:1].isalpha() else _MARKER.match(text)
        parted = not text or titled or bool(lines and number != lines[-1][0] + 1)
        if lines and (parted or marker):
            yield heading, fresh, lines
            lines, fresh = [], parted
        if titled:
            heading = text.lstrip("# ").lower()[:200]
        elif text:
            lines.append((number, text[marker.end() :] if marker else text.lstrip("> ")))
    if lines:
        yield heading, fresh, lines
