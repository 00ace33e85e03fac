"""Merging two versions of a Python program that have a common base.

`combine` takes the three versions and gives one program. Instructions merge line by line, code
statement by statement, and data fact by fact (see `facts`). Each name's source is taken from one
side, and write-back brings it to the merged value, so layout and both sides' comments survive.
"""

import ast
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from selfmod.source.diff.code import INSTRUCTIONS, diff_comments, fingerprint
from selfmod.source.edit.layout import Layout
from selfmod.source.edit.patch import Cell, LiteralCells
from selfmod.source.edit.writeback import write_back
from selfmod.source.merge.facts import (
    LINE,
    Clash,
    Default,
    MergeRules,
    interleave,
    merge_facts,
    merge_lines,
)
from selfmod.source.merge.identity import Facts
from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import Outline, Statement
from selfmod.source.values import Data, Value, Written


class _Part(NamedTuple):
    """A statement, and the blank lines and loose comments above it."""

    gap: str
    source: str
    statement: Statement


@dataclass(frozen=True)
class TracedVersion:
    """A version of a program, with its facts followed from the base."""

    outline: Outline
    facts: Facts

    @cached_property
    def data(self) -> Data:
        return self.facts.data

    @cached_property
    def blocks(self) -> dict[Hashable, _Part]:
        """The statements by name or, for one that has none, by its text."""
        outline, found = self.outline, {}
        seen: Counter[str] = Counter()
        done = outline.header_end
        for statement in outline.statements:
            text = "" if statement.name else outline.bare_source(statement)
            seen[text] += 1
            key: Hashable = statement.name or (text, seen[text])
            gap = outline.text[done : statement.lead]
            found[key] = _Part(gap, outline.source(statement), statement)
            done = statement.end
        return found

    @property
    def ending(self) -> str:
        """The text below the last statement."""
        ends = [self.outline.header_end, *(statement.end for statement in self.outline.statements)]
        return self.outline.text[ends[-1] :]

    @property
    def loose_code(self) -> dict[Hashable, _Part]:
        """The statements that have no name, imports aside."""
        return {
            key: block
            for key, block in self.blocks.items()
            if not block.statement.name and block.statement.kind != "import"
        }

    def has_item_comments(self, name: str) -> bool:
        if name not in self.data:
            return False
        chunks = self.outline.literals.get(self.outline.data[name].value)
        return any(chunk.comments for chunk in chunks) if chunks else "#" in self.literal(name)

    def literal(self, name: str) -> str:
        return self.outline.literal(self.outline.data[name])

    def renamed(self, names: dict[str, str]) -> "TracedVersion":
        """This version with some of its data under new names."""
        layout = Layout(self.outline)
        for old, new in names.items():
            start = self.outline.data[old].start
            layout.replace((start, start + len(old)), new)
        named = {names.get(name, name): fact for name, fact in self.facts.named.items()}
        return TracedVersion(layout.outline(), Facts(named, self.facts.moved))


def combine(
    base: TracedVersion, mine: TracedVersion, theirs: TracedVersion, terms: MergeRules
) -> tuple[Outline, Data]:
    """The merged program, and the data that was written into it. Raises SyntaxError."""
    base, theirs = _following_renames(base, mine, theirs)
    base, mine = _following_renames(base, theirs, mine)
    outline, written = _Combiner(base, mine, theirs, terms).run()
    for side in (mine, theirs):
        outline = _with_lost_comments(base.outline, side.outline, outline)
    return outline, written


def _following_renames(
    base: TracedVersion, leader: TracedVersion, other: TracedVersion
) -> tuple[TracedVersion, TracedVersion]:
    """The base and the other side, with the names that `leader` has given to their data."""
    new_names = {
        fact.id: name for name, fact in leader.facts.named.items() if name not in base.data
    }
    names = {
        old: new_names[fact.id]
        for old, fact in base.facts.named.items()
        if fact.id in new_names and fact.value.items and old in other.data
        if old not in leader.data and new_names[fact.id] not in other.outline.named
    }
    return (base.renamed(names), other.renamed(names)) if names else (base, other)


class _Combiner:
    """One merge of programs, which chooses each statement's source."""

    def __init__(
        self, base: TracedVersion, mine: TracedVersion, theirs: TracedVersion, terms: MergeRules
    ) -> None:
        self._sides = self._base, self._mine, self._theirs = base, mine, theirs
        self._terms = terms
        self._written: Data = {}
        self._wanted: Data = {}
        self._donors: list[Written] = []
        self._by_fact = set(filter(self._merges_by_fact, base.data | mine.data | theirs.data))
        old, my, their = (
            Facts({name: named[name] for name in named if name in self._by_fact}, moved)
            for named, moved in ((side.facts.named, side.facts.moved) for side in self._sides)
        )
        defaults = {*_defaults(mine.outline), *_defaults(theirs.outline)}
        self._merged = merge_facts(old, my, their, terms, defaults).data

    def _merges_by_fact(self, name: str) -> bool:
        """Whether it does: not if a side made it code, or changed only a class that it uses."""
        base, *sides = self._sides
        if any(name in side.blocks and name not in side.data for side in self._sides):
            return False
        return name not in base.data or not any(
            side.blocks[name].source == base.blocks[name].source
            for side in sides
            if side.data.get(name, base.data[name]) != base.data[name]
        )

    def run(self) -> tuple[Outline, Data]:
        keys = interleave(*(list(side.blocks) for side in self._sides))
        settled = self._loose_code()
        sources = {key: settled[key] if key in settled else self._source(key) for key in keys}
        self._keep_needed_imports(sources)
        pieces: list[str] = []
        for key, source in sources.items():
            if source is not None:
                gap = self._gap(key)
                pieces += [(gap if "\n" in gap else "\n") if pieces else gap.lstrip("\n; "), source]
        ending = _changed(*(side.ending for side in self._sides))
        known = [chunk for side in self._sides for chunk in side.outline.chunks]
        outline = Outline("".join([self._header(), *pieces, ending]), known)
        written = write_back(outline, self._written, self._wanted, donors=self._donors)
        return written, self._wanted

    def _header(self) -> str:
        base, mine, theirs = (side.outline.header for side in self._sides)
        if base in (mine, theirs):
            return _changed(base, mine, theirs)
        old, my, their = (
            Value.list_of(Value(LINE, line) for line in text.rstrip().splitlines())
            for text in (base, mine, theirs)
        )
        merged = merge_lines(INSTRUCTIONS, old, my, their, self._terms)
        lines = [line.text for line in merged.items]
        return "\n".join(lines) + "\n\n" if lines else ""

    def _gap(self, key: Hashable) -> str:
        base, mine, theirs = (side.blocks.get(key) for side in self._sides)
        if mine and theirs:
            return _changed(base.gap if base else None, mine.gap, theirs.gap)
        return next(block.gap for block in (mine, theirs) if block)

    def _loose_code(self) -> dict[Hashable, str | None]:
        """The nameless statements to keep if both sides changed them. They count as one piece."""
        base, mine, theirs = (side.loose_code for side in self._sides)
        if base.keys() in (mine.keys(), theirs.keys()) or mine.keys() == theirs.keys():
            return {}
        texts = ("\n".join(block.source for block in side.values()) for side in (mine, theirs))
        clash = Clash("top-level code", *(text or None for text in texts))
        winner = mine if self._terms.choose(clash) == "mine" else theirs
        return {key: winner[key].source if key in winner else None for key in mine | theirs}

    def _source(self, key: Hashable) -> str | None:
        """The merged source of one statement, or None if it goes."""
        blocks = [side.blocks.get(key) for side in self._sides]
        base, mine, theirs = (block.source if block else None for block in blocks)
        changed = self._theirs if mine == base else self._mine
        name = str(key) if key in self._by_fact else ""
        if base in (mine, theirs) and self._merged.get(name) == changed.data.get(name):
            return theirs if mine == base else mine
        if name:
            return self._data(name)
        old, my, their = (fingerprint(block.statement.node) if block else None for block in blocks)
        if my in (old, their):
            return theirs
        if their == old:
            return mine
        return mine if self._terms.choose(Clash(str(key), mine, theirs)) == "mine" else theirs

    def _data(self, name: str) -> str | None:
        """One side's source, which write-back then brings to the merged value."""
        mine, theirs, value = (
            data.get(name) for data in (self._mine.data, self._theirs.data, self._merged)
        )
        if value is None:
            return None
        frame, other = self._theirs, self._mine
        if mine is None and theirs is None:
            frame = self._base
        elif theirs is None or (mine and self._only_mine_has_new_comments(name)):
            frame, other = other, frame
        self._written[name], self._wanted[name] = frame.data[name], value
        if other.has_item_comments(name):
            self._donors.append((other.literal(name), other.data[name]))
        return self._with_item_comments(name, frame, other)

    def _with_item_comments(self, name: str, frame: TracedVersion, other: TracedVersion) -> str:
        statement, text = frame.outline.data[name], frame.outline.text
        is_shared = name in other.data and name in self._base.data
        if not (is_shared and any(side.has_item_comments(name) for side in (other, self._base))):
            return frame.blocks[name].source
        sides = ((side.literal(name), side.data[name]) for side in (other, self._base, frame))
        start, end = statement.value
        return text[statement.lead : start] + with_comments_of(*sides) + text[end : statement.end]

    def _only_mine_has_new_comments(self, name: str) -> bool:
        mine, theirs = (name in owners for owners in self._commented)
        return mine and not theirs

    @cached_property
    def _commented(self) -> list[set[str]]:
        """For each side, the names whose comments it changed."""
        changes = (diff_comments(self._base.outline, side.outline) for side in self._sides[1:])
        return [{change.owner for change in side} for side in changes]

    def _keep_needed_imports(self, sources: dict[Hashable, str | None]) -> None:
        """Puts back an import that one side dropped and the other has begun to use."""
        blocks = self._mine.blocks | self._theirs.blocks
        imports = {key: parsing.imported(block.statement.node) for key, block in blocks.items()}
        bound = {name for key in sources if sources[key] for name in imports[key]}
        for key in [key for key in sources if not sources[key]]:
            names = "|".join(map(re.escape, imports[key].keys() - bound))
            use = re.compile(rf"\b({names})[.(\[]|(:|->|@) *({names})\b")
            if names and any(use.search(source) for source in sources.values() if source):
                sources[key] = blocks[key].source


def _defaults(outline: Outline) -> Iterator[Default]:
    """The default of each field of the program's classes."""
    for statement in outline.of_kind("class"):
        for node in parsing.fields(statement.node):
            if value := node.value:
                given = [
                    part.value for part in getattr(value, "keywords", ()) if part.arg == "default"
                ]
                written = ast.unparse(given[0] if given else value).replace("'", '"')
                yield statement.name, ast.unparse(node.target), written


def _changed(base: str | None, mine: str, theirs: str) -> str:
    """The side that differs from the base; theirs, if both do."""
    return mine if theirs == base else theirs


def _with_lost_comments(base: Outline, side: Outline, merged: Outline) -> Outline:
    """The merged program, with each new comment whose line went put above its statement."""
    new = {change.title for change in diff_comments(base, side) if change.action == "added"}
    layout = Layout(merged)
    for lost in diff_comments(side, merged) if new else ():
        if lost.action == "removed" and lost.title in new and f"# {lost.title}" not in merged.text:
            owner = merged.named.get(lost.owner)
            is_placed = owner is not None and owner.start > merged.header_end
            at = owner.start if owner and is_placed else len(merged.text)
            layout.replace((at, at), f"# {lost.title}\n" if is_placed else f"\n# {lost.title}\n")
    return layout.outline()


def with_comments_of(other: Written, base: Written, frame: Written) -> str:
    """The frame's literal, with the comments on items that `other` has changed since the base."""
    parsed = _parsed(*frame) if "#" in other[0] + base[0] else None
    if parsed is None:
        return frame[0]
    before, theirs = _cells(*base), _cells(*other)
    cells = [
        _merged_cell(before[fact], cell, theirs[fact])
        if fact in before and fact in theirs
        else cell
        for fact, cell in zip(frame[1].keys or frame[1].items, parsed.cells, strict=True)
    ]
    return replace(parsed, cells=cells).text("") if cells != parsed.cells else frame[0]


def comments_on_items(literal: Written) -> dict[Value, str]:
    """The comments above and beside each item of a literal that has any."""
    cells = _cells(*literal) if "#" in literal[0] else {}
    return {fact: said for fact, cell in cells.items() if "#" in (said := cell.lead + cell.beside)}


def _parsed(text: str, value: Value) -> LiteralCells | None:
    parsed = LiteralCells.read(text) if value.kind in ("list", "dict") else None
    return parsed if parsed and len(parsed.cells) == len(value.items) else None


def _cells(text: str, value: Value) -> dict[Value, Cell]:
    """A literal's cells, by key or item."""
    parsed = _parsed(text, value)
    return dict(zip(value.keys or value.items, parsed.cells, strict=True)) if parsed else {}


def _merged_cell(base: Cell, frame: Cell, other: Cell) -> Cell:
    """The frame's cell with the other's new comments. If both wrote beside it, both stay."""
    if other.beside not in (base.beside, frame.beside):
        own = "" if frame.beside == base.beside else frame.beside
        frame = frame._replace(beside=own + other.beside)
    if "#" in other.lead + base.lead and frame.lead == base.lead:
        frame = frame._replace(lead=other.lead)
    return frame
