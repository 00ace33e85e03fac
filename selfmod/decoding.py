"""Turning a file's bytes into text, when the file does not name its encoding, and back."""

import codecs
import re
from contextlib import suppress
from typing import NamedTuple

from selfmod.text import inert

_MARKS = {  # UTF-32 first: its mark starts with that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_BOM = "\ufeff"
_WESTERN = "cp1252"
_WINDOWS = [f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 1257, 932, 949)]
_CANDIDATES = [*_WINDOWS, "gb18030", "big5", "utf_16_le", "utf_16_be"]


class Decoded(NamedTuple):
    """A file's text as it is saved, with its byte-order mark and line ends."""

    text: str
    encoding: str

    @property
    def body(self) -> str:
        """The text without its byte-order mark."""
        return self.text.removeprefix(_BOM)

    def guess_note(self, name: str = "The file") -> str:
        """A sentence that names a guessed code page with a sample word. Empty for Unicode."""
        if self.encoding.startswith("utf") or not (odd := re.search(r"[^\0-\x7f]", self.text)):
            return ""
        before = re.split(r"\W", self.text[max(odd.start() - 20, 0) : odd.start()])[-1]
        after = re.split(r"[^\w\xa1-\xff]", self.text[odd.end() : odd.end() + 20])[0]
        word = inert(before + odd[0] + after)
        return f'{name} is not UTF-8, and was read as {self.encoding}, as in "{word}".'

    def encode(self, body: str) -> bytes:
        """Another body, with this file's mark and in its encoding. Raises UnicodeEncodeError."""
        return (_BOM * self.text.startswith(_BOM) + body).encode(self.encoding)

    def usual_line_end(self, or_lone_cr: bool = False) -> str:
        """The commonest one. A tie goes to the plain newline."""
        windows = self.text.count("\r\n")
        counts = {
            "\n": self.text.count("\n") - windows,
            "\r": self.text.count("\r") - windows if or_lone_cr else 0,
            "\r\n": windows,
        }
        return max(counts, key=counts.__getitem__)


def decode(content: bytes, lenient: bool = False) -> Decoded | None:
    """The text, or None for a binary file.

    Unicode with a few damaged bytes, or cut short, is read only if `lenient`, with U+FFFD for them.
    """
    marked = marked_encoding(content)
    if lenient and (marked or _is_damaged_utf8(content)):
        return _read(content, marked or "utf-8", "replace")
    return _read(content, marked or "utf-8") or (None if marked else _guess(content))


def marked_encoding(content: bytes) -> str | None:
    """The encoding that a byte-order mark names, if there is one."""
    return next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)


def _read(content: bytes, encoding: str, errors: str = "strict") -> Decoded | None:
    with suppress(UnicodeError):
        if "\0" not in (text := content.decode(encoding, errors)):
            return Decoded(text, encoding)
    return None


def _is_damaged_utf8(content: bytes) -> bool:
    """Whether it is UTF-8 but for a few bytes, which must not garble every accent."""
    text = content.decode(errors="replace")
    broken = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - broken
    return 0 < 2 * broken <= sound


def _guess(content: bytes) -> Decoded | None:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_CANDIDATES, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        return None
    # A few accents fit many code pages equally well, and the Western one is by far the commonest.
    ties = (match for match in matches if match.chaos <= best.chaos)
    is_western = any(_WESTERN in match.could_be_from_charset for match in ties)
    return _read(content, _WESTERN if is_western else best.encoding)
