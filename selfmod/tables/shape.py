"""What belongs at one place in the data, going by its annotation and by what is there already."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import COLLECTIONS, Value
from selfmod.tables.dates import ISO_DATE

NUMBERS = frozenset({"int", "float", "Decimal"})
_KINDS = (COLLECTIONS - {"record"}) | NUMBERS
_KINDS |= {"str", "bool", "bytes", "complex", "date", "datetime", "time", "timedelta", "None"}
_SYNONYMS = {"List": "list", "Sequence": "list", "Tuple": "tuple", "Set": "set"}
_SYNONYMS |= {"FrozenSet": "frozenset", "Dict": "dict", "Mapping": "dict"}


class _Option(NamedTuple):
    """One side of a union."""

    kind: str
    class_name: str = ""
    arguments: Sequence[ast.expr] = ()


class _DeclaredField(NamedTuple):
    annotation: ast.expr
    has_default: bool
    is_derived: bool  # the constructor does not take it


class FieldShape(NamedTuple):
    """A field of a record or a dict. `is_derived` means that the constructor does not take it."""

    shape: "Shape"
    may_be_absent: bool
    is_derived: bool = False


class Shape:
    """The type of one place in the data, from its annotation and from the values there.

    `kinds` is empty if neither says anything. Its parts are worked out on demand, since a class may
    hold itself.
    """

    def __init__(
        self, outline: Outline, annotation: ast.expr | None = None, values: Sequence[Value] = ()
    ) -> None:
        self.outline, self._values = outline, values
        options = list(_options(outline, annotation))
        declared = {option.kind for option in options} - {"None"}
        found = {value.kind for value in values} - {"None"}
        if "" in declared or (found and not found & declared and not found | declared <= NUMBERS):
            options, declared = [], set()  # it says nothing, or the data does not keep to it
        self._options = options
        self.is_declared = bool(declared)
        self.kinds = frozenset(declared or found)
        self.takes_none = _Option("None") in options or any(
            value.kind == "None" for value in values
        )

    def holding(self, *kinds: str) -> "Shape":
        """A shape of just these kinds."""
        return Shape(self.outline, None, [Value(kind) for kind in kinds])

    @cached_property
    def class_name(self) -> str:
        found = (
            value.text.partition(".")[0]
            for value in self._values
            if value.kind in ("record", "member")
        )
        declared = (option.class_name for option in self._options if option.class_name)
        return next(declared, "") or next(found, "")

    @cached_property
    def holds_dates_as_text(self) -> bool:
        texts = [value.text for value in self._values if value.kind == "str" and value.text]
        return bool(texts) and all(map(ISO_DATE.fullmatch, texts))

    @cached_property
    def is_plain_text(self) -> bool:
        """Whether it takes only text, and takes it as it is."""
        return self.kinds == {"str"} and not self.holds_dates_as_text

    @cached_property
    def is_open(self) -> bool:
        """Whether nothing says what belongs here: no annotation, and no value but "" and None."""
        blanks = Value("str"), Value("None", "None")
        return not self.is_declared and all(value in blanks for value in self._values)

    @cached_property
    def members(self) -> dict[str, str]:
        return _enum_members(self.outline, self.class_name)

    @cached_property
    def has_post_init(self) -> bool:
        parts = (part for node in _lineage(self.outline, self.class_name) for part in node.body)
        return any(getattr(part, "name", "") == "__post_init__" for part in parts)

    @cached_property
    def _arguments(self) -> Sequence[ast.expr]:
        return next((option.arguments for option in self._options if option.arguments), ())

    @cached_property
    def key(self) -> "Shape":
        keys = [key for value in self._values for key in value.keys]
        return Shape(self.outline, next(iter(self._arguments), None), keys)

    @cached_property
    def item(self) -> "Shape":
        items = [item for value in self._values for item in value.items]
        return Shape(self.outline, self._item_annotation, items)

    @cached_property
    def new_field(self) -> "Shape":
        """What a dict takes under a key that none like it has yet."""
        return Shape(self.outline, self._item_annotation)

    @property
    def _item_annotation(self) -> ast.expr | None:
        at = int("dict" in self.kinds)
        return self._arguments[at] if at < len(self._arguments) else None

    @cached_property
    def positions(self) -> list["Shape"] | None:
        """The shape of each place, for sequences of one length whose places each mean something."""
        rows = [value.items for value in self._values if value.kind in ("tuple", "list")]
        annotations: Sequence[ast.expr | None] = self._arguments
        has_any_length = not annotations or getattr(annotations[-1], "value", None) is ...
        if has_any_length or "tuple" not in self.kinds:
            if annotations or len(lengths := set(map(len, rows))) != 1 or not rows[0]:
                return None
            annotations = [None] * lengths.pop()
        return [
            Shape(self.outline, annotation, [row[at] for row in rows if at < len(row)])
            for at, annotation in enumerate(annotations)
        ]

    @cached_property
    def fields(self) -> dict[str, FieldShape]:
        found = defaultdict(list)
        holders = [value for value in self._values if value.kind in ("dict", "record")]
        for holder in holders:
            for key, item in zip(holder.keys, holder.items, strict=True):
                if key.kind == "str":
                    found[key.text].append(item)
        if declared := _declared_fields(self.outline, self.class_name):
            return {
                name: FieldShape(
                    Shape(self.outline, annotation, found[name]), has_default, is_derived
                )
                for name, (annotation, has_default, is_derived) in declared.items()
            }
        return {
            name: FieldShape(
                Shape(self.outline, self._item_annotation, items), len(items) < len(holders)
            )
            for name, items in found.items()
        }


def _options(outline: Outline, node: ast.expr | None, depth: int = 0) -> Iterator[_Option]:
    """The sides of an annotation's union. The kind of one that is not understood is empty."""
    parts: Sequence[ast.expr] = ()
    match node:
        case None:
            return
        case ast.Constant(None):
            yield _Option("None")
            return
        case ast.Constant(str(text)):
            with suppress(SyntaxError):
                parts = [ast.parse(text, mode="eval").body]
        case ast.BinOp(left, ast.BitOr(), right):
            parts = left, right
        case ast.Subscript(head, inside):
            arguments = inside.elts if isinstance(inside, ast.Tuple) else [inside]
            match parsing.last_name(head):
                case "Optional":
                    parts = inside, ast.Constant(None)
                case "Union":
                    parts = arguments
                case "Annotated" | "Final" | "Required" | "NotRequired":
                    parts = arguments[:1]
                case "Literal":
                    constants = (item for item in arguments if isinstance(item, ast.Constant))
                    parts = [ast.Name(type(item.value).__name__) for item in constants]
                case _:
                    yield _named(outline, head)._replace(arguments=arguments)
                    return
        case ast.Name(name) if name in outline.named and outline.named[name].kind == "computed":
            parts = [parsing.assigned_value(outline.named[name].node)]
    if not parts or depth > 10:
        yield _named(outline, node)
        return
    for part in parts:
        yield from _options(outline, part, depth + 1)


def _named(outline: Outline, node: ast.expr) -> _Option:
    name = parsing.last_name(node)
    if kind := _kind_of_class(outline, name):
        return _Option(kind, name)
    name = outline.vocabulary.imports.get(name, name).rpartition(".")[2]
    name = _SYNONYMS.get(name, name)
    return _Option(name if name in _KINDS else "")


def _kind_of_class(outline: Outline, name: str) -> str | None:
    if name in outline.vocabulary.records:
        return "record"
    bases = " ".join(ast.unparse(base) for node in _lineage(outline, name) for base in node.bases)
    return "member" if "Enum" in bases else "dict" if "TypedDict" in bases else None


def _declared_fields(outline: Outline, name: str) -> dict[str, _DeclaredField]:
    fields = {}
    for node in _lineage(outline, name):
        is_partial = any(ast.unparse(part) == "total=False" for part in node.keywords)
        for part in node.body:
            if isinstance(part, ast.AnnAssign) and isinstance(part.target, ast.Name):
                written = ast.unparse(part.annotation)
                if "ClassVar" not in written and "KW_ONLY" not in written:
                    fields[part.target.id] = _declared(part, is_partial or "NotRequired" in written)
    return fields


def _declared(part: ast.AnnAssign, is_optional: bool) -> _DeclaredField:
    if not (isinstance(part.value, ast.Call) and parsing.called_name(part.value) == "field"):
        return _DeclaredField(part.annotation, is_optional or part.value is not None, False)
    options = {option.arg: ast.unparse(option.value) for option in part.value.keywords}
    is_derived = options.get("init") == "False"
    has_default = is_derived or "default" in options or "default_factory" in options
    return _DeclaredField(part.annotation, has_default, is_derived)


def _enum_members(outline: Outline, name: str) -> dict[str, str]:
    """An enum's members, by their names and by their values."""
    parts = [part for node in _lineage(outline, name) for part in node.body]
    members = {member: part for part in parts if (member := parsing.assigned_name(part))}
    values = {member: parsing.assigned_value(part) for member, part in members.items()}
    by_value = {
        str(value.value): member
        for member, value in values.items()
        if isinstance(value, ast.Constant)
    }
    return by_value | {member: member for member in members}


def _lineage(outline: Outline, name: str) -> list[ast.ClassDef]:
    """A class of the program's and those of its bases that are too, the bases first."""
    node = _definition(outline, name)
    if node is None:
        return []
    lineage = []
    for base in map(parsing.last_name, reversed(node.bases)):
        if (defined := _definition(outline, base)) and defined.lineno < node.lineno:
            lineage += _lineage(outline, base)
    return [*lineage, node]


def _definition(outline: Outline, name: str) -> ast.ClassDef | None:
    statement = outline.named.get(name)
    return statement.node if statement and isinstance(statement.node, ast.ClassDef) else None
