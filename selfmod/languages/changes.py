"""What changed in the code and comments of a program in another language."""

from collections import Counter
from collections.abc import Iterator, Sequence

from selfmod.languages.interface import Block
from selfmod.source.codediff import TextChange

_CODE = ("command", "class", "code")


def text_changes(old: Sequence[Block], new: Sequence[Block]) -> list[TextChange]:
    return [
        *_imports(old, new),
        *_code(old, new),
        *_comments(old, new, "removed"),
        *_comments(new, old, "added"),
    ]


def _imports(old: Sequence[Block], new: Sequence[Block]) -> Iterator[TextChange]:
    before, after = (
        {word for each in side if each.kind == "import" for word in each.words}
        for side in (old, new)
    )
    yield from (
        TextChange("removed", "import", path, f"import {path}") for path in sorted(before - after)
    )
    yield from (
        TextChange("added", "import", path, f"import {path}") for path in sorted(after - before)
    )


def _code(old: Sequence[Block], new: Sequence[Block]) -> Iterator[TextChange]:
    before, after = (
        {each.name: each for each in side if each.kind in _CODE} for side in (old, new)
    )
    used = {word for each in before.values() for word in each.words}
    for name, block in (before | after).items():
        assert block.kind == "command" or block.kind == "class" or block.kind == "code"
        title, source = name.removeprefix("command "), block.source.strip("\n")
        if name not in after:
            yield TextChange("removed", block.kind, title, title, "", True)
        elif name not in before:
            alters = block.acts_by_itself or "." in name or name in used
            yield TextChange("added", block.kind, title, title, source, alters)
        elif block.words != before[name].words:
            may_grow = name == "main" or block.kind == "class"
            grew = may_grow and _is_within(before[name].words, block.words)
            yield TextChange(
                "extended" if grew else "replaced", block.kind, title, title, source, True
            )


def _is_within(old: Sequence[str], new: Sequence[str]) -> bool:
    remaining = iter(new)
    return all(word in remaining for word in old)


def _comments(mine: Sequence[Block], other: Sequence[Block], action: str) -> Iterator[TextChange]:
    """Those that only `mine` has. One that has moved is no change."""
    elsewhere = Counter(text for each in other for text in each.comments)
    for block in mine:
        for text in block.comments:
            elsewhere[text] -= 1
            if elsewhere[text] < 0:
                owner = block.name.removeprefix("command ")
                yield TextChange(
                    "added" if action == "added" else "removed", "comment", owner, text
                )
