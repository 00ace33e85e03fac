"""Masking the values of granted variables in whatever a command gives back."""

import base64
import json
import os
import re
from collections.abc import Collection, Iterator
from urllib.parse import quote, quote_plus

from selfmod.source.values import SETS, Data, Value

_SHORTEST = 4  # anything shorter, such as `1` or `EUR`, is a setting and stands everywhere
_SHORTEST_WITHIN_A_WORD = 8


class Secrets:
    def __init__(self, variables: Collection[str]) -> None:
        self._names = {
            spelling: name
            for name in variables
            if len(value := os.environ.get(name, "").strip()) >= _SHORTEST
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

    def masked_value(self, value: Value, stored: Data) -> Value:
        """Texts that were `stored` before stay as they are."""
        if not self._names:
            return value
        return self._masked(value, {text for old in stored.values() for text in _scalars(old)})

    def _masked(self, value: Value, known: Collection[Value]) -> Value:
        if value.is_collection:
            items = [self._masked(item, known) for item in value.items]
            keys = [self._masked(key, known) for key in value.keys]
            return value._replace(
                items=tuple(sorted(set(items)) if value.kind in SETS else items),
                keys=tuple(keys) if value.kind == "dict" else value.keys,
            )
        if value in known or value.kind not in ("str", "bytes"):
            return value
        if value.kind == "str":
            return Value("str", self.masked(value.text))
        text = self.masked(bytes.fromhex(value.text).decode(errors="surrogateescape"))
        return Value("bytes", text.encode(errors="surrogateescape").hex())


def _scalars(value: Value) -> Iterator[Value]:
    """Keys too."""
    for part in (*value.keys, *value.items):
        yield from _scalars(part)
    if not value.is_collection:
        yield value


def _spellings(value: str) -> set[str]:
    """As it is, and as Python, JSON, a URL or a header would write it."""
    raw = os.fsencode(value)
    escaped = repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1]
    encoded = quote(raw), quote(raw, safe=""), quote_plus(raw), base64.b64encode(raw).decode()
    lines = (line for line in value.splitlines() if len(line) >= _SHORTEST_WITHIN_A_WORD)
    return {value, *escaped, *encoded, *lines}
