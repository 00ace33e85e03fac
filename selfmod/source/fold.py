"""Showing a large program to a model in little room. The file itself keeps everything.

`fold` takes a program and a budget of characters, and gives its text with the largest parts
replaced by comments:

    # FOLDED: runs is a list of 900 items, each a dict with km (int). The latest:
    #   runs[899] is {"km": 7}

Detail goes before names do: first the records, then the bodies of functions, then all but a line
for each name.
"""

import ast
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from selfmod.source.edit.layout import Layout
from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import ENTRY, Outline, Statement, import_line
from selfmod.source.values import MAPPINGS, NUMBERS, SEQUENCES, Data, Value, show
from selfmod.text import count, shorten

_LATEST = 3  # items shown of a folded collection
_SAMPLED = 50  # items looked at to describe one
_RECORD_CHARACTERS = 300
_FOLDED_DISPATCHER = "# FOLDED: the code that dispatches commands."


@dataclass(frozen=True)
class View:
    """A program as a model is shown it, and the names that are not shown whole."""

    text: str
    folded: frozenset[str] = frozenset()  # for lack of room


def fold(outline: Outline, data: Data, budget: int, longest_function: int | None = None) -> View:
    """The program in about `budget` characters. The instructions are always whole.

    The dispatcher is folded whatever the room, and so is a function past `longest_function`.
    """
    statements, dispatcher = outline.statements, _dispatcher_places(outline)
    long_functions = [
        at
        for at, statement in enumerate(statements if longest_function else ())
        if statement.kind == "function"
        and statement.end - statement.start > (longest_function or 0)
    ]
    if len(outline.text) <= budget and not (dispatcher or long_functions):
        return View(outline.text)
    ends = [outline.header_end, *(statement.end for statement in statements)]
    shown = [outline.text[start:end] for start, end in pairwise(ends)]
    for at in long_functions:
        shown[at] = "\n" + _signature(outline, statements[at], data)
    for at in dispatcher:
        shown[at] = f"\n\n{_FOLDED_DISPATCHER}" if at == dispatcher[-1] else ""
    sizes, places = list(map(len, shown)), range(len(statements))
    excess = sum(sizes) - max(budget - outline.header_end, budget // 2)

    # Prose is shortened last: code can query a table, and only a reader understands a note.
    is_prose = [
        statement.kind == "data" and _is_prose(data[statement.name]) for statement in statements
    ]
    in_order = sorted(places, key=lambda at: (sizes[at] <= budget, is_prose[at], -sizes[at]))
    folded: set[int] = set()
    for kinds, shrink in (
        (("data",), _sample),
        (("entry", "function"), _signature),
        (("data", "computed", "other", "class"), _brief),
    ):
        for at in in_order:
            if excess > 0 and statements[at].kind in kinds:
                short = "\n" + shrink(outline, statements[at], data)
                if len(short) < len(shown[at]) * 0.8:
                    excess -= len(shown[at]) - len(short)
                    shown[at] = short
                    folded.add(at)

    # Once anything is hidden, a fifth of the budget is freed for the list of its names.
    hidden: list[int] = []
    for at in sorted(places, key=lambda at: (sizes[at] > budget, -at)):
        if excess > -budget // 5 and (hidden or excess > 0) and statements[at].kind != "import":
            excess -= len(shown[at])
            shown[at] = ""
            hidden.append(at)
    text = outline.header + "".join(shown).lstrip("\n")
    text += _hidden_line(statements, hidden, budget // 5)
    return View(text + "\n", frozenset(statements[at].name for at in folded.union(hidden)))


def _is_prose(value: Value) -> bool:
    """Whether it is text, or records such as dated notes, that have a sentence and no number."""
    items = value.items[-_SAMPLED:] or (value,)
    if all(item.kind == "str" for item in items):
        return True
    fields = [field for item in items for field in item.items]
    sentences = [field for field in fields if field.kind == "str" and field.text.count(" ") > 2]
    return 2 * len(sentences) >= len(items) and not any(field.kind in NUMBERS for field in fields)


def _sample(outline: Outline, statement: Statement, data: Data) -> str:
    """Data, as its shape and its latest items."""
    name, value = statement.name, data[statement.name]
    lines = [f"{_comments(outline, statement)}# FOLDED: {name} is {_shape(value)}."]
    if value.items:
        lines[0] += " The latest:"
        latest = range(max(len(value.items) - _LATEST, 0), len(value.items))
        lines += [f"#   {_item_line(name, value, at)}" for at in latest]
    elif value.kind == "str":
        lines[0] += f" It starts {shorten(show(value._replace(text=value.text[:200])), 200)}"
    return "\n".join(lines)


def _signature(outline: Outline, statement: Statement, data: Data) -> str:
    """A function, as its signature and the first line of its docstring."""
    node = statement.node
    if not isinstance(node, parsing.Function):
        return _FOLDED_DISPATCHER
    purpose = shorten((ast.get_docstring(node) or "").partition("\n")[0], 100)
    return f"# FOLDED: def {node.name}({ast.unparse(node.args)}) {purpose}".rstrip()


def _brief(outline: Outline, statement: Statement, data: Data) -> str:
    """Any statement, as one line."""
    if statement.kind == "data":
        return f"# FOLDED: {statement.name} is {shorten(_shape(data[statement.name]), 160)}."
    if isinstance(statement.node, ast.ClassDef):
        fields = map(ast.unparse, parsing.fields(statement.node))
        return f"# FOLDED: class {statement.name}({', '.join(fields)})"
    first_line = outline.text[statement.start : statement.start + 80].partition("\n")[0]
    return f"# FOLDED: {first_line}"


def _hidden_line(statements: list[Statement], hidden: list[int], room: int) -> str:
    """The line that names the statements which are left out altogether."""
    if not hidden:
        return ""
    names = ", ".join(filter(None, (statements[at].name for at in sorted(hidden))))
    return f"\n# FOLDED: {count(len(hidden), 'more name')}: {shorten(names, room)}"


def _comments(outline: Outline, statement: Statement) -> str:
    """The comments above and beside a statement, shortened."""
    above = outline.comments_above(statement)
    beside = outline.after_literal(statement).strip() if statement.value[1] else ""
    return shorten(f"{above}{beside}".strip(), 400) + "\n" if above or beside else ""


def _item_line(name: str, holder: Value, at: int) -> str:
    """One item, with the expression that reaches it: `runs[3] is {"km": 7}`."""
    item = holder.items[at]
    if len(item.items) > _SAMPLED:
        written = f"{_shape(item)}, ending with {shorten(show(item.items[-1]), _RECORD_CHARACTERS)}"
    else:
        written = shorten(show(item), _RECORD_CHARACTERS)
    if holder.kind in SEQUENCES:
        return f"{name}[{at}] is {written}"
    if holder.kind == "record":
        return f"{name}.{holder.keys[at].text} is {written}"
    if holder.kind == "dict":
        return f"{name}[{shorten(show(holder.keys[at]), 100)}] is {written}"
    return f"{written} is in {name}"


def _shape(value: Value) -> str:
    """What a value is, in words: `a list of 900 items, each a dict with day (date), km (int)`."""
    if value.kind == "str":
        return f"a text of {count(len(value.text), 'character')}"
    if not value.is_collection:
        return shorten(show(value), 60)
    size = count(len(value.items), "entry" if value.kind in MAPPINGS else "item")
    words = f"a {value.type_name} of {size}"
    sample = value.items[:: max(len(value.items) // _SAMPLED, 1)]
    if kinds := Counter(item.text if item.kind == "record" else item.kind for item in sample):
        words += f", each a {' or '.join(kind for kind, _ in kinds.most_common(3))}"
    if fields := {
        key.text: field.kind
        for item in sample
        for key, field in zip(item.keys[:_SAMPLED], item.items, strict=False)
    }:
        words += " with " + shorten(", ".join(f"{key} ({fields[key]})" for key in fields), 300)
    return words


def with_dispatcher(rewrite: Outline, old: Outline, declared: Collection[str]) -> Outline:
    """The rewrite with the old dispatcher put back, if it has none: the model never saw that."""
    dispatcher = [old.statements[at] for at in _dispatcher_places(old)]
    if not dispatcher or ENTRY in rewrite.named or ENTRY in declared:
        return rewrite
    missing = [statement for statement in dispatcher if statement.name not in rewrite.named]
    kept = rewrite.text.replace(f"{_FOLDED_DISPATCHER}\n", "").rstrip()
    layout = Layout(Outline("\n\n\n".join([kept, *map(old.source, missing)]) + "\n", is_whole=True))
    needed = parsing.free_names(statement.node for statement in missing) - rewrite.vocabulary.bound
    for name in needed & old.vocabulary.imports.keys():
        layout.add_import(import_line(name, old.vocabulary.imports[name]))
    return layout.outline()


def _dispatcher_places(outline: Outline) -> list[int]:
    """The positions of the main guard and its private helpers, which a model need not see.

    There are none if the guard names data or commands, for then it says something of the program.
    """
    helpers = outline.reachable(parsing.mentioned(outline.nodes("entry")))
    found = [
        at
        for at, statement in enumerate(outline.statements)
        if statement.name == ENTRY
        or (statement.kind == "function" and statement.name[0] == "_" and statement.name in helpers)
    ]
    is_generic = all(name[0] == "_" for name in helpers & outline.named.keys())
    return found if ENTRY in outline.named and is_generic else []
