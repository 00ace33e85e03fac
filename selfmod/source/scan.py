"""Finding strings, comments and brackets with regular expressions.

`ast` drops comments, counts columns in bytes, and on a large literal costs twice what compiling
does. These patterns step over a whole record at a time.
"""

import re
from collections.abc import Iterator

from selfmod.errors import BadReply
from selfmod.source.limits import MAX_REPLY_STATEMENTS

TRIPLE_QUOTED = "|".join(
    rf"{q * 3}[^{q}\\]*(?>(?:(?:\\.|{q}(?!{q * 2}))[^{q}\\]*)*){q * 3}" for q in "\"'"
)
STRING = "|".join([TRIPLE_QUOTED, *(rf"{q}[^{q}\\\n]*(?>(?:\\.[^{q}\\\n]*)*){q}" for q in "\"'")])
COMMENT = r"#[^\n]*"
OPENING = "([{"


def _group(depth: int) -> str:
    inner = f"|{_group(depth - 1)}" if depth > 1 else ""
    return rf"""[(\[{{](?>(?:[^][(){{}}"'#]+|{STRING}|{COMMENT}{inner})*)[)\]}}]"""


STRING_OR_COMMENT = re.compile(f"{STRING}|{COMMENT}", re.DOTALL)
_TOKEN = re.compile(rf"{_group(2)}|{STRING}|{COMMENT}|[][(){{}},:=]", re.DOTALL)
_STATEMENT = re.compile(r"[^\s;][^\n;]*")
_NAME = re.compile(r"""(?<!\w)(\.?[^\W\d][\w.]*|\.\.\.)("|\s*=(?!=))?""")


def tokens(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Spans of strings, comments, `,` `:` `=` and whole bracketed groups, at one level."""
    depth = opened = 0
    for found in _TOKEN.finditer(text, start, end):
        first, last = found.span()
        if last - first == 1 and text[first] in OPENING:
            opened = first if depth == 0 else opened
            depth += 1
        elif depth == 0:
            yield first, last
        elif text[first] in ")]}":
            depth -= 1
            if depth == 0:
                yield opened, last


def require_few_statements(reply: str) -> None:
    """Raises Unusable, without parsing. A literal or a string is part of one, however long."""
    if reply.count("\n") + reply.count(";") < MAX_REPLY_STATEMENTS:
        return
    pieces, done = [], 0
    for start, end in tokens(reply, 0, len(reply)):
        pieces.append(reply[done:start] + ("" if reply[start] == "#" else "_"))
        done = end
        if len(pieces) % MAX_REPLY_STATEMENTS == 0:  # so that a long reply is not read to its end
            _refuse_many_statements("".join(pieces))
    _refuse_many_statements("".join(pieces) + reply[done:])


def _refuse_many_statements(flattened: str) -> None:
    if len(_STATEMENT.findall(flattened)) > MAX_REPLY_STATEMENTS:
        raise BadReply(
            f"The reply has more than {MAX_REPLY_STATEMENTS:,} statements, which is the limit. "
            "Put the items in one literal, or use a loop."
        )


def comments(text: str) -> list[re.Match[str]]:
    if "#" not in text:
        return []
    return [found for found in STRING_OR_COMMENT.finditer(text) if found[0][0] == "#"]


def names_in(expression: str) -> set[str]:
    """The dotted names that an expression mentions, keywords of calls aside."""
    bare = STRING_OR_COMMENT.sub('"', expression)
    return {
        name
        for name, after in set(_NAME.findall(bare))
        if not after or (after == '"' and name.lower() not in ("r", "b", "u", "rb", "br"))
    }


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end


def reindent(code: str, unit: str) -> str:
    """Code indented with spaces, indented with `unit` instead. Strings stay as they are."""
    if unit != "\t":
        return code
    pattern = re.compile(rf"{STRING}|{COMMENT}|^(?P<indent>(?:    )+)", re.DOTALL | re.MULTILINE)
    changed = pattern.sub(
        lambda found: "\t" * (len(found[0]) // 4) if found["indent"] else found[0], code
    )
    return code if re.search(r"^\t* +\S", STRING_OR_COMMENT.sub("x", changed), re.M) else changed
