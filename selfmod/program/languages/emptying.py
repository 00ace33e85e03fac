"""A Markdown or Go program with its data blank."""

import re
from collections.abc import Callable, Sequence

from selfmod.errors import BadReply
from selfmod.program.languages.interface import Block
from selfmod.source.reply import WITHIN
from selfmod.source.values import show

# A Go variable with a text or a number in its value, unless that only sets something up.
_HOLDS_VALUE = re.compile(
    r"""(?!\s*func\b)[^=]*=\s*+(?!make\(|regexp\.|flag\.|errors\.).*?(["'`]|\b\d)""", re.DOTALL
)


def emptied_text(blocks: Sequence[Block], is_secret: Callable[[str], bool]) -> str:
    """The file without its data. Raises BadReply if some of that is no plain literal.

    A `const` that the code reads stays, unless its name is that of a secret.
    """
    used = {word for block in blocks for word in block.words if word != block.name}
    sources, is_in_constants = [], False
    for block in (block for block in blocks if WITHIN not in block.name):
        if block.kind == "glue":
            is_in_constants = block.name.startswith("const (")
        is_constant = is_in_constants or re.search(r"(?m)^const ", block.source)
        is_kept = is_constant and block.name in used and not is_secret(block.name)
        sources.append(block.source if is_kept and block.items is None else _emptied(block))
    return "".join(sources)


def _emptied(block: Block) -> str:
    if block.value and block.items is not None:
        return block.head + re.sub(r"(?m)^\s*//.*\n", "", block.tail)
    if block.value and block.value.kind in ("str", "int", "float", "bool"):
        declaration = rf"(?m)^[ \t]*((var|const)\s+)?{block.name}\b[^=\n]*= *"
        if found := re.search(declaration, block.source):
            margin = "\n" if block.source.startswith("\n") else ""
            return f"{margin}{found[0]}{show(block.value.blanked()).lower()}\n"
    is_variable = block.kind in ("data", "code") and "func" not in block.words
    if is_variable and _HOLDS_VALUE.match(re.sub(r"(?m)^\s*//.*", "", block.source)):
        raise BadReply(f"`{block.name}` may hold data, and only a plain literal can be emptied.")
    return block.source
