"""Masking the values of granted variables in whatever a command gives back."""

import base64
import json
import os
import re
from collections.abc import Collection
from urllib.parse import quote, quote_plus

from selfmod.source.align import shared_ends
from selfmod.source.values import NUMBERS, SETS, Value

_SHORTEST = 4  # anything shorter, such as `1` or `EUR`, is a setting and stands everywhere
_SHORTEST_WITHIN_A_WORD = 8


class Secrets:
    def __init__(self, variables: Collection[str], known: str = "") -> None:
        """A value that is in the `known` text is no secret."""
        values = {name: os.environ.get(name, "").strip() for name in variables}
        self._names = {
            spelling: name
            for name, value in values.items()
            if len(value) >= _SHORTEST and value not in known
            for spelling in _spellings(value)
        }
        patterns = [
            re.escape(text)
            if len(text) >= _SHORTEST_WITHIN_A_WORD
            else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"
            for text in sorted(self._names, key=len, reverse=True)
        ]
        self._pattern = re.compile("|".join(patterns) or "(?!)")

    def masked(self, text: str) -> str:
        return self._pattern.sub(lambda found: f"[{self._names[found[0]]}]", text)

    def masked_error(self, message: str) -> str:
        """It may have been cut in the middle of a value."""
        message = self.masked(message)
        for spelling in self._names:
            start = spelling[:_SHORTEST_WITHIN_A_WORD]
            while len(start) < len(spelling) and (at := message.find(start)) >= 0:
                size = shared_ends(message[at:], spelling)[0]
                message = f"{message[:at]}[…]{message[at + size :]}"
        return message

    def masked_value(self, value: Value) -> Value:
        if not self._names:
            return value
        if value.is_collection:
            items = [self.masked_value(item) for item in value.items]
            return value._replace(
                items=tuple(sorted(set(items)) if value.kind in SETS else items),
                keys=tuple(map(self.masked_value, value.keys))
                if value.kind == "dict"
                else value.keys,
            )
        if value.kind == "bytes":
            text = self.masked(bytes.fromhex(value.text).decode(errors="surrogateescape"))
            return Value("bytes", text.encode(errors="surrogateescape").hex())
        is_text = value.kind == "str" or (value.kind in NUMBERS and value.text in self._names)
        return Value("str", self.masked(value.text)) if is_text else value


def _spellings(value: str) -> set[str]:
    """As it is, and as Python, JSON, a URL or a header would write it, and a URL's password."""
    raw = os.fsencode(value)
    escaped = repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1]
    encoded = quote(raw), quote(raw, safe=""), quote_plus(raw), base64.b64encode(raw).decode()
    lines = (line for line in value.splitlines() if len(line) >= _SHORTEST_WITHIN_A_WORD)
    passwords = re.findall(rf"^\w+://[^:/]*:([^@]{{{_SHORTEST},}})@", value)
    return {value, *escaped, *encoded, *lines, *passwords}
