"""The encoding of a file that does not name its own."""

import codecs

_MARKS = {  # UTF-32 first: its mark starts with that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_WESTERN = "cp1252"
_WINDOWS = [f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 1257, 932, 949)]
_CANDIDATES = [*_WINDOWS, "gb18030", "big5", "utf_16_le", "utf_16_be"]


def certain_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    try:
        return None if "\0" in content.decode()[:100] else "utf-8"
    except UnicodeDecodeError:
        return None


def guessed_encoding(content: bytes) -> str | None:
    """None if it does not look like text."""
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_CANDIDATES, preemptive_behaviour=False)
    best = matches.best()
    if best is None:
        return None
    # A few accents fit many code pages equally well, and the Western one is by far the commonest.
    western = [each for each in matches if _WESTERN in each.could_be_from_charset]
    return _WESTERN if western and western[0].chaos <= best.chaos else best.encoding
