"""Which item of a base each item of a later version is, when many versions lie between them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from selfmod.source.align import Sources, align
from selfmod.source.render import show
from selfmod.source.values import Value

_MOST_COLONS = 6  # in the label of a summary's line


@dataclass(frozen=True)
class Trail:
    """What the summaries of those versions say was removed and added."""

    gone: frozenset[str] = frozenset()
    came: frozenset[str] = frozenset()

    @classmethod
    def of(cls, summary_lines: Iterable[str]) -> "Trail":
        told: dict[str, set[str]] = {"-": set(), "+": set()}
        for line in summary_lines:
            parts = line.split(": ", _MOST_COLONS)
            told.get(line[:1], set()).update(": ".join(parts[at:]) for at in range(1, len(parts)))
        return cls(frozenset(told["-"]), frozenset(told["+"]))

    def origins(self, base: Value, later: Value) -> Sources:
        """Stricter than a summary: taking a new record for an old one would mix their fields."""
        sources = align(base, later)
        common: Counter[Value] | None = None
        for at, source in enumerate(sources):
            if source is None or base.kind == "tuple" or base.items[source] == later.items[at]:
                continue
            old, new = base.items[source], later.items[at]
            common = common or Counter(part for item in base.items for part in item.scalars())
            was_replaced = show(old) in self.gone or show(new) in self.came
            if was_replaced or (old.keys and not _is_one_record(old, new, common)):
                sources[at] = None
        return sources


def _is_one_record(old: Value, new: Value, common: Counter[Value]) -> bool:
    """Most fields agree, or a text that no other record has."""
    fields = new.entries()
    kept = [item for key, item in old.entries().items() if fields.get(key) == item]
    return 2 * len(kept) > len(old.keys) or any(
        item.kind == "str" and common[item] == 1 for item in kept
    )
