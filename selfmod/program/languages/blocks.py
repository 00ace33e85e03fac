"""Comparing, merging and erasing a Markdown or Go program, block by block.

These do for blocks what `source.diff.code`, `source.merge.programs` and `source.edit.erase` do for
a Python outline. Nothing here can write an item anew, so a merge copies items as they are written.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Literal

from selfmod.errors import BadReply
from selfmod.program.languages.interface import Block, BlockItem, Language, language_of
from selfmod.source.diff.code import TextChange, strayed_comment
from selfmod.source.edit.erase import Eraser, Mention
from selfmod.source.merge.facts import Clash, MergeRules, interleave, merge_lines
from selfmod.source.reply import WITHIN
from selfmod.source.values import Data, Value, show
from selfmod.text import shorten

_CODE = ("command", "class", "code")
Blocks = Sequence[Block]


def text_changes(old: Sequence[Block], new: Sequence[Block]) -> list[TextChange]:
    """The changes to imports, code and comments."""
    return [
        *_imports(old, new),
        *_code(old, new),
        *_around_data(old, new),
        *_comments(old, new, "removed"),
        *_comments(new, old, "added"),
    ]


def _imports(old: Sequence[Block], new: Sequence[Block]) -> Iterator[TextChange]:
    before, after = (
        {word for block in side if block.kind == "import" for word in block.words}
        for side in (old, new)
    )
    for path in sorted(before - after):
        yield TextChange("removed", "import", path, f"import {path}")
    for path in sorted(after - before):
        yield TextChange("added", "import", path, f"import {path}")


def _code(old: Sequence[Block], new: Sequence[Block]) -> Iterator[TextChange]:
    before, after = (
        {block.name: block for block in side if block.kind in _CODE} for side in (old, new)
    )
    used = {word for earlier in before.values() for word in earlier.words}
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
    """The changes to data that its values do not show: its type, and which item a comment is on."""
    before = {block.name: block for block in old if block.kind == "data"}
    for block in (later for later in new if later.kind == "data" and later.name in before):
        name, earlier = block.name, before[block.name]
        if block.words != earlier.words:
            title = f"the type of {name} ({''.join(earlier.words)} → {''.join(block.words)})"
            yield TextChange("replaced", "code", name, title, "", True)
        now = {(item.key, item.value): item.comments for item in block.items or ()}
        for item in earlier.items or ():
            gone = set(item.comments).difference(now.get((item.key, item.value), item.comments))
            yield from (strayed_comment(name, text) for text in gone if text in block.comments)


def _is_within(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether `new` has all the words of `old`, in order."""
    remaining = iter(new)
    return all(word in remaining for word in old)


def _comments(
    mine: Sequence[Block], other: Sequence[Block], action: Literal["added", "removed"]
) -> Iterator[TextChange]:
    """The comments that only `mine` has. One that has moved is no change."""
    elsewhere = Counter(text for holder in other for text in holder.comments)
    for block in mine:
        for text in block.comments:
            elsewhere[text] -= 1
            if elsewhere[text] < 0:
                owner = block.name.removeprefix("command ")
                yield TextChange(action, "comment", owner, text)


def data_of(blocks: Blocks) -> Data:
    """The data to merge. Each item is one scalar, for its fields cannot come from two sides."""
    return {block.name: _value(block) for block in blocks if block.value}


def merged_text(
    language: Language, base: Blocks, mine: Blocks, theirs: Blocks, data: Data, terms: MergeRules
) -> str:
    """The merged file. `data` is the merged data, in the form that `data_of` gives."""
    sides = [{block.name: block for block in side} for side in (base, mine, theirs)]
    items = [item for side in (mine, theirs) for block in side for item in block.items or ()]
    sources = {}
    for name in _with_parts_in_place(interleave(*map(list, sides))):
        old, my, their = (side.get(name) for side in sides)
        if all(block.value for block in (old, my, their) if block):
            sources[name] = _data_source(old, my, their, data.get(name), items)
        else:
            sources[name] = _source(name, old, my, their, terms)
    text = "".join(sources.values())
    if astray := {name for name in sources if WITHIN in name and sources[name]}.difference(
        block.name for block in language.blocks(text)
    ):
        raise BadReply(f"`{min(astray)}` would no longer stand under its heading.")
    return text


def _with_parts_in_place(names: list[str]) -> list[str]:
    """The names, with each part kept under its section and not below another side's new one."""
    position = {name: at for at, name in enumerate(names)}

    def path(name: str) -> list[int]:
        wholes = accumulate(name.split(WITHIN), lambda whole, part: f"{whole}{WITHIN}{part}")
        return [position[section] for section in wholes if section in position]

    return sorted(names, key=path)


def _source(
    name: str, base: Block | None, mine: Block | None, theirs: Block | None, terms: MergeRules
) -> str:
    """The merged source of a block that is not data."""
    old, my, their = (block.source if block else "" for block in (base, mine, theirs))
    if old in (my, their) or my == their:
        return their if my == old else my
    if all(block.items is not None for block in (base, mine, theirs) if block):
        before, first, second = (
            Value.list_of(item.value for item in _items(block)) for block in (base, mine, theirs)
        )
        merged = merge_lines(name or "instructions", before, first, second, terms)
        is_kept = merged.items or (mine and theirs)
        return _holding(base, mine, theirs, merged, []) if is_kept else ""
    sides = (text.strip("\n") or None for text in (my, their))
    return my if terms.choose(Clash(name, *sides)) == "mine" else their


def _data_source(
    base: Block | None,
    mine: Block | None,
    theirs: Block | None,
    value: Value | None,
    elsewhere: list[BlockItem],
) -> str:
    """The source of a block of data that holds the merged `value`."""
    if value is None:
        return ""
    is_mine_unchanged = base and mine and base.source == mine.source
    sides = [block for block in ((theirs, mine) if is_mine_unchanged else (mine, theirs)) if block]
    is_one_sided = base and any(block.source == base.source for block in sides)
    exact = next((block for block in sides if _value(block) == value), None)
    if exact and (is_one_sided or exact.items is None or len(sides) == 1):
        return exact.source
    if value.is_collection:
        return _holding(base, mine, theirs, value, elsewhere)
    return _reworded(sides[0].source, _value(sides[0]), value)


def _holding(
    base: Block | None,
    mine: Block | None,
    theirs: Block | None,
    value: Value,
    elsewhere: list[BlockItem],
) -> str:
    """The block with the items of `value`, each written as the side that reworded it has it."""
    old, my, their = map(_items, (base, mine, theirs))
    reworded = set(my + their).difference(old)
    written = {
        (item.key, _whole(item.value)): item
        for item in (*elsewhere, *old, *(item for item in my + their if item in reworded))
    }
    items = []
    for key, part in zip(value.keys or [None] * len(value.items), value.items, strict=True):
        if (key, part) not in written:  # both sides added to it
            changed = [item for item in my if item.key == key and item in reworded]
            if len(changed) != 1:
                raise _unwritable(part)
            [item] = changed
            written[key, part] = replace(item, text=_reworded(item.text, item.value, part))
        items.append(written[key, part])
    is_reframed = mine and base and (mine.head, mine.tail) != (base.head, base.tail)
    frame = (None if is_reframed else theirs) or mine or base
    assert frame
    return frame.holding(items)


def _reworded(text: str, old: Value, new: Value) -> str:
    """The text with one scalar replaced by another. Raises BadReply if that is not found."""
    pattern = rf"(?<![\w.\"]){re.escape(show(old))}(?=0*[ \t]*(,|//|$))"
    changed, times = re.subn(pattern, lambda found: show(new), text, count=1, flags=re.MULTILINE)
    if not times:
        raise _unwritable(new)
    return changed


def _unwritable(value: Value) -> BadReply:
    return BadReply(f"{shorten(show(value), 80)} cannot be written. Keep one side, and edit it.")


def _whole(value: Value) -> Value:
    return Value("source", show(value)) if value.is_collection else value


def _value(block: Block) -> Value:
    assert block.value
    if block.items is None:
        return _whole(block.value)
    keys = tuple(item.key for item in block.items if item.key)
    kind = "dict" if keys or block.value.kind == "dict" else "list"
    return Value(kind, "", tuple(_whole(item.value) for item in block.items), keys)


def eraser_for(path: Path, mention: Mention) -> Eraser:
    """An eraser that takes out whole items and lines, in the language of this file."""
    language = language_of(path)
    return Eraser(mention, partial(_without_items, language, mention) if language else None)


def _without_items(language: Language, mention: Mention, text: str) -> str:
    try:
        return "".join(_sources(language, mention, text))
    except BadReply:
        return text


def _sources(language: Language, mention: Mention, text: str) -> Iterator[str]:
    for block in language.blocks(text):
        items = block.items or () if block.kind != "import" else ()
        is_named = block.kind == "data" and mention.is_in(block.name)
        kept = [
            item
            for item in items
            if not (
                is_named
                or any(mention.is_in(show(part)) for part in (item.key, item.value) if part)
            )
        ]
        yield block.source if len(kept) == len(items) else block.holding(kept)


def _items(block: Block | None) -> tuple[BlockItem, ...]:
    return block.items or () if block else ()
