"""What belongs at one place in the data, going by its annotation and by what is there already."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from selfmod.source import syntax
from selfmod.source.outline import Outline
from selfmod.source.values import COLLECTIONS, Value
from selfmod.tables import classes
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


class Field(NamedTuple):
    shape: "Shape"
    may_be_absent: bool
    is_derived: bool = False


class Shape:
    """Its parts are worked out on demand, since a class may hold itself."""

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
        self.takes_none = _Option("None") in options or any(each.kind == "None" for each in values)

    def holding(self, *kinds: str) -> "Shape":
        return Shape(self.outline, None, [Value(kind) for kind in kinds])

    @cached_property
    def class_name(self) -> str:
        found = (
            each.text.partition(".")[0]
            for each in self._values
            if each.kind in ("record", "member")
        )
        declared = (option.class_name for option in self._options if option.class_name)
        return next(declared, "") or next(found, "")

    @cached_property
    def holds_dates_as_text(self) -> bool:
        texts = [each.text for each in self._values if each.kind == "str" and each.text]
        return bool(texts) and all(map(ISO_DATE.fullmatch, texts))

    @cached_property
    def members(self) -> dict[str, str]:
        return classes.members_of(self.outline, self.class_name)

    @cached_property
    def has_post_init(self) -> bool:
        return classes.has_post_init(self.outline, self.class_name)

    @cached_property
    def _arguments(self) -> Sequence[ast.expr]:
        return next((option.arguments for option in self._options if option.arguments), ())

    @cached_property
    def key(self) -> "Shape":
        keys = [key for each in self._values for key in each.keys]
        return Shape(self.outline, next(iter(self._arguments), None), keys)

    @cached_property
    def item(self) -> "Shape":
        items = [item for each in self._values for item in each.items]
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
        """For sequences of one length, whose places each mean something."""
        rows = [each.items for each in self._values if each.kind in ("tuple", "list")]
        annotations: Sequence[ast.expr | None] = self._arguments
        is_open = not annotations or getattr(annotations[-1], "value", None) is ...
        if is_open or "tuple" not in self.kinds:
            if annotations or len(lengths := set(map(len, rows))) != 1 or not rows[0]:
                return None
            annotations = [None] * lengths.pop()
        return [
            Shape(self.outline, annotation, [row[at] for row in rows if at < len(row)])
            for at, annotation in enumerate(annotations)
        ]

    @cached_property
    def fields(self) -> dict[str, Field]:
        found = defaultdict(list)
        holders = [each for each in self._values if each.kind in ("dict", "record")]
        for holder in holders:
            for key, item in zip(holder.keys, holder.items, strict=True):
                if key.kind == "str":
                    found[key.text].append(item)
        if declared := classes.fields_of(self.outline, self.class_name):
            return {
                name: Field(Shape(self.outline, annotation, found[name]), has_default, is_derived)
                for name, (annotation, has_default, is_derived) in declared.items()
            }
        return {
            name: Field(
                Shape(self.outline, self._item_annotation, items), len(items) < len(holders)
            )
            for name, items in found.items()
        }


def _options(outline: Outline, node: ast.expr | None, depth: int = 0) -> Iterator[_Option]:
    """A kind that is not known is empty."""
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
            match syntax.last_name(head):
                case "Optional":
                    parts = inside, ast.Constant(None)
                case "Union":
                    parts = arguments
                case "Annotated" | "Final" | "Required" | "NotRequired":
                    parts = arguments[:1]
                case "Literal":
                    constants = (each for each in arguments if isinstance(each, ast.Constant))
                    parts = [ast.Name(type(each.value).__name__) for each in constants]
                case _:
                    yield _named(outline, head)._replace(arguments=arguments)
                    return
        case ast.Name(name) if name in outline.named and outline.named[name].kind == "computed":
            parts = [syntax.assigned_value(outline.named[name].node)]
    if not parts or depth > 10:
        yield _named(outline, node)
        return
    for part in parts:
        yield from _options(outline, part, depth + 1)


def _named(outline: Outline, node: ast.expr) -> _Option:
    name = syntax.last_name(node)
    if kind := classes.kind_of_class(outline, name):
        return _Option(kind, name)
    name = outline.vocabulary.imports.get(name, name).rpartition(".")[2]
    name = _SYNONYMS.get(name, name)
    return _Option(name if name in _KINDS else "")
