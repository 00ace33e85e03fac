"""Valid edits that seem to mean something else than the request did.

These are guesses from English spelling, so each is only a hint with which the model is asked again.
It is not shown its first reply, so a hint must stand by itself.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from selfmod.source.align import shared_ends
from selfmod.source.codediff import TextChange
from selfmod.source.diff import Change
from selfmod.source.fold import item_line
from selfmod.source.matches import best_items, keywords
from selfmod.source.render import show
from selfmod.source.values import Data, Value
from selfmod.text import shorten

_MOST_CHANGES = 8  # more is work in bulk, which no request spells out
_MOST_CATEGORIES = 12
_SAMPLED = 200
_NUMBERS = "int", "float", "Decimal"
_AMOUNT = re.compile(
    r"\d|\b(one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|"
    r"(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|dozen|half|couple|pair|"
    r"twice|double|same|usual|again|another)\b",
    re.IGNORECASE,
)
_YEAR = re.compile(r"\d{4}|\d/\d+/\d|'\d\d|year|today|tomorrow|yesterday|now\b", re.IGNORECASE)
_MONTH = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|\d[/-]\d", re.IGNORECASE)
_QUESTION = re.compile(r"(how|what|which|who|when|where)\b[^.?!,;]*\?\s*\Z", re.IGNORECASE)
_REMOVAL = re.compile(r"^(remove|delete)\b.* from\b|\b(cross|tick|take) \w+ off\b", re.IGNORECASE)
_REMINDER = re.compile(r"\b(remind me|forget|remember) to\b", re.IGNORECASE)
_TASKS = re.compile(r"to_?do|task|reminder|errand|chore", re.IGNORECASE)
_SPARES = re.compile(r"\b(except|but|keep|only|other|others|rest|apart|besides)\b", re.IGNORECASE)
_NEW_COMMAND = re.compile(r"\b(a|an|new|another|add) (\w+ )?(command|tool)\b", re.IGNORECASE)
_COMMAND_NAMES = (
    r"\b(?:(?:command|tool),? (?:called|named)|(?:call|name) it) [`'\"]?([a-z]\w*)(?![\w-])",
    r"\b(?:command|tool)[,:]? [`'\"]?([a-z]\w*)[`'\"]?(?:[,:(]| (?:that|which|to)\b)",
    r"\b([a-z]\w*_\w+)[`'\"]? (?:command|tool)\b",
)
_NOT_NAMES = "that", "which", "to", "please", "here", "now", "too", "something", "with", "when"


@dataclass(frozen=True)
class Review:
    request: str
    earlier: str  # the latest exchanges
    before: Data
    wires: Mapping[str, str]  # of `before`
    after: Data
    code: str
    output: str
    facts: Sequence[Change]
    text: Sequence[TextChange]
    only_adds_data: bool

    def doubts(self) -> list[tuple[str, str]]:
        """Each kind of doubt that there is, with its hint."""
        checks = {"purpose": self._other_purpose(), "name": self._misnamed()}
        if len(self.facts) <= _MOST_CHANGES:
            checks |= {
                "item": self._wrong_item(),
                "task": self._misplaced_task(),
                "year": self._other_year(),
                "amount": self._invented_amount(),
                "category": self._new_category(),
            }
        return [(kind, hint) for kind, hints in checks.items() if (hint := next(hints, ""))]

    def _other_purpose(self) -> Iterator[str]:
        if _QUESTION.match(self.request) and not self.output and " about " not in self.request:
            yield "This is a question. Print its answer, with no def, and change nothing."
        if _REMOVAL.search(self.request) and self.only_adds_data and self._likely:
            yield "\n".join(["The user seems to want an item removed:", *self._likely])

    def _misplaced_task(self) -> Iterator[str]:
        match self.facts:
            case [Change("added", place, new=Value("str") as task)]:
                if _REMINDER.search(self.request) and not _TASKS.search(place.name):
                    for name in filter(_TASKS.search, self.before):
                        if self.before[name].kind == "list":
                            yield f"This seems to be a task: `{name}.append({show(task)})`"

    def _misnamed(self) -> Iterator[str]:
        defined = [each.title for each in self.text if each.what == "command"]
        if not defined or not _NEW_COMMAND.search(self.request):
            return
        is_in_request = not set(re.findall(r"\w+", self.request)).isdisjoint(defined)
        patterns = _COMMAND_NAMES[:1] if is_in_request else _COMMAND_NAMES  # the first is sure
        found = [name for each in patterns for name in re.findall(each, self.request)]
        names = [name for name in found if name not in _NOT_NAMES]
        if names and set(names).isdisjoint(defined):
            yield f"The user named the command `{names[0]}`, so write `def {names[0]}`."

    def _wrong_item(self) -> Iterator[str]:
        """Another item has every word of the request that the lost one has, and more."""
        if _SPARES.search(self.request):
            return
        names = dict.fromkeys(each.place.name for each in self.facts if each.loses)
        for name in [name for name in names if name in self.before and name in self.after]:
            for at in _touched(self.before[name], self.after[name]):
                own = _item_words(self.before[name], at)
                is_quoted = self.before[name].items[at].kind == "str" and own <= self._asked
                if is_quoted or own & (_words(self.earlier) - self._asked):
                    continue
                mine = self._pointing_at(name, at)
                if rivals := [line for line, words in self._likely.items() if mine < words]:
                    yield "\n".join(["The request seems to be about this alone:", *rivals[:3]])

    @cached_property
    def _asked(self) -> set[str]:
        return _words(self.request)

    @cached_property
    def _likely(self) -> dict[str, set[str]]:
        """The items that the request fits best, each with the words that point at it."""
        return {
            item_line(name, self.before[name], at): self._pointing_at(name, at)
            for name, at in best_items(keywords(self.request), self.before, self.wires)
            if self._asked & _item_words(self.before[name], at)
        }

    def _pointing_at(self, name: str, at: int) -> set[str]:
        is_named = re.search(rf"\b{re.escape(name.removesuffix('s'))}s?\b", self.request, re.I)
        return self._asked & _item_words(self.before[name], at) | ({name} if is_named else set())

    def _other_year(self) -> Iterator[str]:
        for change in () if _YEAR.search(self.request) else self.facts:
            match change.old, change.new:
                case Value("date", was), Value("date", now):
                    old, new = date.fromisoformat(was), date.fromisoformat(now)
                    if old.year != new.year and abs(new - old).days > 183:
                        month = f"month={new.month}, " if _MONTH.search(self.request) else ""
                        path = change.place.path
                        yield (
                            f"The user gives no year, so it is likely still {old.year}: "
                            f"`{path} = {path}.replace({month}day={new.day})`"
                        )

    def _invented_amount(self) -> Iterator[str]:
        if _AMOUNT.search(self.request):
            return
        spelled = _numerals(self.code) - _numerals(self.earlier) - {0, 1}
        for change, record, others in self._new_records():
            latest = _amounts(others[-1]) if others else set()
            counted_on = latest | {number + 1 for number in latest}
            if _amounts(record) & spelled - counted_on:
                rest = {each.place.name for each in self.facts} - {change.place.name}
                advice = f"only change `{min(rest)}`, with no loop" if rest else "make none up"
                yield f"The user names no amount, so {advice}."

    def _new_category(self) -> Iterator[str]:
        """A field whose few values repeat gets one that neither it nor the request has."""
        for _, record, others in self._new_records():
            for key, value in record.entries().items():
                if value.kind != "str" or _words(value.text) <= self._asked | _words(self.earlier):
                    continue
                used = [each.entries()[key] for each in others[-_SAMPLED:] if key in each.keys]
                known = dict.fromkeys(used)
                if value not in known and 1 < len(known) <= min(len(used) - 2, _MOST_CATEGORIES):
                    listed = ", ".join(shorten(show(each), 40) for each in known)
                    yield (
                        f"There is no {key.text} {show(value)} yet. "
                        f"If one of these means the same, use it instead: {listed}."
                    )

    def _new_records(self) -> Iterator[tuple[Change, Value, tuple[Value, ...]]]:
        """Each with the items that its collection had."""
        for change in self.facts:
            if change.action == "added" and change.new and change.new.keys:
                old = self.before.get(change.place.name)
                yield change, change.new, old.items if old else ()


def _touched(old: Value, new: Value) -> list[int]:
    """The positions of the old items that went or changed."""
    before, after = (
        list(zip(each.keys, each.items, strict=True)) if each.keys else each.items
        for each in (old, new)
    )
    head, tail = shared_ends(before, after)
    kept = set(after[head : len(after) - tail])
    return [at for at in range(head, len(before) - tail) if before[at] not in kept]


def _item_words(holder: Value, at: int) -> set[str]:
    parts = [*holder.keys[at : at + 1], *holder.items[at].scalars()]
    return _words(" ".join(part.text for part in parts if part.kind == "str"))


def _words(text: str) -> set[str]:
    """Cut short, so that `renewed` is `renew`."""
    return {word.removesuffix("s")[:4] for word in keywords(text) if not word[0].isdigit()}


def _numerals(text: str) -> set[float]:
    return set(map(float, re.findall(r"\d+(?:\.\d+)?", text)))


def _amounts(record: Value) -> set[float]:
    return {abs(float(part.text)) for part in record.items if part.kind in _NUMBERS}
