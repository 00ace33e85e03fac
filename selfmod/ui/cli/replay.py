"""`replay`."""

from collections import Counter
from contextlib import closing

from selfmod.text import count
from selfmod.ui.chat.pager import paged
from selfmod.ui.chat.screen import person_is_present, show_lines
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.terminal.lines import show_entry


def replay(call: Invocation) -> int:
    arguments = call.arguments
    if arguments.model or arguments.base_url:
        return _with_another_model(call)
    history = call.history
    first = history.find(arguments.version or "1").number
    if person_is_present():
        from selfmod.ui.terminal.stepper import Stepper

        Stepper(history, first).run()
        return 0
    with paged() as screen, closing(history.entries(oldest_first=True)) as entries:
        for entry, size in history.with_sizes(each for each in entries if each.number >= first):
            show_entry(screen, entry, beside=count(size, "byte"))
    return 0


def _with_another_model(call: Invocation) -> int:
    from selfmod.history.rerun import Rerun, Rerunner
    from selfmod.ui.chat.display import describe_usage

    front, tally = call.front, Counter[str]()

    def report(rerun: Rerun) -> None:
        tally[rerun.status] += 1
        line = f"{rerun.status:<9}  {rerun.entry.number}  {rerun.entry.message.subject}"
        front.screen.say(line, "faint" if rerun.status == "same" else "bold")
        show_lines(front.screen, rerun.differences)
        if rerun.error:
            front.screen.say(rerun.error, "warning")

    with call.meter() as meter:
        first_call, traits = len(meter.calls), meter.model.traits
        front.display.status.say(
            f"Replaying on a scratch copy with {traits.name}, at {traits.destination}. "
            "- is only in the recorded data, and + only in this model's.",
            "faint",
        )
        rerunner = Rerunner(call.program, meter, call.options)
        front.display.quietly(rerunner.run(call.arguments.version, report), "Replaying")
    totals = ", ".join(f"{number:,} {status}" for status, number in tally.items())
    front.screen.say(
        f"{count(tally.total(), 'request')}: {totals}." if tally else "No requests to replay."
    )
    front.display.status.say(describe_usage(meter.total(first_call)), "faint")
    return int(tally.total() > tally["same"])
