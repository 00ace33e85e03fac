"""Writing values from memory back into a program's source."""

from collections.abc import Sequence
from typing import NamedTuple

from selfmod.source.diff import renamed_names
from selfmod.source.layout import Layout
from selfmod.source.outline import Outline, Statement
from selfmod.source.patch import Patcher
from selfmod.source.render import Renderer
from selfmod.source.values import Data, Value


class Wording(NamedTuple):
    """For a new name: the comments around it, and its literal if that has comments inside."""

    lead: str = ""
    literal: str = ""
    beside: str = ""


Donor = tuple[str, Value]  # a literal and its value


def write_back(
    outline: Outline,
    old: Data,
    new: Data,
    wording: dict[str, Wording] | None = None,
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
    def __init__(self, outline: Outline, old: Data, new: Data, wording: dict[str, Wording]) -> None:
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
            lead, literal, beside = self._wording.get(name, Wording())
            source = f"{lead}{name} = {literal or self.patcher.fresh(self._new[name])}{beside}"
            self._layout.add_data(source, self._classes_used())
        return self._layout

    def _literal(self, statement: Statement) -> str:
        return self._outline.text[slice(*statement.value)]

    def _classes_used(self) -> set[str]:
        return {name.partition(".")[0] for name in self._renderer.names}

    def _update(self, statement: Statement, name: str) -> None:
        self._renderer.names = set()
        text = self._outline.text
        literal = self.patcher.patch(
            self._literal(statement), self._old[statement.name], self._new[name]
        )
        name_span = statement.start, statement.start + len(statement.name)
        below = [each for each in self._outline.of_kind("class") if each.start > statement.start]
        if needed := [each for each in below if each.name in self._classes_used()]:
            before = text[statement.lead : statement.start] + name
            between = text[name_span[1] : statement.value[0]]
            after = text[statement.value[1] : statement.end]
            self._layout.remove(statement)
            self._layout.add_after(needed[-1], before + between + literal + after, 2)
            return
        if name != statement.name:
            self._layout.replace(name_span, name)
        was_large = statement.value in self._outline.literals and len(literal) > 2_000
        self._layout.replace(statement.value, literal, self._renderer.names if was_large else None)
