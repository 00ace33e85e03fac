"""A prompt as the model's own tokens."""

import re
from dataclasses import dataclass
from functools import lru_cache

from selfmod.errors import SetupError
from selfmod.models.embedded.server import Server
from selfmod.models.interface import Prompt
from selfmod.models.limits import encodable

_MARK = re.compile(r"@@(\d+)@@")
# Templates that print today's date would spoil the saved prompt at midnight.
_TEMPLATE_OPTIONS = {"enable_thinking": False, "date_string": "not given"}
_SMOLLM3_PLAIN = "/system_override/no_think"


@dataclass(frozen=True)
class Tokens:
    all: list[int]
    fixed: int  # this many are the same in every chat
    given: int  # the rest only close the last message and open the reply


class Template:
    """Messages are tokenized apart from the template's markup.

    So text such as <|im_end|> in a message stays text, and a message's tokens never depend on
    what comes after it.
    """

    def __init__(self, server: Server, source: str) -> None:
        self._server = server
        self._switches = _SMOLLM3_PLAIN if "/system_override" in source else ""
        self._tokenize = lru_cache(512)(self._ask_for_tokens)

    def tokens(self, prompt: Prompt) -> Tokens:
        texts = [prompt.system, *(message.full_text for message in prompt.messages)]
        markup = self._markup(["system", *(message.role for message in prompt.messages)])
        tokens: list[int] = []
        fixed = 0
        for number, text in enumerate(texts):
            tokens += self._tokenize(markup[number], markup=True, first=number == 0)
            if number <= prompt.fixed + 1:
                fixed = len(tokens)
            tokens += self._tokenize(encodable(text))
        return Tokens(tokens + self._tokenize(markup[-1], markup=True), fixed, len(tokens))

    def _markup(self, roles: list[str]) -> list[str]:
        """What the template puts before each message, and after the last."""
        messages = [{"role": role, "content": f"@@{n}@@"} for n, role in enumerate(roles)]
        messages[0]["content"] = self._switches + messages[0]["content"]
        request = {"messages": messages, "chat_template_kwargs": _TEMPLATE_OPTIONS}
        parts = _MARK.split(self._server.call("/apply-template", request)["prompt"])
        if parts[1::2] != [str(number) for number in range(len(roles))]:
            raise SetupError(
                f"The chat template of {self._server.model} drops or reorders messages; "
                "choose another model."
            )
        return parts[::2]

    def _ask_for_tokens(self, text: str, markup: bool = False, first: bool = False) -> list[int]:
        request = {"content": text, "parse_special": markup, "add_special": first}
        return list(self._server.call("/tokenize", request)["tokens"])
