"""The mark that keeps a text from any model that is not on this machine."""

import re

from selfmod.errors import SetupError
from selfmod.models.interface import ModelInfo

MARK = "selfmod: local-only"
# At the start of a line, or in a comment beside other text, unless that is only quoted as code.
_MARK = re.compile(
    r"(?:(?<![^\r\n])[^\w\r\n]*+|(?<!`)<!--\s*+)selfmod:\s*local[- ]only\b", re.IGNORECASE
)


def is_local_only(text: str) -> bool:
    return "selfmod:" in text.lower() and bool(_MARK.search(text))


def require_may_send(path: str, text: str, traits: ModelInfo) -> None:
    if not traits.stays_local and is_local_only(text):
        raise SetupError(
            f"{path} is marked local-only, and {traits.name} would send it to "
            f"{traits.destination}. Use `--model local`."
        )
