"""`check`. The machinery of a turn is imported only for `--fix` and `--model`."""

import os
import sys

from selfmod.app.check import Check, locate
from selfmod.check import findings
from selfmod.check.tree import BASELINE_FILE
from selfmod.errors import SetupError
from selfmod.git.tracked_folder import OWN_COMMIT
from selfmod.text import count
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.terminal.screen import Screen, screen_for


def check(call: Invocation) -> int:
    if os.environ.get(OWN_COMMIT):  # as a hook, on a commit that selfmod has checked itself
        return 0
    arguments = call.arguments
    root, file = locate(arguments.path)
    if file and (arguments.fix or arguments.write_baseline):
        raise SetupError(f"--fix and --write-baseline are for a whole folder, such as {root}.")
    if arguments.base_url and not arguments.model:
        raise SetupError("--base-url needs --model: check uses a model only when one is named.")
    checking = Check(root, file, arguments.layout, arguments.write_baseline)
    is_text = not (arguments.json or arguments.sarif)
    screen = screen_for(sys.stdout if is_text else sys.stderr)
    status = _fix(call, checking, screen) if arguments.fix else 0
    if arguments.model and not _ask_model(call, checking):
        status = status or 1
    report = checking.report()
    if is_text:
        for finding in report.new:
            screen.say(str(finding), "removed" if finding.severity == "error" else "plain")
    else:
        print(
            findings.as_sarif(report.new, root) if arguments.sarif else findings.as_json(report.new)
        )
    accepted = count(report.accepted, "finding")
    if arguments.write_baseline:
        screen.say(f"Accepted {accepted} in {root / BASELINE_FILE}.", "bold")
        return status
    if is_text:
        screen.say(f"{_scope(checking)} {findings.totals(report.new)}", "bold")
    if report.accepted:
        screen.say(f"{BASELINE_FILE} hides {accepted}.", "faint")
    return status or int(bool(report.new) if arguments.strict else report.has_errors)


def _scope(checking: Check) -> str:
    tree, file = checking.tree, checking.file
    if file is None:
        return f"Checked {count(len(tree.documents), 'Markdown file')}."
    if file in tree.documents:
        return f"Checked {file} in {tree.root}."
    return f"{file} is in a part of {tree.root} that is not checked."


def _fix(call: Invocation, checking: Check, screen: Screen) -> int:
    repair = checking.plan_fix()
    if not (repair.moves or repair.contents):
        for line in (*repair.notes, "There is nothing that --fix can mend."):
            screen.say(line, "faint")
        return 0
    from selfmod.app.folders import RepairPlan
    from selfmod.ui.cli.folder import propose

    outcome = propose(call, RepairPlan(checking.root, repair, "Fix what check found"))
    if outcome.pending and (call.arguments.json or call.arguments.sarif):
        screen.say(f"Not saved yet. To approve it: selfmod pending approve {outcome.pending}")
    return outcome.exit_status


def _ask_model(call: Invocation, checking: Check) -> bool:
    """Have the model look for contradictions. Returns whether it read all that it was to."""
    from selfmod.ui.terminal.display import describe_usage

    display = call.front.display
    with call.meter() as meter:
        info = meter.model.info
        display.status.say(f"Comparing, with {info.name} at {info.destination}.", "faint")
        reviewed = display.quietly(checking.ask_model(meter, call.arguments.retries), "Comparing")
    for note in (*reviewed.notes, describe_usage(meter.total())):
        display.status.say(note, "faint" if reviewed.is_complete else "warning")
    return reviewed.is_complete
