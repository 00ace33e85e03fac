"""What changed in the code and comments of a program in another language."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from selfmod.languages.interface import Block
from selfmod.source.codediff import TextChange

_CODE = ("command", "class", "code")


def text_changes(old: Sequence[Block], new: Sequence[Block]) -> list[TextChange]:
    return [
        *_imports(old, new),
        *_code(old, new),
        *_around_data(old, new),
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


def _around_data(old: Sequence[Block], new: Sequence[Block]) -> Iterator[TextChange]:
    """What its values do not show: its type, and which item a comment is about."""
    before = {each.name: each for each in old if each.kind == "data"}
    for block in (each for each in new if each.kind == "data" and each.name in before):
        name, earlier = block.name, before[block.name]
        if block.words != earlier.words:
            title = f"the type of {name} ({''.join(earlier.words)} → {''.join(block.words)})"
            yield TextChange("replaced", "code", name, title, "", True)
        now = {(item.key, item.value): item.comments for item in block.items or ()}
        for item in earlier.items or ():
            for text in set(item.comments).difference(
                now.get((item.key, item.value), item.comments)
            ):
                if text in block.comments:
                    yield TextChange(
                        "replaced", "comment", name, f"{text} (now beside something else)"
                    )


def _is_within(old: Sequence[str], new: Sequence[str]) -> bool:
    remaining = iter(new)
    return all(word in remaining for word in old)


def _comments(
    mine: Sequence[Block], other: Sequence[Block], action: Literal["added", "removed"]
) -> Iterator[TextChange]:
    """Those that only `mine` has. One that has moved is no change."""
    elsewhere = Counter(text for each in other for text in each.comments)
    for block in mine:
        for text in block.comments:
            elsewhere[text] -= 1
            if elsewhere[text] < 0:
                owner = block.name.removeprefix("command ")
                yield TextChange(action, "comment", owner, text)
