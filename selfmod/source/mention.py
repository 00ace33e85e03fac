"""Finding a piece of text however a program or a summary spells it."""

import re
import unicodedata
from collections.abc import Iterator

_SPACE = r"""(?:[\s_]|\\[nrt]|(?<=\n)[ \t]*[#>]|["']\s*["'])+"""  # also a wrapped line
_DAY = re.compile(r"(\d{4})-0?(\d\d?)-0?(\d\d?)")
_DECIMAL = re.compile(r"\d\.\d")
_BREAK = r"[^\w.]|\.(?!\d)"
_ESCAPES = ("\\n", "\\r", "\\t")
_SHORTEST_STUMP = 4


class Mention:
    """Case does not matter. With `whole_words`, "Ann" is not found in "planning"."""

    def __init__(self, text: str, whole_words: bool) -> None:
        self.text = " ".join(text.split())
        self._whole_words = whole_words
        forms = {unicodedata.normalize(form, self.text) for form in ("NFC", "NFD")}
        patterns = ["".join(map(_spellings, form)) for form in sorted(forms)]
        if day := _DAY.fullmatch(self.text):
            patterns.append(r"{},\s*0?{},\s*0?{}".format(*day.groups()))
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE)

    def spans(self, text: str) -> list[tuple[int, int]]:
        found = (each.span() for each in self._pattern.finditer(text))
        return [span for span in found if not (self._whole_words and _is_inside(text, *span))]

    def is_in(self, text: str) -> bool:
        return bool(self.spans(text))

    def is_cut_off_in(self, line: str) -> bool:
        """Whether its start stands before an ellipsis, as in a shortened subject."""
        wanted = self.text.casefold()
        stumps = tuple(wanted[:size] for size in range(_SHORTEST_STUMP, len(wanted)))
        return any(part.endswith(stumps) for part in line.casefold().split("…")[:-1])

    def longer_words(self, text: str) -> Iterator[str]:
        """Those that hold it, and so do not count."""
        for found in self._pattern.finditer(text):
            start, end = found.span()
            if _is_inside(text, start, end):
                before = re.split(_BREAK, text[max(start - 30, 0) : start])[-1]
                yield before + found[0] + re.split(_BREAK, text[end : end + 30])[0]

    def replaced(self, text: str, stand_in: str) -> str:
        pieces, done = [], 0
        for start, end in self.spans(text):
            pieces += [text[done:start], stand_in]
            done = end
        return "".join([*pieces, text[done:]])


def _spellings(character: str) -> str:
    if character == " ":
        return _SPACE
    if character in "\"'\\":
        return rf"\\?{re.escape(character)}"
    if character.isascii():
        return re.escape(character)
    forms = {character, character.lower(), character.upper()}
    escapes = {ascii(each)[1:-1] for each in forms}
    escapes |= {f"\\u{ord(each):04x}" for each in forms if len(each) == 1}
    return f"(?:{'|'.join(map(re.escape, sorted(forms | escapes)))})"


def _is_inside(text: str, start: int, end: int) -> bool:
    """Of a longer word, or of a longer number such as 4.50."""
    if _DECIMAL.match(text, max(start - 2, 0), start + 1) or _DECIMAL.match(text, end - 1):
        return True
    joins_before = start > 0 and _joins(text[start - 1], text[start])
    return (joins_before and not text.endswith(_ESCAPES, 0, start)) or (
        end < len(text) and _joins(text[end - 1], text[end])
    )


def _joins(first: str, second: str) -> bool:
    """Scripts without capitals, such as Chinese, put no spaces between words."""
    return all(each.isdigit() or each.lower() != each.upper() for each in (first, second))
