"""Showing a large program to a model in little room. The file itself keeps everything.

`fold` takes a program and a budget of characters, and gives its text with the largest parts
replaced by comments:

    # FOLDED: runs is a list of 900 items, each a dict with km (int). The latest:
    #   runs[899] is {"km": 7}

Detail goes before names do: first the records, then the bodies of functions, then all but a line
for each name. `matching` then finds the folded facts that a request seems to be about.
"""

import ast
import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise

from selfmod.source.edit.layout import Layout
from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import ENTRY, Outline, Statement, import_line
from selfmod.source.values import MAPPINGS, SEQUENCES, SETS, Data, Value, show
from selfmod.text import count, shorten

_LATEST = 3  # items shown of a folded collection
_SAMPLED = 50  # items looked at to describe one
_RECORD_CHARACTERS = 300
_FOLDED_DISPATCHER = "# FOLDED: the code that dispatches commands."
_MOST_WORDS = 12
_MOST_RECORDS = 6
_OF_A_COMMON_WORD = 3  # where many match equally, the latest few show what they look like
_FILLER = frozenset(
    """add and are been but can change delete did does for from had has have how list many much not
    now off please remove should tell that the them then there they this was were what when where
    which who why will with you your""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class View:
    """A program as a model is shown it, and the names that are not shown whole."""

    text: str
    folded: frozenset[str] = frozenset()  # other than the dispatcher


def fold(outline: Outline, data: Data, budget: int) -> View:
    """The program in about `budget` characters. The instructions are always whole."""
    statements, dispatcher = outline.statements, _dispatcher_places(outline)
    if len(outline.text) <= budget and not dispatcher:
        return View(outline.text)
    ends = [outline.header_end, *(statement.end for statement in statements)]
    shown = [outline.text[start:end] for start, end in pairwise(ends)]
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
    return all(item.kind == "str" for item in value.items[:_SAMPLED] or [value])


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
    layout = Layout(Outline("\n\n\n".join([kept, *map(old.source, missing)]) + "\n", literals={}))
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


def matching(
    request: str,
    outline: Outline,
    data: Data,
    wires: Mapping[str, str],
    folded: Collection[str],
    room: int,
) -> list[str]:
    """Lines that show the `folded` names and items which a request seems to be about.

    They take at most `room` characters in all. `wires` has each name's data as the sandbox sent it.
    """
    words = keywords(request)[:_MOST_WORDS]
    named = [
        name
        for name in outline.named
        if name in folded and _is_named(name, words) and _is_small(outline, name)
    ]
    others = {name: data[name] for name in data if name in folded and name not in named}
    lines = [_named_line(outline, data, name) for name in named[:4]]
    lines += [_item_line(name, data[name], at) for name, at in best_items(words, others, wires)]
    kept = []
    for line in lines:
        room -= len(line)
        if room >= 0:
            kept.append(line)
    return kept


def keywords(text: str) -> list[str]:
    """The words worth searching for, in lower case. A short one must look like a code, as UK."""
    useful = [
        word.lower()
        for word in re.findall(r"\w[\w.@-]*\w|[^\W\x00-\x7f]", text)
        if len(word) > 2 or word.isupper() or not word.isalpha() or not word.isascii()
    ]
    return [word for word in dict.fromkeys(useful) if word not in _FILLER]


def best_items(words: list[str], data: Data, wires: Mapping[str, str]) -> list[tuple[str, int]]:
    """The name and position of the items that match best. Rare words count for more."""
    scored = [
        (score, at, name)
        for name in data
        for at, score in _scores(data[name], wires[name], words[:_MOST_WORDS]).items()
    ]
    best = heapq.nlargest(_MOST_RECORDS, scored)
    if len(best) == _MOST_RECORDS and best[_OF_A_COMMON_WORD][0] == best[-1][0]:
        best = best[:_OF_A_COMMON_WORD]
    return [(name, at) for score, at, name in best if score >= best[0][0] / 10]


def _scores(value: Value, wire: str, words: list[str]) -> dict[int, float]:
    """The score of each matching item, by position. A word that is in every item tells nothing.

    It searches the wire, which has each item's text ready.
    """
    lowered = wire.lower()
    present = [word for word in words if word.removesuffix("s") in lowered]
    if not present:
        return {}
    texts = (
        [show(item).lower() for item in value.items]
        if value.kind in SETS
        else lowered.split("\t")[1:]
    )
    if value.kind == "dict":
        pairs = zip(value.keys, texts, strict=True)
        texts = [f"{(key.text or show(key)).lower()} {text}" for key, text in pairs]
    scores: defaultdict[int, float] = defaultdict(float)
    for word in present:
        stem = word.removesuffix("s") if len(word) > 3 else word
        places = [at for at, text in enumerate(texts) if stem in text]
        if stem.isdigit():
            whole = re.compile(rf"(?<!\d){stem}(?!\d)")
            places = [at for at in places if whole.search(texts[at])]
        weight = 0.5 if stem.isdigit() else 1  # a number is as often the new value
        for at in places if len(places) < max(len(texts), 2) else ():
            scores[at] += weight / len(places)
    return scores


def _is_named(name: str, words: list[str]) -> bool:
    """Whether the words spell this name, plurals aside."""
    parts = name.lower().split("_")
    stems = {word.rstrip("s") for word in words}
    return name.lower() in words or all(part.rstrip("s") in stems for part in parts)


def _is_small(outline: Outline, name: str) -> bool:
    statement = outline.named[name]
    return statement.end - statement.lead <= 1_000


def _named_line(outline: Outline, data: Data, name: str) -> str:
    if name not in data:
        return outline.source(outline.named[name])
    return f"{name} is {shorten(show(data[name]), 1_000) or _shape(data[name])}"
