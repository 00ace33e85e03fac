"""Which of a program's own tests fail."""

from selfmod.program.runner import Runner
from selfmod.program.version import LoadedVersion
from selfmod.source.tests import tests_in


def results(
    runner: Runner, version: LoadedVersion, names: list[str] | None = None
) -> dict[str, str]:
    """For each test, why it fails, or nothing if it passes."""
    waiting = {
        name: text
        for name, text in tests_in(version.outline).items()
        if names is None or name in names
    }
    found: dict[str, str] = {}
    while waiting:
        finished, cause = runner.test(version, waiting)
        found |= finished or {next(iter(waiting)): cause}  # only a first test has had all the time
        waiting = {name: text for name, text in waiting.items() if name not in found}
    return found


def newly_failing(runner: Runner, base: LoadedVersion, candidate: LoadedVersion) -> list[str]:
    """A sentence for each. A test that failed before, or did not run, is no failure."""
    failing = {name: cause for name, cause in results(runner, candidate).items() if cause}
    before = results(runner, base, list(failing))
    return [f"{name} fails: {cause}" for name, cause in failing.items() if not before.get(name)]
