"""Words that a command's annotations cannot take."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time

from selfmod.source.commands import Signature
from selfmod.source.render import quote

_KINDS: dict[str, tuple[Callable[[str], object], str]] = {
    "int": (int, "a whole number"),
    "float": (float, "a number such as 4.50"),
    "Decimal": (float, "a number such as 4.50"),
    "date": (date.fromisoformat, "a date such as 2025-03-31"),
    "datetime": (datetime.fromisoformat, "a moment such as 2025-03-31T18:00"),
    "time": (time.fromisoformat, "a time such as 18:00"),
}


def misfit(signature: Signature, words: Sequence[str], has_failed: bool) -> str:
    """A dispatcher may know other spellings: before a failure only NaN and infinity count."""
    for parameter, word in zip(signature.parameters, words, strict=False):
        convert, wanted = _KINDS.get(re.sub(r"^\w+\.| \|.*", "", parameter.annotation), (str, ""))
        try:
            value = convert(word)
            is_wrong = isinstance(value, float) and not math.isfinite(value)
        except ValueError:
            is_wrong = has_failed and word != "today"
        if is_wrong:
            return f"{parameter.name.upper()} takes {wanted}, not {quote(word)}."
    return ""
