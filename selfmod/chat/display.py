"""Showing a turn as it goes."""

from collections.abc import Callable

from selfmod.chat.screen import Screen, show_lines
from selfmod.models.interface import Notice, Progress, Text, Usage
from selfmod.text import one_line, shorten
from selfmod.turn.events import Delivered, Event, Proposed, Replied, Retrying, Steps, T, follow
from selfmod.turn.proposal import Outcome, Proposal


class Display:
    """Answers go to `answers`, the summary to `summaries`, and the rest to `status`."""

    def __init__(
        self,
        answers: Screen | None,
        summaries: Screen | None,
        status: Screen,
        before_asking: Callable[[], None] | None = None,
    ) -> None:
        self._answers, self._summaries, self.status = answers, summaries, status
        self._before_asking = before_asking
        self._reply = ""

    def follow(self, steps: Steps[T], activity: str = "Waiting for the model") -> T:
        self._reply = ""
        return self._follow(steps, activity, self._show)

    def quietly(self, steps: Steps[T], activity: str) -> T:
        """For turns on a scratch copy, of which only the result matters."""

        def show(event: Event) -> None:
            if isinstance(event, Notice):
                self.status.say(event.text, "warning")
            self.status.busy(event if isinstance(event, Progress) else Progress(activity))

        return self._follow(steps, activity, show)

    def _follow(self, steps: Steps[T], activity: str, show: Callable[[Event], None]) -> T:
        try:
            self.status.busy(Progress(activity))
            return follow(steps, show)
        finally:
            self.status.rest()

    def _show(self, event: Event) -> None:
        match event:
            case Text(text):
                self._reply = self._reply[-2_000:] + text
                self.status.busy(Progress("Replying"), self._reply)
            case Progress():
                self.status.busy(event, self._reply)
            case Replied():
                self.status.busy(Progress("Checking"), self._reply)
                self._reply = ""
            case Notice(text, restart):
                self._reply = "" if restart else self._reply
                self.status.say(text, "warning")
            case Retrying(cause, retry, retries):
                self.status.say(
                    f"Retry {retry} of {retries}: {shorten(one_line(cause), 160)}", "faint"
                )
                self.status.busy(Progress("Waiting for the model"))
            case Proposed(proposal, will_ask):
                self.status.rest()
                if will_ask and self._before_asking:
                    self._before_asking()
                self._proposed(proposal)
            case Delivered(output, hints):
                self._output(output)
                self._hints(hints)

    def _proposed(self, proposal: Proposal) -> None:
        self._output(proposal.output)
        for note in proposal.notes if self._answers else ():
            assert self._answers
            self._answers.say(note, "note")
        if self._summaries and not proposal.is_idle:
            show_summary(self._summaries, proposal)
        elif self._summaries:
            self._hints(proposal.hints)

    def _hints(self, hints: tuple[str, ...]) -> None:
        for hint in hints:
            self.status.say(hint, "note")

    def _output(self, output: str) -> None:
        if output and self._answers:
            self._answers.say(output.replace("\r\n", "\n").removesuffix("\n"))

    def ended(self, outcome: Outcome) -> None:
        if outcome.error:
            self.status.say(outcome.error, "error")
        said = {
            "saved": f"Saved as {(outcome.commit or '')[:7]}.",
            "unchanged": "Nothing changed.",
            "rejected": "Rejected: nothing changed.",
            "failed": "Nothing changed.",
            "pending": f"Not saved yet. To approve it: selfmod pending approve {outcome.pending}",
        }[outcome.status]
        if self._summaries:
            self._summaries.say(said, "bold" if outcome.status == "pending" else "faint")
        if outcome.attempts:
            self.status.say(describe_usage(outcome.usage), "faint")


def show_summary(screen: Screen, proposal: Proposal) -> None:
    if proposal.unrun:
        screen.say("There is no confinement here, so this reply has not been run:", "warning")
        screen.code(proposal.reply)
    show_lines(screen, summary := proposal.summary())
    for source in proposal.changes.new_code:
        screen.code(source)
    if proposal.is_effect:
        screen.say(f"! runs once, with the program's grants: {proposal.call}", "warning")
    if summary and "instructions" not in proposal.needs:
        screen.say("instructions unchanged", "faint")
    if proposal.needs:
        screen.say(f"Needs approval for: {', '.join(sorted(proposal.needs))}", "warning")
    for hint in proposal.hints:
        screen.say(hint, "note")


def describe_usage(usage: Usage) -> str:
    about = "about " if usage.estimated else ""
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    cost = "cost unknown" if usage.cost is None else f"${usage.cost:.4f}" if usage.cost else "$0"
    return f"{about}{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out, {cost}"
