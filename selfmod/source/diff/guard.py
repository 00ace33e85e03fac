"""The guard against forgetting: whether each loss was meant, and whether it is large.

Removing an item in place is plainly meant. Overwriting facts or code is allowed only under the
names that a CHANGES directive declares. `Losses` gives the rest, with a refusal for the model:

    That would lose:
    - groceries: "milk"
    Change it in place: `groceries.append(item)` adds, `groceries.remove(item)` removes.

A loss that was declared still needs the user's approval if `loses_much` says so.
"""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from selfmod.source.diff.code import TextChange
from selfmod.source.diff.facts import Change
from selfmod.source.diff.summary import describe_facts, describe_text
from selfmod.source.syntax import parsing
from selfmod.source.values import NUMBERS, Value
from selfmod.text import shorten

_MANY_FACTS = 100
_LARGE_ITEM = 10  # items of a collection, or lines of a text
_MANY_WORDS = 150
_MANY_CHARACTERS = 1_500
_UNSPACED = r"\u0e00-\u0eff\u2e80-\u9fff"  # Thai, Lao, Chinese and Japanese: a character is a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


class Loss(NamedTuple):
    """One lost fact or piece of code, the same whichever reply lost it."""

    where: str
    removed: Value | None = None


@dataclass(frozen=True)
class Losses:
    """The changes to data, and to code, instructions and comments, that lose something."""

    data: list[Change]
    text: list[TextChange]

    @classmethod
    def of(cls, facts: Sequence[Change], text: Sequence[TextChange]) -> "Losses":
        """The losses among these changes."""
        return cls(
            [change for change in facts if change.loses],
            [change for change in text if change.loses],
        )

    @classmethod
    def of_rewrite(cls, facts: Sequence[Change], text: Sequence[TextChange]) -> "Losses":
        """The losses of a rewrite. A renamed scalar and a move out of a nested collection count."""
        displaced = [
            change
            for change in facts
            if (change.action == "renamed" and change.old and not change.old.is_collection)
            or (change.action == "moved" and change.place.holder and change.place.holder.holder)
        ]
        plain = cls.of(facts, text)
        return cls(plain.data + displaced, plain.text)

    def __bool__(self) -> bool:
        return bool(self.data or self.text)

    def undeclared(self, declared: Collection[str]) -> "Losses":
        """Those that CHANGES does not cover. There, `comments` stands for any comment."""
        return Losses(
            [change for change in self.data if change.place.name not in declared],
            [
                change
                for change in self.text
                if change.owner not in declared
                and not (change.what == "comment" and "comments" in declared)
            ],
        )

    def marks(self) -> frozenset[Loss]:
        """The losses in a form that can be compared with those of another reply."""
        data = (
            Loss(change.place.label, change.old if change.action == "removed" else None)
            for change in self.data
        )
        return frozenset([*data, *(Loss(f"{change.what} {change.title}") for change in self.text)])

    def refusal(self, is_rewrite: bool, edits_allowed: bool) -> str:
        """What the model is told: what it would lose, and then the way to lose nothing."""
        lines = [*describe_facts(self.data), *map(describe_text, self.text)]
        listed = "\n".join(shorten(line, 200) for line in lines[:8])
        more = f"\n... and {len(lines) - 8} more" if len(lines) > 8 else ""
        return f"That would lose:\n{listed}{more}\n{self._lossless_way(is_rewrite, edits_allowed)}"

    def offer(self, comment: str) -> str:
        """The sentence that tells how to declare these losses. `comment` starts a directive."""
        owners = [change.place.name for change in self.data] + [piece.owner for piece in self.text]
        names = ", ".join(dict.fromkeys(owners))
        return f" Only if the user asked for that loss, add the line `{comment}CHANGES: {names}`."

    def _lossless_way(self, is_rewrite: bool, edits_allowed: bool) -> str:
        if is_rewrite and not edits_allowed:
            return "Copy everything that you were not asked to change exactly as it is."
        if is_rewrite:
            return "Do not retype the program. Reply with only the statements that make the change."
        if not self.data:
            return "Leave existing code as it is, and give a new command a new name."
        first = self.data[0]
        if not first.place.holder or (first.old and first.old.is_long_text):
            return f"Add to what is there, as in `{first.place.path} += ...`, or use a new name."
        holder = first.place.holder.path
        if first.key or first.place.label != first.place.holder.label:
            step = ".field" if first.place.path.startswith(f"{holder}.") else "[key]"
            return f"Change only what was asked, as in `{holder}{step} = value`."
        if first.old and first.old.is_collection:
            return (
                f"Change it in place: `{holder}.append(item)` adds. To correct one item, "
                f"loop over `{holder}` to find it, and set only the field that is wrong."
            )
        return f"Change it in place: `{holder}.append(item)` adds, `{holder}.remove(item)` removes."


def loses_much(facts: Sequence[Change], overwrites: Sequence[Change]) -> bool:
    """Whether the changes need approval as a `loss`.

    `overwrites` are those whose new values were not made from the old ones.
    """
    facts = [change for change in facts if change.action != "added"]
    removed = [
        change
        for change in facts
        if change.action == "removed" or _flattens(change) or _blanks(change)
    ]
    return (
        any(map(_cuts_a_text, facts))
        or _is_much([*removed, *_set_to_one_value(facts)])
        or _is_much([change for change in overwrites if change.action != "deleted"])
    )


def written_unread(facts: Sequence[Change], code: Sequence[ast.AST]) -> list[Change]:
    """The changes to many records' values, by code that sets that field and never reads it."""
    named: Counter[object] = Counter()
    assigned: Counter[object] = Counter()
    for node in parsing.walk(code):
        named.update(_fields([node]))
        match node:
            case ast.Assign(targets):
                assigned.update(_fields(getattr(target, "slice", target) for target in targets))
            case ast.Dict(keys):
                assigned.update(_fields(filter(None, keys)))
            case ast.keyword():
                assigned.update(_fields([node]))
    steps = tuple(
        step
        for name in assigned
        if assigned[name] == named[name]
        for step in (f".{name}", f'["{name}"]')
    )
    changed = [
        change
        for change in facts
        if change.action == "changed" and change.place.pattern.endswith(steps)
        if change.loses and change.old and not change.old.is_blank
    ]
    # A few words or flags, such as a status, are there to be set.
    are_many = len({change.old for change in changed}) >= _LARGE_ITEM
    lost = [change for change in changed if are_many or (change.old and change.old.kind in NUMBERS)]
    return lost if len(lost) >= _LARGE_ITEM else []


def _fields(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The attributes, string keys and keywords among these nodes."""
    for node in nodes:
        match node:
            case ast.Attribute(attr=name) | ast.Constant(str(name)) | ast.keyword(str(name)):
                yield name


def _set_to_one_value(facts: Sequence[Change]) -> Iterator[Change]:
    """The changes that put one value in the place of several different ones."""
    alike: defaultdict[tuple[str, Value], list[Change]] = defaultdict(list)
    for change in facts:
        is_fact = change.old and change.old.kind != "bool" and not _is_blank(change.old)
        if change.action == "changed" and is_fact and change.new and not _is_blank(change.new):
            alike[change.place.pattern, change.new].append(change)
    for changes in alike.values():
        if len({change.old for change in changes}) >= (2 if len(changes) >= _LARGE_ITEM else 3):
            yield from changes


def _cuts_a_text(change: Change) -> bool:
    """Whether most of the words of a long text go, or very many of its lines."""
    if not (change.loses and change.old and change.old.is_long_text):
        return False
    parts = change.new.scalars() if change.new else ()
    old, new = change.old.text.casefold(), "\n".join(part.text for part in parts).casefold()
    words = Counter(_WORD.findall(old))
    lost = (words - Counter(_WORD.findall(new))).total()
    lines, left = (sum(map(bool, text.splitlines())) for text in (old, new))
    is_long = lines >= _LARGE_ITEM or words.total() >= _MANY_WORDS or len(old) >= _MANY_CHARACTERS
    return (is_long and 2 * lost > words.total()) or min(lost, lines - left) >= _MANY_FACTS


def _is_much(lost: list[Change]) -> bool:
    """Whether it is most of a collection, a field of most records, a large item, or many facts."""
    if len(lost) >= _MANY_FACTS:
        return True
    if any(_flattens(change) or _is_large(change.old) for change in lost):
        return True
    places = [change.place for change in lost]
    shares = Counter((place.holder.path, place.size) for place in places if place.holder)
    shares += Counter(
        (place.pattern, place.among) for place in places if place.pattern[-3:] != "[*]"
    )
    shares += Counter(  # one column of a table whose rows are, or hold, tuples or lists
        (place.path.rpartition("[")[2], place.holder.among)
        for change, place in zip(lost, places, strict=True)
        if place.holder and place.holder.among >= _LARGE_ITEM
        if place.pattern.endswith("[*]" if change.action == "changed" else "[*][*]")
    )
    return any(
        gone == size >= 2 or (gone >= 3 and 2 * gone > size) for (_, size), gone in shares.items()
    )


def _blanks(change: Change) -> bool:
    return change.action == "changed" and _is_blank(change.new) and not _is_blank(change.old)


def _is_blank(value: Value | None) -> bool:
    return value is not None and not value.is_collection and value.is_blank


def _flattens(change: Change) -> bool:
    """Whether a collection of several items is replaced by something that does not hold them."""
    is_collection = change.old is not None and len(change.old.items) >= 2
    return change.action == "changed" and is_collection and change.loses


def _is_large(value: Value | None) -> bool:
    if value is None:
        return False
    own = value.kind != "record" and len(value.items) >= _LARGE_ITEM
    return own or any(
        _is_large(item) if item.items else item.text.count("\n") >= _MANY_FACTS
        for item in value.items
    )
