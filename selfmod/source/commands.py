"""Which commands a program has, and how each is reached."""

import ast
import re
from dataclasses import dataclass

from selfmod.errors import BadReply
from selfmod.source import syntax
from selfmod.source.outline import Outline, Statement


class UnknownCommand(BadReply):
    pass


def commands(outline: Outline) -> list[Statement]:
    functions = outline.of_kind("function")
    return [each for each in functions if not each.name.startswith("_") and each.name != "main"]


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: str = ""  # as written
    is_required: bool = True
    takes_many: bool = False


@dataclass(frozen=True)
class Signature:
    """Arguments reach a command as words, in this order."""

    name: str
    purpose: str = ""
    parameters: tuple[Parameter, ...] = ()


def signatures(outline: Outline) -> list[Signature]:
    nodes = (each.node for each in commands(outline))
    return [_signature(node) for node in nodes if isinstance(node, ast.FunctionDef)]


def _signature(node: ast.FunctionDef) -> Signature:
    taken = node.args
    plain = taken.posonlyargs + taken.args
    required = plain[: len(plain) - len(taken.defaults)]
    parameters = tuple(
        Parameter(
            each.arg,
            ast.unparse(each.annotation) if each.annotation else "",
            each in required,
            each is taken.vararg,
        )
        for each in [*plain, *filter(None, [taken.vararg])]
    )
    return Signature(node.name, ast.get_docstring(node) or "", parameters)


def entry_for(outline: Outline, command: str) -> str:
    """The program's own dispatcher if that knows the command, or "" to call the function.

    Blank lines stand for the rest of the file, so that line numbers are true.
    """
    entries = outline.of_kind("entry")
    nodes = [each.node for each in entries]
    reached = outline.reachable(syntax.mentioned(nodes))
    nodes += [outline.named[name].node for name in reached if name in outline.named]
    parts = [part for node in nodes for part in ast.walk(node)]
    words = {part.value for part in parts if isinstance(part, ast.Constant)}
    is_dynamic = any(syntax.called_name(part) in ("globals", "getattr", "vars") for part in parts)
    names = [each.name for each in commands(outline)]
    is_unknown_function = command in names and command not in reached
    if command in names and command not in words and _would_go_unconverted(outline, command, parts):
        return ""
    if (command and command in words and not is_unknown_function) or (
        is_dynamic and any(f"_{name}".endswith(f"_{command}") for name in names)
    ):
        return _only(outline, entries)
    if command in names:
        return ""
    raise unknown_command(command, names)


def _would_go_unconverted(outline: Outline, command: str, dispatcher: list[ast.AST]) -> bool:
    """It takes something other than text, and the dispatcher does not look at annotations."""
    taken = (
        part for each in signatures(outline) if each.name == command for part in each.parameters
    )
    looks = any(re.search("annotation|type_hints", syntax.last_name(part)) for part in dispatcher)
    return not looks and any(each.annotation not in ("", "str") for each in taken)


def unknown_command(command: str, names: list[str]) -> UnknownCommand:
    unknown = f"There is no command `{command}`. " if command else ""
    return UnknownCommand(f"{unknown}The commands are: {', '.join(names[:60]) or 'none yet'}.")


def loaded_part(outline: Outline) -> str | None:
    """For a script with no main guard: its text without the statements that dispatch."""
    if all(syntax.is_main_guard(each.node) for each in outline.of_kind("entry")):
        return None
    return _only(outline, [each for each in outline.statements if each.kind != "entry"])


def _only(outline: Outline, statements: list[Statement]) -> str:
    pieces: list[str] = []
    done = 0
    for each in statements:
        gap = "\n" * outline.text.count("\n", done, each.start)
        pieces += [gap or ("\n" if pieces else ""), outline.text[each.start : each.end]]
        done = each.end
    return "".join(pieces) + "\n"
