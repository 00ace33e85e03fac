"""A command and its arguments. No shell ever sees them."""

import ast
import re
from dataclasses import dataclass

from selfmod.errors import BadReply
from selfmod.source import syntax

# A quote only opens at the start of a word, so `Trader Joe's` and `C:\new` are what they seem.
# Between double quotes a backslash escapes only where a run of them comes before a quote.
_WORD = re.compile(r"""(?:"((?:[^"\\]|\\.)*)"|"([^"]*)"|'(.*?)')(?=\s|$)|(\S+)""", re.DOTALL)
_BEFORE_QUOTE = re.compile(r"""(\\*)("|\Z)""")


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "ToolCall":
        if re.match(r"\w+\(", text):
            return cls._from_python(text)
        words = [_unescaped(quoted) or "".join(plain) for quoted, *plain in _WORD.findall(text)]
        return cls(words[0], tuple(words[1:]))

    @classmethod
    def _from_python(cls, text: str) -> "ToolCall":
        """Small models write `count()` or `add("eggs")`."""
        try:
            match syntax.parse(text).body:
                case [ast.Expr(ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]))]:
                    return cls(name, tuple(str(ast.literal_eval(each)) for each in arguments))
        except (SyntaxError, ValueError, TypeError):
            pass
        raise BadReply(
            "TOOL_CALL takes a command's name and plain words, as in `# TOOL_CALL: add green tea`. "
            "To run other code, write it as a statement."
        )

    def __str__(self) -> str:
        return " ".join(map(_quoted, (self.name, *self.arguments)))


def _unescaped(word: str) -> str:
    return _BEFORE_QUOTE.sub(lambda found: found[1][: len(found[1]) // 2] + found[2], word)


def _quoted(word: str) -> str:
    if re.fullmatch(r"""[^\s"']\S*""", word):
        return word
    return '"' + _BEFORE_QUOTE.sub(lambda found: found[1] * 2 + (found[2] and '\\"'), word) + '"'
