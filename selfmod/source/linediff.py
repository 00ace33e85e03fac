"""A unified diff that stays quick on large files."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator

from selfmod.source.align import shared_ends

_CONTEXT_LINES = 3
_DIFFLIB_LINES = 2_000  # it takes quadratic time


def unified(old_text: str, new_text: str) -> Iterator[str]:
    old, new = (
        text.removesuffix("\n").split("\n") if text else [] for text in (old_text, new_text)
    )
    head, tail = shared_ends(old, new)
    head, tail = max(head - _CONTEXT_LINES, 0), max(tail - _CONTEXT_LINES, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) + len(new) > _DIFFLIB_LINES:
        yield f"@@ from line {head + 1}: the lines that differ, order aside @@"
        yield from (f"-{line}" for line in (Counter(old) - Counter(new)).elements())
        yield from (f"+{line}" for line in (Counter(new) - Counter(old)).elements())
        return
    for line in list(difflib.unified_diff(old, new, lineterm="", n=_CONTEXT_LINES))[2:]:
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + head), line)
        yield line
