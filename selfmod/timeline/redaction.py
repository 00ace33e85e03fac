"""A commit message without what is being forgotten."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from selfmod.history.message import FOREIGN, CommitMessage
from selfmod.source.mention import Mention

FORGOTTEN = "[forgotten]"
_IN_OWN_WORDS = "new", "hand-edit", "sync", "forget"  # kinds whose request selfmod wrote
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Erased:
    """The words that erasing takes out of one version. No `telling` one is left in it."""

    words: Counter[str] = field(default_factory=Counter)
    telling: frozenset[str] = frozenset()

    @classmethod
    def between(cls, content: bytes, cleaned: bytes) -> "Erased":
        old, new = (text.decode(errors="replace") for text in (content, cleaned))
        before, after = Counter(old.splitlines()), Counter(new.splitlines())
        went, came = (
            Counter(_WORD.findall("\n".join(lines.elements())))
            for lines in (before - after, after - before)
        )
        return cls(went - came, frozenset(went - came).difference(_WORD.findall(new)))


def redacted(
    text: str, mention: Mention, about: Collection[Erased] = (), quotes: Collection[str] = ()
) -> str:
    """A request goes whole, since the words around a secret often give it away.

    So do all the words of a version that is `about` erased facts, and any of the `quotes`.
    """
    message = CommitMessage.parse(text)
    telling = {word for erased in about for word in erased.telling}

    def is_clean(part: str) -> bool:
        is_named = mention.is_in(part) or mention.is_cut_off_in(part)
        return not (is_named or any(quote in part for quote in quotes))

    if message.kind == FOREIGN:
        lines = [line if is_clean(line) else FORGOTTEN for line in text.split("\n")]
        return f"{FORGOTTEN}\n" if about else mention.replaced("\n".join(lines), FORGOTTEN)

    def are_kept(lines: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(
            line for line in lines if is_clean(line) and telling.isdisjoint(_WORD.findall(line))
        )

    is_told = bool(about) and message.kind not in _IN_OWN_WORDS
    cleaned = replace(
        message,
        request=message.request if is_clean(message.request) and not is_told else FORGOTTEN,
        changes=are_kept(message.changes),
        notes=() if is_told else are_kept(message.notes),
        tool_call=message.tool_call if is_clean(message.tool_call) and not is_told else "",
    )
    if cleaned.changes != message.changes:
        cleaned = replace(cleaned, is_complete=False)
    return text if cleaned == message else cleaned.text()
