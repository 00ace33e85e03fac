"""Parsing and scanning Python source, and small questions about syntax trees.

Strings, comments and brackets are found with regular expressions, which step over a whole record at
a time. `ast` drops comments, counts columns in bytes, and on a large literal costs twice what
compiling does.
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import TypeVar

from selfmod.errors import BadReply
from selfmod.source.limits import MAX_REPLY_STATEMENTS

TRIPLE_QUOTED = "|".join(
    rf"{q * 3}[^{q}\\]*(?>(?:(?:\\.|{q}(?!{q * 2}))[^{q}\\]*)*){q * 3}" for q in "\"'"
)
STRING = "|".join([TRIPLE_QUOTED, *(rf"{q}[^{q}\\\n]*(?>(?:\\.[^{q}\\\n]*)*){q}" for q in "\"'")])
COMMENT = r"#[^\n]*"
OPENING = "([{"
STRING_OR_COMMENT = re.compile(f"{STRING}|{COMMENT}", re.DOTALL)
_STATEMENT = re.compile(r"[^\s;][^\n;]*")
_NAME = re.compile(r"""(?<!\w)(\.?[^\W\d][\w.]*|\.\.\.)("|\s*=(?!=))?""")
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom
_Node = TypeVar("_Node", bound=ast.AST)


def _group(depth: int) -> str:
    """A pattern for a pair of brackets that nests at most this deep."""
    inner = f"|{_group(depth - 1)}" if depth > 1 else ""
    return rf"""[(\[{{](?>(?:[^][(){{}}"'#]+|{STRING}|{COMMENT}{inner})*)[)\]}}]"""


_TOKEN = re.compile(rf"{_group(2)}|{STRING}|{COMMENT}|[][(){{}},:=]", re.DOTALL)
_ITEM = rf"""(?s)(?:[^][(){{}}"'#,]+|{STRING}|{COMMENT}|{_group(2)}|["'])*+(.)"""


def parse(text: str) -> ast.Module:
    """The syntax tree. Raises SyntaxError for every kind of text that cannot be parsed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (RecursionError, MemoryError) as error:
        raise SyntaxError("it is nested too deeply") from error
    except ValueError as error:
        raise SyntaxError(str(error)) from error
    _refuse_deep(tree)
    return tree


def _refuse_deep(tree: ast.Module) -> None:
    """Raises SyntaxError for a tree that could not safely be walked recursively."""
    level: list[ast.AST] = [node for node in tree.body if not _is_short(node)]
    for _ in range(199):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return
    raise SyntaxError("it is nested too deeply")


def _is_short(node: ast.stmt) -> bool:
    """Whether it is too short to be deep. A definition's position leaves out its decorators."""
    is_one_line = node.lineno == node.end_lineno and not isinstance(node, Definition)
    return is_one_line and (node.end_col_offset or 0) - node.col_offset < 90


def describe(error: SyntaxError) -> str:
    """A syntax error, worded for the model."""
    where = f"line {error.lineno}: " if error.lineno else ""
    shown = (error.text or "").strip()[:120]
    return f"It does not compile: {where}{error.msg}" + (f" (`{shown}`)." if shown else ".")


def require_few_statements(reply: str) -> None:
    """Raises BadReply for too many statements, without parsing. A literal is one, however long."""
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


def tokens(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The spans of strings, comments, `,` `:` `=` and whole bracketed groups, at one level."""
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


def item_ends(text: str, at: int) -> Iterator[tuple[int, int]]:
    """From inside a pair of brackets, the span of each of its commas and of its closing bracket."""
    match = re.compile(_ITEM).match
    while found := match(text, at):
        at = found.end()
        if found[1] in OPENING:  # of a group that is too deep for the pattern
            _, at = next(tokens(text, at - 1, len(text)), (0, len(text)))
        else:
            yield at - 1, at


def comments(text: str) -> list[re.Match[str]]:
    """The comments in source, and not a `#` inside a string."""
    if "#" not in text:
        return []
    return [found for found in STRING_OR_COMMENT.finditer(text) if found[0][0] == "#"]


def names_in(expression: str) -> set[str]:
    """The dotted names that an expression mentions, keywords of calls aside."""
    # Without their strings, most fields of a large literal read alike.
    bare = ",".join(set(STRING_OR_COMMENT.sub('"', expression).split(",")))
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


def splice(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """The text with each `(start, end, replacement)` applied. The edits come in order."""
    pieces, done = [], 0
    for start, end, replacement in edits:
        pieces += [text[done:start], replacement]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def reindent(code: str, unit: str) -> str:
    """Code that is indented with spaces, indented with `unit` instead. Strings stay as they are."""
    if unit != "\t":
        return code
    pattern = re.compile(rf"{STRING}|{COMMENT}|^(?P<indent>(?:    )+)", re.DOTALL | re.MULTILINE)
    changed = pattern.sub(
        lambda found: "\t" * (len(found[0]) // 4) if found["indent"] else found[0], code
    )
    return code if re.search(r"^\t* +\S", STRING_OR_COMMENT.sub("x", changed), re.M) else changed


class Positions:
    """Turns the lines and byte columns of `ast` into offsets in a text."""

    def __init__(self, text: str) -> None:
        self.text = text
        # An outline's skeleton is mostly empty lines, and no node starts or ends on one.
        self._lines: dict[int, tuple[int, str]] = {}
        number = 1
        for found in re.finditer(r"(\n*+)([^\n]*)", text):
            number += len(found[1])
            self._lines.setdefault(number, (found.start(2), found[2]))

    def start(self, node: ast.stmt | ast.expr) -> int:
        if isinstance(node, Definition) and node.decorator_list:
            number = node.decorator_list[0].lineno
            while number > 1 and not self._line(number)[1].lstrip().startswith("@"):
                number -= 1
            return self._line(number)[0]
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: ast.stmt | ast.expr) -> int:
        return self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def source(self, node: ast.stmt | ast.expr) -> str:
        return self.text[self.start(node) : self.end(node)]

    def _line(self, number: int) -> tuple[int, str]:
        return self._lines.get(number, (0, ""))

    def _offset(self, number: int, column: int) -> int:
        start, line = self._line(number)
        if not line.isascii():
            column = len(line.encode()[:column].decode(errors="ignore"))
        return start + column


def walk(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    """These nodes and all that is inside them."""
    return [part for node in nodes for part in ast.walk(node)]


def find_all(kind: type[_Node], *nodes: ast.AST) -> list[_Node]:
    """The nodes of one kind among these, at any depth."""
    return [part for node in nodes for part in ast.walk(node) if isinstance(part, kind)]


def mentioned(nodes: Iterable[ast.AST]) -> set[str]:
    """Every plain name in these nodes, whether it is read, bound or local."""
    return {name.id for name in find_all(ast.Name, *nodes)}


def free_names(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these statements take from the top level, or put there."""
    free = set()
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            own = {ast.unparse(field.target) for field in fields(node)}
            free |= free_names(ast.iter_child_nodes(node)) - (own - _names(node, ast.Load))
        elif isinstance(node, Function):
            parts = list(ast.walk(node))
            local = {part.arg for part in parts if isinstance(part, ast.arg)}
            local |= _names(node, ast.Store) | {name for part in parts for name in imported(part)}
            free |= (mentioned(node.body) - local) | mentioned(evaluated_parts(node))
            free |= {name for part in parts if isinstance(part, ast.Global) for name in part.names}
        else:
            free |= mentioned([node])
    return free


def _names(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {name.id for name in find_all(ast.Name, node) if isinstance(name.ctx, context)}


def evaluated_parts(node: ast.AST) -> list[ast.AST]:
    """The parts that run when the statement does: for a function, all but its body."""
    if isinstance(node, Function):
        return [*node.decorator_list, node.args, *([node.returns] if node.returns else [])]
    if isinstance(node, ast.ClassDef):
        inner = [part for member in node.body for part in evaluated_parts(member)]
        return [*node.decorator_list, *node.bases, *node.keywords, *inner]
    return [node]


def assigned_name(node: ast.AST) -> str | None:
    """The one name that the node assigns to, as in `name = ...` or `name: type = ...`."""
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr()):
            return name
    return None


def assigned_value(node: ast.AST) -> ast.expr:
    """The value of a node that has an `assigned_name`."""
    assert isinstance(node, ast.Assign | ast.AnnAssign) and node.value
    return node.value


def fields(node: ast.AST) -> list[ast.AnnAssign]:
    """The lines such as `amount: int` in a class."""
    return [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.AnnAssign)]


def imported(node: ast.AST) -> dict[str, str]:
    """Each name that an import binds, with the dotted name that it stands for."""
    if isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        return {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
    if isinstance(node, ast.Import):
        tops = [(alias, alias.name.partition(".")[0]) for alias in node.names]
        return {alias.asname or top: alias.name if alias.asname else top for alias, top in tops}
    return {}


def last_name(node: ast.AST) -> str:
    """The name at the end of a name or attribute: `append` in `rows.append`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def called_name(node: ast.AST) -> str:
    """The last name of what a call calls, or "" for any other node."""
    return last_name(node.func) if isinstance(node, ast.Call) else ""


def has_call(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Call) for part in ast.walk(node))


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in mentioned([node.test])


def is_docstring(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=ast.Constant(value=str())):
            return True
    return False
