"""How much of a reply goes back into the prompt."""

from selfmod.errors import Unusable
from selfmod.models.interface import Prompt, Traits, estimate_tokens, prompt_tokens
from selfmod.source.scan import require_few_statements
from selfmod.text import shorten

_START = 300  # characters


def kept_reply(reply: str, prompt: Prompt, traits: Traits) -> str:
    """At most half of the room that `prompt` leaves, so that a retry still fits."""
    try:
        require_few_statements(reply)
    except Unusable:
        return shorten(reply.strip(), _START)
    kept = shorten(reply.strip(), 3 * traits.reply_tokens) or "(nothing)"
    room = (traits.prompt_room - prompt_tokens(prompt)) // 2
    return shorten(kept, max(len(kept) * room // estimate_tokens(kept), _START))
