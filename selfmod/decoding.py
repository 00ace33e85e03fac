"""Turning a file's bytes into text, when the file does not name its encoding."""

import codecs
from contextlib import suppress
from typing import NamedTuple

_MARKS = {  # UTF-32 first: its mark starts with that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_WESTERN = "cp1252"
_WINDOWS = [f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 1257, 932, 949)]
_CANDIDATES = [*_WINDOWS, "gb18030", "big5", "utf_16_le", "utf_16_be"]


class Decoded(NamedTuple):
    """`text` keeps its byte-order mark and line ends, so `encoding` gives the same bytes back."""

    text: str
    encoding: str


def decode(content: bytes) -> Decoded | None:
    """The text, or None for a binary file or a damaged one."""
    marked = next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)
    return _read(content, marked or "utf-8") or (None if marked else _guess(content))


def _read(content: bytes, encoding: str) -> Decoded | None:
    with suppress(UnicodeError):
        if "\0" not in (text := content.decode(encoding)):
            return Decoded(text, encoding)
    return None


def _guess(content: bytes) -> Decoded | None:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_CANDIDATES, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        return None
    # A few accents fit many code pages equally well, and the Western one is by far the commonest.
    ties = (match for match in matches if match.chaos <= best.chaos)
    is_western = any(_WESTERN in match.could_be_from_charset for match in ties)
    return _read(content, _WESTERN if is_western else best.encoding)
