"""`forget`."""

from itertools import islice

from selfmod.history.forget import Forgetting, Plan
from selfmod.text import count
from selfmod.ui.chat.screen import Screen, show_lines
from selfmod.ui.cli.invocation import Invocation

_MOST_WORDS = 10


def forget(call: Invocation) -> int:
    front, screen = call.front, call.front.screen
    forgetting = Forgetting(call.program, call.arguments.text)
    plan = front.display.follow(forgetting.survey(), "Searching")
    _show(plan, screen)
    if plan.is_empty:
        return 0
    if not _is_approved(call):
        screen.say("Nothing was erased.")
        return 1
    front.display.follow(forgetting.erase(), "Erasing")
    screen.say("Forgotten.")
    return 0


def _show(plan: Plan, screen: Screen) -> None:
    if plan.is_empty:
        screen.say("Nothing that selfmod keeps for this program mentions that.")
    if plan.changes:
        screen.say("From the program:", "bold")
        show_lines(screen, plan.changes)
    if plan.rewrites:
        versions, messages = count(plan.versions, "version"), count(plan.messages, "commit message")
        screen.say(f"From the history: {versions} of the file, and {messages}.", "bold")
        for line in plan.earlier:
            screen.say(f"  {line}")
    if not plan.is_empty:
        screen.say("Also erased:", "bold")
        for what in (
            *(each.what for each in plan.traces),
            "git's reflog, and every object that no branch or tag reaches",
        ):
            screen.say(f"  {what}")
    if plan.longer_words:
        words = ", ".join(islice(plan.longer_words, _MOST_WORDS))
        screen.say(f"Longer words are left as they are: {words}", "warning")
    screen.say("Copies that selfmod cannot reach:", "bold")
    for place in plan.out_of_reach:
        screen.say(f"  {place}", "note")


def _is_approved(call: Invocation) -> bool:
    """It never waits in `pending`, which would be one more copy."""
    person = call.front.person
    if "loss" in (call.arguments.allow if person else call.policy.allow):
        return True
    if person is None:
        call.front.display.status.say("This cannot be undone. To go ahead, add --yes --allow loss.")
        return False
    person.drop_typeahead()
    return person.confirms("Erase it for good? This cannot be undone.", default=False)
