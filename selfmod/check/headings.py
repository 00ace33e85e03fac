"""Headings, and the anchors by which a link may name them."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

_HEADING = re.compile(r"\n[ \t>]*+(?:[-*] )?(#{1,6})[ \t]++(.*)|\n {0,3}(=++|--++)[ \t]*+(?=\n)")
_NOT_A_TITLE = re.compile(r"\s*(?:$|[-*+] |[#|>]|\d+\. |---)")
_HTML_HEADING = re.compile(r"<h[1-6]\b[^<>]{0,200}>(.{1,300}?)</h[1-6]>")
_ATTRIBUTE = re.compile(r"""=(?:(?<=id=)|(?<=name=))["']?([^"'\s<>]{1,200})""")
_BRACED = re.compile(r"\{:? ?#([^\s{}]{1,200})")
_DECORATION = re.compile(r"\]\([^()]*+\)|\]\[[^\[\]]*+\]|\{:? ?#[^{}]*+\}|&\w++;")
_TAG = re.compile(r"</?[a-zA-Z][^<>]*+>")
_SEPARATORS = re.compile(r"[\W_]+")


class Heading(NamedTuple):
    line: int
    level: int
    text: str


def find(visible: str) -> list[Heading]:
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


def loosely(anchor: str) -> str:
    """Only the letters and digits. GitHub, GitLab, MkDocs and Obsidian differ in all the rest."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKD", anchor).casefold())


def anchors(headings: list[Heading], visible: str) -> frozenset[str]:
    """As `loosely` gives them."""
    found = set(map(loosely, _ATTRIBUTE.findall(visible) + _BRACED.findall(visible)))
    titles = [heading.text for heading in headings] + _HTML_HEADING.findall(visible)
    seen: Counter[str] = Counter()
    for title in titles:
        plain = _DECORATION.sub("", title)
        for slug in {loosely(plain), loosely(_TAG.sub("", plain))}:
            found.add(f"{slug}{seen[slug] or ''}")
            seen[slug] += 1
    return frozenset(found)
