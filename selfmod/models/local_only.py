"""The mark that keeps a text from any model that is not on this machine.

A prompt names the marked texts that it draws on, and the meter, which every call passes, refuses to
send it elsewhere. Code that gathers text checks early too, so as to refuse before any work is done.
"""

import re
from collections.abc import Iterable

from selfmod.errors import SetupError
from selfmod.models.interface import ModelInfo

MARK = "selfmod: local-only"
# At the start of a line, or in a comment beside other text, unless that is only quoted as code.
_MARK = re.compile(
    r"(?:(?<![^\r\n])[^\w\r\n]*+|(?<!`)<!--\s*+)selfmod:\s*local[- ]only\b", re.IGNORECASE
)


def is_local_only(text: str) -> bool:
    """Whether the text carries the mark."""
    return "selfmod:" in text.lower() and bool(_MARK.search(text))


def require_may_send(names: Iterable[str], model: ModelInfo) -> None:
    """Raise SetupError if there are marked texts, named by `names`, and the model is elsewhere."""
    if not model.stays_local and (name := next(iter(names), None)) is not None:
        raise SetupError(
            f"{name} is marked local-only, and {model.name} would send it to "
            f"{model.destination}. Use `--model local`."
        )


def marked(texts: Iterable[tuple[str, str]]) -> list[str]:
    """The names of the marked ones, among pairs of a name and a text."""
    return [name for name, text in texts if is_local_only(text)]


def admit(local_only: set[str], name: str, text: str, model: ModelInfo | None) -> None:
    """Note in a prompt's `local_only` that the model is about to be shown this text."""
    if is_local_only(text):
        if model:
            require_may_send([name], model)
        local_only.add(name)
