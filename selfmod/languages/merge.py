"""Merging two versions block by block, and item by item where both changed one block."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from selfmod.errors import Unusable
from selfmod.languages.interface import WITHIN, Block, Item, Language
from selfmod.source.merge import Clash, Terms, interleave, merge_named
from selfmod.source.render import show
from selfmod.source.values import Value

Blocks = Sequence[Block]


def merged_text(
    language: Language, base: Blocks, mine: Blocks, theirs: Blocks, terms: Terms
) -> str:
    old, my, their = ({each.name: each for each in side} for side in (base, mine, theirs))
    sources = {
        name: _source(name, old.get(name), my.get(name), their.get(name), terms)
        for name in _with_parts_in_place(interleave(list(old), list(my), list(their)))
    }
    text = "".join(sources.values())
    if astray := {name for name in sources if WITHIN in name and sources[name]}.difference(
        each.name for each in language.blocks(text)
    ):
        raise Unusable(f"`{min(astray)}` would no longer stand under its heading.")
    return text


def _with_parts_in_place(names: list[str]) -> list[str]:
    """What one side added at the end of a section must not follow the other's new section."""
    position = {name: at for at, name in enumerate(names)}

    def path(name: str) -> list[int]:
        wholes = accumulate(name.split(WITHIN), lambda whole, part: f"{whole}{WITHIN}{part}")
        return [position[each] for each in wholes if each in position]

    return sorted(names, key=path)


def _source(
    name: str, base: Block | None, mine: Block | None, theirs: Block | None, terms: Terms
) -> str:
    old, my, their = (each.source if each else "" for each in (base, mine, theirs))
    if old in (my, their) or my == their:
        return their if my == old else my
    present = [each for each in (base, mine, theirs) if each]
    if all(each.items is not None for each in present):
        items = _items(name or "instructions", base, mine, theirs, terms)
        frame = (
            mine
            if mine and base and (mine.head, mine.tail) != (base.head, base.tail)
            else present[-1]
        )
        return frame.holding(items) if items or (mine and theirs) else ""
    sides = (each.strip("\n") or None for each in (my, their))
    return my if terms.choose(Clash(name, *sides)) == "mine" else their


def _items(
    name: str, base: Block | None, mine: Block | None, theirs: Block | None, terms: Terms
) -> list[Item]:
    old, my, their = (
        [_whole(item) for item in each.items or ()] if each else [] for each in (base, mine, theirs)
    )
    is_keyed = any(item.key for item in (*old, *my, *their))
    values = [_value(side, is_keyed) for side in (old, my, their)]
    merged = merge_named(name, values[0], values[1], values[2], terms)
    assert merged
    reworded = set(my + their).difference(old)
    written = {
        (item.key, item.value): item
        for item in (*old, *(each for each in my + their if each in reworded))
    }
    keys = merged.keys or [None] * len(merged.items)
    return [written[key, value] for key, value in zip(keys, merged.items, strict=True)]


def _whole(item: Item) -> Item:
    """An item is copied as it is written, so its fields cannot come from two sides."""
    return (
        replace(item, value=Value("source", show(item.value))) if item.value.is_collection else item
    )


def _value(items: list[Item], is_keyed: bool) -> Value:
    keys = tuple(item.key for item in items if item.key)
    return Value("dict" if is_keyed else "list", "", tuple(item.value for item in items), keys)
