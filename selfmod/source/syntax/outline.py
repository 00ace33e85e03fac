"""A program's top level: which statement is data, which is code, and where each stands.

`Outline(text)` runs nothing. It cuts the text into a header, which holds the instructions, and
statements, each of a kind:

    # Be brief.                    the header
    import re                      import
    groceries = ["milk"]           data: a name bound to a literal
    WORD = re.compile("[a-z]+")    computed: a name bound to anything else
    def count(): ...               function (or class)
    print("loaded")                other
    if __name__ == "__main__": ... entry: the code that dispatches commands
"""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from selfmod.source.known_names import VALUE_CLASSES
from selfmod.source.limits import MAX_CODE_CHARACTERS
from selfmod.source.syntax import parsing
from selfmod.source.syntax.chunks import LARGE_LITERAL, Chunk, Span, large_literals

_QUOTES = re.compile(r"""^[rRuU]?(\"\"\"|''')|(\"\"\"|''')$""")
_BUILTIN = frozenset(
    {"True", "False", "None", "set", "frozenset", "list", "dict", "tuple", "float", "complex"}
)
_CONSTRUCTORS = frozenset(
    {*VALUE_CLASSES.values(), "datetime.UTC", "datetime.timezone.utc"}
    | {f"datetime.{name}.fromisoformat" for name in ("date", "datetime", "time")}
)
Kind = Literal["import", "data", "function", "class", "computed", "entry", "other"]
ENTRY = "__main__"  # the name that the main guard goes by
_ARGUMENT_WORDS = re.compile("main|input|parse_args|argv")
_TRAILING_COMMENT = re.compile(r"[ \t]*;?[ \t]*(#[^\n]*)?(?=\n|\Z)")
_BODY_COMMENTS = re.compile(r"(\n\s*?^[ \t]+#[^\n]*)*", re.MULTILINE)


@dataclass(frozen=True)
class Statement:
    """A top-level statement, with its offsets in the program's text."""

    kind: Kind
    name: str  # empty if it binds no single name
    node: ast.stmt
    lead: int  # where the comments right above it start
    start: int
    end: int  # past the comment beside it
    value: Span = (0, 0)  # of what it assigns


class Outline:
    """A program's text, cut into its header and `statements`. Raises SyntaxError.

    `named` has the statements by name, and `data` those that are data. `literals` has the chunks of
    the large literals, of which those that are `known` need no scan. `skeleton` is the text with
    those literals emptied, and `tree` is parsed from that. With `is_whole`, none is emptied.
    """

    def __init__(self, text: str, known: Iterable[Chunk] = (), is_whole: bool = False) -> None:
        self.text = text
        self.literals = {} if is_whole else large_literals(text, known)
        self._read()
        ends = {statement.value[1] for statement in self.data.values()}
        if any(end not in ends for _, end in self.literals):
            self.literals = {span: self.literals[span] for span in self.literals if span[1] in ends}
            self._read()
        del self._positions  # it holds a second copy of the text

    def _read(self) -> None:
        if len(self.text) - sum(end - start for start, end in self.literals) > MAX_CODE_CHARACTERS:
            raise SyntaxError(
                f"it has more than {MAX_CODE_CHARACTERS:,} characters outside its large literals, "
                "which is the limit, or a bracket is not closed"
            )
        self.blanks = {span: _blank(self.text, span, self.literals[span]) for span in self.literals}
        self.skeleton = self.between(0, len(self.text), self.blanks)
        self.tree = parsing.parse(self.skeleton)
        self.vocabulary = Vocabulary.of(self.tree.body)
        self._positions = _TextPositions(self.skeleton, self.blanks)
        body = self.tree.body
        has_docstring = bool(body) and parsing.is_docstring(body[0])
        previous_end = self._end(body[0]) if has_docstring else 0
        statements = []
        for node in body[has_docstring:]:
            statements.append(self._statement(node, previous_end))
            previous_end = statements[-1].end
        if statements and not self._has_own_comments(statements[0]):
            statements[0] = replace(statements[0], lead=statements[0].start)
        self.statements = _mark_entry(_demote_rebound(statements), self.text)
        self.header_end = statements[0].lead if statements else len(self.text)
        self.named = {statement.name: statement for statement in self.statements if statement.name}
        self.data = {statement.name: statement for statement in self.of_kind("data")}

    def _has_own_comments(self, first: Statement) -> bool:
        """Whether the comments right above it are its own, because a header stands apart."""
        above = self.text[: first.lead].split("\n")
        return first.kind != "import" and any(
            line.strip() and not is_shebang_or_coding(line) for line in above
        )

    def _statement(self, node: ast.stmt, previous_end: int) -> Statement:
        start = self._positions.start(node)
        lead = start
        while lead > previous_end and self.text[lead - 1] == "\n":
            above = parsing.line_start(self.text, lead - 1)
            if above < previous_end or self.text[above] != "#":
                break
            lead = above
        place = node, lead, start, self._end(node)
        if isinstance(node, parsing.Definition):
            kind: Kind = "class" if isinstance(node, ast.ClassDef) else "function"
            return Statement(kind, node.name, *place)
        if isinstance(node, parsing.Import):
            return Statement("import", "", *place)
        if parsing.is_main_guard(node):
            return Statement("entry", ENTRY, *place)
        if name := parsing.assigned_name(node):
            value = parsing.assigned_value(node)
            span = self._positions.start(value), self._positions.end(value)
            is_data = (
                not name.startswith("__")
                and not (isinstance(node, ast.AnnAssign) and parsing.has_call(node.annotation))
                and self.vocabulary.covers(self._names(span))
            )
            return Statement("data" if is_data else "computed", name, *place, span)
        return Statement("other", "", *place)

    def _names(self, span: Span) -> set[str]:
        """The dotted names in this part of the text."""
        start, end = span
        if end - start >= LARGE_LITERAL:
            for first in (start, self.text.find("(", start, start + len("frozenset("))):
                if (first, end) in self.literals:
                    inside = (chunk.names for chunk in self.literals[first, end])
                    return parsing.names_in(self.text[start:first]).union(*inside)
        return parsing.names_in(self.text[start:end])

    def _end(self, node: ast.stmt) -> int:
        """Where a statement ends, with the comment beside it and those that end its body."""
        end = self._positions.end(node)
        if beside := _TRAILING_COMMENT.match(self.text, end):
            end = beside.end()
        if hasattr(node, "body") and (below := _BODY_COMMENTS.match(self.text, end)):
            end = below.end()
        return end

    @property
    def header(self) -> str:
        return self.text[: self.header_end]

    @property
    def chunks(self) -> list[Chunk]:
        return [chunk for chunks in self.literals.values() for chunk in chunks]

    def between(self, start: int, end: int, stand_ins: Mapping[Span, str]) -> str:
        """This part of the text, with these texts in place of the large literals in it."""
        pieces = []
        for (first, last), stand_in in stand_ins.items():
            if start <= first and last <= end:
                pieces += [self.text[start:first], stand_in]
                start = last
        return "".join([*pieces, self.text[start:end]])

    def source(self, statement: Statement) -> str:
        """The statement's text, with the comments above it."""
        return self.text[statement.lead : statement.end]

    def comments_above(self, statement: Statement) -> str:
        return self.text[statement.lead : statement.start]

    def bare_source(self, statement: Statement) -> str:
        """The statement's text, without the comments above it."""
        return self.text[statement.start : statement.end]

    def literal(self, statement: Statement) -> str:
        """The text of the value that the statement assigns."""
        return self.text[slice(*statement.value)]

    def after_literal(self, statement: Statement) -> str:
        """What follows that value, such as a comment beside it."""
        return self.text[statement.value[1] : statement.end]

    def of_kind(self, *kinds: Kind) -> list[Statement]:
        return [statement for statement in self.statements if statement.kind in kinds]

    def nodes(self, *kinds: Kind) -> list[ast.stmt]:
        """The syntax trees of the statements of these kinds."""
        return [statement.node for statement in self.of_kind(*kinds)]

    def public_functions(self) -> list[Statement]:
        return [function for function in self.of_kind("function") if function.name[0] != "_"]

    def code(self) -> list[Statement]:
        """The statements that are not data."""
        return [statement for statement in self.statements if statement.kind != "data"]

    def reachable(self, names: Iterable[str]) -> set[str]:
        """These names, and all that the code behind them mentions."""
        found: set[str] = set()
        waiting = set(names)
        while waiting:
            found |= waiting
            nodes = [self.named[name].node for name in waiting if name in self.named]
            waiting = parsing.free_names(nodes) - found
        return found

    @cached_property
    def used_while_loading(self) -> set[str]:
        """The names that loading the program may use, before any command runs."""
        nodes = self.nodes("computed", "other", "function", "class")
        evaluated = (part for node in nodes for part in parsing.evaluated_parts(node))
        return self.reachable(parsing.mentioned(evaluated))

    @cached_property
    def free_names(self) -> set[str]:
        """The names that the code takes from the top level."""
        return parsing.free_names(statement.node for statement in self.code())

    @cached_property
    def computed_names(self) -> list[str]:
        """The public names that the top level binds to a class, or to something other than data."""
        nodes = self.nodes("computed", "other")
        parts = parsing.walk(node for node in nodes if type(node) is not ast.Expr)
        targets = [one for part in parts if isinstance(part, ast.Assign) for one in part.targets]
        targets += [part.target for part in parts if isinstance(part, ast.AnnAssign)]
        names = parsing.mentioned(targets) | {statement.name for statement in self.of_kind("class")}
        return sorted(name for name in names if name not in self.data and name[0] != "_")

    @cached_property
    def indent(self) -> str:
        """One level of the file's indentation."""
        sample = self.skeleton + "".join(chunks[0].text for chunks in self.literals.values())
        return "\t" if sample.count("\n\t") > sample.count("\n  ") else "    "


@dataclass(frozen=True)
class Vocabulary:
    """The names that a literal may use in one file, and still be data."""

    imports: dict[str, str]  # each imported name, with the dotted name that it stands for
    bound: frozenset[str]  # every name that the top level binds
    records: frozenset[str]  # the dataclasses and named tuples
    members: frozenset[str]  # of enums, and constants in capitals

    @classmethod
    def of(cls, body: Sequence[ast.stmt]) -> "Vocabulary":
        imports = {name: origin for node in body for name, origin in parsing.imported(node).items()}
        defined = {node.name for node in body if isinstance(node, parsing.Definition)}
        defined |= {name for node in body if (name := parsing.assigned_name(node))}
        records, members = set(), set()
        for node in body:
            name = parsing.assigned_name(node) or ""
            if name.isupper() and isinstance(parsing.assigned_value(node), ast.Constant):
                members.add(name)
            if not isinstance(node, ast.ClassDef):
                continue
            marks = " ".join(ast.unparse(part) for part in [*node.decorator_list, *node.bases])
            if "dataclass" in marks or "NamedTuple" in marks:
                records.add(node.name)
            elif "Enum" in marks:
                members |= {f"{node.name}.{parsing.assigned_name(part)}" for part in node.body}
        return cls(
            {name: origin for name, origin in imports.items() if name not in defined},
            frozenset(defined | imports.keys()),
            frozenset(records),
            frozenset(members),
        )

    def covers(self, names: Iterable[str]) -> bool:
        """Whether an expression that mentions only these dotted names is a literal."""
        return all(self._allows(name) for name in names)

    def _allows(self, name: str) -> bool:
        head, dot, rest = name.partition(".")
        if head in self.imports:
            return self.imports[head] + dot + rest in _CONSTRUCTORS
        if head in self.bound:
            return name in self.records or name in self.members
        return name in _BUILTIN


def import_line(name: str, origin: str) -> str:
    """The statement that binds `name` to a dotted `origin`: `from datetime import date`."""
    module, dot, member = origin.rpartition(".")
    line = f"from {module} import {member}" if dot else f"import {member}"
    return line if name == member else f"{line} as {name}"


def is_shebang_or_coding(line: str) -> bool:
    """Whether it is a comment for the machine: `#!/usr/bin/env python` or `# coding: utf-8`."""
    return bool(re.match(r"#!|#.*?coding[:=][ \t]*[-\w.]+", line))


def _blank(text: str, span: Span, chunks: list[Chunk]) -> str:
    """The literal's brackets with as many lines between them as it has."""
    return text[span[0]] + "\n" * sum(chunk.newlines for chunk in chunks) + text[span[1] - 1]


class _TextPositions:
    """Turns the positions of a skeleton's nodes into offsets in the whole text."""

    def __init__(self, skeleton: str, blanks: Mapping[Span, str]) -> None:
        self._positions = parsing.Positions(skeleton)
        self._ends: list[int] = []  # of the blanks, in the skeleton
        self._shifts = [0]  # before the first, and after each
        for (start, end), blank in blanks.items():
            self._shifts.append(self._shifts[-1] + end - start - len(blank))
            self._ends.append(end - self._shifts[-1])

    def start(self, node: ast.stmt | ast.expr) -> int:
        return self._shifted(self._positions.start(node))

    def end(self, node: ast.stmt | ast.expr) -> int:
        return self._shifted(self._positions.end(node))

    def _shifted(self, offset: int) -> int:
        return offset + self._shifts[bisect_right(self._ends, offset)]


def _demote_rebound(statements: list[Statement]) -> list[Statement]:
    """The statements, where of two bindings of one name only the later keeps that name."""
    last = {statement.name: statement for statement in statements}
    return [
        statement
        if not statement.name or last[statement.name] is statement
        else replace(statement, name="", kind="entry" if statement.kind == "entry" else "other")
        for statement in statements
    ]


def _mark_entry(statements: list[Statement], text: str) -> list[Statement]:
    """The statements, where without a main guard the entry starts at the first to read input."""
    if any(statement.kind == "entry" for statement in statements):
        return statements
    marked, started = [], False
    for statement in statements:
        if statement.kind in ("computed", "other"):
            started = started or _reads_arguments(statement, text)
            statement = replace(statement, kind="entry") if started else statement
        marked.append(statement)
    return marked


def _reads_arguments(statement: Statement, text: str) -> bool:
    """Whether it uses `argv`, or calls `main`, `input` or `parse_args`."""
    node, source = statement.node, text[statement.start : statement.end]
    if source.isascii() and not _ARGUMENT_WORDS.search(source):  # spares a walk of the tree
        return False
    return not isinstance(node, parsing.Definition) and any(
        parsing.called_name(part) in ("main", "input", "parse_args")
        or "argv" in (getattr(part, "attr", None), getattr(part, "id", None))
        for part in ast.walk(node)
    )


def instruction_lines(header: str) -> list[str]:
    """The lines of a header, without comment marks, quotes and extra spaces."""
    lines = (_QUOTES.sub("", line.strip()).lstrip("#").split() for line in header.split("\n"))
    return [" ".join(words) for words in lines if words]
