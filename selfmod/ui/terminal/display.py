"""The front end of a terminal: showing work as it goes, and putting its questions to the person."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from selfmod.models.interface import Model, Notice, Progress, Text, Usage
from selfmod.source.reply import words_so_far
from selfmod.text import count, one_line, shorten
from selfmod.turn.events import (
    Asked,
    Delivered,
    Event,
    Events,
    GrantOffered,
    Proposed,
    Ran,
    Replied,
    Reported,
    Retrying,
    Said,
    Saved,
    T,
    follow,
)
from selfmod.turn.proposal import Outcome, Proposal
from selfmod.ui.terminal.screen import Screen, is_interactive, screen_for, show_lines

if TYPE_CHECKING:
    from selfmod.ui.terminal.approval import TerminalApprover


_WAITING = "Waiting for the model"
_MOST_STREAMED = 60_000  # characters of a reply


@dataclass
class _Seen:
    """What the present turn has brought so far."""

    reply: str = ""  # that is streaming
    texts: set[str] = field(default_factory=set)  # shown, which the proposal and outcome repeat
    has_steps: bool = False
    is_repair: bool = False  # the latest proposal only brings back what an old copy dropped
    commit: str = ""  # the latest, but for such a repair
    has_run_effect: bool = False
    sets_reminder: bool = False  # the latest proposal
    has_saved_reminder: bool = False


class Display:
    """Draws events: answers on `answers`, proposals on `summaries`, and the rest on `status`."""

    def __init__(
        self,
        answers: Screen | None,
        summaries: Screen | None,
        status: Screen,
        approver: "TerminalApprover | None" = None,
    ) -> None:
        self._answers, self._summaries, self.status = answers, summaries, status
        self._approver = approver
        self._seen = _Seen()
        self.steps: list[Ran] = []  # of the latest turn that had any
        self.way_to_see_all = ""  # without one, no output is shortened
        self.asks_how_to_read = True

    def follow(self, steps: Events[T], activity: str = _WAITING) -> T:
        """Run the steps to their end, and return their result. Ctrl-C tells what stands."""
        self._seen = _Seen()
        try:
            return self._follow(steps, activity, self._show)
        except KeyboardInterrupt:
            if self._seen.has_run_effect:
                self.status.say("The command has run, and that stands.", "faint")
            if self._seen.commit:
                self.status.say(
                    f"Saved as {self._seen.commit[:7]}, but not what followed.", "faint"
                )
            raise

    def quietly(self, steps: Events[T], activity: str) -> T:
        """Run the steps with only notices shown, as for turns on a scratch copy."""

        def show(event: Event) -> None:
            if isinstance(event, Notice):
                self.status.say(event.text, "warning")
            self.status.busy(event if isinstance(event, Progress) else Progress(activity))

        return self._follow(steps, activity, show)

    def _follow(self, steps: Events[T], activity: str, show: Callable[[Event], None]) -> T:
        try:
            self.status.busy(Progress(activity))
            return follow(steps, show)
        finally:
            self.status.rest()

    def _show(self, event: Event) -> None:
        match event:
            case Text(text) if len(self._seen.reply) < _MOST_STREAMED:
                self._seen.reply += text
                self.status.busy(Progress("Replying"), words_so_far(self._seen.reply))
            case Progress():
                self.status.busy(event)
            case Replied():
                self.status.busy(Progress("Checking"), words_so_far(self._seen.reply))
                self._seen.reply = ""
            case Said(text):
                self._words(text)
                self.status.busy(Progress("Checking"))
            case Ran():
                self._step(event)
                self.status.busy(Progress("Checking" if event.kind == "answer" else _WAITING))
            case Notice(text, restart):
                self._seen.reply = "" if restart else self._seen.reply
                self._seen.texts.add(text)
                self.status.say(text, "warning")
            case Retrying(cause, retry, retries):
                self.status.say(
                    f"Retry {retry} of {retries}: {shorten(one_line(cause), 160)}", "faint"
                )
                self.status.busy(Progress(_WAITING))
            case Proposed(proposal, needs_decision):
                self.status.rest()
                if approver := self._approver if needs_decision else None:
                    approver.drop_typeahead()
                self._proposed(proposal)
                self._seen.is_repair = proposal.origin.kind == "repair"
                self._seen.sets_reminder = any(new.is_coming for new in proposal.changes.reminders)
                event.decision = approver.decide(proposal) if approver else None
            case GrantOffered(access) if self._approver:
                event.is_granted = self._approver.grants(access)
            case Asked() if self._approver and self.asks_how_to_read:
                event.answer = self._approver.picks(event)
                event.is_cancelled = event.answer is None
            case Reported(text, is_result) if self._summaries:
                self._seen.texts.clear()  # a second import may have the same notes
                self._summaries.say(text, "plain" if is_result else "bold")
            case Saved(commit) if not self._seen.is_repair:
                self._seen.commit = commit
                self._seen.has_saved_reminder |= self._seen.sets_reminder
            case Delivered(output, hints):
                self._seen.has_run_effect = True
                self.output(output)
                self._hints(hints)

    def _words(self, text: str) -> None:
        if self._answers and text not in self._seen.texts:
            self._answers.words(text)
        self._seen.texts.add(text)

    def _step(self, step: Ran) -> None:
        """Show a step, unless it printed nothing. A pipe gets the output as it is."""
        self.steps = [*self.steps, step] if self._seen.has_steps else [step]
        self._seen.has_steps = True
        if not (step.output.strip() and self._answers):
            return
        if step.kind == "look":
            self.status.step(step.title, "")
        elif step.kind == "step" and self._answers is self.status:
            self.status.step(step.title, step.output, self.way_to_see_all)
        else:
            self.status.step(step.title, "")
            self.output(step.output)

    def _proposed(self, proposal: Proposal) -> None:
        if not self._seen.has_steps:
            self.output(proposal.output)
        for note in proposal.notes:
            self._words(note)
        if self._summaries and not proposal.is_idle:
            show_summary(self._summaries, proposal)
        elif self._summaries:
            self._hints(proposal.hints)

    def _hints(self, hints: tuple[str, ...]) -> None:
        for hint in hints:
            self.status.say(hint, "note")

    def output(self, output: str) -> None:
        """Show what a program printed."""
        if output and self._answers:
            self._answers.say(output.replace("\r\n", "\n").removesuffix("\n"))

    def ended(self, outcome: Outcome) -> None:
        """Say in one line whether anything was saved, whatever the model has claimed."""
        if outcome.error and outcome.error not in self._seen.texts:
            self.status.say(outcome.error, "error")
        nothing = "Nothing saved" if outcome.attempts else "Nothing changed"
        said = {
            "saved": f"Saved as {(outcome.commit or '')[:7]}",
            "unchanged": nothing,
            "rejected": f"Rejected: {nothing.lower()}",
            "failed": nothing,
            "pending": "Not saved yet",
        }[outcome.status]
        if outcome.commit and outcome.status != "saved":
            said = f"Saved as {outcome.commit[:7]}, but not what followed"
        calls = [count(outcome.attempts, "call")] * (outcome.attempts > 1)
        parts = [said, *calls, describe_usage(outcome.usage)]
        is_aside = outcome.attempts and outcome.status in ("unchanged", "failed")
        screen = self.status if is_aside or not self._summaries else self._summaries
        if self._summaries or outcome.attempts:
            screen.say(" · ".join(parts) if outcome.attempts else f"{said}.", "faint")
        if outcome.pending and self._summaries:
            screen.say(f"To approve it: selfmod pending approve {outcome.pending}", "bold")
        if self._seen.has_saved_reminder:
            from selfmod.app.reminders import advice_on_daemon

            self._hints(advice_on_daemon())


def show_summary(screen: Screen, proposal: Proposal) -> None:
    """Show all that approving a proposal would do."""
    if proposal.unrun:
        screen.say("There is no confinement here, so this reply has not been run:", "warning")
        screen.code(proposal.reply)
    show_lines(screen, (f"! {warning}" for warning in proposal.warnings))
    screen.changes(proposal.changes)
    for source in proposal.changes.new_code:
        screen.code(source)
    if proposal.is_effect:
        screen.say(f"! runs once, with the program's grants: {proposal.call}", "warning")
    if proposal.needs:
        screen.say(f"Needs approval for: {', '.join(sorted(proposal.needs))}", "warning")
    for hint in proposal.hints:
        screen.say(hint, "note")


def describe_usage(usage: Usage) -> str:
    about = "about " if usage.estimated else ""
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    cost = f" · ${usage.cost:.4f}" if usage.cost else ""
    return f"{about}{usage.input_tokens:,} in{cached}, {usage.output_tokens:,} out{cost}"


@dataclass(frozen=True)
class Frontend:
    """The screen for results, the display of events, and an approver if a person is present."""

    screen: Screen
    display: Display
    approver: "TerminalApprover | None"

    @classmethod
    def open(cls) -> "Frontend":
        screen = screen_for(sys.stdout)
        if not is_interactive():
            return cls(screen, Display(screen, screen, screen_for(sys.stderr)), None)
        from selfmod.ui.terminal.approval import TerminalApprover

        approver = TerminalApprover(screen)
        return cls(screen, Display(screen, screen, screen, approver), approver)

    @classmethod
    def silent(cls) -> "Frontend":
        """A front end that asks nobody, and leaves standard output to the caller."""
        status = screen_for(sys.stderr)
        return cls(status, Display(None, None, status), None)

    def fetch(self, model: Model) -> None:
        """Prepare the model, and download it without asking if it has to be."""
        if notice := model.download_notice():
            self.display.status.say(notice, "note")
        self.prepare(model)

    def prepare(self, model: Model) -> None:
        """Follow the model's `prepare`, which must come before anything reads its `info`."""
        self.display.quietly(model.prepare(), "Getting the model ready")
