"""A command and its arguments. No shell ever sees them."""

import ast
import re
from dataclasses import dataclass

from selfmod.errors import Unusable
from selfmod.source import syntax

# A quote only opens at the start of a word, so `Trader Joe's` and `C:\new` are what they seem.
_WORD = re.compile(r""""((?:[^"\\]|\\.)*?\\?)"(?=\s|$)|'(.*?)'(?=\s|$)|(\S+)""")


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "ToolCall":
        if re.match(r"\w+\(", text):
            return cls._from_python(text)
        words = [
            double.replace('\\"', '"') or single or plain
            for double, single, plain in _WORD.findall(text)
        ]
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
        raise Unusable(
            "TOOL_CALL takes a command's name and plain words, as in `# TOOL_CALL: add green tea`. "
            "To run other code, write it as a statement."
        )

    def __str__(self) -> str:
        words = (
            word if re.fullmatch(r"""[^\s"']\S*""", word) else '"' + word.replace('"', '\\"') + '"'
            for word in (self.name, *self.arguments)
        )
        return " ".join(words)
