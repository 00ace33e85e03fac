"""One Markdown file, with its headings and sentences, each worked out when first asked for.

markdown-it-py is not used: it gives no offsets within a line, which mending a reference needs, and
it alone would take longer than a whole check may.
"""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from selfmod.check.markdown import front_matter, references
from selfmod.check.markdown.references import Reference
from selfmod.decoding import Decoded, decode
from selfmod.text import one_line, shorten

_HEADING = re.compile(r"\n[ \t>]*+(?:[-*] )?(#{1,6})[ \t]++(.*)|\n {0,3}(=++|--++)[ \t]*+(?=\n)")
_NOT_A_TITLE = re.compile(r"\s*(?:$|[-*+] |[#|>]|\d+\. |---)")
_HTML_HEADING = re.compile(r"<h[1-6]\b[^<>]{0,200}>(.{1,300}?)</h[1-6]>")
_ATTRIBUTE = re.compile(r"""=(?:(?<=id=)|(?<=name=))["']?([^"'\s<>]{1,200})""")
_BRACED = re.compile(r"\{:? ?#([^\s{}]{1,200})")
_DECORATION = re.compile(r"\]\([^()]*+\)|\]\[[^\[\]]*+\]|\{:? ?#[^{}]*+\}|&\w++;")
_TAG = re.compile(r"</?[a-zA-Z][^<>]*+>")
_SEPARATORS = re.compile(r"[\W_]+")
_LINE_END = re.compile(r"\r\n?|\n")
_FENCE_OR_COMMENT = re.compile(r"```+|~~~+|<!--")
_BEFORE_FENCE = re.compile(r"[ \t>]*+(?:(?:[-*+]|\d+[.)])[ \t]+)?")
_SAMPLE_WITH_FENCE = re.compile(r"```(?:markdown|md)\s.*?\n *+```\w", re.DOTALL)
_CODE_FENCE = re.compile(r"(?:```++|~~~++) *+(?!markdown|md\b)")
_DRAWING = re.compile(r"[\u251c\u2514]\u2500|[|`]-- ")
_BARE_FENCE = re.compile(r"``` *+(?:\n|\Z)")
_DEEPEST_INDENT = 60
_NEW_FILE = Decoded("", "utf-8")
_LONGEST_SENTENCE = 2000  # bounds the work of every pattern that reads one
_MARKER = re.compile(r"[\s>]*(?:(?:[-*+]|\d+[.)])\s+(?:\[.\]\s+)?|\|)")
_SENTENCE_END = re.compile(r" (?<=[.!?] )(?<!e\.g\. )(?<!i\.e\. )(?<![ap]\.m\. )(?=.)")
_MARKS = string.punctuation.replace("'", "").encode()
_PLAIN = bytes.maketrans(_MARKS, b" " * len(_MARKS)).lower()


class Heading(NamedTuple):
    """A heading, with its line and its level from 1 to 6."""

    line: int
    level: int
    text: str


class Sentence(NamedTuple):
    """A sentence of the prose. Its `words` are in lower case, without punctuation."""

    line: int
    text: str
    words: list[str]
    heading: str  # in lower case
    opening: bool  # of a paragraph, list item or table row


Paragraph = list[Sentence]


@dataclass(frozen=True)
class Document:
    """A text file of the tree. `text` has plain newlines, whatever `saved` has."""

    path: str
    text: str
    saved: Decoded = _NEW_FILE

    @classmethod
    def of(cls, path: str, content: bytes) -> "Document | None":
        """The document with these bytes, or None if they are not text."""
        if (saved := decode(content)) is None:
            return None
        text = saved.body
        return cls(path, _LINE_END.sub("\n", text) if "\r" in text else text, saved)

    def encoded(self, new_text: str) -> bytes:
        """The bytes of `new_text` in this file's encoding, or in UTF-8 if that lacks a character.

        Where no line is added or removed, each keeps its own line end.
        """
        lines, ends = new_text.split("\n"), _LINE_END.findall(self.saved.text)
        if len(ends) != len(lines) - 1:
            ends = [self.saved.usual_line_end(or_lone_cr=True)] * (len(lines) - 1)
        body = "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))
        try:
            return self.saved.encode(body)
        except UnicodeError:
            return body.encode(errors="surrogateescape")

    @cached_property
    def head(self) -> front_matter.FrontMatter:
        return front_matter.read(self.text)

    @property
    def front_matter(self) -> Mapping[str, Any]:
        """The fields of the front matter. Empty if there is none, or it is broken."""
        return self.head.fields

    @cached_property
    def asides(self) -> list[tuple[int, int]]:
        """The offsets of front matter, fenced code and HTML comments."""
        body = front_matter.end_of(self.text)
        return [(0, body)] * bool(body) + list(_fences_and_comments(self.text, body))

    @property
    def visible(self) -> str:
        """The text with spaces in place of its asides, so that offsets and lines agree."""
        return _visible(self)

    def is_in_sample(self, offset: int) -> bool:
        """Whether it is in the rest of a sample of Markdown that a fence inside it ended early."""
        return any(offset in span for span in self._spills)

    @cached_property
    def _spills(self) -> list[range]:
        spills, opened = [], None
        for start, end in self.asides:
            if opened is None and _SAMPLE_WITH_FENCE.match(self.text, start, end):
                opened = end
            elif opened is not None and _BARE_FENCE.match(self.text, start, end):
                spills.append(range(opened, start))
                opened = None
        return spills

    @property
    def prose(self) -> list[tuple[int, str]]:
        """Numbered lines outside asides. Blank lines are left out: the numbers show the gaps."""
        lines = enumerate(self.visible.split("\n"), 1)
        return [(number, line) for number, line in lines if line and not line.isspace()]

    @cached_property
    def headings(self) -> list[Heading]:
        return _headings_in(self.visible)

    @cached_property
    def anchors(self) -> frozenset[str]:
        return _anchors_of(self.headings, self.visible)

    @cached_property
    def references(self) -> list[Reference]:
        """All that looks like a path in the prose, in order. Much of it names no file."""
        return references.in_prose(self.visible)

    @cached_property
    def mentions(self) -> list[Reference]:
        """All that looks like a path in the asides."""
        return references.in_asides(self.text, self.asides)

    def paths_in_code(self) -> list[Reference]:
        """The `mentions` in fenced code, but for samples of Markdown and drawings of a tree."""
        text = self.text
        fences = [(start, end) for start, end in self.asides if _CODE_FENCE.match(text, start)]
        return references.in_asides(text, [s for s in fences if not _DRAWING.search(text, *s)])


def paragraphs(document: Document) -> list[Paragraph]:
    """The prose as paragraphs of sentences. A list without blank lines is one paragraph."""
    return list(iter_paragraphs(document))


def iter_paragraphs(document: Document) -> Iterator[Paragraph]:
    found: Paragraph = []
    for heading, fresh, lines in _items(document):
        if fresh and found:
            yield found
            found = []
        number, text = lines[0]
        start, row, row_end = 0, 0, len(text)
        if len(lines) > 1:
            text = " ".join([text for _, text in lines])
        for part in _SENTENCE_END.split(text):
            while start > row_end and row + 1 < len(lines):
                row += 1
                number, row_end = lines[row][0], row_end + len(lines[row][1]) + 1
            if short := part[:_LONGEST_SENTENCE].lstrip():
                found.append(Sentence(number, short, words_of(short), heading, not start))
            start += len(part) + 1
    if found:
        yield found


def loosely(anchor: str) -> str:
    """An anchor's letters and digits. GitHub, GitLab, MkDocs and Obsidian differ in the rest."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKD", anchor).casefold())


def words_of(text: str) -> list[str]:
    if text.isascii():  # several times faster
        return text.encode().translate(_PLAIN).decode().split()
    return re.findall(r"(?:[^\W_]|')+", text.lower().replace("\u2019", "'"))


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


def quoted(text: str) -> str:
    """The text as a finding quotes it: on one line, and shortened."""
    return f'"{shorten(one_line(text), 120)}"'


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


@lru_cache(maxsize=32)  # not for every file, which would be a second copy of the tree
def _visible(document: Document) -> str:
    text, position = document.text, 0
    pieces: list[str] = []
    for start, end in document.asides:
        blank = "\n".join([" " * len(line) for line in text[start:end].split("\n")])
        pieces += text[position:start], blank
        position = end
    return "".join([*pieces, text[position:]])


def _fences_and_comments(text: str, position: int) -> Iterator[tuple[int, int]]:
    last_close = text.rfind("-->")
    while found := _FENCE_OR_COMMENT.search(text, position):
        start, position = found.span()
        window = max(start - _DEEPEST_INDENT, 0)
        before = text[window:start].rpartition("\n")[2]
        if found[0] == "<!--":
            if start < last_close and before.count("`") % 2 == 0:
                position = text.index("-->", start) + 3
                yield start, position
        elif len(before) < _DEEPEST_INDENT and _BEFORE_FENCE.fullmatch(before):
            line_end = text.find("\n", position) % (len(text) + 1)
            if found[0][0] == "~" or "`" not in text[position:line_end]:
                position = _fence_end(text, line_end, found[0], len(before))
                yield start, position


def _fence_end(text: str, position: int, fence: str, indent: int) -> int:
    while (start := text.find(fence, position)) >= 0:
        position = text.find("\n", start) % (len(text) + 1)
        line_start = text.rfind("\n", 0, start) + 1
        bare = text[line_start:position].lstrip(" \t>").rstrip()
        if not bare.strip(fence[0]) and start - line_start < indent + 4:
            return position
    return len(text)


def _headings_in(visible: str) -> list[Heading]:
    text = f"\n{visible}\n"
    headings, line, counted = [], 1, 0
    for found in _HEADING.finditer(text):
        start = found.start()
        line += text.count("\n", counted, start)
        counted = start
        if found[1]:
            title = found[2].rstrip()
            bare = title.rstrip("#")
            headings.append(
                Heading(line, len(found[1]), bare.rstrip() if bare[-1:] == " " else title)
            )
        elif not _NOT_A_TITLE.match(above := text[text.rfind("\n", 0, start) + 1 : start]):
            headings.append(Heading(line - 1, 1 if found[3][0] == "=" else 2, above.strip()))
    return headings


def _anchors_of(headings: list[Heading], visible: str) -> frozenset[str]:
    """The anchors by which a link may name a heading, as `loosely` gives them."""
    found = set(map(loosely, _ATTRIBUTE.findall(visible) + _BRACED.findall(visible)))
    titles = [heading.text for heading in headings] + _HTML_HEADING.findall(visible)
    seen: Counter[str] = Counter()
    for title in titles:
        plain = _DECORATION.sub("", title)
        for slug in {loosely(plain), loosely(_TAG.sub("", plain))}:
            found.add(f"{slug}{seen[slug] or ''}")
            seen[slug] += 1
    return frozenset(found)
