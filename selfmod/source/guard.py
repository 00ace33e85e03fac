"""Whether each loss was meant, and which kinds of approval a change needs."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from selfmod.source.codediff import TextChange
from selfmod.source.diff import Change
from selfmod.source.render import show
from selfmod.source.summary import Difference, describe_all, describe_text
from selfmod.source.values import Value
from selfmod.text import shorten

_MANY_FACTS = 100
_LARGE_ITEM = 10


@dataclass(frozen=True)
class Losses:
    data: list[Change]
    text: list[TextChange]

    @classmethod
    def of(cls, difference: Difference) -> "Losses":
        return cls(
            [change for change in difference.data if change.loses],
            [change for change in difference.text if change.loses],
        )

    @classmethod
    def of_rewrite(cls, difference: Difference) -> "Losses":
        """A rewrite can also lose what a fact is about: a scalar's name, or whose item it is."""
        displaced = [
            change
            for change in difference.data
            if (change.action == "renamed" and change.old and not change.old.is_collection)
            or (change.action == "moved" and change.place.holder and change.place.holder.holder)
        ]
        plain = cls.of(difference)
        return cls(plain.data + displaced, plain.text)

    def __bool__(self) -> bool:
        return bool(self.data or self.text)

    def undeclared(self, declared: Collection[str]) -> "Losses":
        """Loose comments have no name of their own, so `comments` stands for any comment."""
        return Losses(
            [change for change in self.data if change.place.name not in declared],
            [
                change
                for change in self.text
                if change.owner not in declared
                and not (change.what == "comment" and "comments" in declared)
            ],
        )

    def marks(self) -> frozenset[str]:
        """Names each lost fact, the same whichever reply lost it."""
        data = (
            f"{change.place.label}: {show(change.old)}"
            if change.old and change.action == "removed"
            else change.place.label
            for change in self.data
        )
        return frozenset([*data, *(f"{change.what} {change.title}" for change in self.text)])

    def refusal(self, is_rewrite: bool, edits_allowed: bool) -> str:
        """Tells the model the lossless way first."""
        lines = [*describe_all(self.data), *map(describe_text, self.text)]
        listed = "\n".join(shorten(line, 200) for line in lines[:8])
        more = f"\n... and {len(lines) - 8} more" if len(lines) > 8 else ""
        return f"That would lose:\n{listed}{more}\n{self._lossless_way(is_rewrite, edits_allowed)}"

    def offer(self, comment: str) -> str:
        owners = [change.place.name for change in self.data] + [each.owner for each in self.text]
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


def needed_kinds(difference: Difference, retyped: list[Change], has_grants: bool) -> set[str]:
    """`retyped` are the losses to values that were not made from the old ones."""
    kinds = set()
    if any(change.what == "instruction" for change in difference.text):
        kinds.add("instructions")
    if any(each.alters_behaviour or (has_grants and each.is_code) for each in difference.text):
        kinds.add("code")
    removed = [
        each
        for each in difference.data
        if each.action == "removed" or _flattens(each) or _blanks(each)
    ]
    if _is_much(removed) or _is_much([each for each in retyped if each.action != "deleted"]):
        kinds.add("loss")
    return kinds


def _is_much(lost: list[Change]) -> bool:
    """Most of one collection, one field of most records, a large item, or very many facts."""
    if len(lost) >= _MANY_FACTS or any(_flattens(each) or _is_large(each.old) for each in lost):
        return True
    places = [change.place for change in lost]
    shares = Counter((each.holder.path, each.size) for each in places if each.holder)
    shares += Counter((each.pattern, each.among) for each in places if each.pattern[-3:] != "[*]")
    return any(
        gone == size >= 2 or (gone >= 3 and 2 * gone > size) for (_, size), gone in shares.items()
    )


def _blanks(change: Change) -> bool:
    return change.action == "changed" and _is_blank(change.new) and not _is_blank(change.old)


def _is_blank(value: Value | None) -> bool:
    if value is None or value.kind not in ("None", "str", "int", "float", "Decimal"):
        return False
    return value.kind == "None" or not value.text.strip(" " if value.kind == "str" else "0.")


def _flattens(change: Change) -> bool:
    is_collection = change.old is not None and len(change.old.items) >= 2
    return change.action == "changed" and is_collection and change.loses


def _is_large(value: Value | None) -> bool:
    if value is None:
        return False
    own = value.kind != "record" and len(value.items) >= _LARGE_ITEM
    return own or any(_is_large(item) for item in value.items if item.items)
