"""`test`, and the trial of a proposal that a person can ask for before approving it."""

import json
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from selfmod.app.testing import Rate, Suite, program_suite, proposal_suite, workspace_suite
from selfmod.errors import SetupError
from selfmod.models.choose import NoModel
from selfmod.program.scenarios import Scenario
from selfmod.text import count
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Proposal
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.cli.parser import parse

JSON_SCHEMA = 1


def test(call: Invocation) -> int:
    reaching = call.arguments.reaching
    call.refuse_agents()
    if call.folder:
        suite = workspace_suite(call.folder, reaching)
        which = "No scenario reaches that." if reaching else "Nothing to test."
        if_empty = f"{which} Scenarios are written in {suite.file}."
    elif reaching:
        raise SetupError("--reaching is for a workspace.")
    else:
        suite = program_suite(call.program)
        cure = f"Give the program doctests or `test_` functions, or write {suite.file}."
        if_empty = f"Nothing to test. {cure}"
    if not (suite.tests or suite.scenarios):
        call.front.screen.say(if_empty)
    return _run(call, suite)


def offer_trials(call: Invocation, root: Path) -> None:
    """Let the person play a workspace's scenarios on a proposal before deciding on it."""

    def trial(proposal: Proposal) -> None:
        arguments = parse(["test", str(root), "--runs", "1"])
        _run(Invocation(arguments, call.session, call.front), proposal_suite(root, proposal))

    if call.front.approver:
        call.front.approver.trial = trial


def _run(call: Invocation, suite: Suite) -> int:
    """Show the tests' results, play the scenarios, and return the exit status."""
    screen, tests = call.front.screen, suite.tests
    for name, failure in tests.items():
        if failure:
            screen.say(f"FAILED  {name}: {failure}", "removed")
        else:
            screen.say(f"ok      {name}")
    rates = _play_all(call, suite) if suite.scenarios and call.arguments.runs else []
    passed, runs = sum(rate.passed for rate in rates), sum(rate.runs for rate in rates)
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


def _play_all(call: Invocation, suite: Suite) -> list[Rate]:
    with ExitStack() as stack:
        try:
            meter = stack.enter_context(call.meter())
        except NoModel as error:
            raise NoModel(f"{error} `--runs 0` leaves the scenarios out.") from error
        info = meter.model.info
        call.front.screen.say(f"Scenarios, with {info.name} at {info.destination}:", "faint")
        return [_play(call, suite, scenario, meter) for scenario in suite.scenarios]


def _play(call: Invocation, suite: Suite, scenario: Scenario, meter: Meter) -> Rate:
    front, runs = call.front, call.arguments.runs
    failures = [
        front.display.quietly(suite.play(scenario, meter, call.options), f"Run {run + 1} of {runs}")
        for run in range(runs)
    ]
    rate = Rate.of(scenario, failures)
    line = f"{f'{rate.passed}/{runs}':<8}{'; '.join(rate.requests)}"
    front.screen.say(line, "removed" if rate.failures else "plain")
    for cause, times in Counter(rate.failures).most_common():
        front.screen.say(f"        {count(times, 'time')}: {cause}")
    return rate
