"""What an item of a program's data says, read from its text alone.

An item is known by its *terms*: its texts, numbers and dates, however they are spelled or arranged.
These two have the same terms:

    {"what": 'tea', "amount": 12.5}        Payment("tea", Decimal("12.50"), paid=True)
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

from selfmod.source.limits import MAX_NESTING
from selfmod.source.syntax import parsing
from selfmod.source.syntax.items import CutLiteral, cut_literal, gap_end
from selfmod.source.values import SETS, Value, show

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff"  # a character counts as a word
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"  # slow to compile, and no use for a mere addition
_LAYOUT = re.compile(rf"({parsing.STRING})|{parsing.COMMENT}|\s+|,(?=\s*[]}}])", re.DOTALL)
_FIELD = re.compile(r"(\w+)\s*=\s*")
_PLAIN_STRING = re.compile(r""""[^"\\]*"|'[^'\\]*'""")
_CHECKBOX = re.compile(r"^\[[ xX]\] ")
_NUMBER = re.compile(r"""(?:[\w.]*Decimal\(\s*)?["']?(-?\d[\d_]*(?:\.\d*)?)["']?[\s,]*\)?""")
_MOMENT = re.compile(r"(?:[\w.]*(?:date|time|isoformat)\(|\d{4}-\d\d-\d\d(?:[T ][\d:]+)?\Z)")
_FLAGS = frozenset({"None", "True", "False", ""})


class WrittenItem:
    """One item as it is written, and what can be read from that. `key` is a field or a dict's."""

    def __init__(self, holder: str, at: int, text: str, brackets: str, name: str = "") -> None:
        self.holder, self.at, self.address = holder, at, f"{holder}/{at}"
        self.key, self.text = ("", text) if brackets else (name, text)
        self._key_terms: tuple[str, ...] = ()
        if field := brackets and _FIELD.match(text):
            self.key, self.text = field[1], text[field.end() :]
        elif brackets == "{":
            for first, last in parsing.tokens(text, 0, len(text)):
                if text[first] == ":":
                    self.key, self.text = _term(text[:first]), text[gap_end(text, last) :]
                    self._key_terms = (self.key,)
                    break

    @cached_property
    def literal(self) -> CutLiteral:
        if self.text[:1] not in "\"'0123456789" and self.holder.count("/") < MAX_NESTING:
            with suppress(SyntaxError):
                return cut_literal(self.text)[0]
        return CutLiteral("", [])

    @cached_property
    def parts(self) -> list["WrittenItem"]:
        size = len(self.literal.items) if self.literal.brackets else 0
        return written_items(self.address, self.literal, range(size))

    @cached_property
    def inner_terms(self) -> tuple[str, ...]:
        """What it gives to the terms of a record around it: neither its key nor a flag."""
        if self.literal.brackets:
            return tuple(term for part in self.parts for term in part.inner_terms)
        return () if (term := _term(self.text)) in _FLAGS else (term,)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        is_flag = not (self.inner_terms or self.literal.brackets)
        return self._key_terms + ((_term(self.text),) if is_flag else self.inner_terms)

    @cached_property
    def words(self) -> frozenset[str]:
        return words_in(self.terms)

    @property
    def clues(self) -> set[str]:
        """What to look it up by."""
        return {*self.terms, *self.words}

    def with_all_parts(self) -> Iterator["WrittenItem"]:
        yield self
        for part in self.parts:
            yield from part.with_all_parts()


class Locator:
    """Finds where the items of a loaded value are written in its literal."""

    def __init__(self, literal: CutLiteral, value: Value) -> None:
        self._literal, self._value = literal, value
        self._inner: dict[int, Locator] = {}

    def positions(self, path: Sequence[int]) -> list[int] | None:
        """For an item's position at each depth of the value, those in the text, if it is there."""
        if not path:
            return [0] if len(self._literal.items) == 1 else None
        at = self._position(path[0]) if self._literal.brackets else None
        if at is None or len(path) == 1:
            return None if at is None else [at]
        if at not in self._inner:
            [item] = written_items("", self._literal, [at])
            self._inner[at] = Locator(item.literal, self._value.items[path[0]])
        inner = self._inner[at].positions(path[1:])
        return inner and [at, *inner]

    def _position(self, at: int) -> int | None:
        value, size = self._value, len(self._literal.items)
        if value.kind == "record":
            keys = [part.key for part in written_items("", self._literal, range(size))]
            if value.keys[at].text in keys:
                return keys.index(value.keys[at].text)
            return at if at < size and not keys[at] else None
        if value.kind in SETS or size != len(value.items):
            label = f"{show(value.keys[at])}: " if value.keys else ""
            return self._spelled.get(spelling(label + show(value.items[at])))
        return at

    @cached_property
    def _spelled(self) -> dict[str, int]:
        return {spelling(item): at for at, item in enumerate(self._literal.items)}


def written_items(
    holder: str, literal: CutLiteral, positions: Iterable[int], name: str = ""
) -> list[WrittenItem]:
    """The items at these positions. `name` is the key of a scalar at the top level."""
    return [WrittenItem(holder, at, literal.items[at], literal.brackets, name) for at in positions]


def spelling(text: str) -> str:
    """An item's text without its layout, its comments and its choice of plain quotes."""
    pieces = _LAYOUT.split(text)  # code, then a string if that is what follows, in turn
    pieces[1::2] = [
        f'"{piece[1:-1]}"' if piece and '"' not in piece and piece[:3] != "'''" else piece or ""
        for piece in pieces[1::2]
    ]
    return "".join(pieces)


def words_in(terms: Iterable[str]) -> frozenset[str]:
    text = " ".join(term for term in terms if term[:1] == '"')
    return frozenset(re.findall(_WORD, text.casefold()))


def is_phrase(term: str) -> bool:
    """Whether it is a text of several words."""
    return len(words_in([term])) > 1


@lru_cache(maxsize=1_000)
def _term(written: str) -> str:
    """A scalar in one spelling, so `12.5` for `Decimal("12.50")`. A text starts with a quote."""
    written, text = written.strip(), None
    if _PLAIN_STRING.fullmatch(written):
        text = written[1:-1]
    elif not (written.endswith(")") or _NUMBER.fullmatch(written)):
        with (
            suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            value = ast.literal_eval(f"({written}\n)")
            text, written = (value, written) if isinstance(value, str) else (None, repr(value))
    plain = written if text is None else _CHECKBOX.sub("", " ".join(text.split()))
    if number := _NUMBER.fullmatch(plain):
        digits = number[1].replace("_", "")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if _MOMENT.match(plain):
        return "-".join(part.lstrip("0") for part in re.findall(r"\d+", plain)).rstrip("-")
    return "".join(plain.split()).replace("'", '"') if text is None else plain and f'"{plain}'
