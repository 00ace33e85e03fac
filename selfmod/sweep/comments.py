"""What is posted on an item. A model's words in it ping nobody, and link to nothing elsewhere."""

import html
import re

from selfmod.text import inert

WITHDRAWN = "An automated review proposed closing this. That is withdrawn."
_BREAK = "\u200b"


def closing(words: str) -> str:
    text = html.escape(inert(words.strip()), quote=False)
    text = re.sub(r"[\\`*_\[\]~|$]", r"\\\g<0>", text)
    text = re.sub(r"@|(?<=\w)[#!](?=\d)|:(?=//)|\bwww(?=\.)", rf"\g<0>{_BREAK}", text, flags=re.I)
    text = re.sub(r"(?m)^\s*(?=/)", _BREAK, text)  # a command to another bot
    quoted = "\n".join(f"> {line}" for line in text.split("\n"))
    return (
        f"Two automated reviews agree that this can be closed:\n\n{quoted}\n\n"
        "If that is wrong, reopen it. It will not be closed in this way again."
    )
