"""`test`: a program's own tests, and the scenarios of a program or a workspace."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.folder.workspace import scenario_files
from selfmod.folder.workspace.scenarios import play as play_in_workspace
from selfmod.folder.workspace.subject import Workspace
from selfmod.paths import real_path
from selfmod.program.candidate import own_test_results
from selfmod.program.scenarios import Scenario, play, read_scenarios, scenarios_file
from selfmod.program.subject import StoredProgram
from selfmod.turn.events import Events
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Proposal
from selfmod.turn.session import Options


@dataclass(frozen=True)
class Suite:
    """The results of the tests that need no model, and the scenarios that are still to be played.

    `play` runs one scenario once, on a scratch copy, and returns why it failed, or "".
    """

    file: Path  # where the scenarios are written
    scenarios: list[Scenario]
    play: Callable[[Scenario, Meter, Options], Events[str]]
    tests: dict[str, str] = field(default_factory=dict)  # why each failed, or ""


@dataclass(frozen=True)
class Rate:
    """How often a scenario passed. `test --json` prints these fields."""

    requests: tuple[str, ...]
    passed: int
    runs: int
    failures: list[str]

    @classmethod
    def of(cls, scenario: Scenario, runs: Sequence[str]) -> "Rate":
        """From what `Suite.play` returned for each run."""
        causes = Counter(runs)
        passed = causes.pop("", 0)
        return cls(scenario.requests, passed, len(runs), list(causes.elements()))


def program_suite(program: StoredProgram) -> Suite:
    """Run a program's doctests and `test_` functions, and read its scenarios."""
    file = scenarios_file(program.path)
    scenarios = read_scenarios(file)
    return Suite(
        file, scenarios, partial(play, program), own_test_results(program.runner, program.current())
    )


def workspace_suite(root: Path, reaching: Sequence[str] = ()) -> Suite:
    """A workspace's scenarios: all of them, or those that reach one of these files."""
    workspace = Workspace(root)
    tree, paths = workspace.tree(), [_within(root, name) for name in reaching]
    scenarios = scenario_files.reaching(tree, paths) if paths else scenario_files.scenarios_of(tree)
    return Suite(
        root / scenario_files.SCENARIOS_FILE,
        scenarios,
        partial(play_in_workspace, workspace.draft()),
    )


def proposal_suite(root: Path, proposal: Proposal) -> Suite:
    """The scenarios that reach what a proposal changes, to be played as if it had been saved."""
    workspace = Workspace(root)
    draft = workspace.redone(proposal)
    changed = [path for change in draft.changes() for path in change.paths]
    scenarios = scenario_files.reaching(workspace.tree(draft), changed)
    return Suite(root / scenario_files.SCENARIOS_FILE, scenarios, partial(play_in_workspace, draft))


def _within(root: Path, name: str) -> str:
    """A file's path from the root. A folder stands for its README.md."""
    path = next(filter(Path.exists, (root / name, Path(name))), None)
    if path is None:
        raise SetupError(f"There is no {name} in {root}.")
    return os.path.relpath(real_path(path / "README.md" if path.is_dir() else path), root)
