"""Telling text from other bytes."""

import re

from selfmod.decoding import certain_encoding, guessed_encoding

_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_SAMPLE = 65_536


def decoded(content: bytes) -> str | None:
    """With plain newlines. None if it is not text."""
    encoding = certain_encoding(content) or _damaged_utf8(content) or guessed_encoding(content)
    text = content.decode(encoding, "replace") if encoding else "\0"
    if "\0" in text or len(_CONTROL.findall(text, 0, _SAMPLE)) * 100 > min(len(text), _SAMPLE):
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _damaged_utf8(content: bytes) -> str | None:
    """One damaged byte must not garble every accent."""
    text = content.decode(errors="replace")
    broken = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - broken
    return "utf-8" if 0 < 2 * broken <= sound else None
