"""The mark that keeps a file of a folder from any model that is not on this machine."""

import re
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.models.interface import Traits

MARK = "selfmod: local-only"
# At the start of a line, or in a comment beside other text, unless that is only quoted as code.
_MARK = re.compile(
    r"(?:(?<![^\r\n])[^\w\r\n]*+|(?<!`)<!--\s*+)selfmod:\s*local[- ]only\b", re.IGNORECASE
)
_CHUNK = 1_000_000


def is_local_only(text: str) -> bool:
    return "selfmod:" in text.lower() and bool(_MARK.search(text))


def is_local_only_file(path: Path) -> bool:
    """Of a file of any size. The mark is ASCII, with zero bytes in it in UTF-16 or UTF-32."""
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
            if is_local_only(chunk.replace(b"\0", b"").decode("ascii", "ignore")):
                return True
    return False


def require_may_send(path: str, text: str, traits: Traits) -> None:
    if not traits.stays_local and is_local_only(text):
        raise SetupError(
            f"{path} is marked local-only, and {traits.name} would send it to "
            f"{traits.destination}. Use `--model local`."
        )
