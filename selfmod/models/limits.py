"""Sizes that hold for every back end."""

from selfmod.models.interface import (
    MAX_REPLY_CHARACTERS,
    Completion,
    Kind,
    ModelInfo,
    Profile,
    Text,
    Usage,
)

ASSUMED_WINDOW = 32_000


def sized_traits(
    name: str,
    destination: str,
    *,
    stays_local: bool,
    window: int,
    reply: int = 32_000,
    program: int = 24_000,
    sees: tuple[Kind, ...] = ("text",),
    profile: Profile = "full",
) -> ModelInfo:
    """`reply` and `program` shrink with a small window, to leave room for the chat."""
    reply = max(1, min(reply, window // 4))
    program = max(1, min(program, window * 22 // 100))
    return ModelInfo(name, destination, stays_local, window, reply, program, sees, profile)


def encodable(text: str) -> str:
    """Spell lone surrogates as escapes, since UTF-8 cannot carry them."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


class ReplyText:
    """A reply as it arrives, kept within MAX_REPLY_CHARACTERS."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._room = MAX_REPLY_CHARACTERS
        self.overflowed = False

    def add(self, piece: str) -> Text:
        kept = piece[: self._room]
        self.overflowed |= len(kept) < len(piece)
        self._room -= len(kept)
        self._pieces.append(kept)
        return Text(kept)

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def too_long(self, usage: Usage) -> Completion:
        detail = f"the reply passed {MAX_REPLY_CHARACTERS:,} characters"
        return Completion(self.text, "limit", usage, detail)
