"""Making a new version from values or a merge, and proving that it loads and passes its tests."""

import ast
from collections.abc import Callable, Collection, Iterator

from selfmod.errors import BadReply
from selfmod.program.runner import Route, Run, Runner
from selfmod.program.version import LoadedVersion
from selfmod.source.diff.facts import Change, Place, diff_data, diff_values
from selfmod.source.edit.writeback import Decoration, write_back
from selfmod.source.merge.facts import MergeRules, Sides, merge_facts
from selfmod.source.merge.identity import Facts
from selfmod.source.merge.programs import TracedVersion, combine
from selfmod.source.syntax import parsing
from selfmod.source.syntax.lint import structure_faults
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import MAPPINGS, Data, Value
from selfmod.text import shorten


def written_back(
    load: Callable[[bytes, Outline], LoadedVersion],
    base: LoadedVersion,
    run: Run,
    outline: Outline | None = None,
    decorations: dict[str, Decoration] | None = None,
) -> LoadedVersion:
    """The version whose text holds the run's data, proven by loading it again.

    `outline` is the base with any new code in it, and `decorations` how a reply wrote its literals.
    """
    outline = outline or base.outline
    computed = {name: run.wires[name] for name in run.wires.keys() & base.computed.keys()}
    data = {name: value for name, value in run.data.items() if name not in computed}
    changed = changed_names(base.data, data)
    _require_writable(base, outline, changed | (run.wires.keys() & base.altered))
    try:
        written = write_back(outline, base.data, data, decorations) if changed else outline
    except (ValueError, SyntaxError) as error:
        raise BadReply(f"`{'`, `'.join(sorted(changed))}` cannot be written: {error}.") from error
    version = base
    if written is not base.outline:
        for name in sorted((base.data.keys() - data.keys()) & written.free_names):
            raise BadReply(
                f"The program's code uses `{name}`. Empty it instead, or mend that code."
            )
        if outline is not base.outline or data.keys() != base.data.keys():
            require_no_new_faults(base.outline, written)
        version = load(base.encode(written.text), written)
    for name in sorted(changed):
        if not _is_same(version.data.get(name), data.get(name)) or name in version.altered:
            raise BadReply(_does_not_reload(name, data.get(name), version.data.get(name)))
    for name, wire in computed.items():
        if version.computed.get(name) != wire:
            raise BadReply(
                f"The program computes `{name}`, so it is read-only. Only a name bound to a "
                "literal, on a line of its own at the top level, can be saved."
            )
    return version


def _require_writable(base: LoadedVersion, outline: Outline, names: set[str]) -> None:
    for name in sorted(names):
        if name in base.altered:
            raise BadReply(f"The program alters `{name}` while it loads, so it is read-only.")
        if name not in base.data and name in outline.vocabulary.bound:
            raise BadReply(f"`{name}` is already the name of code. Choose another name for data.")


def _does_not_reload(name: str, wanted: Value | None, got: Value | None) -> str:
    first = next(diff_values(Place.of(name), wanted, got), None) if wanted and got else None
    if first is None:
        return f"`{name}` would not come back from the file as it is now. Choose another name."
    hint = " A dataclass keeps only the fields that it declares." if first.key else ""
    path = shorten(first.place.path, 100)
    return f"`{name}` would not come back from the file as it is now: `{path}` differs.{hint}"


def merge(
    runner: Runner,
    base: LoadedVersion,
    mine: LoadedVersion,
    theirs: LoadedVersion,
    terms: MergeRules,
    traced: Sides | None = None,
) -> LoadedVersion:
    """The version with both sides' changes. Raises BadReply if they do not work together."""
    if not terms.correction:
        if mine.content == base.content and (not traced or traced[0].is_same(traced[1])):
            return theirs
        if theirs.content == base.content and (not traced or traced[0].is_same(traced[2])):
            return mine
    facts = sides_of(base, mine, theirs, traced)
    if theirs.language:
        from selfmod.program.languages.blocks import merged_text

        data = merge_facts(*facts, terms).data
        text = merged_text(theirs.language, base.blocks, mine.blocks, theirs.blocks, data, terms)
        return runner.load(theirs.encode(text))
    outlines = base.outline, mine.outline, theirs.outline
    old, my, their = (TracedVersion(*side) for side in zip(outlines, facts, strict=True))
    try:
        outline, data = combine(old, my, their, terms)
    except SyntaxError as error:
        raise BadReply(parsing.describe(error)) from error
    except ValueError as error:
        raise BadReply(f"The data cannot be written: {error}.") from error
    if faults := structure_faults(outline):
        require_no_faults(faults, structure_faults(mine.outline) + structure_faults(theirs.outline))
    version = runner.load(theirs.encode(outline.text), outline)
    loaded = {name: version.data[name] for name in data if name in version.data}
    for change in diff_data(data, loaded):
        if not (change.action == "added" and change.key):  # a field that one side gave a class
            raise BadReply(f"`{change.place.label}` would not come back from the merged file.")
    return version


def sides_of(
    base: LoadedVersion, mine: LoadedVersion, theirs: LoadedVersion, traced: Sides | None = None
) -> Sides:
    """The three versions' facts. Unless `traced` through the history, each side is one step."""
    start, my, their = traced or (Facts.of(mergeable(base)),) * 3
    start = start.then(mergeable(base), "base")
    return start, my.then(mergeable(mine), "mine"), their.then(mergeable(theirs), "theirs")


def mergeable(version: LoadedVersion) -> Data:
    """The version's data, in the pieces that a merge can take from either side."""
    if version.language is None:
        return version.data
    from selfmod.program.languages.blocks import data_of

    return data_of(version.blocks)


def newly_failing(runner: Runner, base: LoadedVersion, candidate: LoadedVersion) -> list[str]:
    """A sentence for each test that the candidate fails, unless it failed in the base too."""
    failing = {name: cause for name, cause in own_test_results(runner, candidate).items() if cause}
    before = own_test_results(runner, base, list(failing))
    return [f"{name} fails: {cause}" for name, cause in failing.items() if not before.get(name)]


def own_test_results(
    runner: Runner, version: LoadedVersion, names: list[str] | None = None
) -> dict[str, str]:
    """For each of the program's own tests, why it fails, or nothing if it passes."""
    waiting = {
        name: text
        for name, text in _tests_in(version.outline).items()
        if names is None or name in names
    }
    found: dict[str, str] = {}
    while waiting:
        finished, cause = runner.test(version, waiting)
        found |= finished or {next(iter(waiting)): cause}  # only a first test has had all the time
        waiting = {name: text for name, text in waiting.items() if name not in found}
    return found


def _tests_in(outline: Outline) -> dict[str, str]:
    """The program's doctests and `test_` functions by name, a doctest with its docstring."""
    found = dict(_doctests("the header", outline.tree))
    for statement in outline.of_kind("function", "class"):
        found |= dict(_doctests(statement.name, statement.node))
        if statement.name.startswith("test_") and _takes_nothing(statement.node):
            found[statement.name] = ""
    return found


def _doctests(name: str, node: ast.AST) -> Iterator[tuple[str, str]]:
    assert isinstance(node, ast.Module | parsing.Definition)
    if ">>> " in (text := ast.get_docstring(node) or ""):
        yield f"the doctest of {name}", text
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if isinstance(member, parsing.Definition):
            yield from _doctests(f"{name}.{member.name}", member)


def _takes_nothing(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef):
        return False
    taken = node.args
    return len(taken.posonlyargs + taken.args) == len(taken.defaults) and all(taken.kw_defaults)


def require_no_new_faults(old: Outline, new: Outline) -> None:
    """Raise BadReply for a fault in the new text's structure, unless the old one had it too."""
    if faults := structure_faults(new):
        require_no_faults(faults, structure_faults(old))


def require_no_faults(faults: list[str], excused: Collection[str] = ()) -> None:
    """Raise BadReply with the first few faults that are not excused."""
    if new := [fault for fault in faults if fault not in excused]:
        raise BadReply(" ".join(shorten(fault, 300) for fault in new[:5]))


def changed_names(before: Data, after: Data) -> set[str]:
    """The names whose values differ, or that only one side has."""
    names = before.keys() | after.keys()
    return {name for name in names if not _is_same(before.get(name), after.get(name))}


def _is_same(old: Value | None, new: Value | None) -> bool:
    return old is new or old == new


def losses_at(routes: list[Route], before: Data, after: Data) -> list[Change]:
    """What was lost at the places to which these routes lead."""
    losses = []
    for name, keys in routes:
        place, old, new = Place.of(name), before.get(name), after.get(name)
        for old_key, new_key in keys:
            at, now = _position(old, old_key), _position(new, new_key)
            if old is None or new is None or at is None or now is None:
                old = new = None
                break
            place, old, new = place.inside(old, at), old.items[at], new.items[now]
        if old and new:
            losses += [change for change in diff_values(place, old, new) if change.loses]
        if len(losses) > 1_000:
            break
    return losses


def _position(holder: Value | None, key: Value) -> int | None:
    if holder is None:
        return None
    if holder.kind in MAPPINGS and key in holder.keys:
        return holder.keys.index(key)
    return int(key.text) if key.kind == "int" and int(key.text) < len(holder.items) else None
