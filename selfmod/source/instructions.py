"""The comments and docstring at the head of a program."""

import re

from selfmod.errors import BadReply
from selfmod.source.layout import Layout
from selfmod.source.outline import Outline, is_machine_line

_QUOTES = re.compile(r"""^[rRuU]?(\"\"\"|''')|(\"\"\"|''')$""")
_LOCAL_ONLY = re.compile(r"selfmod:\s*local[- ]only\b", re.IGNORECASE)


def instruction_lines(header: str) -> list[str]:
    lines = (_QUOTES.sub("", line.strip()).lstrip("#").split() for line in header.split("\n"))
    return [" ".join(words) for words in lines if words]


def is_local_only(outline: Outline) -> bool:
    return any(_LOCAL_ONLY.match(line) for line in instruction_lines(outline.header))


def with_instructions(
    outline: Outline, added: tuple[str, ...], dropped: tuple[str, ...]
) -> Outline:
    header = outline.header
    for text in dropped:
        header = _without(header, text)
    for text in added:
        if " ".join(text.split()) not in instruction_lines(header):
            header = _with(header, text)
    layout = Layout(outline)
    if header != outline.header:
        layout.replace((0, outline.header_end), header)
    return layout.outline()


def _with(header: str, text: str) -> str:
    body = header.rstrip()
    spacing = header[len(body) :]
    if is_machine_line(f"# {text}") and "\n" not in body:
        body = f"{body or '#'}\n#"  # on the first two lines it would name the file's encoding
        spacing = spacing or "\n\n"
    if not body.rpartition("\n")[2].startswith("#") and spacing.count("\n") < 2:
        spacing = "\n\n"
    return f"{body}\n# {text}{spacing}" if body else f"# {text}{spacing}"


def _without(header: str, text: str) -> str:
    words = r"[\s#]+".join(map(re.escape, text.rstrip(".").split()))
    whole = rf"""(?:^[\W_]*?|(?<=[.!?] ))({words}(?:\.[ \t]*|(?<=[!?])[ \t]*|(?=["' \t]*$)))"""
    found = list(re.finditer(whole, header, re.IGNORECASE | re.MULTILINE))
    if len(found) != 1:
        raise BadReply(
            f"DROP INSTRUCTION must quote exactly one whole sentence or line, and `{text}` "
            f"matches {len(found)}. Copy its words from the head of the program."
        )
    before, after = header[: found[0].start(1)], header[found[0].end(1) :]
    emptied = re.search(r"(?:^|(?<=\n))[ \t#]*\Z", before)
    if emptied and after.startswith("\n"):
        return before[: emptied.start()] + after[1:]
    return (before.rstrip(" ") if after.startswith("\n") else before) + after
