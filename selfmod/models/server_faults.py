"""Noticing a server that drops the start of a long prompt without saying so."""

import re
from collections.abc import Iterator

from selfmod.models.interface import ModelError, Notice, Prompt

SMALLEST_WINDOW = 512
# Tokenizers cut text into pieces like these before they merge, so each costs a token or more.
_PIECE = re.compile(r"[^\w\n]?[^\W\d]+|\d+|[^\w\s]+")
_told: set[str] = set()


def fewest_tokens(prompt: Prompt) -> int:
    """Fewer than any real tokenizer makes of this prompt."""
    texts = (prompt.system, *(message.full_text for message in prompt.messages))
    return sum(len(_PIECE.findall(text)) for text in texts) * 3 // 4


def check_count(counted: int, prompt: Prompt, host: str) -> Iterator[Notice]:
    fewest = fewest_tokens(prompt)
    if counted >= fewest:
        return
    if counted >= SMALLEST_WINDOW:
        raise ModelError(
            f"{host} read only {counted:,} tokens of a prompt of at least {fewest:,}, so it "
            "dropped the start; raise its context window (OLLAMA_CONTEXT_LENGTH for Ollama), "
            "or set context_tokens in selfmod's config to the window it has."
        )
    if host not in _told:
        _told.add(host)
        yield Notice(
            f"{host} does not count tokens properly, "
            "so selfmod cannot tell whether it reads the whole prompt."
        )
