"""Paths as text: joining them, finding them in prose, and matching them against patterns.

A pattern is a path as instructions write it, with globs and with placeholders such as the date.
Nothing here looks at the disk.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from fnmatch import fnmatchcase

TODAY = "{today}"
_DATE = re.compile(
    r"\$?[{<\[]{1,2} ?(?:today|(?:current[_-]|today[_-])?date|yyyy-mm-dd) ?[}>\]]{1,2}"
    r"|yyyy-mm-dd|\$\(date[^)]{0,30}\)|\$(?:today|date)\b|(?<=memory/)(?:today|date)\b",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\{(?!today\})[\w -]+\}|<[\w -]+>")
_LINK = re.compile(r"\[[^\[\]]*\]\((?:<([^<>]+)>|([^()\s]+))[^()]{0,100}\)")
_SPACED = re.compile(r"`([^`]+)`|[^\s`\"'(),;|“”]+")
_PATH = re.compile(
    r"[\w.~/*{<][\w.~/*{}<> -]*(?:\.(?:md|txt|jsonl?|ya?ml|toml|csv|log|html)|/)"
    r"|(?:operations|docs|memory)/[\w./*{}<>-]+"
)
_NAME = re.compile(r"`[^`]*`|\[[^\[\]]*\]\([^()]*\)|(?<!\S)(?:\S+\.\w{2,5}\b|memory/\S*)")


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def folders_above(path: str) -> Iterator[str]:
    """The folders that hold a path: the nearest first, and the root, which is "", last."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def dated(text: str) -> str:
    """The text with `{today}` for every way of writing "the date"."""
    return _DATE.sub(TODAY, text)


def paths_in(text: str) -> list[str]:
    """The paths in a text, whether linked, backticked or bare, in order. They need not exist."""
    text = _LINK.sub(lambda link: f"`{(link[1] or link[2]).replace('%20', ' ')}`", dated(text))
    found = []
    for token in _SPACED.finditer(text):
        word = (token[1] or token[0]).partition("#")[0].strip("@[]").rstrip(".:!?")
        if word.startswith("**") and word.endswith("**"):
            word = word.strip("*:")
        if ("." in word or "/" in word) and len(word) < 300 and _PATH.fullmatch(word):
            found.append(word.removeprefix("./"))
    return found


def without_paths(text: str) -> str:
    """The text without its code, links and names of files, which may hold any word."""
    return _NAME.sub(" ", text)


def is_data(path: str) -> bool:
    """Whether it is in one of the two stores of a workspace that hold no instructions."""
    return path.startswith(("docs/", "memory/"))


def is_pattern(path: str) -> bool:
    return any(mark in path for mark in "*?{<")


def escapes(path: str) -> bool:
    """Whether a path may lead outside the tree."""
    return path.startswith(("/", "~")) or ".." in path.split("/") or path[1:2] == ":"


def covers(patterns: Iterable[str], path: str, today: date) -> bool:
    """Whether any pattern matches the path. One that matches a folder covers all that is in it."""
    path = posixpath.normpath(path)
    day = today.isoformat()
    return not escapes(path) and any(
        _matches(_PLACEHOLDER.sub("*", dated(pattern)).replace(TODAY, day), path.split("/"))
        for pattern in patterns
        if pattern
    )


def within(pattern: str, patterns: Sequence[str]) -> bool:
    """Whether `patterns` allow all that `pattern` stands for, on any day."""
    day = date(2000, 1, 1)
    example = _PLACEHOLDER.sub("*", dated(pattern)).replace(TODAY, day.isoformat())
    return covers(patterns, f"{example}/*", day)


def _matches(pattern: str, names: list[str]) -> bool:
    reached = {0}
    for part in pattern.split("/"):
        if part == "**" and reached:
            reached = set(range(min(reached), len(names) + 1))
        elif part not in ("", "."):
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], part)}
    return bool(reached)
