"""From values in memory to a version that is proven to hold them."""

from collections.abc import Callable

from selfmod.errors import BadReply
from selfmod.program.runner import Route, Run
from selfmod.program.version import LoadedVersion
from selfmod.source.diff import Change, Place, diff_values
from selfmod.source.lint import structure_faults
from selfmod.source.outline import Outline
from selfmod.source.values import MAPPINGS, Data, Value
from selfmod.source.writeback import Decoration, write_back
from selfmod.text import shorten


def changed_names(before: Data, after: Data) -> set[str]:
    names = before.keys() | after.keys()
    return {name for name in names if not _is_same(before.get(name), after.get(name))}


def _is_same(old: Value | None, new: Value | None) -> bool:
    return old is new or old == new


def written_back(
    load: Callable[[bytes, Outline, Run], LoadedVersion],
    base: LoadedVersion,
    run: Run,
    outline: Outline | None = None,
    wording: dict[str, Decoration] | None = None,
) -> LoadedVersion:
    """`outline` is the base with any new code in it."""
    outline = outline or base.outline
    computed = {name: run.wires[name] for name in run.wires.keys() & base.computed.keys()}
    data = {name: value for name, value in run.data.items() if name not in computed}
    changed = changed_names(base.data, data)
    _require_writable(base, outline, changed | (run.wires.keys() & base.altered))
    try:
        written = write_back(outline, base.data, data, wording) if changed else outline
    except (ValueError, SyntaxError) as error:
        raise BadReply(f"`{'`, `'.join(sorted(changed))}` cannot be written: {error}.") from error
    version = base
    if written is not base.outline:
        sent = {name: run.data[name] for name in run.wires}
        known = Run(data=base.data | sent, wires=base.wires | run.wires)
        for name in sorted((base.data.keys() - data.keys()) & written.free_names):
            raise BadReply(
                f"The program's code uses `{name}`. Empty it instead, or mend that code."
            )
        if outline is not base.outline or not data.keys() <= base.data.keys() <= data.keys():
            require_no_new_faults(base.outline, written)
        version = load(base.form.encode(written.text), written, known)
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


def require_no_new_faults(old: Outline, new: Outline) -> None:
    """A fault that the file already had is no failure."""
    if faults := structure_faults(new):
        require_none(faults, structure_faults(old))


def require_none(faults: list[str], excused: list[str]) -> None:
    if new := [fault for fault in faults if fault not in excused]:
        raise BadReply(" ".join(shorten(fault, 300) for fault in new[:5]))


def losses_at(routes: list[Route], before: Data, after: Data) -> list[Change]:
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
