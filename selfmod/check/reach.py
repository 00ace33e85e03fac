"""The rule `unreachable`: instructions that no route leads to."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from selfmod.check import boot, cron, mentions
from selfmod.check.finding import Finding
from selfmod.check.references import Reference
from selfmod.check.resolve import readings, resolve, shortened
from selfmod.check.roles import ENTRY_NAMES, Role, is_sample, role_of, skill_of, tops
from selfmod.check.tree import Tree, folders_above, is_checked, is_markdown, join

_VARIABLE = re.compile(r"\$?\{[^{}]*\}|<[^<>]*>|\[[^\[\]]*\]|\*+")
_MOST_VARIABLES = 3
_SKILL_READING = re.compile(r"/?(?:references?|rules|workflows)/")
_SCRIPTS = ".py", ".sh", ".js", ".mjs", ".ts", ".json", ".yaml", ".yml", ".toml"


def findings(tree: Tree, paths: Iterable[str]) -> Iterator[Finding]:
    for path in paths:
        skill = skill_of(tree, path)
        routers = (join(folder, "README.md") for folder in folders_above(path))
        router = next((each for each in routers if each != path and tree.exists(each)), boot.LOADER)
        router = router if skill is None else join(skill, "SKILL.md")
        cause = "No route leads to this file, so no agent will read it."
        cure = f"Point to it from `{router}`, or archive it with `selfmod folder prune`."
        yield Finding(path, 1, "unreachable", "warning", cause, cure)


def unreachable(tree: Tree) -> list[str]:
    wanted = {path for path in tree.documents if _needs_route(tree, path)}
    waiting = [path for path in tree.documents if _is_start(tree, path)]
    seen = set(waiting)
    while waiting and wanted:
        fresh = routes(tree, waiting.pop()) - seen
        seen |= fresh
        wanted -= fresh
        waiting += fresh
    return sorted(wanted)


def cut_off(before: Tree, after: Tree, touched: Iterable[str]) -> list[str]:
    """What a change leaves unreachable, found without reading the whole tree."""
    waiting = list(touched)
    for path in list(waiting):
        waiting += routes(before, path) - routes(after, path)
        if not after.exists(path) or path == boot.LOADER or not is_markdown(path):
            waiting += before.derived(_starts) - after.derived(_starts)
    lost, seen = [], set()
    while waiting:
        path = waiting.pop()
        if path not in seen and is_checked(path) and after.exists(path):
            seen.add(path)
            matters = _needs_route(after, path) or (before.exists(path) and path not in touched)
            if matters and not _is_reached(after, path):
                lost.append(path)
                waiting += routes(after, path)
    return [
        path
        for path in lost
        if _needs_route(after, path) and (not before.exists(path) or _is_reached(before, path))
    ]


def _is_reached(tree: Tree, path: str) -> bool:
    """Backwards, and depth first, so that the usual way up the READMEs is tried first."""
    seen, trail = {path}, [iter([path])]
    while trail:
        step = next(trail[-1], None)
        if step is None:
            trail.pop()
        elif _is_start(tree, step):
            return True
        else:
            seen.add(step)
            trail.append(_callers(tree, step, seen))
    return False


def _callers(tree: Tree, path: str, seen: set[str]) -> Iterator[str]:
    for source in _possible_callers(tree, path):
        if source not in seen and path in routes(tree, source):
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
    names = [f"{os.path.basename(each)}/{sign}" for each in folders_above(path) for sign in "*{<"]
    has_router = name != "README.md" and tree.exists(join(folder, "README.md"))
    names += [name.removesuffix(".md")] * (name != "README.md") + [parent] * (not has_router)
    yield from mentions.containing(tree, names)


def _needs_route(tree: Tree, path: str) -> bool:
    if tree.has_layout and path.startswith("operations/"):
        is_instruction = True
    elif (skill := skill_of(tree, path)) is not None:
        is_instruction = bool(_SKILL_READING.match(path, len(skill))) and not is_sample(path)
    else:
        return False
    return is_instruction and not _is_start(tree, path) and role_of(tree, path) is Role.INSTRUCTION


def _is_start(tree: Tree, path: str) -> bool:
    return os.path.basename(path) in ENTRY_NAMES or path in tree.derived(_starts)


def _starts(tree: Tree) -> set[str]:
    starts = set(tops(tree))
    if tree.has_layout:
        starts |= {"operations/README.md", "operations/MEMORY.md", *boot.declared(tree)}
        for entry in cron.entries(tree):
            starts |= {entry.path, entry.spec, join(entry.spec.rstrip("/"), "README.md")}
    return starts


def routes(tree: Tree, path: str) -> set[str]:
    return tree.derived(_routes, path)


def _routes(tree: Tree, path: str) -> set[str]:
    if is_markdown(path):
        leads = is_checked(path) and role_of(tree, path) is not Role.JOURNAL
    else:
        leads = path.endswith(_SCRIPTS) and skill_of(tree, path) is not None
    document = tree.document(path) if leads else None
    every = [*document.references, *document.mentions] if document else []
    targets = {target for each in every for target in _targets(tree, path, each)}
    return {tree.disk.real(each) or each for target in targets for each in _opened(tree, target)}


def _targets(tree: Tree, source: str, reference: Reference) -> list[str]:
    if found := resolve(tree, source, reference):
        return [found.path]
    if _VARIABLE.search(reference.path):
        return _matching(tree, source, reference)
    if reference.path.startswith(("/", "~")):  # as on its author's machine
        parts = reference.path.split("/")
        tails = ("/".join(parts[start:]) for start in range(1, len(parts) - 1))
        return [tail for tail in tails if tail and tree.exists(tail)][:1]
    paths = shortened(tree, reference)
    home = skill_of(tree, source) or os.path.dirname(source)
    return paths if len(paths) == 1 else [path for path in paths if path.startswith(f"{home}/")]


def _matching(tree: Tree, source: str, reference: Reference) -> list[str]:
    """A pattern as wide as `operations/**` describes the store, and routes to nothing."""
    if _VARIABLE.match(reference.path) or len(_VARIABLE.findall(reference.path)) > _MOST_VARIABLES:
        return []
    for reading in readings(source, reference):
        pattern = _VARIABLE.sub("*", reading.path)
        folder = os.path.dirname(pattern.partition("*")[0])
        if folder not in ("", "operations") and tree.is_dir(folder):
            paths = tree.derived(_markdown_under, folder)
            return [path for path in paths if fnmatchcase(path, pattern)]
    return []


def _markdown_under(tree: Tree, folder: str) -> list[str]:
    return [path for path in tree.files_under(folder) if is_markdown(path)]


def _opened(tree: Tree, path: str) -> list[str]:
    """A folder leads to its README, or without one to the files in it."""
    if not tree.is_dir(path):
        return [path]
    if tree.exists(readme := join(path, "README.md")):
        return [readme]
    return [join(path, name) for name in tree.entries(path) if is_markdown(name)]
