"""The rule `unreachable`: instructions that no route leads to."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from selfmod.check import boot_order
from selfmod.check.links.resolve import containing, readings, resolve, shortened
from selfmod.check.links.roles import ENTRY_NAMES, Role, is_sample, role_of, skill_of, tops
from selfmod.check.markdown.references import Reference
from selfmod.check.paths import folders_above, join
from selfmod.check.rules import cron
from selfmod.check.rules.scope import CheckScope, Violation
from selfmod.check.tree import MARKDOWN, Tree, is_checked, is_markdown

_VARIABLE = re.compile(r"\$?\{[^{}]*\}|<[^<>]*>|\[[^\[\]]*\]|\*+")
_MOST_VARIABLES = 3
_TOO_WIDE = "", "operations"  # `operations/**` describes the store, and routes to nothing
_SKILL_READING = re.compile(r"/?(?:references?|rules|workflows)/")
_SCRIPTS = ".py", ".sh", ".js", ".mjs", ".ts", ".json", ".yaml", ".yml", ".toml"


def without_route(scope: CheckScope) -> Iterator[Violation]:
    tree = scope.tree
    for path in unreachable(tree) if scope.touched is None else _cut_off(tree.unchanged, tree):
        skill = skill_of(tree, path)
        routers = (join(folder, "README.md") for folder in folders_above(path))
        router = next(
            (readme for readme in routers if readme != path and tree.exists(readme)),
            boot_order.LOADER,
        )
        router = router if skill is None else join(skill, "SKILL.md")
        cause = "No route leads to this file, so no agent will read it."
        cure = f"Point to it from `{router}`, or archive it with `selfmod folder prune`."
        yield Violation(path, 1, cause, cure)


def unreachable(tree: Tree) -> list[str]:
    """The instructions that no chain of references leads to from where an agent starts."""
    wanted = {path for path in tree.documents if _needs_route(tree, path)}
    waiting = [path for path in tree.documents if _is_start(tree, path)]
    seen = set(waiting)
    while waiting and wanted:
        fresh = _routes_of(tree, waiting.pop()) - seen
        seen |= fresh
        wanted -= fresh
        waiting += fresh
    return sorted(wanted)


def _cut_off(before: Tree, after: Tree) -> list[str]:
    """What a change leaves unreachable, found without reading the whole tree."""
    touched = after.overlay
    waiting = list(touched)
    for path in touched:
        waiting += _at_stake(before, _routes_of(before, path) - _routes_of(after, path))
    if any(not after.exists(p) or p == boot_order.LOADER or not is_markdown(p) for p in touched):
        waiting += before.derived(_starts) - after.derived(_starts)
    lost, seen = [], set()
    while waiting:
        path = waiting.pop()
        if path in seen or not is_checked(path) or not after.exists(path):
            continue
        seen.add(path)
        if not _matters(after, path) or _is_reached(after, path):
            continue
        if not before.exists(path) or _is_reached(before, path):
            lost.append(path)
            waiting += _at_stake(after, _routes_of(after, path))
    return [path for path in lost if _needs_route(after, path)]


def _at_stake(tree: Tree, steps: set[str]) -> set[str]:
    return steps | {path for path in _opened(tree, steps) if _needs_route(tree, path)}


def _matters(tree: Tree, path: str) -> bool:
    return _is_spec(tree, path) or any(_is_spec(tree, p) for p in _routes_of(tree, path))


def _is_reached(tree: Tree, path: str) -> bool:
    """Whether a route leads to it. Cron entries come last: finding them lists the whole tree."""
    return any(_leads_back(tree, path, tree.derived(starts)) for starts in (_loaded, _starts))


def _leads_back(tree: Tree, path: str, starts: set[str]) -> bool:
    """Searches backwards for a start, depth first, so the way up the READMEs is tried first."""
    seen, trail = {path}, [iter([path])]
    while trail:
        step = next(trail[-1], None)
        if step is None:
            trail.pop()
        elif os.path.basename(step) in ENTRY_NAMES or step in starts:
            return True
        else:
            seen.add(step)
            trail.append(_callers(tree, step, seen))
    return False


def _callers(tree: Tree, path: str, seen: set[str]) -> Iterator[str]:
    for source in _possible_callers(tree, path):
        if source not in seen and path in _opened(tree, _routes_of(tree, source)):
            yield source


def _possible_callers(tree: Tree, path: str) -> Iterator[str]:
    for folder in folders_above(path):
        yield from (join(folder, name) for name in ("SKILL.md", "README.md"))
    yield from tops(tree)
    folder, _, name = path.rpartition("/")
    parent = os.path.basename(folder)
    if (skill := skill_of(tree, path)) is not None:
        yield from tree.files_under(skill)
    if name == "README.md":
        yield from tree.files_under(folder)
    wide = [os.path.basename(above) for above in folders_above(path) if above not in _TOO_WIDE]
    names = [f"{above}/{sign}" for above in wide for sign in "*{<["]
    has_router = name != "README.md" and tree.exists(join(folder, "README.md"))
    names += [name] * (name != "README.md") + [parent] * (not has_router)
    yield from containing(tree, names)


def _needs_route(tree: Tree, path: str) -> bool:
    return _is_spec(tree, path) and not _is_start(tree, path)


def _is_spec(tree: Tree, path: str) -> bool:
    if not is_markdown(path) or not tree.exists(path):
        return False
    if tree.has_layout and path.startswith("operations/"):
        is_instruction = True
    elif (skill := skill_of(tree, path)) is not None:
        is_instruction = bool(_SKILL_READING.match(path, len(skill))) and not is_sample(path)
    else:
        return False
    return is_instruction and role_of(tree, path) is Role.INSTRUCTION


def _is_start(tree: Tree, path: str) -> bool:
    return os.path.basename(path) in ENTRY_NAMES or path in tree.derived(_starts)


def _loaded(tree: Tree) -> set[str]:
    if not tree.has_layout:
        return set(tops(tree))
    return {*tops(tree), "operations/README.md", "operations/MEMORY.md", *boot_order.declared(tree)}


def _starts(tree: Tree) -> set[str]:
    starts = _loaded(tree)
    if tree.has_layout:
        for entry in cron.entries(tree):
            starts |= {entry.path, entry.spec, join(entry.spec.rstrip("/"), "README.md")}
    return starts


def _routes_of(tree: Tree, step: str) -> set[str]:
    """The steps that follow a step. A folder or a pattern is one too, so it is expanded once."""
    return tree.derived(_routes, step)


def _routes(tree: Tree, step: str) -> set[str]:
    if "*" in step:
        folder = os.path.dirname(step.partition("*")[0])
        return {path for path in tree.files_under(folder) if fnmatchcase(path, step)}
    if tree.is_dir(step):
        names = ["README.md"] if "README.md" in tree.entries(step) else tree.entries(step)
        return {join(step, name) for name in names if is_markdown(name)}
    if (real := tree.disk.real(step)) not in (step, None):
        return {real or ""}
    if is_markdown(step):
        leads = is_checked(step) and role_of(tree, step) is not Role.JOURNAL
    else:
        leads = step.endswith(_SCRIPTS) and skill_of(tree, step) is not None
    document = tree.document(step) if leads else None
    every = [*document.references, *document.mentions] if document else []
    return {target for reference in every for target in _targets(tree, step, reference)}


def _opened(tree: Tree, steps: set[str]) -> set[str]:
    """The steps, with the files that their folders and patterns stand for."""
    groups = (step for step in steps if "*" in step or tree.is_dir(step))
    return steps.union(*(_routes_of(tree, group) for group in groups))


def _targets(tree: Tree, source: str, reference: Reference) -> list[str]:
    if found := resolve(tree, source, reference):
        return [found.path]
    if _VARIABLE.search(reference.path):
        return _patterns(tree, source, reference)
    if reference.path.startswith(("/", "~")):  # as on its author's machine
        parts = reference.path.split("/")
        tails = ("/".join(parts[start:]) for start in range(1, len(parts) - 1))
        return [tail for tail in tails if tail and tree.exists(tail)][:1]
    if not (reference.wiki or reference.path.endswith(("/", *MARKDOWN, *_SCRIPTS))):
        return []
    paths = shortened(tree, reference)
    home = skill_of(tree, source) or os.path.dirname(source)
    return paths if len(paths) == 1 else [path for path in paths if path.startswith(f"{home}/")]


def _patterns(tree: Tree, source: str, reference: Reference) -> list[str]:
    if _VARIABLE.match(reference.path) or len(_VARIABLE.findall(reference.path)) > _MOST_VARIABLES:
        return []
    for reading in readings(source, reference):
        pattern = _VARIABLE.sub("*", reading.path)
        folder = os.path.dirname(pattern.partition("*")[0])
        if folder not in _TOO_WIDE and tree.is_dir(folder):
            return [pattern]
    return []
