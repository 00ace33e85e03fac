"""Changing a program's top-level statements and its instructions, and leaving every other byte.

`Layout` knows where a new statement belongs: imports first, then classes, data, functions, and the
main guard last. The instructions are the comments and docstring above all of those.
"""

import math
import re
from dataclasses import dataclass
from itertools import takewhile

from selfmod.errors import BadReply
from selfmod.source.known_names import IMPLICIT_IMPORTS
from selfmod.source.syntax import parsing
from selfmod.source.syntax.chunks import Span
from selfmod.source.syntax.outline import (
    Outline,
    Statement,
    import_line,
    instruction_lines,
    is_shebang_or_coding,
)
from selfmod.text import one_line

_LOCAL_ONLY = re.compile(r"selfmod:\s*local[- ]only\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Splice:
    """New text for a span of the old."""

    start: int
    end: int
    text: str


class Layout:
    """Collects changes to an outline's text, all by its old offsets. `outline()` applies them."""

    def __init__(self, base: Outline) -> None:
        self.base = base
        self._splices: list[_Splice] = []
        self._imports: set[str] = set()
        self._removed: set[str] = set()

    def replace(self, span: Span, text: str) -> None:
        """Puts `text` in place of a span."""
        self._splices.append(_Splice(*span, text))

    def remove(self, statement: Statement) -> None:
        """Removes a statement, with its comments and the blank lines that it leaves over."""
        text, start, end = self.base.text, statement.lead, statement.end
        if following := re.compile(r"[ \t]*;[ \t]*").match(text, end):
            end = following.end()
        elif start == parsing.line_start(text, start):
            spaced = text.endswith("\n\n", 0, start)
            below = re.compile(r"\n*" if spaced else r"\n?").match(text, end)
            end = below.end() if below else end
        self.replace((start, end), "")
        self._removed.add(statement.name)

    def add_import(self, line: str) -> None:
        self._imports.add(line)

    def spell(self, name: str) -> str:
        """This file's name for a class such as `date`, which it imports if need be."""
        origin = IMPLICIT_IMPORTS[name]
        module = origin.partition(".")[0]
        for statement in self._leading_imports():
            for local, stands_for in parsing.imported(statement.node).items():
                if self.base.vocabulary.imports.get(local) == stands_for in (origin, module):
                    return local if stands_for == origin else f"{local}.{name}"
        local = name
        while local in self.base.vocabulary.bound and (
            self.base.vocabulary.imports.get(local) != origin
        ):
            local = f"_{local}"
        self.add_import(import_line(local, origin))
        return local

    def add_class(self, source: str, needs: set[str]) -> None:
        """Adds a class below what it `needs`, or else above the data, which may come to hold it."""
        code, needs = self.base.of_kind("class", "computed"), needs - self._removed
        if needed := [statement for statement in code if statement.name in needs]:
            self.add_after(needed[-1], source, 2)
        else:
            self._add_above(self.base.of_kind("data", "function", "entry"), source)

    def add_data(self, source: str, needs: set[str]) -> None:
        """Adds a name below the other data, and below the classes that it `needs`."""
        classes = [statement for statement in self.base.of_kind("class") if statement.name in needs]
        limit = min((entry.start for entry in self.base.of_kind("entry")), default=math.inf)
        data = [statement for statement in self.base.data.values() if statement.start < limit]
        data = [statement for statement in data if statement.name not in self._removed]
        if last := max(classes + data[-1:], key=lambda statement: statement.start, default=None):
            self.add_after(last, source, 2 if last.kind == "class" else 1)
        else:
            self._add_above(self.base.of_kind("function", "entry"), source)

    def add_function(self, source: str) -> None:
        """Adds a function above `main` and the entry."""
        main = [function for function in self.base.of_kind("function") if function.name == "main"]
        self._add_above(main + self.base.of_kind("entry"), source)

    def add_after(self, statement: Statement, source: str, blank_lines: int) -> None:
        """Adds source below a statement, and below any others that share its line."""
        on_line = (later for later in self.base.statements if later.start >= statement.start)
        end = statement.end
        for later in on_line:
            if later.start <= parsing.line_end(self.base.text, end):
                end = later.end
        self.replace((end, end), "\n" * (blank_lines + 1) + source)

    def _add_above(self, statements: list[Statement], source: str) -> None:
        """Adds source above the first of these statements, or at the end if there are none."""
        text = self.base.text
        at = min((statement.lead for statement in statements), default=len(text))
        at = parsing.line_start(text, at) if statements else at
        newlines = len(text[:at]) - len(text[:at].rstrip("\n"))
        crowded = at > 0 and not any(splice.start == at for splice in self._splices)
        before = "\n" * max(3 - newlines, 0) if crowded else ""
        if statements:
            self.replace((at, at), before + source + "\n\n\n")
        else:
            self.replace((at, at), (before if crowded or not at else "\n\n") + source + "\n")

    def _leading_imports(self) -> list[Statement]:
        return list(takewhile(lambda statement: statement.kind == "import", self.base.statements))

    def _import_splice(self) -> _Splice:
        lines = "\n".join(sorted(self._imports))
        text = self.base.text
        if leading := self._leading_imports():
            end = leading[-1].end
            shares_line = end != parsing.line_end(text, end)
            return _Splice(end, end, f"\n{lines}".replace("\n", "; " if shares_line else "\n"))
        at = self.base.header_end
        before = "\n" if at and text[at - 1] != "\n" else ""
        return _Splice(at, at, f"{before}{lines}\n\n")

    def outline(self) -> Outline:
        """The program with the changes made."""
        splices = ([self._import_splice()] if self._imports else []) + self._splices
        if not splices:
            return self.base
        splices.sort(key=lambda splice: (splice.start, splice.end))
        edits = ((splice.start, splice.end, splice.text) for splice in splices)
        return Outline(parsing.splice(self.base.text, edits), self.base.chunks)


def is_local_only(outline: Outline) -> bool:
    """Whether an instruction says `selfmod: local-only`."""
    return any(_LOCAL_ONLY.match(line) for line in instruction_lines(outline.header))


def with_instructions(
    outline: Outline, added: tuple[str, ...], dropped: tuple[str, ...]
) -> Outline:
    """The program with instructions added and dropped. Raises BadReply for an unclear drop."""
    header = outline.header
    for text in dropped:
        header = _without_instruction(header, text)
    for text in added:
        if one_line(text) not in instruction_lines(header):
            header = _with_instruction(header, text)
    layout = Layout(outline)
    if header != outline.header:
        layout.replace((0, outline.header_end), header)
    return layout.outline()


def _with_instruction(header: str, text: str) -> str:
    body = header.rstrip()
    spacing = header[len(body) :]
    if is_shebang_or_coding(f"# {text}") and "\n" not in body:
        body = f"{body or '#'}\n#"  # on the first two lines it would name the file's encoding
        spacing = spacing or "\n\n"
    if not body.rpartition("\n")[2].startswith("#") and spacing.count("\n") < 2:
        spacing = "\n\n"
    return f"{body}\n# {text}{spacing}" if body else f"# {text}{spacing}"


def _without_instruction(header: str, text: str) -> str:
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
