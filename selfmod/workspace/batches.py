"""Sharing instruction files out among prompts, so that related ones are read together."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from selfmod.check import boot
from selfmod.check.resolve import resolve
from selfmod.check.roles import Role, role_of
from selfmod.check.tree import Tree
from selfmod.models.interface import estimate_tokens

_FIRST = "AGENTS.md", "CLAUDE.md"


@dataclass(frozen=True)
class Passage:
    """A file, or a part of one that is too large to go whole."""

    path: str
    line: int
    text: str

    @property
    def presented(self) -> str:
        return f'<file name="{self.path}">\n{self.text.strip()}\n</file>'

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.presented) + 1


def batches(tree: Tree, room: int) -> list[list[Passage]]:
    """What is always loaded can clash with anything, so every batch has it, up to half the room."""
    instructions = [path for path in tree.documents if role_of(tree, path) is Role.INSTRUCTION]
    first = [*_FIRST, *boot.boot_files(tree, date.today())]
    order = _callees_after_callers(tree, [*first, *instructions], set(instructions))
    passages = [each for path in order for each in _passages(tree, path, room // 2)]
    shared: list[Passage] = []
    left = room
    for passage in passages:
        if passage.path in first and left - passage.tokens >= room // 2:
            shared.append(passage)
            left -= passage.tokens
    groups: list[list[Passage]] = [[]]
    used = 0
    for passage in (each for each in passages if each not in shared):
        if groups[-1] and used + passage.tokens > left:
            groups.append([])
            used = 0
        groups[-1].append(passage)
        used += passage.tokens
    return [shared + group for group in groups if shared or group]


def _callees_after_callers(tree: Tree, starts: list[str], wanted: set[str]) -> list[str]:
    order: dict[str, None] = {}
    waiting = starts[::-1]
    while waiting:
        path = waiting.pop()
        if path in wanted and path not in order and (document := tree.document(path)):
            order[path] = None
            targets = (resolve(tree, path, each) for each in reversed(document.references))
            waiting += [target.path for target in targets if target]
    return list(order)


def _passages(tree: Tree, path: str, most: int) -> Iterator[Passage]:
    document = tree.document(path)
    text, line = document.text if document else "", 1
    while text.strip():
        size = min(len(text), most * 3)
        while size > 1 and Passage(path, line, text[:size]).tokens > most:
            size = size * 9 // 10
        if size < len(text):
            size = text.rfind("\n", 0, size) + 1 or size
        yield Passage(path, line, text[:size])
        text, line = text[size:], line + text.count("\n", 0, size)
