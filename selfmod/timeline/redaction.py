"""A commit message without what is being forgotten."""

from dataclasses import replace

from selfmod.history.message import FOREIGN, CommitMessage
from selfmod.source.mention import Mention

FORGOTTEN = "[forgotten]"


def redacted(text: str, mention: Mention) -> str:
    """A request goes whole, since the words around a secret often give it away."""
    message = CommitMessage.parse(text)

    def is_clean(part: str) -> bool:
        return not mention.is_in(part) and not mention.is_cut_off_in(part)

    if message.kind == FOREIGN:
        lines = [line if is_clean(line) else FORGOTTEN for line in text.split("\n")]
        return mention.replaced("\n".join(lines), FORGOTTEN)
    cleaned = replace(
        message,
        request=message.request if is_clean(message.request) else FORGOTTEN,
        changes=tuple(filter(is_clean, message.changes)),
        notes=tuple(filter(is_clean, message.notes)),
        tool_call=message.tool_call if is_clean(message.tool_call) else "",
    )
    return text if cleaned == message else cleaned.text()
