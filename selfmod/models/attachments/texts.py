"""Text from bytes that do not name their encoding."""

import codecs
import re

_MARKS = {  # UTF-32 first: its mark starts with that of UTF-16
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_SAMPLE = 65_536


class UnknownEncoding(Exception):
    pass


def decoded(content: bytes) -> str | None:
    """With plain newlines. None if it is not text."""
    declared = _unicode_encoding(content)
    text = content.decode(declared or "utf-8", "replace")
    if "\0" in text or len(_CONTROL.findall(text, 0, _SAMPLE)) * 100 > min(len(text), _SAMPLE):
        return None
    if not declared and not _is_mostly_utf8(content, text):
        text = content.decode(_windows_encoding(content[:_SAMPLE]), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _unicode_encoding(content: bytes) -> str | None:
    for encoding, marks in _MARKS.items():
        if content.startswith(marks):
            return encoding
    # Latin text in UTF-16 has a zero in every second byte.
    even, odd = content[:_SAMPLE:2], content[1:_SAMPLE:2]
    if odd.count(0) > len(odd) // 2:
        return "utf-16-le"
    return "utf-16-be" if even.count(0) > len(even) // 2 else None


def _is_mostly_utf8(content: bytes, text: str) -> bool:
    """One damaged byte must not garble every accent."""
    broken = text.count("\ufffd") - content.count("\ufffd".encode())
    not_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return broken * 2 <= not_ascii - broken


def _windows_encoding(sample: bytes) -> str:
    """Western text has an accent here and there. Other scripts have whole words of such bytes."""
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(len(run) for run in runs if len(run) > 3) * 2 <= sum(map(len, runs)):
        return "cp1252"
    letters = b"".join(runs).decode("cp1251", "replace").lower()
    commonest_in_russian = "\u043e\u0435\u0430\u0438\u043d\u0442"
    if sum(map(letters.count, commonest_in_russian)) * 3 > len(letters):
        return "cp1251"
    raise UnknownEncoding
