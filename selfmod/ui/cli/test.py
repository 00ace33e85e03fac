"""`test`."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass

from selfmod.errors import SetupError
from selfmod.models.choose import NoModel
from selfmod.program.candidate import results
from selfmod.program.scenarios import Scenario, play, read_scenarios, scenarios_file
from selfmod.text import count
from selfmod.turn.events import Steps
from selfmod.turn.meter import Meter
from selfmod.ui.cli.invocation import Invocation

JSON_SCHEMA = 1
Player = Callable[[Scenario, Meter], Steps[str]]


@dataclass(frozen=True)
class Rate:
    requests: tuple[str, ...]
    passed: int
    runs: int
    failures: list[str]


def test(call: Invocation) -> int:
    if call.folder:
        from selfmod.ui.cli import workspace

        return workspace.test(call, call.folder)
    if call.arguments.reaching:
        raise SetupError("--reaching is for a workspace.")
    program, screen, file = call.program, call.front.screen, scenarios_file(call.path)
    scenarios = read_scenarios(file)
    tests = results(program.runner, program.current())
    for name, failure in tests.items():
        screen.say(
            f"FAILED  {name}: {failure}" if failure else f"ok      {name}",
            "removed" if failure else "plain",
        )
    if not tests and not scenarios:
        screen.say(
            f"Nothing to test. Give the program doctests or `test_` functions, or write {file}."
        )
    rates = rates_of(call, scenarios, lambda each, meter: play(program, each, meter, call.options))
    return report(call, tests, rates)


def report(call: Invocation, tests: dict[str, str], rates: list[Rate]) -> int:
    screen = call.front.screen
    passed, runs = sum(each.passed for each in rates), sum(each.runs for each in rates)
    failed = sum(map(bool, tests.values()))
    if tests:
        screen.say(f"Passed {len(tests) - failed} of {count(len(tests), 'test')}.", "bold")
    if runs:
        screen.say(
            f"Passed {passed} of {count(runs, 'scenario run')} ({passed / runs:.0%}).", "bold"
        )
    if call.arguments.json:
        listed = [{"name": name, "failure": failure or None} for name, failure in tests.items()]
        print(
            json.dumps({"schema": JSON_SCHEMA, "tests": listed, "scenarios": [*map(asdict, rates)]})
        )
    return int(bool(failed) or passed < runs)


def rates_of(call: Invocation, scenarios: list[Scenario], player: Player) -> list[Rate]:
    if not (scenarios and call.arguments.runs):
        return []
    with ExitStack() as stack:
        try:
            meter = stack.enter_context(call.meter())
        except NoModel as error:
            raise NoModel(f"{error} `--runs 0` leaves the scenarios out.") from error
        traits = meter.model.traits
        call.front.screen.say(f"Scenarios, with {traits.name} at {traits.destination}:", "faint")
        return [_rate(call, each, meter, player) for each in scenarios]


def _rate(call: Invocation, scenario: Scenario, meter: Meter, player: Player) -> Rate:
    front, runs = call.front, call.arguments.runs
    causes = Counter(
        front.display.quietly(player(scenario, meter), f"Run {run + 1} of {runs}")
        for run in range(runs)
    )
    passed = causes.pop("", 0)
    front.screen.say(
        f"{f'{passed}/{runs}':<8}{'; '.join(scenario.requests)}", "removed" if causes else "plain"
    )
    for cause, times in causes.most_common():
        front.screen.say(f"        {count(times, 'time')}: {cause}")
    return Rate(scenario.requests, passed, runs, list(causes.elements()))
