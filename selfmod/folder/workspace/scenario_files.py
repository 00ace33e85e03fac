"""A workspace's saved scenarios, and which of them reach a file."""

import shlex
from collections.abc import Collection
from datetime import date

from selfmod.check import boot_order
from selfmod.check.links.resolve import resolve
from selfmod.check.paths import is_data
from selfmod.check.tree import Tree, is_markdown
from selfmod.errors import SetupError
from selfmod.program.scenarios import Scenario, read_scenarios
from selfmod.text import count

SCENARIOS_FILE = "scenarios.toml"


def scenarios_of(tree: Tree) -> list[Scenario]:
    """The scenarios as they are on disk: those at the top, then those in operations/."""
    nested = (
        path for path in tree.files_under("operations") if path.endswith(f"/{SCENARIOS_FILE}")
    )
    return [
        scenario
        for path in (SCENARIOS_FILE, *nested)
        for scenario in read_scenarios(tree.root / path, of_workspace=True)
    ]


def reaching(tree: Tree, paths: Collection[str]) -> list[Scenario]:
    """The scenarios whose routes lead to any of these files."""
    scenarios = scenarios_of(tree)
    reaches = {spec: _reach(tree, spec) for spec in {scenario.spec for scenario in scenarios}}
    return [scenario for scenario in scenarios if not reaches[scenario.spec].isdisjoint(paths)]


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
    """The files that routes lead to from the spec, or from the boot if there is no spec."""
    waiting = (
        [spec.strip("/")]
        if spec
        else [boot_order.LOADER, *boot_order.boot_files(tree, date.today())]
    )
    seen: set[str] = set()
    while waiting:
        path = waiting.pop()
        path = f"{path}/README.md" if tree.is_dir(path) else path
        if path in seen:
            continue
        seen.add(path)
        is_followed = is_markdown(path) and not is_data(path)
        if is_followed and (document := tree.document(path)):
            references = (*document.references, *document.mentions)
            targets = (resolve(tree, path, reference) for reference in references)
            waiting += [target.path for target in targets if target]
    return seen
