"""Just enough of Go's syntax to find comments, declarations and the entries of literals."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from selfmod.errors import BadReply
from selfmod.source.limits import MAX_NESTING
from selfmod.source.values import Value
from selfmod.text import one_line

TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)|"(?:[^"\\\n]|\\.)*"|`[^`]*`|'(?:[^'\\\n]|\\.)*'|[\w.]+|\S""",
    re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERAND = re.compile(r"""[\w.]*\w|\d+\.|["'`].+""", re.DOTALL)
_ELEMENT = re.compile(r"\*?(?:map)?\[[^\]]*\]")


class Node(NamedTuple):
    """A token, or an opening bracket with all that is inside it. Comments are left out."""

    text: str
    start: int
    end: int
    inside: tuple["Node", ...] = ()


Nodes = Sequence[Node]


def parse(text: str) -> list[Node]:
    """The tokens, nested by their brackets. Raises BadReply if one is not closed."""
    stack: list[list[Node]] = [[]]
    for found in TOKEN.finditer(text):
        node = Node(found[0], *found.span())
        if node.text in _CLOSERS:
            stack.append([node])
        elif node.text in _CLOSERS.values() and len(stack) > 1:
            opening, *inside = stack.pop()
            stack[-1].append(opening._replace(end=node.end, inside=tuple(inside)))
        elif not found["comment"]:
            stack[-1].append(node)
        if len(stack) > 2 * MAX_NESTING:
            raise BadReply("It is nested too deeply.")
    if len(stack) > 1:
        line = text.count("\n", 0, stack[-1][0].start) + 1
        raise BadReply(
            f"It does not compile: the `{stack[-1][0].text}` on line {line} is not closed."
        )
    return stack[0]


def statements(nodes: Nodes, text: str) -> Iterator[Nodes]:
    """The nodes of each statement. A line ends one unless its last token is an operator."""
    start = 0
    for at, node in enumerate(nodes):
        following = nodes[at + 1].start if at + 1 < len(nodes) else None
        can_end = node.text in _CLOSERS or _OPERAND.fullmatch(node.text)
        if (
            following is None
            or node.text == ";"
            or (can_end and "\n" in text[node.end : following])
        ):
            yield nodes[start : at + 1]
            start = at + 1


def entries(nodes: Nodes) -> Iterator[tuple[Nodes, Nodes, int]]:
    """For each entry of a literal: its key if it has one, its value, and where its comma ends."""
    entry: list[Node] = []
    for node in [*nodes, Node(",", 0, 0)]:
        if node.text != ",":
            entry.append(node)
        elif entry:
            colon = next((at for at, part in enumerate(entry) if part.text == ":"), -1)
            yield entry[: max(colon, 0)], entry[colon + 1 :], max(node.end, entry[-1].end)
            entry = []


def words(nodes: Nodes) -> Iterator[str]:
    """The tokens at every depth, without separators, so that layout does not count."""
    for node in nodes:
        if node.text not in (",", ";"):
            yield node.text
        if node.text in _CLOSERS:
            yield from words(node.inside)
            yield _CLOSERS[node.text]


def comments(text: str) -> tuple[str, ...]:
    """The lines of all comments, without their marks."""
    found = (token["comment"] or "" for token in TOKEN.finditer(text))
    lines = (line for comment in found for line in comment.removesuffix("*/").split("\n"))
    return tuple(filter(None, (one_line(line.lstrip("/* \t")) for line in lines)))


def value_of(nodes: Nodes, text: str, implied_type: str = "") -> Value:
    """The value of a literal. A struct is read as a dict, and an expression is kept as text."""
    if not nodes or nodes[-1].text != "{":
        return _scalar(nodes, text)
    own_type = "".join(words(nodes[:-1])).lstrip("&") or implied_type
    inner = _ELEMENT.sub("", own_type, count=1) if _ELEMENT.match(own_type) else ""
    found = list(entries(nodes[-1].inside))
    items = tuple(value_of(value, text, inner) for _, value, _ in found)
    if all(key for key, _, _ in found) and (found or not own_type.startswith("[")):
        return Value("dict", "", items, tuple(_key(key, text, own_type) for key, _, _ in found))
    return Value("list", "", items)


def _key(nodes: Nodes, text: str, own_type: str) -> Value:
    key = value_of(nodes, text)
    is_field = not own_type.startswith(("map[", "[")) and key.text.isidentifier()
    return Value("str", key.text) if is_field else key


def _scalar(nodes: Nodes, text: str) -> Value:
    written = text[nodes[0].start : nodes[-1].end] if nodes else ""
    if len(nodes) == 1 and written[0] == "`":
        return Value("str", written[1:-1])
    if len(nodes) == 1 and written[0] == '"':
        with suppress(SyntaxError, ValueError):
            return Value("str", ast.literal_eval(written) if "\\" in written else written[1:-1])
    if written in ("true", "false"):
        return Value("bool", written.title())
    for kind in (int, float):
        with suppress(ValueError):
            if re.fullmatch(r"-?(0|[1-9][\d_]*)(\.\d*)?", written):
                return Value(kind.__name__, repr(kind(written)))
    return Value("source", _tidy(written))


def _tidy(source: str) -> str:
    """An expression with its spacing made regular, outside its strings."""
    compact = re.sub(r'("(?:[^"\\]|\\.)*"|`[^`]*`)|\s+', lambda found: found[1] or "", source)
    return compact.replace(",", ", ")
