"""Writing values from memory back into a program's source."""

import ast
import builtins
from collections.abc import Sequence
from typing import NamedTuple

from selfmod.source import syntax
from selfmod.source.annotation import annotation_for, fits
from selfmod.source.diff import renamed_names
from selfmod.source.layout import Layout
from selfmod.source.outline import Outline, Statement
from selfmod.source.patch import Patcher
from selfmod.source.render import Renderer
from selfmod.source.values import Data, Value


class Decoration(NamedTuple):
    """For a new name: the comments around it, and its literal if that has comments inside.

    `annotation` replaces that of an old name, if the new value no longer fits that.
    """

    lead: str = ""
    literal: str = ""
    beside: str = ""
    annotation: str = ""


Donor = tuple[str, Value]  # a literal and its value


def write_back(
    outline: Outline,
    old: Data,
    new: Data,
    wording: dict[str, Decoration] | None = None,
    donors: Sequence[Donor] = (),
) -> Outline:
    """`outline` holds `old`; the result holds `new`. `donors` lend items their comments."""
    writer = _Writer(outline, old, new, wording or {})
    layout = writer.write()
    for literal, value in donors:
        if "#" in literal:
            writer.patcher.patch(literal, value, value.emptied())
    if writer.patcher.departed:
        # Only now is it known which comments are looking for their item.
        departed = writer.patcher.departed
        writer = _Writer(outline, old, new, wording or {})
        writer.patcher.travelling = dict(departed)
        layout = writer.write()
    return layout.outline()


class _Writer:
    def __init__(
        self, outline: Outline, old: Data, new: Data, wording: dict[str, Decoration]
    ) -> None:
        self._outline, self._old, self._new, self._wording = outline, old, new, wording
        self._layout = Layout(outline)
        self._renderer = Renderer(self._layout.spell, outline.indent)
        self.patcher = Patcher(self._renderer)

    def write(self) -> Layout:
        renames = renamed_names(self._old, self._new)
        for name, value in self._old.items():
            statement = self._outline.data.get(name)
            target = renames.get(name, name)
            if statement and target not in self._new:
                self.patcher.patch(self._literal(statement), value, value.emptied())
                self._layout.remove(statement)
            elif statement and (target != name or self._new[name] != value):
                self._update(statement, target)
        placed = {renames.get(name, name) for name in self._old if name in self._outline.data}
        for name in [name for name in self._new if name not in placed]:
            self._renderer.names = set()
            lead, literal, beside, _ = self._wording.get(name, Decoration())
            source = f"{lead}{name} = {literal or self.patcher.fresh(self._new[name])}{beside}"
            self._layout.add_data(source, self._classes_used())
        return self._layout

    def _literal(self, statement: Statement) -> str:
        return self._outline.text[slice(*statement.value)]

    def _classes_used(self) -> set[str]:
        return {name.partition(".")[0] for name in self._renderer.names}

    def _declaration(self, statement: Statement, name: str) -> str:
        """What stands between a name and its value. An annotation follows a change of type."""
        written = self._outline.text[statement.start + len(statement.name) : statement.value[0]]
        if not isinstance(statement.node, ast.AnnAssign):
            return written
        old, new, declared = self._old[statement.name], self._new[name], statement.node.annotation
        classes = sorted(self._outline.vocabulary.records)
        if fits(declared, new, classes) or not fits(declared, old, classes):
            return written
        annotation = annotation_for([new], self._layout.spell)
        if new.kind == "None":
            is_quoted = isinstance(declared, ast.Constant)
            annotation = f"{ast.unparse(declared)} | None"
            annotation = f'"{ast.literal_eval(declared)} | None"' if is_quoted else annotation
        elif given := self._wording.get(name, Decoration()).annotation:
            node = ast.parse(given, mode="eval").body
            known = {*dir(builtins), *self._outline.vocabulary.bound}
            is_usable = syntax.mentioned([node]) <= known and fits(node, new, classes)
            annotation = given if is_usable else annotation
        return f": {annotation} {written[written.rindex('=') :]}"

    def _update(self, statement: Statement, name: str) -> None:
        self._renderer.names = set()
        text = self._outline.text
        literal = self.patcher.patch(
            self._literal(statement), self._old[statement.name], self._new[name]
        )
        between = self._declaration(statement, name)
        below = [each for each in self._outline.of_kind("class") if each.start > statement.start]
        if needed := [each for each in below if each.name in self._classes_used()]:
            before = text[statement.lead : statement.start] + name
            after = text[statement.value[1] : statement.end]
            self._layout.remove(statement)
            self._layout.add_after(needed[-1], before + between + literal + after, 2)
            return
        if name + between != text[statement.start : statement.value[0]]:
            self._layout.replace((statement.start, statement.value[0]), name + between)
        was_large = statement.value in self._outline.literals and len(literal) > 2_000
        self._layout.replace(statement.value, literal, self._renderer.names if was_large else None)
