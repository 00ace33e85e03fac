"""Anyone's words, made safe to put in a Markdown page or comment."""

import html
import re

from selfmod.text import inert

_BREAK = "\u200b"


def as_markdown(words: str) -> str:
    """The words as Markdown that only shows them: it pings nobody, and links to no other site."""
    text = html.escape(inert(words.strip()), quote=False)
    text = re.sub(r"[\\`*\[\]~|$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    text = re.sub(r"@|(?<=\w)[#!](?=\d)|:(?=//)|\bwww(?=\.)", rf"\g<0>{_BREAK}", text, flags=re.I)
    return re.sub(r"(?m)^\s*(?=/)", _BREAK, text)  # a command to another bot


def as_code(words: str) -> str:
    """One line as a code span, whatever it holds."""
    fence = "`" * (max(map(len, re.findall("`+", words)), default=0) + 1)
    return f"{fence}{inert(words).replace(chr(10), ' ')}{fence}"
