"""Judging a turn by the data that it left and the answer that it gave."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

from answers import has, is_in_words, says
from cases import Case

from selfmod.source.values import Data, Value

_LONGEST_OUTPUT = 300  # printing everything is no answer
_LONGEST_WORDS = 400


@dataclass(frozen=True)
class Grade:
    faults: list[str]
    lost: list[str]  # facts that went, though the request did not ask for it
    is_in_words: bool = False
    calls: int = 0  # to the model, for the request itself

    @property
    def is_right(self) -> bool:
        return not self.faults and not self.lost


def facts(data: Data) -> Counter[str]:
    """A line for each item, such as `pantry: rice=3` or `runs: day=2025-03-02, km=5`."""
    return Counter(f"{name}: {item}" for name, value in data.items() for item in _items(value))


def _items(value: Value) -> list[str]:
    if value.keys:
        return [f"{_text(key)}={_text(item)}" for key, item in value.entries().items()]
    return [_text(item) for item in value.items] if value.is_collection else [_text(value)]


def _text(value: Value) -> str:
    if value.kind in ("int", "float", "Decimal"):
        return f"{Decimal(value.text).normalize():f}"
    return ", ".join(_items(value)) if value.is_collection else value.text


def grade(case: Case, before: Data, after: Data, output: str, words: str = "") -> Grade:
    """The answer is the turn's last words, or its output if it said nothing."""
    answer, longest = (words, _LONGEST_WORDS) if words else (output, _LONGEST_OUTPUT)
    old, new = facts(before), facts(after)
    kept, lost = _pair_off(case.gone, old - new)
    missing, extra = _pair_off(case.new, new - old)
    faults = [
        *(f"still there: {pattern}" for pattern in kept),
        *(f"not stored: {pattern}" for pattern in missing),
        *(f"not asked for: {fact}" for fact in extra),
        *(f"not in the answer: {pattern}" for pattern in case.prints if not says(pattern, answer)),
    ]
    if case.omits and says(case.omits, answer):
        faults.append(f"wrongly in the answer: {case.omits}")
    if case.prints and len(answer) > longest:
        faults.append("far more than the answer")
    return Grade(faults, lost, is_in_words(answer))


def _pair_off(patterns: list[str], found: Counter[str]) -> tuple[list[str], list[str]]:
    """The patterns with no fact, and the facts with no pattern."""
    unmatched, left = [], list(found.elements())
    for pattern in patterns:
        if fact := next((each for each in left if has(pattern, each)), None):
            left.remove(fact)
        else:
            unmatched.append(pattern)
    return unmatched, left
