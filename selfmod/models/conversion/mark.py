"""The local-only mark in a document, where it counts wherever it stands.

A text file must have it at the start of a line. A document's lines are made by its layout, and an
editor may change the hyphen as it is typed.
"""

import re

from selfmod.models.local_only import MARK, is_local_only

_WORDS = re.compile(r"selfmod\s*:\s*local\W{0,3}only", re.IGNORECASE)


def with_mark(shown: str, whole: str) -> str:
    """The text to show, with the mark on a line of its own if the document's whole text has it."""
    return f"{MARK}\n{shown}" if _WORDS.search(whole) and not is_local_only(shown) else shown
