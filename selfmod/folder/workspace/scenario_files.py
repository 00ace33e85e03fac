"""A workspace's saved scenarios, and which of them reach a file."""

import shlex
from collections.abc import Collection
from datetime import date

from selfmod.check.links.resolve import resolve
from selfmod.check.rules import boot
from selfmod.check.tree import Tree, is_markdown
from selfmod.errors import SetupError
from selfmod.program.scenarios import Scenario, read_scenarios
from selfmod.text import count

NAME = "scenarios.toml"


def scenarios_of(tree: Tree) -> list[Scenario]:
    """As they are saved: those at the top, then those anywhere in operations/."""
    nested = (path for path in tree.files_under("operations") if path.endswith(f"/{NAME}"))
    return [
        scenario
        for path in (NAME, *nested)
        for scenario in read_scenarios(tree.root / path, of_workspace=True)
    ]


def reaching(tree: Tree, paths: Collection[str]) -> list[Scenario]:
    scenarios = scenarios_of(tree)
    reaches = {spec: _reach(tree, spec) for spec in {each.spec for each in scenarios}}
    return [each for each in scenarios if not reaches[each.spec].isdisjoint(paths)]


def offer(tree: Tree, changed: list[str]) -> tuple[int, list[str]]:
    """How many scenarios reach the changed instructions, and a line that offers to run them."""
    try:
        found = len(reaching(tree, changed)) if changed else 0
    except SetupError as error:
        return 0, [str(error)]
    options = (
        [word for path in changed for word in ("--reaching", path)] if len(changed) < 4 else []
    )
    command = shlex.join(["selfmod", "test", str(tree.root), *options])
    hint = f"{count(found, 'scenario')} can test this change. Once it is saved: {command}"
    return found, [hint] if found else []


def _reach(tree: Tree, spec: str) -> set[str]:
    """Whatever the routes lead to: from the spec, or with none from the boot."""
    waiting = [spec.strip("/")] if spec else [boot.LOADER, *boot.boot_files(tree, date.today())]
    seen: set[str] = set()
    while waiting:
        path = waiting.pop()
        path = f"{path}/README.md" if tree.is_dir(path) else path
        if path in seen:
            continue
        seen.add(path)
        is_followed = is_markdown(path) and not path.startswith(("docs/", "memory/"))
        if is_followed and (document := tree.document(path)):
            references = (*document.references, *document.mentions)
            waiting += [found.path for each in references if (found := resolve(tree, path, each))]
    return seen
