"""What changed in a program's code, instructions and comments.

`diff_code` and `diff_comments` take two outlines and give a `TextChange` for each definition,
import, instruction and comment that differs. A change of layout alone is no change.
"""

import ast
import copy
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from selfmod.source.known_names import IMPLICIT_IMPORTS
from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import ENTRY, Outline, Statement, import_line, instruction_lines
from selfmod.text import one_line

INSTRUCTIONS = "instructions"  # the name that the header goes by
_INERT_NAMES = frozenset({"auto", "property", "staticmethod", "classmethod"})
_ANCHOR = re.compile(rf"{parsing.STRING}|{parsing.COMMENT}|\b\d[\d.]*", re.DOTALL)
_Comments = Counter[tuple[str, str]]  # a comment's words, and the name that it belongs to


@dataclass(frozen=True)
class TextChange:
    """What happened to one piece of code, instruction or comment."""

    action: Literal["added", "removed", "replaced", "extended"]
    what: Literal["command", "class", "code", "import", "comment", "instruction", "data"]
    owner: str  # the name that CHANGES must give for a loss
    title: str  # what the summary calls it
    source: str = ""  # the new code, in full
    alters_behaviour: bool = False  # of the program as it was, and so needs approval

    @property
    def loses(self) -> bool:
        return self.action in ("removed", "replaced") and self.what != "import"

    @property
    def is_code(self) -> bool:
        return self.what not in ("comment", "instruction", "data")


def diff_code(old: Outline, new: Outline) -> list[TextChange]:
    """The changes to instructions, imports and code."""
    return [
        *_instructions(old, new),
        *_imports(old, new),
        *_named_code(old, new),
        *_unnamed_code(old, new),
    ]


def _instructions(old: Outline, new: Outline) -> Iterator[TextChange]:
    before, after = instruction_lines(old.header), instruction_lines(new.header)
    if " ".join(before) == " ".join(after):
        return
    gone, came = _difference(before, after)
    for line in gone:
        yield TextChange("removed", "instruction", INSTRUCTIONS, line)
    for line in came:
        yield TextChange("added", "instruction", INSTRUCTIONS, line)
    if not gone and not came:
        yield TextChange("replaced", "instruction", INSTRUCTIONS, "their order")


def _imports(old: Outline, new: Outline) -> Iterator[TextChange]:
    before, after = _imports_as_written(old), _imports_as_written(new)
    for line in before.keys() - after.keys():
        yield TextChange("removed", "import", before[line], line, alters_behaviour=True)
    for line in sorted(after.keys() - before.keys()):
        rebinds = after[line] in old.free_names or after[line] == "*"
        if line.startswith(f"import {after[line]}.") and after[line] in before.values():
            rebinds = False  # one more module of a package that it had
        yield TextChange("added", "import", after[line], line, line, rebinds)


def import_lines(outline: Outline) -> dict[str, str]:
    """A line for each import, with the name that it binds, but for those that a value may need.

    Stored digests are made from these lines, so their wording must not change.
    """
    return {
        import_line(name, origin): name
        for statement in outline.of_kind("import")
        for name, origin in parsing.imported(statement.node).items()
        if IMPLICIT_IMPORTS.get(name.lstrip("_")) != origin or name in outline.named
    }


def _imports_as_written(outline: Outline) -> dict[str, str]:
    """Like `import_lines`, but with each line as the file has it."""
    counted, lines = set(import_lines(outline).values()), dict[str, str]()
    for node in outline.nodes("import"):
        for alias in getattr(node, "names", ()):
            single = copy.copy(node)
            single.names = [alias]  # type: ignore[attr-defined]
            lines |= {
                ast.unparse(single): name for name in parsing.imported(single) if name in counted
            }
    return lines


def _named_code(old: Outline, new: Outline) -> Iterator[TextChange]:
    before = {statement.name: statement for statement in old.code() if statement.name}
    after = {statement.name: statement for statement in new.code() if statement.name}
    for name in [name for name in before if name not in after]:
        yield TextChange("removed", _what(before[name]), name, _title(before[name]), "", True)
    for name, statement in after.items():
        what, title, source = _what(statement), _title(statement), new.source(statement)
        if name not in before:
            yield TextChange("added", what, name, title, source, _acts_by_itself(statement, old))
        elif _is_altered(old, before[name], new, statement):
            grew = _only_gains(before[name].node, statement.node)
            yield TextChange("extended" if grew else "replaced", what, name, title, source, True)


def _unnamed_code(old: Outline, new: Outline) -> Iterator[TextChange]:
    """The changes to loose top-level statements, and to their order."""
    before, after = _top_level_code(old), _top_level_code(new)
    if list(map(old.source, before)) == list(map(new.source, after)):
        return
    first, second = (
        [fingerprint(statement.node) for statement in side] for side in (before, after)
    )
    gone, came = _difference(first, second)
    for statement, key in zip(before, first, strict=True):
        if key in gone and not statement.name:
            title = old.bare_source(statement).partition("\n")[0]
            yield TextChange("removed", "code", ENTRY, title, "", True)
    for statement, key in zip(after, second, strict=True):
        if key in came and not statement.name:
            title = new.bare_source(statement).partition("\n")[0]
            yield TextChange("added", "code", ENTRY, title, new.source(statement), True)
    if [key for key in first if key not in gone] != [key for key in second if key not in came]:
        yield TextChange("replaced", "code", ENTRY, "the order of top-level statements", "", True)


def _top_level_code(outline: Outline) -> list[Statement]:
    """The statements that run in order, but for the main guard."""
    statements = outline.of_kind("computed", "other", "entry")
    return [statement for statement in statements if statement.name != ENTRY]


def fingerprint(node: ast.AST) -> str:
    """A text that is equal for code that differs only in layout and comments."""
    node = copy.deepcopy(node)
    for part in ast.walk(node):
        match part:
            case ast.Expr(value=ast.Constant(value=str(text)) as docstring):
                docstring.value = one_line(text)
    return ast.dump(node)


def _difference(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """The lines that went, and those that came."""
    before, after = Counter(old), Counter(new)
    return list((before - after).elements()), list((after - before).elements())


def _what(statement: Statement) -> Literal["command", "class", "code"]:
    if statement.kind == "function" and not statement.name.startswith("_"):
        return "command"
    return "class" if statement.kind == "class" else "code"


def _title(statement: Statement) -> str:
    return 'if __name__ == "__main__"' if statement.name == ENTRY else statement.name


def _is_altered(old: Outline, before: Statement, new: Outline, after: Statement) -> bool:
    is_retyped = old.source(before) != new.source(after)
    return is_retyped and fingerprint(before.node) != fingerprint(after.node)


def _only_gains(old: ast.stmt, new: ast.stmt) -> bool:
    """Whether it is a class with more fields or methods, and nothing else altered."""
    if not (isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef)):
        return False
    before, after = (
        {fingerprint(part) for part in [*node.decorator_list, *node.bases, *node.body]}
        for node in (old, new)
    )
    return before <= after


def _acts_by_itself(statement: Statement, old: Outline) -> bool:
    """Whether new code runs, or changes what old code does, though nobody calls it as a command."""
    node = statement.node
    if not isinstance(node, parsing.Definition) or statement.name.startswith("__"):
        return True
    if statement.name in old.free_names:
        return True
    for part in ast.walk(node):
        if isinstance(part, parsing.Function) and part.name.startswith("__") and part is not node:
            return True
        if isinstance(part, parsing.Definition) and not all(map(_is_inert, part.decorator_list)):
            return True
    return any(map(_computes, parsing.walk(parsing.evaluated_parts(node))))


def _is_inert(node: ast.expr) -> bool:
    name = parsing.called_name(node) or parsing.last_name(node)
    return name in _INERT_NAMES or name in IMPLICIT_IMPORTS


def _computes(node: ast.AST) -> bool:
    """Whether evaluating this node could run the program's code or change something."""
    if isinstance(node, ast.Call):
        return not _is_inert(node)
    if isinstance(node, ast.keyword) and node.arg in ("default_factory", "metaclass"):
        return getattr(node.value, "id", None) not in ("list", "dict", "set", "tuple", "str")
    if isinstance(node, ast.Attribute | ast.Subscript):
        return not isinstance(node.ctx, ast.Load)
    plain = ast.Assign | ast.AnnAssign | ast.Expr | ast.Pass
    return isinstance(node, ast.NamedExpr | ast.stmt) and not isinstance(node, plain)


def diff_comments(old: Outline, new: Outline) -> list[TextChange]:
    """The comments below the header that were removed or added. One that moved is no change."""
    before, after = _comments_by_owner(old), _comments_by_owner(new)
    return [
        *(TextChange("removed", "comment", owner, text) for text, owner in _missing(before, after)),
        *(TextChange("added", "comment", owner, text) for text, owner in _missing(after, before)),
    ]


def _comments_by_owner(outline: Outline) -> _Comments:
    """The comments. Each belongs to the statement that it is in, or else to the next."""
    ends = [(statement.name or ENTRY, statement.end) for statement in outline.statements]
    found: _Comments = Counter()
    start = outline.header_end
    for owner, end in [*ends, (ENTRY, len(outline.text))]:
        comments = parsing.comments(outline.between(start, end, outline.blanks))
        found.update((_words(comment[0]), owner) for comment in comments)
        for (first, _), chunks in outline.literals.items():
            if start <= first < end:
                found.update((_words(text), owner) for chunk in chunks for text in chunk.comments)
        start = end
    return found


def _missing(mine: _Comments, theirs: _Comments) -> Iterator[tuple[str, str]]:
    """The comments that `mine` has, and `theirs` has under no name."""
    elsewhere = Counter(text for text, _ in (theirs - mine).elements())
    for text, owner in (mine - theirs).elements():
        if elsewhere[text] > 0:
            elsewhere[text] -= 1
        elif text:
            yield text, owner


def strayed_comments(old: Outline, new: Outline) -> Iterator[TextChange]:
    """The comments that a rewrite left beside something else, though what they described stays."""
    before, after = _anchored(old), _anchored(new)
    kept = {text for text, _, _ in after}
    for text, owner, anchor in before - after:
        statement = new.named.get(owner)
        if text in kept and statement and anchor in new.source(statement).replace("'", '"'):
            yield strayed_comment(owner, text)


def strayed_comment(owner: str, text: str) -> TextChange:
    """The change that reports one such comment."""
    return TextChange("replaced", "comment", owner, f"{text} (now beside something else)")


def _words(comment: str) -> str:
    return one_line(comment.lstrip("#"))


def _anchored(outline: Outline) -> set[tuple[str, str, str]]:
    """Each comment, with its statement's name and, inside data, the item that it describes."""
    found = set()
    for name, statement in outline.named.items():
        start, end = statement.value
        for comment in parsing.comments(outline.source(statement)):
            at = statement.lead + comment.start()
            inside = statement.kind == "data" and start < at < end
            found.add((_words(comment[0]), name, _anchor(outline.text, at, end) if inside else ""))
    return found


def _anchor(text: str, comment: int, end: int) -> str:
    """The first string or number on the comment's line, or after it if it stands alone."""
    line = text[parsing.line_start(text, comment) : comment]
    tokens = _ANCHOR.findall(line if line.strip() else text[comment : min(end, comment + 2_000)])
    return next((str(token).replace("'", '"') for token in tokens if token[0] != "#"), "")
