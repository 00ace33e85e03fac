"""The mark that keeps a file of a folder from any model that is not on this machine."""

import re

from selfmod.errors import SetupError
from selfmod.models.interface import Traits

_MARK = re.compile(r"^[^\w\n]{0,9}selfmod:\s*local[- ]only\b", re.IGNORECASE | re.MULTILINE)


def is_local_only(text: str) -> bool:
    return bool(_MARK.search(text))


def require_may_send(path: str, text: str, traits: Traits) -> None:
    if not traits.stays_local and is_local_only(text):
        raise SetupError(
            f"{path} is marked local-only, and {traits.name} would send it to "
            f"{traits.destination}. Use `--model local`."
        )
