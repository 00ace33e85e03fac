"""Ask, build something from the reply, and on failure ask again with the cause."""

from collections.abc import Callable
from typing import Protocol

from selfmod.errors import SelfmodError, Unusable
from selfmod.models.interface import Completion, Prompt, Traits, estimate_tokens, prompt_tokens
from selfmod.source.scan import require_few_statements
from selfmod.text import count, shorten
from selfmod.turn.events import Replied, Retrying, Steps, T
from selfmod.turn.meter import Meter

_START = 300  # characters of a reply that are always kept


class Dialogue(Protocol):
    def prompt(self) -> Prompt: ...

    def replied(self, reply: str) -> None: ...

    def answer(self, text: str) -> None:
        """Tell the model this, and the request once more."""

    def shorter(self) -> str | None:
        """How to make a reply fit that ran out of tokens, if there is a way."""


class Looked(Exception):
    """The reply looked for something, and did not fail. The message is what it found."""


def attempt(meter: Meter, dialogue: Dialogue, build: Callable[[str], T], retries: int) -> Steps[T]:
    """`build` raises Unusable for a retry, and bounds how often it raises Looked."""

    def building(reply: str) -> Steps[T]:
        yield from ()
        return build(reply)

    return attempt_in_steps(meter, dialogue, building, retries)


def attempt_in_steps(
    meter: Meter, dialogue: Dialogue, build: Callable[[str], Steps[T]], retries: int
) -> Steps[T]:
    """For a `build` that has events of its own."""
    failures = 0
    while True:
        completion = yield from meter.complete(dialogue.prompt())
        yield Replied(completion.usage)
        try:
            _require_whole(completion, dialogue)
            return (yield from build(completion.text))
        except Looked as looked:
            dialogue.answer(str(looked))
        except Unusable as error:
            failures += 1
            if failures > retries:
                raise SelfmodError(
                    f"Gave up after {count(failures, 'attempt')}. {error}"
                ) from error
            yield Retrying(str(error), failures, retries)
            dialogue.answer(f"That failed, and nothing from it was kept. {error}")


def kept_reply(reply: str, prompt: Prompt, traits: Traits) -> str:
    """What goes back into the prompt: at most half of its room, so that a retry still fits."""
    try:
        require_few_statements(reply)
    except Unusable:
        return shorten(reply.strip(), _START)
    kept = shorten(reply.strip(), 3 * traits.reply_tokens) or "(nothing)"
    room = (traits.prompt_room - prompt_tokens(prompt)) // 2
    return shorten(kept, max(len(kept) * room // estimate_tokens(kept), _START))


def _require_whole(completion: Completion, dialogue: Dialogue) -> None:
    if completion.ending == "refused":
        raise SelfmodError(f"The model declined this request. {completion.detail}".strip())
    if completion.ending == "complete":
        dialogue.replied(completion.text)
        return
    dialogue.replied(f"{completion.text[:_START]}\n[cut off]")
    if completion.ending == "cut":
        raise Unusable("The reply was cut off before its end.")
    if way := dialogue.shorter():
        raise Unusable(f"The reply ran past the limit on its length. {way}")
    raise SelfmodError(
        "The reply ran past the model's limit on its length, and would again. "
        "Ask for a smaller change, or use `--reply-format edit`."
    )
