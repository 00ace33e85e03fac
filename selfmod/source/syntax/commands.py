"""A program's commands: which it has, how each is reached, and what arguments it takes.

Every public function but `main` is a command. A `ToolCall` names one and gives it words, which no
shell ever sees.
"""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time

from selfmod.errors import BadReply
from selfmod.source.syntax import parsing
from selfmod.source.syntax.chunks import Span
from selfmod.source.syntax.outline import Outline, Statement
from selfmod.source.values import quote

# A quote only opens at the start of a word, so `Trader Joe's` and `C:\new` are what they seem.
# Between double quotes a backslash escapes only where a run of them comes before a quote.
_WORD = re.compile(r"""(?:"((?:[^"\\]|\\.)*)"|"([^"]*)"|'(.*?)')(?=\s|$)|(\S+)""", re.DOTALL)
_BEFORE_QUOTE = re.compile(r"""(\\*)("|\Z)""")
_CONVERTERS: dict[str, tuple[Callable[[str], object], str]] = {
    "int": (int, "a whole number"),
    "float": (float, "a number such as 4.50"),
    "Decimal": (float, "a number such as 4.50"),
    "date": (date.fromisoformat, "a date such as 2025-03-31"),
    "datetime": (datetime.fromisoformat, "a moment such as 2025-03-31T18:00"),
    "time": (time.fromisoformat, "a time such as 18:00"),
}


@dataclass(frozen=True)
class ToolCall:
    """A command and its arguments. `str` writes it in the form that `parse` reads."""

    name: str
    arguments: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "ToolCall":
        """Reads `add "green tea" 2`. Raises BadReply."""
        if re.match(r"\w+\(", text):
            return cls._from_python(text)
        words = [_unescaped(quoted) or "".join(plain) for quoted, *plain in _WORD.findall(text)]
        return cls(words[0], tuple(words[1:]))

    @classmethod
    def _from_python(cls, text: str) -> "ToolCall":
        """Reads `count()` or `add("eggs")`, as small models write it."""
        try:
            match parsing.parse(text).body:
                case [ast.Expr(ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]))]:
                    return cls(name, tuple(map(str, map(ast.literal_eval, arguments))))
        except (SyntaxError, ValueError, TypeError):
            pass
        raise BadReply(
            "TOOL_CALL takes a command's name and plain words, as in `# TOOL_CALL: add green tea`. "
            "To run other code, write it as a statement."
        )

    def __str__(self) -> str:
        return " ".join(map(_quoted, (self.name, *self.arguments)))


@dataclass(frozen=True)
class Parameter:
    """One parameter of a command."""

    name: str
    annotation: str = ""  # as written
    is_required: bool = True
    takes_many: bool = False


@dataclass(frozen=True)
class Signature:
    """A command's name, docstring and parameters. Arguments reach it as words, in this order."""

    name: str
    purpose: str = ""
    parameters: tuple[Parameter, ...] = ()


class UnknownCommand(BadReply):
    """A call names a command that the program does not have."""


def commands(outline: Outline) -> list[Statement]:
    """The functions that are commands."""
    return [function for function in outline.public_functions() if function.name != "main"]


def signatures(outline: Outline) -> list[Signature]:
    nodes = (statement.node for statement in commands(outline))
    return [_signature(node) for node in nodes if isinstance(node, ast.FunctionDef)]


def _signature(node: ast.FunctionDef) -> Signature:
    taken = node.args
    plain = taken.posonlyargs + taken.args
    required = plain[: len(plain) - len(taken.defaults)]
    parameters = tuple(
        Parameter(
            parameter.arg,
            ast.unparse(parameter.annotation) if parameter.annotation else "",
            parameter in required,
            parameter is taken.vararg,
        )
        for parameter in [*plain, *filter(None, [taken.vararg])]
    )
    return Signature(node.name, ast.get_docstring(node) or "", parameters)


def entry_for(outline: Outline, command: str) -> str:
    """The source of the program's dispatcher if that knows the command, or "" to call it directly.

    Blank lines stand for the rest of the file, so that line numbers are true. Raises
    UnknownCommand.
    """
    nodes = outline.nodes("entry")
    reached = outline.reachable(parsing.mentioned(nodes))
    nodes += [outline.named[name].node for name in reached if name in outline.named]
    parts = parsing.walk(nodes)
    words = {part.value for part in parts if isinstance(part, ast.Constant)}
    is_dynamic = any(parsing.called_name(part) in ("globals", "getattr", "vars") for part in parts)
    names = [statement.name for statement in commands(outline)]
    is_unknown_function = command in names and command not in reached
    if command in names and command not in words and _would_go_unconverted(outline, command, parts):
        return ""
    if (command and command in words and not is_unknown_function) or (
        is_dynamic and any(f"_{name}".endswith(f"_{command}") for name in names)
    ):
        return _only(outline, outline.of_kind("entry"), {})
    if command in names:
        return ""
    raise unknown_command(command, names)


def _would_go_unconverted(outline: Outline, command: str, dispatcher: list[ast.AST]) -> bool:
    """Whether it takes something other than text, and the dispatcher ignores annotations."""
    taken = (
        part
        for signature in signatures(outline)
        if signature.name == command
        for part in signature.parameters
    )
    looks = any(re.search("annotation|type_hints", parsing.last_name(part)) for part in dispatcher)
    return not looks and any(parameter.annotation not in ("", "str") for parameter in taken)


def unknown_command(command: str, names: list[str]) -> UnknownCommand:
    """The error for a command that is not among `names`, which it lists."""
    unknown = f"There is no command `{command}`. " if command else ""
    return UnknownCommand(f"{unknown}The commands are: {', '.join(names[:60]) or 'none yet'}.")


def loaded_part(outline: Outline, stand_ins: Mapping[Span, str]) -> str | None:
    """The text of a script without the statements that dispatch, or None if a guard holds them."""
    if all(map(parsing.is_main_guard, outline.nodes("entry"))):
        return None
    loaded = [statement for statement in outline.statements if statement.kind != "entry"]
    return _only(outline, loaded, stand_ins)


def _only(outline: Outline, statements: list[Statement], stand_ins: Mapping[Span, str]) -> str:
    """The text of these statements, each on the line where it stands in the file."""
    pieces: list[str] = []
    done = 0
    for statement in statements:
        gap = "\n" * outline.between(done, statement.start, outline.blanks).count("\n")
        source = outline.between(statement.start, statement.end, stand_ins)
        pieces += [gap or ("\n" if pieces else ""), source]
        done = statement.end
    return "".join(pieces) + "\n"


def argument_fault(signature: Signature, words: Sequence[str], has_failed: bool) -> str:
    """What is wrong with the first word that its parameter's annotation cannot take, or "".

    A dispatcher may know other spellings, so until the command `has_failed` only NaN and infinity
    count.
    """
    for parameter, word in zip(signature.parameters, words, strict=False):
        kind = re.sub(r"^\w+\.| \|.*", "", parameter.annotation)  # `date` in `dt.date | None`
        convert, wanted = _CONVERTERS.get(kind, (str, ""))
        try:
            value = convert(word)
            is_wrong = isinstance(value, float) and not math.isfinite(value)
        except ValueError:
            is_wrong = has_failed and word != "today"
        if is_wrong:
            return f"{parameter.name.upper()} takes {wanted}, not {quote(word)}."
    return ""


def _unescaped(word: str) -> str:
    return _BEFORE_QUOTE.sub(lambda found: found[1][: len(found[1]) // 2] + found[2], word)


def _quoted(word: str) -> str:
    if re.fullmatch(r"""[^\s"']\S*""", word):
        return word
    return '"' + _BEFORE_QUOTE.sub(lambda found: found[1] * 2 + (found[2] and '\\"'), word) + '"'
