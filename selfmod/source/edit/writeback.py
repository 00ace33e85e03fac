"""Writing values from memory back into a program's source, with annotations that fit them.

`write_back` takes a program, its data, and the data after some code has run. It gives the program
whose literals hold the new data: `patch` changes each literal that differs, and `layout` adds and
removes names and imports.

An annotation follows a change of type, as from `rent: int` to `rent: int | None`. `type_faults`
finds the changes of type that are slips, such as a text where a `date` belongs, and `reshaped`
those that may break the program's commands.
"""

import ast
import builtins
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from selfmod.source.diff.facts import Change, renamed_names
from selfmod.source.edit.layout import Layout
from selfmod.source.edit.patch import Patcher, shared_entries
from selfmod.source.known_names import VALUE_CLASSES
from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import Outline, Statement
from selfmod.source.values import COLLECTIONS, NUMBERS, Data, Renderer, Value, Written, show
from selfmod.text import shorten

_SLIPS = {  # for an annotation: the kinds that are put there by mistake, and a right example
    "Decimal": (("float", "str"), 'Decimal("4.50")'),
    "date": (("str", "int", "datetime", "Decimal", "bool"), "date(2025, 1, 31)"),
    "datetime": (("str", "int", "date"), "datetime(2025, 1, 31, 9, 0)"),
    "int": (("str",), "3"),
    "float": (("str",), "4.5"),
}
_KINDS = {*COLLECTIONS, *NUMBERS, *VALUE_CLASSES, "str", "bytes", "bool"} - {"record"}
_ALSO_FITS = {"float": ("int",), "int": ("bool",), "Decimal": ("int",), "date": ("datetime",)}


class Decoration(NamedTuple):
    """How a reply wrote a name: the comments around it, and its literal if that has any inside.

    A new name is written so. `annotation` replaces that of an old name, if the new value does not
    fit that.
    """

    lead: str = ""
    literal: str = ""
    beside: str = ""
    annotation: str = ""


def write_back(
    outline: Outline,
    old: Data,
    new: Data,
    decorations: dict[str, Decoration] | None = None,
    donors: Sequence[Written] = (),
) -> Outline:
    """The program `outline`, which holds `old`, changed to hold `new`.

    `donors` are other literals, whose comments go with their items if those arrive here.
    """
    writer = _Writer(outline, old, new, decorations or {})
    layout = writer.write()
    for literal, value in donors:
        if "#" in literal:
            writer.patcher.patch(literal, value, value.emptied())
    if writer.patcher.removed:
        # A second pass: only the first could tell which comments are looking for their item.
        removed = writer.patcher.removed
        writer = _Writer(outline, old, new, decorations or {})
        writer.patcher.carried = dict(removed)
        layout = writer.write()
    return layout.outline()


class _Writer:
    """One pass over the names, which collects the changes in a layout."""

    def __init__(
        self, outline: Outline, old: Data, new: Data, decorations: dict[str, Decoration]
    ) -> None:
        self._outline, self._old, self._new, self._decorations = outline, old, new, decorations
        self._layout = Layout(outline)
        self._renderer = Renderer(self._layout.spell, outline.indent)
        self.patcher = Patcher(self._renderer)

    def write(self) -> Layout:
        renames = renamed_names(self._old, self._new)
        for name, value in self._old.items():
            statement = self._outline.data.get(name)
            target = renames.get(name, name)
            if statement and target not in self._new:
                # Emptying it first lets the patcher remember its items' comments.
                self.patcher.patch(self._outline.literal(statement), value, value.emptied())
                self._layout.remove(statement)
            elif statement and (target != name or self._new[name] != value):
                self._update(statement, target)
        placed = {renames.get(name, name) for name in self._old if name in self._outline.data}
        for name in [name for name in self._new if name not in placed]:
            self._renderer.names = set()
            lead, literal, beside, _ = self._decorations.get(name, Decoration())
            literal = literal or self.patcher.fresh(self._new[name])
            source = f"{lead}{name}{self._item_class(name)} = {literal}{beside}"
            self._layout.add_data(source, self._classes_used())
        return self._layout

    def _item_class(self, name: str) -> str:
        """The annotation of a new, empty list of records, since nothing else tells their class."""
        given = self._decorations.get(name, Decoration()).annotation
        record = given.removeprefix("list[").removesuffix("]")
        is_known = record != given and record in self._outline.vocabulary.records
        if not (is_known and self._new[name] == Value("list")):
            return ""
        self._renderer.names.add(record)
        return f": {given}"

    def _classes_used(self) -> set[str]:
        return {name.partition(".")[0] for name in self._renderer.names}

    def _declaration(self, statement: Statement, name: str) -> str:
        """What stands between a name and its value. An annotation follows a change of type."""
        written = self._outline.text[statement.start + len(statement.name) : statement.value[0]]
        if not isinstance(statement.node, ast.AnnAssign):
            return written
        old, new, declared = self._old[statement.name], self._new[name], statement.node.annotation
        classes = sorted(self._outline.vocabulary.records)
        if fits(declared, new_part(old, new), classes) or not fits(declared, old, classes):
            return written
        given = self._decorations.get(name, Decoration()).annotation
        has_plain_items = any(item.kind in ("str", "dict") for item in new.items)
        if has_plain_items and fits(declared, new, ()) and not given:
            return written  # they stand where records belong, which `type_faults` refuses
        annotation = annotation_for([new], self._layout.spell)
        if new.kind == "None":
            is_quoted = isinstance(declared, ast.Constant)
            annotation = f"{ast.unparse(declared)} | None"
            annotation = f'"{ast.literal_eval(declared)} | None"' if is_quoted else annotation
        elif given:
            node = ast.parse(given, mode="eval").body
            known = {*dir(builtins), *self._outline.vocabulary.bound}
            is_usable = parsing.mentioned([node]) <= known and fits(node, new, classes)
            annotation = given if is_usable else annotation
        return f": {annotation} {written[written.rindex('=') :]}"

    def _update(self, statement: Statement, name: str) -> None:
        """Patches a name's literal, and moves it below any class that it has come to use."""
        self._renderer.names = set()
        text = self._outline.text
        literal = self.patcher.patch(
            self._outline.literal(statement),
            self._old[statement.name],
            self._new[name],
            chunks=self._outline.literals.get(statement.value, ()),
        )
        between = self._declaration(statement, name)
        below = [other for other in self._outline.of_kind("class") if other.start > statement.start]
        if needed := [other for other in below if other.name in self._classes_used()]:
            before = self._outline.comments_above(statement) + name
            after = self._outline.after_literal(statement)
            self._layout.remove(statement)
            self._layout.add_after(needed[-1], before + between + literal + after, 2)
            return
        if name + between != text[statement.start : statement.value[0]]:
            self._layout.replace((statement.start, statement.value[0]), name + between)
        self._layout.replace(statement.value, literal)


def new_part(old: Value, new: Value) -> Value:
    """The new list or dict, less items that are plainly the old one's."""
    if not old.kind == new.kind in ("list", "dict"):
        return new
    ends = shared_entries(old, new)
    old, new = old.without_ends(*ends), new.without_ends(*ends)
    if new.keys:
        return new
    known = set(map(id, old.items))
    return Value.list_of(item for item in new.items if id(item) not in known) if new.items else new


def fits(annotation: ast.expr, value: Value, classes: Sequence[str]) -> bool:
    """Whether the annotation allows the value. `classes` are the program's records.

    It is true also where that is unknown, or where `type_faults` refuses the value as a slip.
    """
    match annotation:
        case ast.Constant(None):
            return value.kind == "None"
        case ast.Constant(str(quoted)):
            with suppress(SyntaxError):
                return fits(ast.parse(quoted, mode="eval").body, value, classes)
        case ast.Subscript(outer, inner) if _kind(outer) == "Optional":
            return value.kind == "None" or fits(inner, value, classes)
        case ast.Subscript(outer, ast.Tuple(options)) if _kind(outer) == "Union":
            return any(fits(option, value, classes) for option in options)
        case ast.BinOp(left, ast.BitOr(), right):
            return fits(left, value, classes) or fits(right, value, classes)
        case ast.Subscript(outer, inner) if _kind(outer) in COLLECTIONS:
            if value.kind != _kind(outer) or value.kind == "tuple":
                return value.kind == _kind(outer)
            types = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            sides = zip(reversed(types), (value.items, value.keys), strict=False)
            return all(fits(wanted, part, classes) for wanted, parts in sides for part in parts)
    name = _kind(annotation)
    if name in classes:
        return value.kind == "record" and value.text == name
    is_slip = name in _SLIPS and value.kind in _SLIPS[name][0]
    return name not in _KINDS or is_slip or value.kind in (name, *_ALSO_FITS.get(name, ()))


def _kind(annotation: ast.expr) -> str:
    name = parsing.last_name(annotation)
    return name.lower() if name.lower() in COLLECTIONS else name


def annotation_for(values: Sequence[Value], spell: Callable[[str], str]) -> str:
    """The annotation for all of these values. `spell` gives the file's name for a class."""
    kinds: dict[str, list[Value]] = {}
    for value in values:
        own = value.text.partition(".")[0] if value.kind in ("record", "member") else value.kind
        kinds.setdefault(own, []).append(value)
    types = []
    for kind, alike in sorted(kinds.items(), key=lambda entry: entry[0] == "None"):
        keys = [key for value in alike for key in value.keys]
        items = [item for value in alike for item in value.items]
        if kind in ("list", "set", "frozenset", "dict") and items:
            inner = [annotation_for(parts, spell) for parts in (keys, items) if parts]
            types.append(f"{kind}[{', '.join(inner)}]")
        else:
            types.append(spell(kind) if kind in VALUE_CLASSES else kind)
    return " | ".join(types)


def type_faults(outline: Outline, before: Data, after: Data) -> list[str]:
    """A fault for each kind of new value that is not what its annotation says.

    A kind that the name's other items already have is the file's own habit, and no fault.
    """
    fields = {
        statement.name: {
            ast.unparse(field.target): field.annotation for field in parsing.fields(statement.node)
        }
        for statement in outline.of_kind("class")
        if _is_record_class(statement.node)
    }
    faults: dict[str, str] = {}
    for name, value in after.items():
        old, annotation = before.get(name), getattr(outline.data[name].node, "annotation", None)
        if not (fields or annotation) or value is old or value == old:
            continue
        fresh = new_part(old, value) if old else value
        found = dict(_misfits_in(fields, name, annotation, fresh))
        habits = dict(_misfits_in(fields, name, annotation, old)) if old and found else {}
        faults |= {kind: fault for kind, fault in found.items() if kind not in habits}
    return list(faults.values())


def _misfits_in(
    fields: dict[str, dict[str, ast.expr]], where: str, annotation: ast.expr | None, value: Value
) -> Iterator[tuple[str, str]]:
    """Each kind of misfit within a value, with its fault. `fields` has each class's annotations."""
    annotation = _without_none(annotation)
    wanted = parsing.last_name(annotation) if annotation else ""
    if fields.get(wanted) and value.kind not in ("record", "None"):
        call, held = f"{wanted}({', '.join(fields[wanted])})", shorten(show(value), 60)
        advice = "Only if its type is to change, assign it with a new annotation."
        yield f"{where} {value.kind}", f"`{where}` takes {call}, not {held}. {advice}"
    elif annotation and _has_another_shape(annotation, value):
        declared_as, held = ast.unparse(annotation), shorten(show(value), 60)
        advice = "If its type is to change, write the class anew, and the commands that use it."
        yield f"{where} {value.kind}", f"`{where}` takes {declared_as}, not {held}. {advice}"
    elif value.kind == "record":
        for key, item in zip(value.keys, value.items, strict=True):
            declared = fields.get(value.text, {}).get(key.text)
            yield from _misfits_in(fields, f"{value.text}.{key.text}", declared, item)
    elif value.is_collection:
        inner = _item_annotation(annotation) if value.kind != "tuple" else None
        for item in value.items:
            yield from _misfits_in(fields, where, inner, item)
    elif wanted in _SLIPS:
        kinds, example = _SLIPS[wanted]
        if value.kind in kinds:
            fault = f"`{where}` takes {wanted}, as in {example}, not {shorten(show(value), 60)}."
            yield f"{where} {value.kind}", fault


def _is_record_class(node: ast.AST) -> bool:
    """Whether it is a dataclass or a named tuple. A TypedDict's values are plain dicts."""
    return isinstance(node, ast.ClassDef) and (
        bool(node.decorator_list) or "NamedTuple" in map(parsing.last_name, node.bases)
    )


def _without_none(annotation: ast.expr | None) -> ast.expr | None:
    """`date` for `date | None`."""
    match annotation:
        case ast.BinOp(left, ast.BitOr(), ast.Constant(None)):
            return left
    return annotation


def _has_another_shape(annotation: ast.expr, value: Value) -> bool:
    """Whether it is a collection where a single value belongs, or the reverse."""
    wanted = parsing.last_name(getattr(annotation, "value", annotation))
    if value.is_collection:
        return wanted in (*_SLIPS, "str", "bool")
    return wanted in ("list", "set", "dict", "tuple") and value.kind != "None"


def _item_annotation(annotation: ast.expr | None) -> ast.expr | None:
    match annotation:
        case ast.Subscript(slice=ast.Tuple([_, item]) | item):
            return item
    return None


def reshaped(old: Value, new: Value) -> tuple[str, str] | None:
    """Both shapes, if code that was written for the old value may not work on the new."""
    if _shape(old) != _shape(new) and "None" not in (old.kind, new.kind):
        return _shape(old), _shape(new)
    if old.items and new.items and _shape(old.items[0]) == _shape(new.items[0]):
        return None
    before, after = ({_shape(item) for item in value.items} for value in (old, new))
    are_known = before and after and "None" not in before | after
    if old.kind != "record" and are_known and before.isdisjoint(after):
        first, second = (f"{old.kind} of {' or '.join(sorted(items))}" for items in (before, after))
        return first, second
    return None


def reshaped_part(change: Change) -> tuple[str, str] | None:
    """Both shapes, where a single value within the data becomes a collection, or the reverse."""
    old, new = change.old, change.new
    if change.action != "changed" or not old or not new or "None" in (old.kind, new.kind):
        return None
    return (_shape(old), _shape(new)) if old.is_collection != new.is_collection else None


def _shape(value: Value) -> str:
    if value.kind in NUMBERS:
        return "number"
    return value.type_name if value.is_collection else value.kind
